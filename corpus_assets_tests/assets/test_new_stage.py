"""The stage that `docs/architecture.md` adds, taken from that page."""

import json
import re
from pathlib import Path

import dagster as dg
import pytest

from corpus_assets import load_definitions
from corpus_assets.assets import graph
from corpus_assets.assets.pool import PoolAsset
from corpus_assets.cli.main import application
from corpus_assets.errors import DataError
from corpus_assets.pipeline.asset import Asset, Check
from corpus_assets.pipeline.partitions import Dependency, Finding, one_result
from corpus_assets_tests.workshop import CHECKOUT

TEXTS = [f"page {number} says hello" for number in range(40)]


@pytest.fixture
def add_stage(monkeypatch):
    page = (CHECKOUT / "docs/architecture.md").read_text("utf-8")
    code, *_ = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(code, module := {"__name__": "shout"})

    def add(offset=1):
        stages = list(graph.STAGES)
        stages.insert(stages.index(PoolAsset.each) + offset, module["ShoutingAsset"].each)
        monkeypatch.setattr(graph, "STAGES", stages)

    return add


@pytest.fixture
def corpus(shop, capsys):
    shop.jsonl("web.jsonl", [*TEXTS, "psst, a secret", "tiny"])
    web = {"files": "web.jsonl", "clean": [{"length": {"min_characters": 5}}]}
    shop.recipe({"web": web}, holdout={"val": 0.3})

    def run(command, *more):
        given = [command, str(shop.path), "--data", str(shop.data), "--json", *more]
        application()(given, standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    return run


def splits(shop):
    pack = shop.pack()
    return {s: sorted(pack.texts(s)) for s in ("train", "val")}


def test_it_is_in_the_lineage_with_its_kind_and_schema(shop, corpus, add_stage):
    add_stage()
    assets = load_definitions(shop.path, shop.data).resolve_asset_graph()
    node = assets.get(dg.AssetKey(["recipe", "shouting", "web"]))
    assert {key.path[1] for key in node.parent_keys} == {"pool"}
    assert {key.path[1] for key in node.child_keys} == {"signatures", "tokens"}
    assert (node.kinds, node.description) == ({"parquet"}, "The documents of web, in capitals.")
    assert "dagster/column_schema" in node.metadata


@pytest.mark.parametrize("offset", [0, 1], ids=["before the pool", "after the pool"])
def test_it_is_planned_built_and_accounted_for(shop, corpus, add_stage, offset):
    shop.build()
    before = splits(shop)
    add_stage(offset)
    redo = corpus("plan")["redo"]
    assert redo["shouting/web"]["why"] == ["not built yet"]
    assert redo["tokens/web"]["why"] == [f"follows {'shouting' if offset else 'pool'}/web"]
    assert "source/web" not in redo

    assert shop.build().built["shouting/web"] == 2
    # Its edits move no document to another split.
    assert splits(shop) == {
        split: [text.upper() for text in texts if "psst" not in text]
        for split, texts in before.items()
    }
    dropped = {"length.min_characters": 1, "shout.whisper": 1}
    assert shop.pack().manifest["ledger"]["web"] == {"read": 42, "kept": 40, "dropped": dropped}
    assert [each["fate"] for each in corpus("why", "--text", "psst")] == ["shout.whisper"]
    assert [each["fate"] for each in corpus("why", "--text", "PAGE 7 ")] == ["kept"]
    assert "The documents of web, in capitals." in Path(corpus("report")["report"]).read_text(
        "utf-8"
    )
    assert corpus("plan")["redo"] == {}


class Tally(Asset):
    """A stage that changes no documents, with a check and figures of its own."""

    stage = "tally"
    checks = (
        Check(
            "is_allowed",
            "The seed is even.",
            lambda asset, _: Finding("Odd." * (asset.recipe.seed % 2) or None),
        ),
    )

    def dependencies(self):
        return [Dependency(self.graph.documents("web"))]

    def settings(self):
        return {"version": 1}

    def describe(self):
        return "A count."

    def plan(self, shard, upstream):
        count = sum(each["documents"] for each in upstream.stats(self.graph.documents("web")))
        return one_result(self.task(count, lambda out: {"count": count}), self.key)

    def figures(self, parts):
        return {"counted": parts[0].stats["count"]}


def test_a_stage_brings_its_own_check_and_figures(shop, corpus, monkeypatch):
    monkeypatch.setattr(graph, "STAGES", [*graph.STAGES, Tally.each])
    assets = load_definitions(shop.path, shop.data).resolve_asset_graph()
    assert "is_allowed" in {
        key.name for key in assets.get(dg.AssetKey(["recipe", "tally"])).check_keys
    }
    shop.build()
    assert "counted 41" in Path(corpus("report")["report"]).read_text("utf-8")
    shop.recipe({"web": "web.jsonl"}, seed=1)
    with pytest.raises(DataError, match="Odd"):
        shop.build()
