import random
from collections import Counter

import pytest

from corpus_assets.errors import RecipeError
from corpus_assets_tests.workshop import prose


def held(shop, split="val"):
    return Counter(source for source, _, _ in shop.pack().documents(split))


@pytest.fixture
def sources(shop):
    for seed, (name, count) in enumerate({"big": 300, "mid": 60, "tiny": 9}.items()):
        shop.jsonl(f"{name}.jsonl", prose(count, seed, words=6))
    return {name: f"{name}.jsonl" for name in ("big", "mid", "tiny")}


def test_each_source_gives_its_number_or_half(shop, sources, caplog):
    shop.recipe(sources, holdout={"val": "20 docs per source"})
    shop.build()
    assert held(shop) == {"big": 20, "mid": 20, "tiny": 4}
    assert 'has 4 documents of source "tiny", where "holdout" asks for 20' in caplog.text
    assert '"mid"' not in caplog.text


def test_a_smaller_split_is_part_of_a_larger_and_a_second_one_moves_nothing(shop, sources):
    texts = []
    for holdout in ({"val": "10 docs"}, {"val": "40 docs"}, {"val": "40 docs", "test": "7 docs"}):
        shop.recipe(sources, holdout=holdout)
        shop.build()
        texts.append(set(shop.pack().texts("val")))
    assert [len(each) for each in texts] == [10, 40, 40]
    assert texts[0] < texts[1] == texts[2]
    assert held(shop, "test").total() == 7


def test_all_held_out_splits_together_leave_half(shop, sources):
    shop.recipe(sources, holdout={"dev": 0.2, "val": "1M docs", "test": "5 docs"})
    shop.build()
    assert held(shop, "train") == {"big": 150, "mid": 30, "tiny": 5}


def test_bytes_are_reached_by_less_than_a_document_and_the_manifest_counts_them(shop):
    rng = random.Random(0)
    for name in "ab":
        shop.jsonl(f"{name}.jsonl", [f"{name}{n} " + "é" * rng.randrange(40) for n in range(200)])
    sources = {"a": "a.jsonl", "b": {"files": "b.jsonl", "chunk": {"words": 1}}}
    shop.recipe(sources, holdout={"val": "1kB per source"})
    shop.build()
    for split, entry in shop.pack().manifest["splits"].items():
        sizes = Counter()
        for (source, _, _), ids in shop.pack().documents(split).items():
            sizes[source] += len(ids) - 1
        assert {name: each["bytes"] for name, each in entry["sources"].items()} == sizes
        assert entry["bytes"] == sizes.total()
    assert 1000 <= entry["sources"]["a"]["bytes"] < 1000 + 85


@pytest.mark.parametrize("seed", range(4))
def test_groups_stay_whole_across_sources(shop, seed):
    rng, books = random.Random(seed), {}
    for name, count in (("a", 120), ("b", 24)):
        rows = [{"text": f"{name} {n}", "book": rng.randrange(30)} for n in range(count)]
        books |= {row["text"]: row["book"] for row in rows}
        shop.jsonl(f"{name}.jsonl", rows)
    sources = {name: {"files": f"{name}.jsonl", "group": "book"} for name in "ab"}
    shop.recipe(sources, holdout={"val": "15 docs per source"}, seed=seed)
    shop.build()
    train, val = ({books[text] for text in shop.pack().texts(s)} for s in ("train", "val"))
    assert not train & val
    assert 15 <= held(shop)["a"] <= 60 and 0 < held(shop)["b"] <= 12


def test_the_size_counts_what_deduplication_leaves(shop):
    texts = prose(60, words=60)
    shop.jsonl("a.jsonl", [*texts, *texts, *(f"{text} again" for text in texts)])
    shop.recipe({"web": "a.jsonl"}, dedup="near", holdout={"val": "25 docs"})
    shop.build()
    assert (held(shop), held(shop, "train")) == ({"web": 25}, {"web": 35})


@pytest.mark.parametrize("given", ["500", "500 per source", "0 docs", "1% per source", "5 tokens"])
def test_a_size_needs_its_unit(shop, given):
    shop.recipe({"web": "a.jsonl"}, holdout={"val": given})
    with pytest.raises(RecipeError, match='nor a size such as "5000 docs"'):
        shop.graph()
