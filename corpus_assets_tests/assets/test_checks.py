"""Each check can fail. A stage is made faulty, and the pack must then not be published."""

import re

import numpy as np
import pytest

from corpus_assets import DataError
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.store.results import Store
from corpus_assets_tests.workshop import InlineExecutor, prose


def spoil(monkeypatch, stage, fault):
    """`fault` is handed each result's folder and stats, before the result is stored."""
    produce = Store.produce

    def faulty_produce(store, key, work):
        def faulty(out):
            stats = work(out)
            fault(out, stats)
            return stats

        return produce(store, key, faulty if key.startswith(f"{stage}/") else work)

    monkeypatch.setattr(Store, "produce", faulty_produce)


def failed_checks(shop, message):
    graph, failed = shop.graph(), set()
    with pytest.raises(DataError, match=message):
        for outcome in build_partitions(graph, set(graph.partitions()), InlineExecutor()):
            failed |= {name for name, finding in outcome.findings.items() if finding.problem}
    assert not (shop.data / "packs").exists()
    return failed


@pytest.fixture
def shop(shop):
    shop.jsonl("a.jsonl", prose(20) * 2)
    shop.jsonl("b.jsonl", prose(20, seed=1))
    shop.recipe({"a": "a.jsonl", "b": "b.jsonl"}, holdout={"val": 0.3}, dedup="none")
    return shop


def test_bad_rows(shop):
    shop.write("b.jsonl", '{"text": "fine"}\n{broken\n')
    assert failed_checks(shop, r"1 of the 2 rows.*max_bad_rows") == {"bad_rows_within_limit"}


def test_an_empty_source(shop):
    shop.jsonl("b.jsonl", ["", " "])
    assert failed_checks(shop, '"b" is empty.*2 empty') == {"no_source_empty"}


def test_a_row_that_vanishes(shop, monkeypatch):
    def overcount(out, stats):
        next(iter(stats["parts"].values()))["read"] += 1

    spoil(monkeypatch, "source", overcount)
    assert failed_checks(shop, "does not balance") == {"ledger_balances"}


@pytest.mark.parametrize("split", [0, 1])
def test_a_text_in_two_splits(shop, monkeypatch, split):
    def move_one_copy(out, stats):
        if (out / "verdicts.npy").exists():
            verdicts = np.load(out / "verdicts.npy")
            verdicts["split"][np.argmax(verdicts["split"][:20] == split)] = 1 - split
            np.save(out / "verdicts.npy", verdicts)

    spoil(monkeypatch, "dedup", move_one_copy)
    assert failed_checks(shop, "more than one split: 1") == {"no_text_in_two_splits"}


def test_an_id_past_the_vocabulary(shop, monkeypatch):
    def one_too_large(out, stats):
        ids = np.load(out / "ids.npy")
        ids[3] = 263
        np.save(out / "ids.npy", ids)

    spoil(monkeypatch, "tokens", one_too_large)
    assert failed_checks(shop, "263 is outside the vocabulary of 263") == {"ids_within_vocabulary"}


def test_shards_that_differ_from_the_mix(shop, monkeypatch):
    def claim_more(out, stats):
        stats["splits"]["train"]["sources"]["b"]["tokens"] += 1

    spoil(monkeypatch, "mix", claim_more)
    assert failed_checks(shop, 'tokens of "b", and the mix chose') == {"mixture_as_planned"}


def test_a_share_a_little_off_the_plan_is_a_warning_and_one_far_off_is_refused(shop, caplog):
    shop.jsonl("b.jsonl", prose(20, seed=1, words=100))
    packs = {"main": {"seq_len": 64, "tokens": 4000, "mix": {"a": 9, "b": 1}}}
    shop.recipe({"a": "a.jsonl", "b": "b.jsonl"}, packs=packs)
    assert shop.build().built["pack/main"] == 1
    assert re.search(r'Source "b" is \S+ of train, where 10.0% was planned', caplog.text)
    shop.jsonl("b.jsonl", prose(20, seed=1, words=400))
    with pytest.raises(DataError, match=r"10\.0% was planned"):
        shop.build()


def test_the_source_that_overshoots_is_named_and_not_the_one_that_loses_most(shop):
    shop.jsonl("b.jsonl", prose(5, seed=1, words=400))
    shop.jsonl("c.jsonl", prose(5, seed=2, words=300))
    packs = {"main": {"seq_len": 64, "tokens": 4000, "mix": {"a": 8, "b": 1, "c": 1}}}
    shop.recipe({name: f"{name}.jsonl" for name in "abc"}, packs=packs)
    with pytest.raises(DataError, match='Source "b" is'):
        shop.build()
