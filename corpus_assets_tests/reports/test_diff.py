import json
import shutil

import pyarrow.parquet as pq

from corpus_assets_tests.workshop import prose


def test_the_documents_that_came_went_and_changed_are_counted(shop, corpus):
    def build(rows, clean, **options):
        shop.jsonl("a.jsonl", [{"id": key, "text": text} for key, text in rows.items()])
        shop.recipe({"a": {"files": "a.jsonl", "id": "id", "clean": clean}}, **options)
        shop.build()
        return shop.pack().folder

    rows = {f"doc{n}": text for n, text in enumerate(prose(10))}
    rows["short"] = prose(1, seed=1, words=40)[0]
    before = build(rows, ["gopher_quality"])
    rows["doc3"] += " More of it."
    rows["doc4"] = rows["doc4"].replace("the", "and", 1)
    del rows["doc0"], rows["doc1"]
    after = build(rows, [{"gopher_quality": {"min_words": 30}}], seed=5)
    found = corpus("diff", before, after, "--json").json
    assert found["documents"]["a"] == {
        "stayed": 8,
        "came": 1,
        "went": 2,
        "moved": 0,
        "resized": 1,
        "edited": 2,
        "examples": {
            "came": ["short"],
            "went": ["doc0", "doc1"],
            "resized": ["doc3"],
            "edited": ["doc3", "doc4"],
        },
    }
    assert {change["option"] for change in found["recipe"]} == {
        *("seed", "sources.a.clean.gopher_quality.min_words")
    }
    assert found["ledger"]["a"]["gopher_quality.min_words"] == [1, 0]
    assert found["mixture"]["train"]["a"][1] == sum(len(text) + 1 for text in rows.values())
    assert found["same_tokenizer"] and not found["same"]
    shown = corpus("diff", before, after).words
    assert "gopher_quality.min_words changed from 50 to 30" in shown
    assert "Went, in a: doc0, doc1" in shown
    assert "nothing differs" in corpus("diff", after, "data/packs/recipe/main").out


def test_a_new_tokenizer_and_hold_out_are_told(shop, corpus):
    shop.jsonl("a.jsonl", prose(40))
    shop.recipe({"a": "a.jsonl"})
    shop.build()
    before = shop.pack().folder
    shop.recipe({"a": "a.jsonl"}, tokenizer={"vocab_size": 300}, holdout={"val": 0.5})
    shop.build()
    found = corpus("diff", before, shop.pack().folder, "--json").json
    assert not found["same_tokenizer"]
    assert found["tokenizer"] == [{"option": "vocab_size", "before": 263, "after": 300}]
    assert found["documents"]["a"]["moved"] == len(shop.pack().documents("val")) > 0
    assert found["documents"]["a"]["resized"] is None


def test_formats_packings_repeats_and_shared_ids_change_no_document(layouts, corpus):
    for name in ("megatron", "text", "best_fit", "nanogpt"):
        found = corpus("diff", layouts.folder / "npy", layouts.folder / name, "--json").json
        for source, count in (("a", 70), ("b", 30)):
            assert found["documents"][source]["stayed"] == count
            assert found["documents"][source]["examples"] == {}
    found = corpus("diff", layouts.folder / "npy", layouts.folder / "repeated", "--json").json
    assert found["documents"]["b"]["stayed"] == 30 and found["documents"]["b"]["came"] == 0


def test_many_packs_are_one_table_and_validation_is_known_by_content(shop, corpus):
    def build(name, held, file="v.jsonl", **options):
        shop.jsonl(file, held)
        shop.recipe({"a": "a.jsonl", "v": {"files": file, "into": "val"}}, name=name, **options)
        shop.build()
        return shop.pack(recipe=name).folder

    shop.jsonl("a.jsonl", prose(20))
    first = build("first", ["één", "two"])
    renamed = build("renamed", ["two", "één"], "w.jsonl", tokenizer={"vocab_size": 300})
    edited = build("edited", ["één", "owt"])
    found = corpus("diff", first, renamed, edited, "--json").json
    assert found["held_out"] == {"val": {"sets": [0, 0, 1], "by": "content"}}
    assert found["same_validation"] is False and found["tokenizers"] == [0, 1, 0]
    assert found["bytes_per_token"]["val"][::2] == [8 / 10] * 2  # a token a byte, and two ends
    assert found["bytes_per_token"]["train"][1] > 1
    assert found["recipe"]["tokenizer.vocab_size"] == [None, 300, None]
    shown = corpus("diff", first, renamed, edited).words
    assert "first/main renamed/main edited/main" in shown and "set of documents A A B" in shown
    assert corpus("diff", first, renamed, "--json").json["same_validation"] is True
    assert "The val sets are not the same" in corpus("diff", first, edited).words

    older = shutil.copytree(first, shop.root / "older", copy_function=shutil.copyfile)
    manifest = json.loads((older / "manifest.json").read_text())
    for split in manifest["splits"].values():
        del split["bytes"]
        for path in (older / shard["spans"] for shard in split["shards"]):
            pq.write_table(pq.read_table(path).drop_columns(["hash", "hash_as_read"]), path)
    (older / "manifest.json").write_text(json.dumps(manifest))
    found = corpus("diff", older, first, renamed, "--json").json
    assert found["held_out"] == {"val": {"sets": [0, 0, 1], "by": "ids"}}
    assert found["bytes_per_token"]["val"][:2] == [None, 0.8]
    assert "by ids alone" in corpus("diff", older, first).words
