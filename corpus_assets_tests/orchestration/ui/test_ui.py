"""The real `corpus ui`, with its daemon, and a real browser."""

import os
import shutil
import socket

import dagster as dg
import psutil
import pytest
from playwright.sync_api import expect

from corpus_assets import open_pack
from corpus_assets_tests.orchestration.serving import (
    ask,
    clean_build,
    cut_gzip,
    free_port,
    history,
    reported,
    served,
    start,
    until,
)
from corpus_assets_tests.workshop import CHECKOUT, prose

PATIENCE = 180_000  # ms
BACKFILL = """mutation($assets: [AssetKeyInput!]) {
  launchPartitionBackfill(backfillParams: {assetSelection: $assets, allPartitions: true}) {
    ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }"""
RELOAD = """mutation {
  reloadRepositoryLocation(repositoryLocationName: "corpus_assets") { __typename } }"""
NODES = "{ assetNodes { assetKey { path } staleStatus partitionStats { numMaterialized } } }"


def two_sources(shop, **options):
    for number in range(6):
        shop.jsonl(f"web/{number}.jsonl", prose(5, seed=number))
    shop.jsonl("books.jsonl", ["<script>document.title='run'</script> **bold**", *prose(5, seed=9)])
    shop.recipe({"web": "web", "books": "books.jsonl"}, **options)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_the_job_is_launched_from_the_lineage_and_nothing_outlives_the_ui(shop, page):
    two_sources(shop)
    page.set_default_timeout(PATIENCE)
    page.add_init_script("localStorage.setItem('communityNux', 'true')")
    with served(shop) as (url, process):
        # So wide that every asset is drawn with its details.
        page.set_viewport_size({"width": 4300, "height": 1400})
        page.goto(f"{url}/locations/corpus_assets/jobs/corpus_recipe")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("button", name="All", exact=True).click()
        page.get_by_role("button", name="Launch").last.click()
        page.get_by_text("Launch runs to materialize").wait_for(state="hidden")
        page.goto(f"{url}/asset-groups")
        page.get_by_text("signatures").first.wait_for()
        page.keyboard.press("Alt+e")
        page.get_by_text("books").first.wait_for()
        page.reload()
        expect(page.get_by_text("100% filled")).to_have_count(9, timeout=PATIENCE)
        with history(shop) as instance:
            until(lambda: instance.get_runs()[0].is_success)
        assert shop.pack().files() == clean_build(shop)
        for shard in "01":
            page.goto(f"{url}/assets/recipe/pool/books?view=partitions&partition={shard}")
            page.get_by_text("documents in").wait_for()
            assert not page.get_by_text("**bold**").count() and page.title() != "run"
        assert "already running" in shop.run("ui", "--port", free_port(), status=1).stderr
        family = psutil.Process(process.pid).children(recursive=True)
        listening = [
            each.laddr for p in family for each in p.net_connections() if each.status == "LISTEN"
        ]
        assert {address.ip for address in listening} == {"127.0.0.1"}
    assert process.returncode == 0
    assert len(family) > 3
    assert not any(map(is_alive, family))


@pytest.mark.slow
def test_the_everyday_loop_of_failing_mending_and_editing(shop, page):
    def recipe(words, **options):
        web = {"files": "web", "clean": [{"length": {"min_words": words}}]}
        shop.recipe({"web": web}, **options)

    def button(name):
        return page.get_by_role("button", name=name)

    def choose(menu, item):
        button(menu).locator("xpath=../..").get_by_role("button").last.click()
        page.get_by_text(item, exact=True).click()

    def materialize_all():
        page.goto(f"{url}/locations/corpus_assets/jobs/corpus_recipe")
        button("Materialize all").click()
        page.get_by_role("button", name="All", exact=True).click()
        button("Launch").last.click()

    def finished(number):
        until(lambda: instance.get_runs_count() == number and instance.get_runs()[0].is_finished)
        return instance.get_runs()[0]

    for number in range(4):
        shop.jsonl(f"web/{number}.jsonl", prose(3, seed=number, words=10 + 10 * number))
    shop.write("web/cut.jsonl.gz", cut_gzip())
    recipe(5)
    page.set_default_timeout(PATIENCE)
    page.add_init_script("localStorage.setItem('communityNux', 'true')")
    with served(shop) as (url, _), history(shop) as instance:
        materialize_all()
        failed = finished(1)
        assert failed.is_failure
        page.goto(f"{url}/runs/{failed.run_id}")
        page.get_by_text("source/web[1]: web/cut.jsonl.gz is cut off").first.wait_for()
        for number, way in enumerate(("From asset failure", "From failure"), 2):
            shop.write("web/cut.jsonl.gz", cut_gzip(documents=number, size=None))
            page.goto(f"{url}/runs/{failed.run_id}")
            choose("Re-execute", way)
            until(lambda n=number: instance.get_runs_count() == n or button("Confirm").is_visible())
            if instance.get_runs_count() < number:  # Dagster asks, once the backfill has ended
                button("Confirm").click()
            assert finished(number).is_success
            assert shop.pack().files() == clean_build(shop)

        recipe(25)
        page.goto(f"{url}/assets/recipe/pool/web?view=checks")
        page.get_by_text("min_words changed from 5 to 25").first.wait_for()
        page.goto(f"{url}/asset-groups")
        button("Reload definitions").click()
        until(lambda: "STALE" in {node["staleStatus"] for node in ask(url, NODES)["assetNodes"]})
        page.reload()
        choose("Materialize all", "Materialize unsynced")
        button("Materialize 3 assets").click()
        assert ("pool/web", "0") in reported(instance, finished(4).run_id)
        assert shop.pack().ledger["web"]["dropped"] == {"length.min_words": 6}
        assert shop.pack().files() == clean_build(shop)

        recipe(25, shards=3)
        materialize_all()
        page.goto(f"{url}/runs/{finished(5).run_id}")
        page.get_by_text("Reload the definitions, and launch again").first.wait_for()
        failure = instance.all_logs(finished(5).run_id, dg.DagsterEventType.RUN_FAILURE)
        assert ["Reload the definitions" in each.message for each in failure] == [True]


