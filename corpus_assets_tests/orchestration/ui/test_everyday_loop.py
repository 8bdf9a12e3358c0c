"""Edit, look, run and mend, with runs launched as the UI launches them but in this process."""

import asyncio
import json

import dagster as dg
import pytest
from dagster._core.loader import LoadingContextForTest

from corpus_assets import DataError, RecipeError, build, load_definitions
from corpus_assets.orchestration.definitions import served_definitions
from corpus_assets.orchestration.ui.reloading import LOADED
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.pipeline.partitions import Partition
from corpus_assets_tests.orchestration.serving import clean_build, cut_gzip, reported
from corpus_assets_tests.orchestration.test_runs import grid, not_fresh
from corpus_assets_tests.workshop import InlineExecutor, prose


def with_threshold(deployment, words):
    books = {"files": "books.jsonl", "clean": [{"length": {"min_words": words}}]}
    deployment.recipe({"web": "web", "books": books})


def warnings(evaluations):
    found = (each for each in evaluations if each.check_name == "up_to_date")
    return {"/".join(e.asset_key.path[1:]): e.description for e in found if not e.passed}


def lineage(deployment):
    """Each check's status and words, by Dagster's own rules for what the lineage shows."""
    instance, shown = deployment.instance, {}
    loading = LoadingContextForTest(instance)

    async def look(record):
        if not (record and await record.targets_latest_materialization(loading)):
            return "Not evaluated", ""
        status = await record.resolve_status(loading)
        return status.value, getattr(record.evaluation, "description", "")

    async def look_at_all():
        for key in deployment.checks:
            record = instance.get_latest_asset_check_evaluation_record(key)
            shown["/".join(key.asset_key.path[1:]), key.name] = await look(record)

    asyncio.run(look_at_all())
    return shown


def statuses(deployment):
    return {status for status, _ in lineage(deployment).values()}


def watch(deployment):
    """Loads the definitions as the UI does, and gives a tick of their planning sensor."""
    shop, cursors = deployment.shop, [None]
    served = served_definitions({"CORPUS_RECIPE": str(shop.path), "CORPUS_DATA": str(shop.data)})
    deployment.checks = list(served.resolve_asset_graph().asset_check_keys)

    def sense():
        context = dg.build_sensor_context(deployment.instance, cursors[-1], definitions=served)
        cursors.append(
            served.resolve_sensor_def("plan_corpus_recipe_sensor").evaluate_tick(context).cursor
        )

    return sense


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
    assert "Reload the definitions" in latest().evaluation.description
    assert instance.get_runs_count() == 1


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


def of_a_run(server):
    return server | {LOADED: json.dumps(json.loads(server[LOADED]) | {"process": 0})}


def test_the_sensor_restores_verdicts_that_the_lineage_has_lost(deployment):
    shop, sense = deployment.shop, watch(deployment)
    deployment.launch()
    sense()
    assert statuses(deployment) == {"SUCCEEDED"}
    deployment.instance.wipe_assets([deployment.key("pool/web")])
    build(shop.path, shop.data, select="tokens", force=True)
    assert lineage(deployment)["tokens/web", "up_to_date"][0] == "Not evaluated"
    assert lineage(deployment)["pool/web", "up_to_date"][0] == "Not evaluated"
    sense()
    assert statuses(deployment) == {"SUCCEEDED"}


def test_a_misspelt_key_is_named_by_the_check_and_by_the_run_until_it_is_undone(deployment):
    shop, instance, sense = deployment.shop, deployment.instance, watch(deployment)
    server = {"CORPUS_RECIPE": str(shop.path), "CORPUS_DATA": str(shop.data)}
    loaded, good = served_definitions(server), shop.path.read_text()
    deployment.launch()
    shop.write("recipe.yaml", good.replace("seq_len", "seq_lem"))
    job = loaded.resolve_job_def("corpus_recipe")
    run = instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTING)
    other = instance.create_run_for_job(dg.job(name="other")(lambda: None), status=run.status)
    with pytest.raises(RecipeError):
        served_definitions(of_a_run(server))
    assert instance.get_run_by_id(run.run_id).is_failure
    assert not instance.get_run_by_id(other.run_id).is_finished
    assert 'Did you mean "seq_len"' in instance.all_logs(run.run_id)[-1].message
    sense()
    status, words = lineage(deployment)["pack/main", "up_to_date"]
    assert status == "FAILED" and 'Did you mean "seq_len"' in words
    shop.write("recipe.yaml", good)
    sense()
    assert statuses(deployment) == {"SUCCEEDED"}


def test_a_run_after_an_edit_without_a_reload_asks_for_one(deployment):
    sense, loaded = watch(deployment), deployment.definitions()
    deployment.recipe(packs={"main": {"seq_len": 32}})
    run = deployment.launch(loaded=loaded)
    assert any("Reload the definitions" in each for each in messages(deployment, run))
    sense()
    asking = {
        key for (key, _), (_, words) in lineage(deployment).items() if "Reload" in (words or "")
    }
    assert asking == {"mix/main", "shards/main", "pack/main"}
    watch(deployment)()
    assert statuses(deployment) == {"SUCCEEDED"} and not_fresh(deployment) == set()


def test_a_growing_pack_shows_its_totals_and_a_refusal_leaves_its_checks_alone(deployment):
    shop = deployment.shop
    deployment.recipe({"web": "web"}, packs={"main": {"seq_len": 64, "append": True}})
    watch(deployment)
    deployment.launch()
    for total, added in ((42, 12), (50, 8)):
        shop.jsonl(f"web/{total}.jsonl", prose(added, seed=total))
        deployment.launch()
        shown = deployment.metadata("pack/main")
        assert (shown["documents"], shown["added documents"]) == (total, added)
        assert shown["tokens"] == shop.pack().manifest["splits"]["train"]["tokens"]
    (shop.root / "web/0.jsonl").unlink()
    assert "rebase: true" in deployment.failure(deployment.launch(succeeds=False))
    found = {
        status for (_, name), (status, _) in lineage(deployment).items() if name != "up_to_date"
    }
    assert found == {"SUCCEEDED"}


def test_a_partition_that_fails_upstream_of_the_selection_shows_as_failed(deployment):
    deployment.launch()
    cut = deployment.shop.write("web/cut.jsonl.gz", cut_gzip())
    deployment.launch(["pack/main"], succeeds=False)
    assert sorted(grid(deployment, "source/web")) == ["FAILED", "MATERIALIZED", "MATERIALIZED"]
    cut.unlink()
    deployment.launch(["pack/main"])
    assert grid(deployment, "source/web") == ["MATERIALIZED"] * 3


def test_no_workers_in_the_launchpad_gets_our_message(shop):
    shop.recipe({"web": "a.jsonl"})
    job = load_definitions(shop.path, shop.data).resolve_job_def("corpus_recipe")
    config = {"resources": {"corpus_recipe_workers": {"config": {"workers": 0}}}}
    (event,) = job.execute_in_process(config, raise_on_error=False).get_step_failure_events()
    assert "There must be at least one worker, not 0." in event.step_failure_data.error.message


def test_a_change_of_shards_asks_for_a_reload(deployment):
    shop, loaded = deployment.shop, deployment.definitions()
    server = {"CORPUS_RECIPE": str(shop.path), "CORPUS_DATA": str(shop.data)}
    served_definitions(server)
    child = of_a_run(server)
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
