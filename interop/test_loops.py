"""Two real processes under each training library see every row once an epoch, across a resume."""

import json
import subprocess
import sys

import pytest

from corpus_assets_tests.workshop import Workshop, prose
from corpus_packs import open_pack

OF_LOADERS = [
    *("torch_loader", "accelerate_loader"),
    *("lightning_loader", "lightning_loader_stopped_between_epochs"),
]
OTHERS = [
    *("torch_order", "accelerate_order", "accelerate_order_with_ranks"),
    *("accelerate_order_dispatched", "lightning_order", "trainer"),
]
# A step takes 8 rows. Only `rows.loader` shares out the rows that are too few for one.
ROWS = dict.fromkeys(OF_LOADERS, 49) | dict.fromkeys(OTHERS, 48)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    found = {}
    for loops in (OF_LOADERS, OTHERS):
        shop, count = Workshop(tmp_path_factory.mktemp("loops")), ROWS[loops[0]]
        shop.jsonl("a.jsonl", prose(count, words=4))
        shop.recipe({"web": "a.jsonl"}, packs={"main": {"seq_len": 32, "packing": "best_fit"}})
        shop.build()
        assert len(open_pack(shop.pack().folder)) == count
        launch = ["torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
        launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        script = ["-m", "interop.loops", shop.pack().folder, shop.root, *loops]
        subprocess.run([sys.executable, "-m", *launch, *script], check=True, timeout=600)
        ranks = [json.loads((shop.root / f"{rank}.json").read_text()) for rank in (0, 1)]
        found |= {loop: [each[loop] for each in ranks] for loop in loops}
    return found


@pytest.mark.parametrize("loop", ROWS)
def test_every_row_is_seen_once_an_epoch_in_a_new_order(seen, loop):
    first, second = seen[loop]
    assert list(first) == list(second) == ["0", "1", "2"]
    for epoch in first:
        assert sorted(first[epoch] + second[epoch]) == list(range(ROWS[loop]))
    assert len(set(map(tuple, first.values()))) == 3
