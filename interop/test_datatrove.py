import pytest
from datatrove.pipeline.tokens.tokenizer import TokenizedFile
from datatrove.utils.dataset import DatatroveFolderDataset

from interop.packs import EOS, SEQ_LEN, build, documents_by_shard, rows_of, run_card


@pytest.mark.parametrize("wide", [False, True])
def test_datatrove_reads_the_ids_and_finds_the_documents(shop, wide, monkeypatch):
    pack = build(shop, "datatrove", wide)
    for split in ("val", "train"):
        folder, width = str(pack.folder / split), 4 if wide else 2
        rows = DatatroveFolderDataset(folder, SEQ_LEN, token_size=width, return_positions=True)
        expected = rows_of(pack, split, SEQ_LEN + 1, pad=False)
        read = [rows[index] for index in range(len(rows))]
        assert [row["input_ids"].tolist() for row in read] == expected
        for row, ids in zip(read, expected, strict=True):
            assert (row["positions"] == 0).tolist() == [True, *(i == EOS for i in ids[:-1])]
    assert run_card(pack, monkeypatch)["rows"][0]["input_ids"].tolist() == expected[0]


def test_datatrove_would_write_the_same_bytes(shop):
    pack = build(shop, "datatrove")
    own = TokenizedFile(
        str(shop.root), "own.ds", tokenizer_name_or_path="tokenizer", save_final_metadata=True
    )
    for document in documents_by_shard(pack, "train")[0]:
        own.write(document, None)
    own.close()
    for suffix in ("ds", "ds.index", "ds.metadata"):
        assert (shop.root / f"own.{suffix}").read_bytes() == pack.files()[f"train/00000.{suffix}"]
