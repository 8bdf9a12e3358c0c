import json
import math
import re
import subprocess
import sys

import pytest
from torch.utils.data import DataLoader

from corpus_assets_tests.workshop import CHECKOUT
from corpus_packs import open_pack
from interop.packs import build, rows_of, run_card


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_dataloader_workers_read_the_order_and_resume_it(shop, start, monkeypatch):
    pack = build(shop, "npy")
    rows, expected = run_card(pack, monkeypatch)["rows"], rows_of(pack, "train")
    options = {"seed": 1, "batch_size": 4, "rank": 1, "world_size": 2}
    order = rows.order(**options)
    rest = open_pack(pack.folder).order(**options, resume=order.state(3))
    loader = DataLoader(
        rows.examples(), batch_sampler=rest, num_workers=2, multiprocessing_context=start
    )
    read = [batch["input_ids"].tolist() for batch in loader]
    assert read and read == [[expected[row] for row in batch] for batch in list(order)[3:]]


def test_plain_rows_collate(shop):
    pack = build(shop, "npy")
    loader = DataLoader(open_pack(pack.folder), batch_size=5, num_workers=1)
    assert [row for batch in loader for row in batch.tolist()] == rows_of(pack, "train")


def test_the_example_learns_from_the_demo_pack_built_beside_transformers(shop):
    manifest = json.loads(shop.run("build", "--json").stdout)["packs"]["main"]
    command = [sys.executable, CHECKOUT / "examples/train_tiny.py", manifest, "--steps", "40"]
    printed = subprocess.check_output(command, cwd=shop.root, text=True)
    first, *_, last = map(float, re.findall(r"all +val loss (\S+)", printed))
    assert last < first - 1
    val = shop.pack(recipe="demo").manifest["splits"]["val"]
    bits = last * math.log2(math.e) * val["tokens"] / val["bytes"]
    assert abs(float(printed.split()[-1]) - bits) < 0.002
