import datasets
import pytest

from interop.packs import PAD, build, documents_by_shard, rows_of, run_card, texts_by_shard


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.mark.parametrize("wide", [False, True])
def test_load_dataset_reads_a_parquet_pack(shop, wide, monkeypatch):
    pack = build(shop, "parquet", wide)
    loaded = datasets.load_dataset(str(pack.folder))
    assert {split: list(rows["input_ids"]) for split, rows in loaded.items()} == {
        split: [[i for i in row if i != PAD] for row in rows_of(pack, split)]
        for split in ("train", "val")
    }
    assert run_card(pack, monkeypatch)["rows"][0] == loaded["train"][0]


def test_unpacked_documents_stream(shop):
    pack = build(shop, "parquet", packing="none")
    rows = datasets.load_dataset(str(pack.folder), split="train", streaming=True)
    documents = [ids for shard in documents_by_shard(pack, "train") for ids in shard]
    assert list(rows) == [{"input_ids": ids, "seq_lengths": [len(ids)]} for ids in documents]


def test_load_dataset_reads_a_text_pack(shop):
    pack = build(shop, "text")
    loaded = datasets.load_dataset(str(pack.folder))
    assert list(loaded) == ["train", "val"]
    for split, rows in loaded.items():
        assert rows.column_names == ["text", "source", "doc_id", "meta"]
        assert list(rows["text"]) == [text for each in texts_by_shard(pack, split) for text in each]


def test_latest_gives_the_new_pack_and_odd_splits_load(shop):
    for texts in (["one", "two"], ["three"]):
        shop.jsonl("a.jsonl", texts)
        shop.jsonl("b.jsonl", ["held"])
        sources = {"a": "a.jsonl", "b": {"files": "b.jsonl", "into": "out-of-domain"}}
        packs = {"main": {"format": "text", "shuffle": False}}
        shop.recipe(sources, holdout={"val": 1e-9}, packs=packs)
        shop.build()
        loaded = datasets.load_dataset(str(shop.data / "packs/recipe/main/latest"))
        read = {split: list(rows["text"]) for split, rows in loaded.items()}
        assert read == {"train": texts, "out_of_domain": ["held"]}
