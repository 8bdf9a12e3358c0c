import pytest
from torch.utils.data import DataLoader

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
