import gzip
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.sources.limit.choice import even_shares
from corpus_assets_tests.sources.remote.conftest import hub  # noqa: F401
from corpus_assets_tests.sources.remote.contents import jsonl, parquet, read
from corpus_assets_tests.workshop import InlineExecutor, prose

TEXTS = prose(600, words=12)
PIECE = 4096


def write(shop, kind):
    if kind == "tree":
        for number, text in enumerate(TEXTS):
            shop.write(f"code/{number}.md", text)
        return {"tree": "code"}
    if kind == "parallel":
        shop.write("a.en", "\n".join(TEXTS))
        shop.write("a.de", "\n".join(TEXTS).upper())
        return {"parallel": {"source": "a.en", "target": "a.de"}}
    content = {
        "jsonl": jsonl(TEXTS),
        "jsonl.gz": gzip.compress(jsonl(TEXTS)),
        "parquet": parquet(TEXTS, 25),
        "csv": "\n".join(["text", *TEXTS]),
    }
    return {"files": shop.write(f"a.{kind}", content[kind]).name}


def rows_stored(shop):
    """Of all that builds have read so far."""
    records = (shop.data / "store" / "source").rglob("result.json")
    return sum(json.loads(p.read_text())["stats"].get("marks", [[0]])[-1][0] for p in records)


@pytest.mark.parametrize("kind", ["jsonl", "jsonl.gz", "parquet", "csv", "tree", "parallel"])
def test_a_count_is_exact_and_a_smaller_one_is_a_subset(shop, kind):
    source = write(shop, kind)
    before = set()
    for count in (1, 77, 130, 599, 5000):
        texts = read(shop, {**source, "limit": f"{count} docs"}, PIECE)
        assert len(set(texts)) == len(texts) == min(count, 600)
        assert before < set(texts)
        before = set(texts)
        if count == 77:
            assert rows_stored(shop) < 300


@pytest.mark.parametrize("kind", ["jsonl", "jsonl.gz", "parquet"])
def test_the_choice_does_not_depend_on_shards_or_on_earlier_builds(shop, tmp_path, kind):
    fresh = type(shop)(tmp_path / "fresh")
    source = write(shop, kind)
    write(fresh, kind)
    read(shop, source, PIECE)
    stored = rows_stored(shop)
    for limit in ("333 docs", "10KB"):
        expected = read(fresh, {**source, "limit": limit}, PIECE, shards=5)
        assert read(shop, {**source, "limit": limit}, PIECE) == expected
    assert rows_stored(shop) == stored


@pytest.mark.parametrize("piece", [PIECE, None])
def test_the_seed_decides_the_choice(shop, piece):
    source = {**write(shop, "jsonl"), "limit": "100 docs"}
    assert len({tuple(read(shop, source, piece, seed=seed)) for seed in range(3)}) == 3


@pytest.mark.parametrize("kind", ["jsonl", "jsonl.gz", "parquet", "tree"])
def test_a_size_counts_the_bytes_of_text(shop, kind):
    texts = read(shop, {**write(shop, kind), "limit": "20KB"}, PIECE)
    assert sum(map(len, texts)) == pytest.approx(20_000, abs=200)


def test_a_limit_counts_what_is_read_and_the_ledger_balances(shop):
    rows = [{"text": text if n % 7 else "", "n": n} for n, text in enumerate(TEXTS)]
    shop.write("a.jsonl", jsonl(rows).replace(b"5}", b"5"))
    source = {"files": "a.jsonl", "where": "n % 2 = 0", "limit": "250 docs", "max_bad_rows": 1}
    shop.recipe({"s": source})
    shop.build(PIECE)
    ledger = shop.pack().ledger["s"]
    assert ledger["read"] == 250 == ledger["kept"] + sum(ledger["dropped"].values())
    assert ledger["dropped"].keys() == {"where", "empty", "bad_row.json"}
    assert len(shop.pack().texts()) == ledger["kept"]


def test_a_limit_stops_early_in_one_compressed_file_and_a_lower_one_reads_nothing(shop):
    rng = random.Random(0)
    texts = [rng.randbytes(100).hex() for _ in range(20_000)]
    shop.write("a.jsonl.gz", gzip.compress(jsonl(texts), 1)[:-5000])
    assert read(shop, {"files": "a.jsonl.gz", "limit": "500 docs"}, 1 << 16) == texts[:500]
    assert (stored := rows_stored(shop)) < 1000
    assert read(shop, {"files": "a.jsonl.gz", "limit": "300 docs"}, 1 << 16) == texts[:300]
    assert rows_stored(shop) == stored
    with pytest.raises(DataError, match="cut off"):
        read(shop, "a.jsonl.gz", 1 << 20)


