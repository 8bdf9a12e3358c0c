"""Edit, look, run and mend, with runs launched as the UI launches them but in this process."""

import os

import dagster as dg
import pytest

from corpus_assets import DataError, RecipeError, build
from corpus_assets.orchestration.definitions import served_definitions
from corpus_assets.orchestration.ui.reloading import LOADED
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.pipeline.partitions import Partition
from corpus_assets_tests.orchestration.serving import clean_build, cut_gzip, reported
from corpus_assets_tests.orchestration.test_runs import grid, not_fresh
from corpus_assets_tests.workshop import InlineExecutor


def with_threshold(deployment, words):
    books = {"files": "books.jsonl", "clean": [{"length": {"min_words": words}}]}
    deployment.recipe({"web": "web", "books": books})


def warnings(evaluations):
    found = (each for each in evaluations if each.check_name == "up_to_date")
    return {"/".join(e.asset_key.path[1:]): e.description for e in found if not e.passed}


def messages(deployment, result):
    entries = deployment.instance.all_logs(result.run_id)
    return [entry.user_message for entry in entries if not entry.is_dagster_event]


def test_after_an_edit_the_plan_says_why_and_the_unpartitioned_assets_do_the_rest(deployment):
    shop = deployment.shop
    shop.jsonl("books.jsonl", ["one two", "one two three four"])
    with_threshold(deployment, 1)
    deployment.launch()
    before = shop.pack().folder
    with_threshold(deployment, 3)
    job = deployment.definitions().resolve_job_def("plan_corpus_recipe")
    planned = job.execute_in_process(instance=deployment.instance)
    found = warnings(planned.get_asset_check_evaluations())
    assert "1 of 3 partitions: clean.length.min_words changed from 1 to 3." in found["pool/books"]
    assert "follows" in found["pack/main"] and "pool/web" not in found
    assert shop.pack().folder == before and not planned.get_asset_materialization_events()

    run = deployment.launch(["dedup", "mix/main", "pack/main"])
    assert shop.pack().files() == clean_build(shop) and shop.pack().ledger["books"]["kept"] == 1
    touched = {asset for asset, _ in reported(deployment.instance, run.run_id)}
    assert {"pool/books", "tokens/books", "shards/main"} <= touched and "pool/web" not in touched
    assert not_fresh(deployment) == set()
    cleared = [e for e in run.get_asset_check_evaluations() if e.check_name == "up_to_date"]
    assert {"/".join(each.asset_key.path[1:]) for each in cleared if each.passed} == set(found)


def test_the_planning_sensor_reports_only_what_is_new(deployment):
    shop, instance = deployment.shop, deployment.instance
    with_threshold(deployment, 1)
    deployment.launch()
    variant = shop.write("v/v.yaml", "extends: ../recipe.yaml\nname: recipe")  # its base is edited
    served = served_definitions({"CORPUS_RECIPE": str(variant), "CORPUS_DATA": str(shop.data)})
    sensor = served.resolve_sensor_def("plan_corpus_recipe_sensor")

    def sense(cursor=None):
        return sensor.evaluate_tick(dg.build_sensor_context(instance, cursor, definitions=served))

    def latest():
        key = dg.AssetCheckKey(deployment.key("pool/books"), "up_to_date")
        return instance.get_latest_asset_check_evaluation_record(key)

    quiet = sense()
    assert "up to date" in quiet.skip_message and "just now" in sense(quiet.cursor).skip_message
    with_threshold(deployment, 30)
    assert "Out of date: pool/books" in sense(quiet.cursor).skip_message
    told = latest()
    assert "min_words changed from 1 to 30" in told.evaluation.description
    sense()
    assert latest().id == told.id
    shop.build()
    sense(quiet.cursor)
    assert latest().evaluation.passed and instance.get_runs_count() == 1


