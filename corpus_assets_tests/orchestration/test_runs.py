"""Selections, staleness, failures and metadata, as Dagster's own resolvers see them."""

import base64
import json
import os
import re
import xml.etree.ElementTree as ElementTree

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from corpus_assets import DataError, RecipeError, build, load_definitions
from corpus_assets_tests.orchestration.serving import clean_build, reported
from corpus_assets_tests.workshop import prose

PACKING = {"dedup", "mix/main", "shards/main", "pack/main"}


def not_fresh(deployment):
    graph = deployment.definitions().resolve_asset_graph()
    instance = deployment.instance
    resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
    return {
        ("/".join(node.key.path[1:]), shard)
        for node in graph.asset_nodes
        for shard in (node.partitions_def.get_partition_keys() if node.is_partitioned else [None])
        if resolver.get_status(node.key, shard) is not StaleStatus.FRESH
    }


def grid(deployment, asset):
    shards = dg.StaticPartitionsDefinition(["0", "1", "2"])
    found = deployment.instance.get_status_by_partition(deployment.key(asset), list("012"), shards)
    return [found[shard] and found[shard].value for shard in "012"]


def test_partition_range_asset_and_downstream_add_up_to_a_builds_bytes(deployment):
    def launch(*arguments):
        return reported(deployment.instance, deployment.launch(*arguments).run_id)

    assert launch(["source/web"], (1, 1)) == {("source/web", "1")}
    assert launch(["source/web"], (0, 1)) == {("source/web", "0")}
    failed = deployment.launch(["pool/web"], succeeds=False, upstream=False)
    assert "out of date upstream: source/web[2]." in deployment.failure(failed)
    assert grid(deployment, "pool/web") == ["MATERIALIZED", "MATERIALIZED", "FAILED"]
    launch(["source/web", "source/books", "tokenizer"])
    pools = dg.AssetSelection.groups("pool").downstream()
    launch(pools.resolve(deployment.definitions().resolve_asset_graph()))
    assert deployment.shop.pack().files() == clean_build(deployment.shop)
    assert not_fresh(deployment) == set()
    assert launch() == set()


def test_a_recipe_edit_shows_just_what_it_affects_as_stale(deployment):
    deployment.launch()
    assert not_fresh(deployment) == set()
    deployment.recipe({"web": "web", "books": {"files": "books.jsonl", "clean": ["code_quality"]}})
    stale = {asset for asset, _ in not_fresh(deployment)}
    assert stale == {"pool/books", "signatures/books", "tokens/books", *PACKING}
    deployment.launch()
    assert not_fresh(deployment) == set()


def test_a_new_version_of_one_partition_makes_only_its_own_successor_stale(deployment):
    deployment.launch()
    deployment.shop.jsonl("web/new.jsonl", prose(2, seed=50))
    ((_, shard),) = reported(deployment.instance, deployment.launch(["source/web"]).run_id)
    assert not_fresh(deployment) == {("pool/web", shard)}
    deployment.launch(["pool/web", "signatures/web"])
    assert not_fresh(deployment) == {("tokens/web", shard), ("dedup", None)}
    deployment.launch()
    assert not_fresh(deployment) == set()


def test_partitions_that_were_reported_out_of_order_end_up_fresh(deployment):
    deployment.shop.build()
    deployment.launch(["pool/web", "tokens/web"], upstream=False)
    deployment.launch()
    assert not_fresh(deployment) == set()


def test_the_grid_shows_the_partition_that_failed_and_the_next_run_does_the_rest(deployment):
    shop = deployment.shop
    deployment.launch()
    before = shop.pack().folder
    shop.jsonl("web/new.jsonl", [{"body": "no text here"}])
    assert 'no column "text"' in deployment.failure(deployment.launch(succeeds=False))
    assert sorted(grid(deployment, "source/web")) == ["FAILED", "MATERIALIZED", "MATERIALIZED"]
    assert grid(deployment, "tokens/books") == ["MATERIALIZED"] * 3
    assert shop.pack().folder == before
    (shop.root / "web/new.jsonl").unlink()
    shard = str(grid(deployment, "source/web").index("FAILED"))
    assert build(shop.path, shop.data).built == {}
    again = reported(deployment.instance, deployment.instance.get_runs(limit=1)[0].run_id)
    assert {each for each in again if each[0] not in PACKING} == {
        (f"{stage}/web", shard) for stage in ("source", "pool", "signatures", "tokens")
    }
    assert grid(deployment, "shards/main") == grid(deployment, "pool/web") == ["MATERIALIZED"] * 3


def test_force_redoes_the_selection_and_mends_what_no_stat_can_see(deployment):
    shop = deployment.shop
    deployment.launch()
    before = shop.pack().files()
    path = next(shop.data.glob("store/tokens/*/*/ids.npy"))
    content, status = path.read_bytes(), path.stat()
    path.chmod(0o644)
    path.write_bytes(content[:-2] + b"\0\1")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    forced = deployment.launch(["tokens/web", "tokens/books"], force=True)
    assert len(reported(deployment.instance, forced.run_id)) == 6
    assert path.read_bytes() == content
    assert sum(build(shop.path, shop.data, force=True).reused.values()) == 0
    assert shop.pack().files() == before


