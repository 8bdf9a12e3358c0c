from corpus_assets_tests.workshop import prose


def test_the_first_source_file_and_record_keeps_its_copy(shop):
    shop.jsonl("z/b.jsonl", ["one", "two", "two"])
    shop.jsonl("z/a.jsonl", ["three", "one"])
    shop.jsonl("a.jsonl", ["two", "Two"])
    shop.recipe({"first": "z", "second": "a.jsonl"})
    shop.build()
    pack = shop.pack()
    assert {(source, origin) for source, origin, _ in pack.documents()} == {
        ("first", "z/a.jsonl:1"),
        ("first", "z/a.jsonl:2"),
        ("first", "z/b.jsonl:2"),
        ("second", "a.jsonl:2"),
    }
    assert pack.ledger["first"] == {"read": 5, "kept": 3, "dropped": {"duplicate.exact": 2}}


def test_without_dedup_every_copy_stays(shop):
    shop.jsonl("a.jsonl", ["one", "one", "two"])
    shop.recipe({"web": "a.jsonl"}, dedup="none")
    shop.build()
    assert sorted(shop.pack().texts()) == ["one", "one", "two"]


def test_new_data_moves_no_document_between_splits(shop):
    shop.jsonl("web/m.jsonl", prose(1000, words=5))
    shop.recipe({"web": "web"}, holdout={"val": 0.1, "test": "20%"})
    shop.build()
    before = {split: set(shop.pack().texts(split)) for split in ("train", "val", "test")}
    assert 70 < len(before["val"]) < 130 and 160 < len(before["test"]) < 240
    shop.jsonl("web/a.jsonl", prose(300, seed=1, words=5))
    shop.build()
    assert all(texts < set(shop.pack().texts(split)) for split, texts in before.items())


def test_a_group_lies_in_one_split(shop):
    rows = [{"text": text, "book": i % 20} for i, text in enumerate(prose(200, words=5))]
    shop.jsonl("a.jsonl", rows)
    shop.recipe({"web": {"files": "a.jsonl", "group": "book"}}, holdout={"val": 0.5})
    shop.build()
    book = {row["text"]: row["book"] for row in rows}
    train, val = ({book[text] for text in shop.pack().texts(split)} for split in ("train", "val"))
    assert train and val and not train & val


def test_a_source_that_loses_nearly_everything_is_warned_of_with_the_cause(shop, caplog):
    texts = prose(100, words=5)
    shop.jsonl("web.jsonl", texts)
    shop.jsonl("mirror.jsonl", [*texts[:96], "a", "b", "c", "d"])
    shop.jsonl("less.jsonl", [*texts[:95], "e", "f", "g", "h", "i"])
    shop.jsonl("labels.jsonl", ["spam", "ham"] * 50)
    shop.recipe({name: f"{name}.jsonl" for name in ("web", "mirror", "less", "labels")})
    shop.build()
    mirror, labels = (message for message in caplog.messages if " loses " in message)
    assert '"mirror" loses 96 of its 100 documents, 96 of them as duplicate.exact' in mirror
    assert 'those of "web"' in mirror and "repeat each other" in labels