@pytest.mark.waits
@pytest.mark.slow
def test_a_backfill_and_a_tick_of_the_real_daemon_give_a_builds_pack(shop):
    two_sources(shop)
    with served(shop) as (url, process), history(shop) as instance:
        keys = [node["assetKey"] for node in ask(url, NODES)["assetNodes"]]
        backfill = ask(url, BACKFILL, assets=keys)["launchPartitionBackfill"]["backfillId"]
        until(lambda: instance.get_backfill(backfill).status.value != "REQUESTED")
        assert instance.get_backfill(backfill).status.value == "COMPLETED_SUCCESS"
        assert shop.pack().files() == clean_build(shop)

        shop.jsonl("web/new.jsonl", prose(2, seed=50))
        shop.write("recipe.yaml", shop.path.read_text() + 'schedule: "* * * * *"\n')
        ask(url, RELOAD)
        ticked = dg.RunsFilter(tags={"dagster/schedule_name": "corpus_recipe_schedule"})
        run = until(lambda: [run for run in instance.get_runs(ticked) if run.is_finished])[-1]
        assert run.is_success
        of_sources = {e for e in reported(instance, run.run_id) if e[0].endswith(("web", "books"))}
        (shard,) = {shard for _, shard in of_sources}
        assert of_sources == {
            (f"{s}/web", shard) for s in ("source", "pool", "signatures", "tokens")
        }
        assert shop.pack().files() == clean_build(shop)

        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        until(lambda: not any(map(is_alive, family)))


@pytest.mark.waits
@pytest.mark.slow
def test_two_ticks_append_and_a_reader_from_before_resumes(shop):
    pack = {"seq_len": 64, "append": True}
    two_sources(shop, packs={"main": pack}, schedule="* * * * *", keep_packs=0)
    shop.build()
    home = shop.data / "packs/recipe/main"
    rows, versions = open_pack(home), [shop.pack().manifest["id"]]
    order = rows.order(batch_size=2)
    seen, state = [bytes(rows[n]) for batch in list(order)[:9] for n in batch], order.state(9)
    ticked = dg.RunsFilter(tags={"dagster/schedule_name": "corpus_recipe_schedule"})
    shop.jsonl("web/-1.jsonl", prose(3, seed=51))
    with served(shop), history(shop) as instance:
        for count in (1, 2):
            until(lambda n=count: sum(run.is_finished for run in instance.get_runs(ticked)) == n)
            assert shop.pack().manifest["appended_to"] == versions[-1]
            versions.append(shop.pack().manifest["id"])
            shop.jsonl("web/-2.jsonl", [*prose(3, seed=52), *prose(5, seed=0)])
        assert all(run.is_success for run in instance.get_runs(ticked))
    assert not rows.folder.exists() and len(shop.pack().texts()) == 42
    grown = open_pack(home)
    assert all(bytes(rows[n]) == bytes(grown[n]) for n in range(len(rows)))
    seen += [bytes(grown[n]) for (n,) in grown.order(resume=state)]
    assert sorted(seen) == sorted(map(bytes, grown))


@pytest.mark.slow
def test_dagster_dev_in_a_checkout_shows_what_was_built(shop):
    two_sources(shop)
    for name in ("dagster.yaml", "workspace.yaml"):
        shutil.copy(CHECKOUT / name, shop.root)
    shop.run("build", "--workers", 1)
    port = free_port()

    def nodes():
        try:
            return ask(f"http://127.0.0.1:{port}", NODES)["assetNodes"]
        except OSError:
            return None

    arguments = ("dev", "-h", "127.0.0.1", "-p", port)
    with start(shop, *arguments, module="dagster", start_new_session=True) as process:
        try:
            found = until(nodes)
        finally:
            os.killpg(process.pid, 9)
    assert len(found) == 13
    assert {node["staleStatus"] for node in found} == {"FRESH"}
    assert {n["partitionStats"]["numMaterialized"] for n in found if n["partitionStats"]} == {2}


def test_a_port_in_use_is_named(shop):
    two_sources(shop)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} cannot be used" in shop.run("ui", "--port", port, status=1).stderr
