"""`corpus trial` among the other commands, in Dagster, in a bucket and on a cluster."""

import base64
import json
import re
import sys
from contextlib import ExitStack
from xml.etree import ElementTree

import dagster as dg
import pytest

from corpus_assets import load_definitions
from corpus_assets.orchestration.history.home import open_instance
from corpus_assets.store.data_folder import open_data
from corpus_assets_tests.orchestration.serving import Cluster, history, start
from corpus_assets_tests.trials.paper import CALL, LOGARITHMS, run, three_sources, write_trainer
from corpus_assets_tests.workshop import CHECKOUT

TRIAL = {"runs": 7, "target": {"a": 6, "b": 3, "c": 1}}
KEY = dg.AssetKey(["recipe", "trial", "t"])


@pytest.fixture(autouse=True)
def recipe(shop):
    write_trainer(shop, LOGARITHMS)
    three_sources(shop, trial=TRIAL, shards=1, schedule="0 3 * * *")


def test_the_command_plan_report_and_history_agree(shop, corpus, given, inline):
    shop.build()
    cost = corpus("plan", "--json").json["trials"]["t"]
    assert (cost["left"], cost["tokens"], cost["seconds"]) == (11, 22_000, None) and not given()
    assert 'no trial "u"' in corpus("trial", "u", status=2).err

    printed = corpus("trial", "t")
    assert "The proposed shares gain" in printed.out and "Trained 11 runs" in printed.out
    assert re.search(
        r"(?m)^packs:\n  main:\n    mix: \{a: 0\.\d+, b: 0\.\d+, c: 0\.\d+\}$", printed.out
    )
    found = corpus("trial", "t", "--json").json
    assert found["mix"]["a"] == pytest.approx(0.6, abs=0.05) and found["reused"] == 11
    planned = corpus("plan", "--set", "trials.t.seeds=3").words
    assert "a build would redo nothing" in planned and "t 2 of 13 4K about 0 s" in planned

    with history(shop) as instance:
        assert [each.job_name for each in instance.get_runs()] == ["corpus_recipe_trial_t"]
        assert len(instance.get_materialized_partitions(KEY)) == 11
        shown = instance.get_latest_materialization_event(KEY).asset_materialization.metadata
    assert shown["loss: proposed"].value == round(found["measured"], 4)
    drawn = map(base64.b64decode, re.findall(r"base64,([^)]*)", shown["result"].value))
    losses, fit = (ElementTree.fromstring(each).findall("{*}circle") for each in drawn)
    assert (len(losses), len(fit)) == (2 * (2 + 1), 7 + 2 * 2)

    page = shop.root / corpus("report", "--json").json["report"]
    assert "Predicted against measured" in page.read_text() and len(given()) == 11
    corpus("report", "--set", "sources.d={files: a.jsonl}")
    assert "It has not run on this build" in page.read_text()


def test_the_built_in_trainer_has_a_price_and_needs_its_extra(shop, corpus, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    three_sources(shop, trial={"trainer": None, "size": "small", "tokens": "1M"}, holdout={})
    assert 'pip install "corpus-assets[trial]"' in corpus("trial", "t", status=1).err
    assert not list(shop.data.glob("store/*"))
    shop.build()
    planned = corpus("plan", "--json").json["trials"]["t"]
    assert planned["flops"] == pytest.approx(6 * 1.8e6 * 16e6, rel=0.15)
    assert "has no validation set" in planned["problem"]


def test_dagster_starts_a_trial_only_by_its_own_job(shop, given, inline):
    definitions, instance = (
        load_definitions(shop.path, shop.data),
        open_instance(open_data(shop.data)),
    )
    dg.Definitions.validate_loadable(definitions)
    job, build = (definitions.resolve_job_def(f"corpus_recipe{n}") for n in ("_trial_t", ""))
    assert KEY not in build.asset_layer.executable_asset_keys
    (schedule,) = definitions.schedules
    (request,) = schedule.evaluate_tick(dg.build_schedule_context(instance)).run_requests
    assert KEY not in request.asset_selection

    def launch(partition, **config):
        loggers = {"console": {"config": {"log_level": "CRITICAL"}}}
        config = {"ops": {"corpus_recipe_trial_t_assets": {"config": config}}, "loggers": loggers}
        return job.execute_in_process(config, instance, partition, raise_on_error=False).success

    assert launch("2") and instance.get_materialized_partitions(KEY) == {"2"} and len(given()) == 1
    assert launch("2") and len(given()) == 1
    assert launch("2", force=True) and len(given()) == 2
    three_sources(shop, trial=TRIAL | {"runs": 8}, shards=1, schedule="0 3 * * *")
    assert not launch("3") and len(given()) == 2  # the definitions must be reloaded


@pytest.mark.slow
def test_a_kill_loses_one_run(shop, given):
    write_trainer(shop, f"if len(os.listdir(notes)) == 4: os.killpg(0, 9)\n    {LOGARITHMS}")
    with start(shop, "trial", "t", "--workers", 1, start_new_session=True) as process:
        assert process.wait() == -9
    assert run(shop)["changed"] and len(given()) == 11 + 1
    assert not list(shop.data.glob("store/drafts/*"))


@pytest.mark.slow
def test_workers_that_share_only_a_bucket_come_to_the_same(shop, bucket, corpus, tmp_path_factory):
    write_trainer(
        shop, f"open(os.environ.get('RUNS', os.devnull), 'a').write('.')\n    {LOGARITHMS}"
    )
    expected, home = run(shop), tmp_path_factory.mktemp("worker")
    with ExitStack() as stack:
        cluster = Cluster(shop, stack)
        env = {"CORPUS_CACHE": str(home), "PYTHONPATH": str(CHECKOUT), "RUNS": str(home / "runs")}
        cluster.add_workers(1, env=env, cwd=home)
        shop.data = bucket.data
        shop.build()
        found = corpus("trial", "t", "--data", shop.data, "--scheduler", cluster.address, "--json")
    assert (
        found.json["proposed"] == expected["proposed"] and (home / "runs").read_text() == "." * 11
    )
    assert not bucket.files("corpus/store/results/supplies")

    bucket.move()
    trial = {"compare": ["main", f"{bucket.data}/packs/recipe/main"], "tokens": 2000, "seeds": 2}
    shop.overrides = [f"trials.u={json.dumps(trial | {'trainer': CALL})}"]
    assert run(shop)["proposed"] == expected["proposed"]
    assert run(shop, "u")["best"] is None
