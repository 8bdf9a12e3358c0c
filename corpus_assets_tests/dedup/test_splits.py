import pytest

from corpus_assets.errors import DataError, RecipeError
from corpus_assets_tests.workshop import prose


def books(count, pages=5, seed=0):
    texts = prose(count * pages, seed, words=5)
    return [{"text": text, "book": f"{seed}-{i % count}"} for i, text in enumerate(texts)]


def test_a_ready_validation_set_stays_whole_though_it_is_listed_last(shop):
    shop.jsonl("web.jsonl", ["one", "two", "three"])
    shop.jsonl("ready.jsonl", ["four", "two"])
    shop.jsonl("val.jsonl", ["two", "four", "five"])
    ready, val = {"files": "ready.jsonl", "into": "train"}, {"files": "val.jsonl", "into": "val"}
    shop.recipe({"web": "web.jsonl", "ready": ready, "val": val})
    shop.build()
    assert sorted(shop.pack().texts("val")) == ["five", "four", "two"]
    assert sorted(shop.pack().texts("train")) == ["one", "three"]


def test_nothing_of_a_source_that_goes_into_train_is_held_out(shop):
    texts = prose(50, words=5)
    shop.jsonl("a.jsonl", texts)
    shop.recipe({"web": {"files": "a.jsonl", "into": "train"}}, holdout={"val": 0.5})
    shop.build()
    assert sorted(shop.pack().texts()) == sorted(texts)


@pytest.mark.parametrize("opt_out", [False, True])
def test_a_copy_that_is_not_deduplicated_is_dropped_only_as_a_leak(shop, opt_out):
    shop.jsonl("web.jsonl", ["one", "one", "two", "two"])
    shop.jsonl("val.jsonl", ["two"])
    web = {"files": "web.jsonl", "dedup": not opt_out}
    sources = {"web": web, "val": {"files": "val.jsonl", "into": "val"}}
    shop.recipe(sources, dedup="exact" if opt_out else "none")
    shop.build()
    assert shop.pack().texts() == ["one", "one"]
    assert shop.pack().ledger["web"]["dropped"] == {"leak": 2}


def test_leaks_can_be_kept_and_are_then_counted(shop, caplog):
    shop.jsonl("web.jsonl", ["one", "two", "two"])
    shop.jsonl("val.jsonl", ["two"])
    sources = {"web": "web.jsonl", "val": {"files": "val.jsonl", "into": "val"}}
    shop.recipe(sources, dedup="none", leaks="keep")
    shop.build()
    assert sorted(shop.pack().texts()) == ["one", "two", "two"]
    assert "in another split, and stay: 2." in caplog.text


def test_a_shared_text_does_not_merge_two_groups(shop):
    rows = books(30) + [{"text": "the licence", "book": f"0-{i}"} for i in range(30)]
    shop.jsonl("a.jsonl", rows)
    shop.recipe({"web": {"files": "a.jsonl", "group": "book"}}, dedup="none", holdout={"val": 0.5})
    shop.build()
    train, val = (set(shop.pack().texts(split)) for split in ("train", "val"))
    assert len(train) > 30 and len(val) > 30 and not train & val


def test_a_count_of_groups_is_met_exactly(shop):
    rows = books(12)
    shop.jsonl("a.jsonl", rows)
    shop.jsonl("b.jsonl", ["no group"])
    sources = {"books": {"files": "a.jsonl", "group": "book"}, "web": "b.jsonl"}
    shop.recipe(sources, holdout={"val": "2 groups", "test": "1 group"})
    shop.build()
    book = {row["text"]: row["book"] for row in rows}
    for split, groups in (("val", 2), ("test", 1)):
        texts = shop.pack().texts(split)
        assert len({book[text] for text in texts}) == groups and len(texts) == 5 * groups


def test_a_group_of_nothing_but_copies_is_not_chosen(shop):
    mirrors = [{"text": row["text"], "book": f"mirror {i}"} for i, row in enumerate(books(2, 20))]
    shop.jsonl("a.jsonl", books(2, 20) + mirrors)
    shop.recipe({"web": {"files": "a.jsonl", "group": "book"}}, holdout={"val": "1 group"})
    shop.build()
    assert len(shop.pack().texts("val")) == 20


@pytest.mark.parametrize(
    ("source", "message"),
    [({"group": "book"}, "asks for 3 groups, and the sources have 3"), ({}, 'with "group:"')],
)
def test_too_few_groups_are_refused(shop, source, message):
    shop.jsonl("a.jsonl", books(3))
    shop.recipe({"web": {"files": "a.jsonl", **source}}, holdout={"val": "3 groups"})
    with pytest.raises(DataError, match=message):
        shop.build()


def test_an_empty_split_is_warned_of(shop, caplog):
    shop.jsonl("a.jsonl", ["one", "two"])
    shop.recipe({"web": "a.jsonl"}, holdout={"val": 0.001})
    shop.build()
    assert 'Split "val" is empty: none of the 2 documents' in caplog.text


def test_a_share_that_uneven_groups_put_far_off_is_warned_of(shop, caplog):
    # Whichever side the large group falls on, val is far from a third.
    large = [{"text": text, "book": "large"} for text in prose(400, seed=9, words=5)]
    shop.jsonl("a.jsonl", large + books(20, pages=1))
    shop.recipe({"web": {"files": "a.jsonl", "group": "book"}}, holdout={"val": 0.33})
    shop.build()
    assert f'Split "val" got {len(shop.pack().texts("val")) / 420:.2%}' in caplog.text


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ({}, {"holdout": {"val": "two groups"}}, 'nor a count such as "2 groups"'),
        ({}, {"holdout": {"val": "0 groups"}}, "neither a share"),
        ({"into": "Val"}, {"holdout": {"val": 0.1}}, 'too like "val"'),
        ({"into": "../val"}, {}, "cannot be a name"),
        ({"dedup": "near"}, {}, "can only opt out"),
    ],
)
def test_mistakes_are_refused_before_any_work(shop, source, options, message):
    shop.recipe({"web": {"files": "a.jsonl", **source}}, **options)
    with pytest.raises(RecipeError, match=message):
        shop.graph()


def test_a_group_of_a_ready_split_keeps_the_other_sources_out_of_the_other_side(shop):
    for name, books in (("exam", [0]), ("ready", [0, 1]), ("web", range(3))):
        shop.jsonl(f"{name}.jsonl", [{"text": f"{name} {book}", "book": book} for book in books])
    intos = {"web": None, "ready": "train", "exam": "val"}
    shop.recipe({n: {"files": f"{n}.jsonl", "group": "book", "into": i} for n, i in intos.items()})
    shop.build()
    assert sorted(shop.pack().texts("val")) == ["exam 0", "web 0"]
    assert sorted(shop.pack().texts()) == ["ready 1", "web 1", "web 2"]
    assert shop.pack().ledger["ready"]["dropped"] == {"leak": 1}


def test_a_held_out_text_that_another_source_cleans_differently_is_a_leak(shop):
    shop.jsonl("exam.jsonl", ["the question"])
    shop.jsonl("web.jsonl", ["the question", "the rest"])
    web = {"files": "web.jsonl", "clean": [{"regex": {"replace": {"the": "THE"}}}]}
    shop.recipe({"web": web, "exam": {"files": "exam.jsonl", "into": "val"}})
    shop.build()
    assert (shop.pack().texts(), shop.pack().texts("val")) == (["THE rest"], ["the question"])