def test_upstream_is_built_on_request_and_never_by_force(deployment):
    shop = deployment.shop
    with pytest.raises(DataError, match="--upstream"):
        build(shop.path, shop.data, select="pool/web")
    options = {"select": "pool/web", "partitions": 1, "upstream": True}
    assert build(shop.path, shop.data, **options).built == {"source/web": 1, "pool/web": 1}
    forced = build(shop.path, shop.data, force=True, **options)
    assert (forced.built, forced.reused) == ({"pool/web": 1}, {"source/web": 1})
    shop.run("build", "--select", "pack", "--upstream", "--workers", 1)
    assert shop.pack().files() == clean_build(shop)
    assert not_fresh(deployment) == set()


def test_a_cut_gzip_fails_one_partition_which_names_it(deployment):
    shop = deployment.shop
    shop.write("web/cut.jsonl.gz", cut_gzip())
    failed = deployment.launch(succeeds=False)
    assert sorted(grid(deployment, "source/web")) == ["FAILED", "MATERIALIZED", "MATERIALIZED"]
    shard = grid(deployment, "source/web").index("FAILED")
    assert f"source/web[{shard}]: " in deployment.failure(failed)
    assert "cut.jsonl.gz" in deployment.failure(failed)
    (event,) = failed.get_asset_observation_events()
    observation = event.event_specific_data.asset_observation
    assert observation.partition == str(shard)
    assert "cut.jsonl.gz" in observation.metadata["error"].value
    assert "1 failed" in messages(deployment, failed)[-1]
    assert not (shop.data / "packs").exists()


def test_so_does_one_that_is_cut_far_in_and_would_fill_every_partition(shop):
    shop.write("a.jsonl.gz", cut_gzip(8000, -100))
    shop.recipe({"web": "a.jsonl.gz"}, shards=3)
    graph = shop.graph(piece_bytes=100_000)
    (piece,) = graph.assets["source/web"].pieces()
    shard = piece.shard(0, 3)
    assert piece.reach >= 3
    with pytest.raises(DataError, match=rf"^source/web\[{shard}\]: a\.jsonl\.gz is cut off"):
        shop.build(piece_bytes=100_000)
    # With no other partition to answer for the file, this one may not pass for whole.
    with pytest.raises(DataError, match=r"a\.jsonl\.gz"):
        list(build_partitions(graph, {Partition("source/web", (shard + 1) % 3)}, InlineExecutor()))


def test_each_partition_says_whether_it_was_reused_and_the_log_ends_with_the_counts(deployment):
    deployment.shop.build()
    deployment.recipe(packs={"main": {"seq_len": 32}})
    run = deployment.launch()
    assert deployment.metadata("tokens/web", "0")["reused"] is True
    assert deployment.metadata("shards/main", "0")["reused"] is False
    # Built: a mix, 3 shards and a pack. Reused: 4 stages of 2 sources in 3 shards, and 2 more.
    assert messages(deployment, run)[-1] == "Built 5 partitions and reused 26."


def test_a_change_of_shards_asks_for_a_reload(deployment):
    shop, loaded = deployment.shop, deployment.definitions()
    server = {"CORPUS_RECIPE": str(shop.path), "CORPUS_DATA": str(shop.data)}
    served_definitions(server)
    child = server | {LOADED: server[LOADED].replace(f"{os.getpid()}:", "0:")}
    served_definitions(child)
    deployment.recipe(shards=4)
    failed = deployment.launch(loaded=loaded, succeeds=False)
    assert "Reload the definitions" in deployment.failure(failed)
    with pytest.raises(RecipeError, match="Reload the definitions"):
        served_definitions(child)
    served_definitions(server)


def test_a_function_that_breaks_after_the_definitions_load_fails_the_run(deployment):
    deployment.shop.write("mine.py", "def f(row):\n    return row['text']")
    deployment.recipe({"books": {"files": "books.jsonl", "text": {"call": "mine:f"}}})
    loaded = deployment.definitions()
    deployment.shop.write("mine.py", "def f(:")
    assert "mine.py, line 1" in deployment.failure(deployment.launch(loaded=loaded, succeeds=False))


def test_the_checks_that_stop_a_build_are_declared_blocking(deployment):
    (assets,) = deployment.definitions().assets
    blocking = {spec.name: spec.blocking for spec in assets.check_specs}
    assert blocking.pop("up_to_date") is False
    assert len(blocking) >= 7 and all(blocking.values())
