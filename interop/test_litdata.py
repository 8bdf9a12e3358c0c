import pytest
from litdata import StreamingDataLoader, StreamingDataset, TokensLoader

from interop.packs import SEQ_LEN, build, rows_of, run_card


@pytest.mark.parametrize("wide", [False, True])
def test_litdata_reads_every_row(shop, wide, monkeypatch):
    pack = build(shop, "litdata", wide)
    before = pack.files()
    for split in ("val", "train"):
        rows = StreamingDataset(str(pack.folder / split), item_loader=TokensLoader(SEQ_LEN))
        assert [row.tolist() for row in rows] == rows_of(pack, split)
    assert run_card(pack, monkeypatch)["rows"][0].tolist() == rows_of(pack, "train")[0]
    assert pack.files() == before


def test_shuffled_over_workers_as_litgpt_reads(shop):
    pack = build(shop, "litdata")
    folder, loader = str(pack.folder / "train"), TokensLoader(block_size=SEQ_LEN)
    rows = StreamingDataset(folder, item_loader=loader, shuffle=True)
    batches = StreamingDataLoader(rows, batch_size=4, num_workers=2)
    read = [row for batch in batches for row in batch.long().tolist()]
    assert sorted(read) == sorted(rows_of(pack, "train"))