def test_build_takes_a_selection(deployment):
    shop = deployment.shop

    def built(**options):
        return build(shop.path, shop.data, **options).built

    assert built(select="+pool/web", partitions=1) == {"source/web": 1, "pool/web": 1}
    with pytest.raises(DataError, match=r"upstream: source/web\[0\]"):
        built(select="pool/web", partitions="0-1")
    assert built(select=["source", "tokenizer"]) == {
        "source/web": 2,
        "source/books": 3,
        "tokenizer": 1,
    }
    assert "pack/main" in built(select="pool+")
    assert built(select="pool/web", partitions="1-2", force=True) == {"pool/web": 2}
    assert shop.pack().files() == clean_build(shop)
    for options, message in [
        ({"select": "pool/wbe"}, 'Did you mean "pool/web"'),
        ({"partitions": "2-3"}, "within 0-2"),
        ({"select": "dedup", "partitions": 0}, "partitioned"),
    ]:
        with pytest.raises(RecipeError, match=message):
            built(**options)


def test_a_wiped_asset_is_reported_again_without_work(deployment):
    shop, instance = deployment.shop, deployment.instance
    build(shop.path, shop.data)
    build(shop.path, shop.data)
    assert instance.get_runs_count() == 1
    instance.wipe_assets([deployment.key("pool/web")])
    assert build(shop.path, shop.data).built == {}
    assert not_fresh(deployment) == set()


def test_partitions_show_counts_and_no_text(deployment):
    shop = deployment.shop
    text = "<b>Write</b> to ann.lee@gmail.com \x1b[2J " + prose(1)[0]
    shop.jsonl("books.jsonl", [text, "too short", ""])
    books = {"files": "books.jsonl", "clean": ["gopher_quality"]}
    deployment.recipe({"web": "web", "books": books})
    deployment.launch()
    shard = next(s for s in "012" if deployment.metadata("source/books", s)["documents"])
    source, pool, tokens = (
        deployment.metadata(f"{stage}/books", shard) for stage in ("source", "pool", "tokens")
    )
    assert (source["documents in"], source["documents"], source["dropped: empty"]) == (3, 2, 1)
    assert (pool["documents in"], pool["documents"]) == (2, 1)
    assert pool["dropped: gopher_quality.min_words"] == 1
    assert (pool["bytes"], tokens["tokens"]) == (len(text), len(text) + 1)
    assert isinstance(pool["seconds"], float)
    assert (shop.data / pool["path"] / "documents.parquet").exists()
    assert "Write" not in str([source, pool, tokens])
    ratio = deployment.metadata("tokenizer")["bytes per token: books"]
    assert ratio == pytest.approx(len(text) / (len(text) + 1), abs=1e-4)
    pack = deployment.metadata("pack/main")
    train = shop.pack().manifest["splits"]["train"]
    assert (pack["path"], pack["tokens"]) == (str(shop.pack().folder), train["tokens"])
    picture = base64.b64decode(re.search(r"base64,([^)]+)", pack["mixture"])[1])
    share = train["sources"]["books"]["tokens"] / train["tokens"]
    assert f"{share:.1%} actual" in ElementTree.fromstring(picture).itertext()


def test_checks_are_reported_and_can_be_run_alone(deployment):
    def verdicts(result):
        found = result.get_asset_check_evaluations()
        return {each.check_name: each.passed for each in found if each.blocking}

    passed = verdicts(deployment.launch())
    assert len(passed) == 8 and all(passed.values())
    definitions = deployment.definitions()
    job = dg.define_asset_job("checks", dg.AssetSelection.all_asset_checks())
    merged = dg.Definitions.merge(definitions, dg.Definitions(jobs=[job]))
    alone = merged.resolve_job_def("checks").execute_in_process(instance=deployment.instance)
    assert verdicts(alone) == passed
    assert not alone.get_asset_materialization_events()
    deployment.shop.write("books.jsonl", json.dumps({"text": "fine"}) + "\n{broken\n")
    assert verdicts(deployment.launch(succeeds=False))["bad_rows_within_limit"] is False


def test_two_recipes_merge_with_a_users_own_assets(deployment):
    shop = deployment.shop
    deployment.recipe(schedule="@daily")
    other = shop.write("other.yaml", shop.path.read_text().replace("shards: 3", "shards: 2"))
    trained = []

    @dg.asset(deps=[deployment.key("pack/main")])
    def model():
        trained.append(shop.pack().manifest["id"])

    train = dg.define_asset_job("train", [deployment.key("pack/main"), model.key])
    merged = dg.Definitions.merge(
        dg.Definitions(assets=[model], jobs=[train]),
        deployment.definitions(),
        load_definitions(other, shop.data),
    )
    dg.Definitions.validate_loadable(merged)
    for job in ("corpus_recipe", "corpus_other", "train"):
        assert merged.resolve_job_def(job).execute_in_process(instance=deployment.instance).success
    assert trained == [shop.pack().manifest["id"]]
    assert sorted(shop.pack(recipe="other").texts()) == sorted(shop.pack().texts())
