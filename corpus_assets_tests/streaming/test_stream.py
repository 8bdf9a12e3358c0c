import gzip
import json
import random
import tempfile
from itertools import islice

import pytest

from corpus_assets import DataError, RecipeError, stream
from corpus_assets.sources.catalog import entries
from corpus_assets_tests.sources.remote import layouts
from corpus_assets_tests.sources.remote.conftest import hub  # noqa: F401
from corpus_assets_tests.sources.remote.test_catalog import POOLS
from corpus_assets_tests.workshop import prose


@pytest.fixture(autouse=True)
def scratch(shop, monkeypatch, tmp_path_factory):
    monkeypatch.chdir(shop.root)
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path_factory.mktemp("scratch")))
    return folder


@pytest.fixture
def catalog(hub, monkeypatch):  # noqa: F811
    layouts.fill(hub, monkeypatch)
    return hub


def lines(texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


def pooled(shop, source, seed=0):
    shop.recipe({"s": source}, seed=seed, packs={"main": {"format": "text"}})
    shop.build(assets={"source/s", "pool/s"})
    return sorted((row["doc_id"], row["text"]) for row in shop.stored("pool/s"))


def streamed(source, seed=0):
    return sorted((doc["doc_id"], doc["text"]) for doc in stream(source, seed=seed))


def test_documents_come_cleaned_and_in_order_and_nothing_is_left(shop, scratch):
    rows = [{"text": text, "n": n} for n, text in enumerate(["to a@b.org now", "no", "x y z"])]
    shop.jsonl("a.jsonl", rows)
    steps = ["redact_pii", {"length": {"min_words": 2}}]
    first, last = stream({"files": "a.jsonl", "keep": "n", "clean": steps})
    assert "a@b.org" not in first["text"] and first["meta"] == {"n": 0}
    assert last == {"text": "x y z", "doc_id": "a.jsonl:3", "origin": "a.jsonl:3", "meta": {"n": 2}}
    next(abandoned := stream({"files": "a.jsonl"}))
    del abandoned
    assert [path.name for path in (*shop.root.iterdir(), *scratch.iterdir())] == ["a.jsonl"]


def test_chats_have_messages_and_pairs_have_sides(shop):
    call = {"type": "function", "function": {"name": "f", "arguments": {"x": 1}}}
    chat = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "So", "tool_calls": [call]},
    ]
    shop.jsonl("a.jsonl", [{"turns": chat}])
    assert [doc["messages"] for doc in stream({"files": "a.jsonl", "messages": "turns"})] == [chat]
    sides = {"source": shop.write("de", "eins\n"), "target": shop.write("en", "one\n")}
    (pair,) = stream({"parallel": sides})
    assert (pair["source"], pair["target"]) == ("eins", "one")


@pytest.mark.parametrize("name", entries())
def test_each_catalog_entry_streams(shop, catalog, name):
    found = streamed({"catalog": name})
    if POOLS[name] is None:
        assert found == pooled(shop, {"catalog": name}) != []
    else:
        assert sorted(text for _, text in found) == sorted(POOLS[name])


@pytest.mark.parametrize("limit", ["1 docs", "11 docs", "29 docs", "900 docs", "700 bytes", "9KB"])
def test_a_limit_takes_what_a_build_takes(shop, hub, limit):  # noqa: F811
    sizes = {"a/0": 9, "a/1": 14, "b/0": 2, "c/0": 6}
    files = {f"{k}.jsonl": lines(prose(n, seed=n, words=n)) for k, n in sizes.items()}
    configs = [{"config_name": name, "data_files": f"{name}/*"} for name in "abc"]
    hub.add("org/set", {"README.md": f"---\n{json.dumps({'configs': configs})}\n---\n", **files})
    source = {"hub": "org/set", "config": ["a", "b", "c"], "limit": limit}
    assert streamed(source, 3) == pooled(shop, source, 3)


def test_a_long_file_is_fetched_only_as_far_as_it_is_read(shop, hub):  # noqa: F811
    texts = [random.Random(n).randbytes(10_000).hex() for n in range(2500)]
    content = gzip.compress(lines(texts), compresslevel=0)
    hub.add("org/set", {"train-0.jsonl.gz": content, "train-1.jsonl.gz": content})
    documents = stream({"hub": "org/set"})
    assert hub.calls == []
    assert [doc["text"] for doc in islice(documents, 3)] == texts[:3]
    documents.close()
    assert hub.sent("train-1.jsonl.gz") == 0 and hub.sent() < len(content) / 2
    source = {"hub": "org/set", "limit": "9MB"}
    assert streamed(source) == pooled(shop, source)


def test_bad_rows_are_told_at_once_and_too_many_fail(shop, caplog):
    shop.write("a.jsonl", b"{oops\n" + lines(["one", "two"]))
    documents = stream({"files": "a.jsonl"})
    assert next(documents)["text"] == "one"
    assert "1 row, the first a.jsonl:1" in caplog.text
    with pytest.raises(DataError, match=r"1 of the 3 rows .* cannot be read"):
        list(documents)
    assert len(list(stream({"files": "a.jsonl", "max_bad_rows": 0.5}))) == 2
    shop.jsonl("b.jsonl", [" "])
    with pytest.raises(DataError, match="dropped: 1 empty"):
        list(stream({"files": "b.jsonl"}))


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("a.jsonl", "as a dict"),
        ({"file": "a"}, '"files"'),
        ({"files": "a", "limit": "auto"}, "pack"),
    ],
)
def test_a_mistake_is_raised_by_the_call_itself(source, says):
    with pytest.raises(RecipeError, match=says):
        stream(source)


def test_datasets_takes_it_as_a_generator(shop, catalog):
    from datasets import Dataset

    shop.jsonl("a.jsonl", prose(5))
    for source in ({"files": "a.jsonl"}, {"catalog": "soda"}, {"catalog": "cosmo_stories"}):
        rows = Dataset.from_generator(stream, gen_kwargs={"source": source}, cache_dir="cache")
        assert rows.to_list() == list(stream(source))
