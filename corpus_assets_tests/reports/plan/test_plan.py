import shutil
from types import SimpleNamespace

import pytest

from corpus_assets.pipeline.staleness import Staleness
from corpus_assets.reports import sampling
from corpus_assets.reports.plan import estimates, overhead, rehearsal
from corpus_assets_tests.workshop import prose


def source(min_words=50):
    return {"files": "in/*.jsonl", "clean": [{"gopher_quality": {"min_words": min_words}}]}


@pytest.fixture
def built(shop):
    shop.jsonl("in/a.jsonl", [*prose(30), *prose(5, seed=1, words=40)])
    shop.jsonl("in/b.jsonl", prose(10, seed=2))
    shop.recipe({"web": source()})
    shop.build()
    return shop


def holds_for_the_build(shop, plan):
    """No build redoes more than was said, nor less of what was said to be certain."""
    done = shop.build().built
    for asset, count in done.items():
        assert count <= len(plan["redo"][asset]["partitions"])
    assert all(asset in done for asset, redo in plan["redo"].items() if redo["certain"])


def test_after_a_build_nothing_is_redone_and_the_figures_are_exact(built, corpus):
    plan = corpus("plan", "--json").json
    assert (plan["redo"], plan["exact"], plan["disk"], plan["warnings"]) == ({}, True, 0, [])
    assert (
        plan["packs"]["main"]["web"]["tokens"] == built.pack().manifest["splits"]["train"]["tokens"]
    )
    assert "a build would redo nothing" in corpus("plan").out


def test_an_edited_option_is_named_with_both_values(built, corpus):
    built.recipe({"web": source(30)})
    plan = corpus("plan", "--json").json
    assert plan["redo"]["pool/web"]["why"] == [
        "clean.gopher_quality.min_words changed from 50 to 30"
    ]
    assert plan["redo"]["tokens/web"]["why"] == ["follows pool/web"]
    assert not {"source/web", "tokenizer"} & set(plan["redo"])
    assert plan["sources"]["web"]["documents"] == 45
    assert "min_words changed from 50 to 30" in corpus("plan").out
    holds_for_the_build(built, plan)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda s: [s.jsonl(f"in/{n}.jsonl", prose(1, seed=n)) for n in (7, 8)], "2 new files"),
        (lambda s: s.jsonl("in/b.jsonl", prose(3, seed=9)), "1 changed file (in/b.jsonl)"),
        (lambda s: (s.root / "in/b.jsonl").unlink(), "1 file gone (in/b.jsonl)"),
        (lambda s: shutil.rmtree(s.data / "store/tokens"), "stored result is gone"),
        (lambda s: s.recipe({"web": source()}, packs={"main": {"seq_len": 32}}), "from 64 to 32"),
    ],
)
def test_each_cause_is_told(built, corpus, change, why):
    change(built)
    plan = corpus("plan", "--json").json
    assert why in " ".join(next(iter(plan["redo"].values()))["why"])
    holds_for_the_build(built, plan)


def test_estimates_from_a_small_sample_are_near_the_build(shop, corpus, monkeypatch):
    monkeypatch.setattr(sampling, "READ_BYTES", 200_000)
    monkeypatch.setattr(rehearsal, "REHEARSAL_BYTES", 200_000)
    monkeypatch.setattr(rehearsal, "FEWEST_BYTES", 1)
    for number in range(40):
        shop.jsonl(f"in/{number}.jsonl", [*prose(60, seed=number), *prose(20, 99 + number, 40)])
    shop.jsonl("small.jsonl", prose(100, seed=50))
    pack = {"seq_len": 64, "mix": {"web": 3, "small": 1}, "tokens": 400_000, "max_epochs": 4}
    shop.recipe(
        {"web": source(), "small": "small.jsonl"}, packs={"main": pack}, holdout={"val": 0.1}
    )
    plan = corpus("plan", "--json").json
    assert not plan["exact"] and not plan["warnings"] and not (shop.data / "store").exists()
    shop.build()
    assert plan["sources"]["web"]["rows"] == pytest.approx(3200, rel=0.05)
    assert plan["sources"]["web"]["documents"] == pytest.approx(2400, rel=0.15)
    for name, real in shop.pack().manifest["splits"]["train"]["sources"].items():
        assert plan["packs"]["main"][name]["tokens"] == real["planned_tokens"]
        assert plan["packs"]["main"][name]["epochs"] == pytest.approx(real["epochs"], rel=0.1)
    files = {p.stat().st_ino: p.stat().st_size for p in shop.data.rglob("*") if p.is_file()}
    assert plan["disk"] == pytest.approx(sum(files.values()), rel=0.25)


def test_it_warns_of_the_budget_the_disk_and_the_shards(shop, corpus, monkeypatch):
    shop.jsonl("a.jsonl", prose(50))
    packs = {"large": {"seq_len": 64, "tokens": "1M"}, "whole": {"seq_len": 64}}
    shop.recipe({"a": "a.jsonl"}, packs=packs)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    monkeypatch.setattr(estimates, "LARGE_SHARD", 10_000)
    done = corpus("plan")
    assert "A budget of 1,000,000 tokens cannot be met" in done.err
    assert "and 1 kB is free" in done.err and 'Set "shards: 6"' in done.err
    assert "Nothing is built yet" in done.out


def test_it_warns_where_partitions_cost_more_than_the_work(shop, corpus, monkeypatch):
    shop.jsonl("a.jsonl", prose(20))
    shop.recipe({"a": "a.jsonl"}, shards=500)
    plan = corpus("plan", "--json").json
    (warning,) = plan["warnings"]
    partitions = sum(redo["of"] for redo in plan["redo"].values())
    assert f"Recording {partitions:,} partitions would take about 13 s" in warning
    assert 'set "shards: 80" or fewer' in warning
    assert corpus("plan", "--json", "--set", "shards=80").json["warnings"] == []
    monkeypatch.setattr(overhead, "BYTES_A_SECOND", plan["sources"]["a"]["bytes"] / 14)
    assert corpus("plan", "--json").json["warnings"] == []


def test_it_freezes_no_tokenizer_and_reports_missing_input(shop, corpus):
    shop.recipe({"a": "a.jsonl"}, tokenizer={"vocab_size": 300, "freeze": True})
    assert "a.jsonl" in corpus("plan", status=1).err
    shop.jsonl("a.jsonl", prose(20))
    assert corpus("plan", "--json").json["sources"]["a"]["tokens"] > 0
    assert not list(shop.root.glob("*.tokenizer.json"))


@pytest.mark.parametrize("freeze", [False, True])
def test_it_warns_before_new_data_changes_the_ids(shop, corpus, freeze):
    shop.jsonl("a.jsonl", prose(20))
    shop.recipe({"a": "a.jsonl"}, tokenizer={"vocab_size": 300, "freeze": freeze})
    shop.build()
    shop.jsonl("a.jsonl", prose(30))
    assert ("changes every id" in corpus("plan").err) is not freeze


def test_a_source_whose_sample_is_empty_gives_a_warning_and_no_estimate(shop, tmp_path):
    shop.jsonl("a.jsonl", prose(5))
    shop.jsonl("b.jsonl", ["", " "])
    shop.recipe({"a": "a.jsonl", "b": "b.jsonl"})
    found = estimates.estimate(Staleness(shop.graph()), tmp_path / "scratch")
    assert not found.sources
    assert 'Source "b" is empty' in found.warnings[0]