@given(st.integers(0, 60), st.lists(st.none() | st.integers(0, 20), min_size=1, max_size=5))
def test_even_shares_are_those_of_dealing_one_at_a_time(total, sizes):
    dealt = [0] * len(sizes)
    for _ in range(total):
        if open_ := [i for i, size in enumerate(sizes) if size is None or dealt[i] < size]:
            dealt[min(open_, key=dealt.__getitem__)] += 1
    assert even_shares(total, sizes) == dealt


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        (1000, "is not a limit"),
        ("1.5B", "is not a limit"),
        ("10%", "is not a limit"),
        ("0 docs", "would leave the source empty"),
        ("auto", "no pack has one"),
    ],
)
def test_an_unclear_limit_is_refused(shop, limit, message):
    shop.recipe({"s": {"files": "a.jsonl", "limit": limit}})
    with pytest.raises(RecipeError, match=message):
        shop.graph()


@pytest.mark.parametrize("tokenizer", [{}, {"tokenizer": {"train": "bpe", "vocab_size": 3000}}])
def test_auto_reads_what_the_budget_needs_after_filters_and_pins_it(shop, tokenizer):
    rows = [{"text": text, "n": n} for n, text in enumerate(prose(4000, words=60))]
    shop.jsonl("a.jsonl", rows)
    shop.jsonl("b.jsonl", prose(4000, seed=1, words=60))
    sources = {
        "a": {"files": "a.jsonl", "where": "n % 4 = 0", "limit": "auto"},
        "b": {"files": "b.jsonl", "limit": "auto"},
    }

    def build(tokens):
        pack = {"seq_len": 64, "tokens": tokens, "mix": {"a": 1, "b": 3}}
        shop.recipe(sources, packs={"main": pack}, holdout={"val": 0.05}, **tokenizer)
        return shop.build(1 << 16)

    budget = 32_000 if tokenizer else 160_000
    build(budget)
    manifest = shop.pack().manifest
    assert manifest["splits"]["train"]["tokens"] >= budget
    for name in sources:
        assert manifest["ledger"][name]["read"] < 1000
        assert manifest["splits"]["train"]["sources"][name]["epochs"] > (0.3 if tokenizer else 0.7)
    pinned = json.loads((shop.root / "recipe.lock").read_text())["limits"]
    assert not build(budget).built
    build(2 * budget)
    assert shop.pack().manifest["splits"]["train"]["tokens"] >= 2 * budget
    moved = json.loads((shop.root / "recipe.lock").read_text())["limits"]
    assert moved["a"]["bytes"] == pytest.approx(2 * pinned["a"]["bytes"], rel=0.2)


def test_auto_allows_for_a_length_band(shop):
    long = prose(300, seed=1, words=100)
    shop.jsonl("a.jsonl", random.Random(0).sample([*prose(5700, words=20), *long], 6000))
    pack = {"seq_len": 64, "tokens": 60_000, "doc_tokens": {"min": 400}}
    shop.recipe({"s": {"files": "a.jsonl", "limit": "auto"}}, packs={"main": pack})
    shop.build(1 << 16)
    assert set(shop.pack().texts()) < set(long)
    assert shop.pack().ledger["s"]["read"] < 4000


@pytest.mark.parametrize("tokenizer", [{}, {"tokenizer": {"train": "bpe", "vocab_size": 3000}}])
def test_auto_allows_for_repeated_rows(shop, tokenizer):
    shop.jsonl("a.jsonl", [text for text in prose(300, words=60) for _ in range(8)])
    packs = {"main": {"seq_len": 64, "tokens": 10_000}}
    shop.recipe({"s": {"files": "a.jsonl", "limit": "auto"}}, packs=packs, **tokenizer)
    shop.build(1 << 14)
    assert shop.pack().manifest["splits"]["train"]["tokens"] >= 10_000
    assert shop.pack().ledger["s"]["read"] < 2400


@pytest.mark.parametrize("fault", ["listed", "read", "fetched"])
def test_a_bad_file_fails_only_its_own_partition(shop, hub, fault):  # noqa: F811
    bad = {"read": jsonl([{"body": "no text"}] * 50)}.get(fault, b"%PDF-1.4" * 2000)
    files = {f"{n}.jsonl": jsonl(TEXTS[n * 50 : n * 50 + 50]) for n in range(6)} | {"x.jsonl": bad}
    hub.web |= files
    for name, content in files.items():
        shop.write(f"in/{name}", content)
    named = [f"{hub.url}/web/{name}" for name in files] if fault == "fetched" else "in"
    shop.recipe({"s": {"files": named, "limit": "310 docs"}}, shards=4)
    graph = shop.graph(PIECE)
    outcomes = []
    with pytest.raises(DataError, match=r"x\.jsonl"):
        outcomes += build_partitions(graph, set(graph.partitions(["source/s"])), InlineExecutor())
    states = [each.state.value for each in outcomes if each.partition.asset == "source/s"]
    assert len(states) == 4 and states.count("failed") == 1
