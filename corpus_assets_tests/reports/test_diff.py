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
    del rows["doc0"], rows["doc1"]
    after = build(rows, [{"gopher_quality": {"min_words": 30}}], seed=5)
    found = corpus("diff", before, after, "--json").json
    assert found["documents"]["a"] == {
        "stayed": 8,
        "came": 1,
        "went": 2,
        "moved": 0,
        "resized": 1,
        "examples": {"came": ["short"], "went": ["doc0", "doc1"], "resized": ["doc3"]},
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
