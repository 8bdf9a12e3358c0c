import dagster as dg

from corpus_assets import build, load_definitions
from corpus_assets_tests.workshop import prose


def test_a_build_is_one_run_that_reports_each_partition(shop):
    shop.jsonl("a.jsonl", prose(5))
    shop.recipe({"web": "a.jsonl"})
    build(shop.path, shop.data, workers=1)
    build(shop.path, shop.data, workers=1)
    with dg.DagsterInstance.from_config(str(shop.data / "dagster")) as instance:
        assert [run.status for run in instance.get_runs()] == [dg.DagsterRunStatus.SUCCESS]
        tokens = dg.AssetKey(["recipe", "tokens", "web"])
        assert instance.get_materialized_partitions(tokens) == {"0", "1"}
        assert instance.get_latest_materialization_event(dg.AssetKey(["recipe", "pack", "main"]))


def test_the_lineage_follows_the_stages(shop):
    shop.recipe({"web": "a.jsonl"}, tokenizer={"train": "bpe"})
    definitions = load_definitions(shop.path, shop.data)
    dg.Definitions.validate_loadable(definitions)
    lineage = {
        "/".join(spec.key.path[1:]): {"/".join(dep.asset_key.path[1:]) for dep in spec.deps}
        for spec in definitions.resolve_all_asset_specs()
    }
    assert lineage == {
        "source/web": set(),
        "pool/web": {"source/web"},
        "signatures/web": {"pool/web"},
        "dedup": {"signatures/web"},
        "sample": {"pool/web", "dedup"},
        "tokenizer": {"sample"},
        "tokens/web": {"pool/web", "tokenizer"},
        "mix/main": {"tokens/web", "dedup"},
        "shards/main": {"mix/main", "tokens/web"},
        "pack/main": {"shards/main"},
    }
