"""All that a shared installation adds, at once: Postgres, a Dask cluster, and publishing."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

from corpus_assets_tests.orchestration.serving import (
    Cluster,
    ask,
    clean_build,
    free_port,
    history,
    reported,
    served,
    until,
)
from corpus_assets_tests.workshop import CHECKOUT, Pack, prose

# What the UI sends for Materialize on one asset.
MATERIALIZE = """mutation($asset: [String!]!) { launchRun(executionParams: {selector: {
  repositoryLocationName: "corpus_assets", repositoryName: "__repository__",
  jobName: "__ASSET_JOB", assetSelection: [{path: $asset}]}}) {
    ... on LaunchRunSuccess { run { id } } ... on PythonError { message } } }"""
LOCATIONS = "{ assetNodes { id } }"
SIGNED = "import os\ndef f(frame):\n    open('pid', 'w').write(str(os.getpid()))\n    return frame"


@pytest.fixture
def postgres():
    """The address of a new server, from Debian's package, that listens on loopback alone."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if programs is None or not find_spec("dagster_postgres"):
        pytest.skip("Postgres or dagster-postgres is not installed")
    port = free_port()
    # It refuses to run as root, and no other user can reach pytest's folders.
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder}
        setup = [programs, "-D", "db", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(setup, check=True, **options)
        where = ["-h", "127.0.0.1", "-p", str(port)]
        command = [programs.with_name("postgres"), "-D", "db", "-F", "-k", "", *where]
        with subprocess.Popen(command, **options) as server:
            try:
                until(lambda: not subprocess.call([programs.with_name("pg_isready"), *where]))
                yield f"postgresql+psycopg2://tests@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGQUIT)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Found version mismatch")
def test_the_ui_publishes_from_a_cluster_with_its_history_on_postgres(shop, postgres, monkeypatch):
    import psycopg2

    shop.jsonl("a.jsonl", prose(10))
    shop.recipe({"web": "a.jsonl"})
    shop.run("build", "--workers", 1)
    manual = (CHECKOUT / "docs/reference.md").read_text()
    with (shop.data / "dagster/dagster.yaml").open("a") as settings:
        settings.write(manual.partition("```yml\n")[2].partition("```")[0])
    monkeypatch.setenv("DAGSTER_POSTGRES_URL", postgres)
    assert "Built 0 partitions" in shop.run("build", "--workers", 1).stdout

    shop.write("steps.py", SIGNED)
    source = {"files": "a.jsonl", "clean": [{"call": "steps:f"}]}
    shop.recipe({"web": source}, packs={"main": {"seq_len": 32, "publish": "published"}})
    with ExitStack() as stack:
        cluster = Cluster(shop, stack)
        (worker,) = cluster.add_workers(1)
        url, _ = stack.enter_context(served(shop, ("--scheduler", cluster.address)))
        instance = stack.enter_context(history(shop))
        assert len(reported(instance, instance.get_runs()[0].run_id)) == 14
        until(lambda: ask(url, LOCATIONS)["assetNodes"])
        run = ask(url, MATERIALIZE, asset=["recipe", "publish", "main"])["launchRun"]["run"]["id"]
        until(lambda: instance.get_run_by_id(run).is_finished)
        assert instance.get_run_by_id(run).is_success
        assert {("publish/main", None), ("shards/main", "0")} <= reported(instance, run)
    assert (shop.root / "pid").read_text() == str(worker.pid)
    published = Pack(shop.root / "published" / shop.pack().manifest["id"]).files()
    monkeypatch.chdir(shop.root)
    assert published == shop.pack().files() == clean_build(shop)
    with (
        psycopg2.connect(postgres.replace("+psycopg2", "")) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute("SELECT status FROM runs")
        assert cursor.fetchall() == [("SUCCESS",)] * 2
