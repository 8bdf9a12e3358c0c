import errno
import time

import dagster as dg
import pytest
from dagster._utils.schedules import is_valid_cron_schedule

from corpus_assets import RecipeError, build
from corpus_assets.orchestration.automation import repeats
from corpus_assets.orchestration.history.claims import claim
from corpus_assets.store.results import Store
from corpus_assets_tests.orchestration.serving import clean_build, cut_gzip, reported
from corpus_assets_tests.workshop import prose


def tick(deployment, definitions=None):
    definitions = definitions or deployment.definitions()
    context = dg.build_schedule_context(
        deployment.instance, repository_def=definitions.get_repository_def()
    )
    return definitions.resolve_schedule_def("corpus_recipe_schedule").evaluate_tick(context)


def follow(deployment, evaluation, succeeds=True):
    (request,) = evaluation.run_requests
    return deployment.launch(request.asset_selection, tags=request.tags, succeeds=succeeds)


def test_a_schedule_skips_with_a_reason(deployment):
    assert not deployment.definitions().schedules
    deployment.recipe(schedule="0 3 * * *")
    (schedule,) = deployment.definitions().schedules
    assert schedule.default_status is dg.DefaultScheduleStatus.RUNNING
    data = deployment.shop.graph().project.data
    with claim(data, "recipe", "a run"):
        assert "already running" in tick(deployment).skip_message
    with claim(data, "another recipe", "a run"):
        follow(deployment, tick(deployment))
    assert "up to date" in tick(deployment).skip_message
    loaded = deployment.definitions()
    deployment.recipe(schedule="0 3 * * *", shards=4)
    with pytest.raises(dg.DagsterError) as raised:
        tick(deployment, loaded)
    assert "Reload the definitions" in str(raised.value.__cause__)


@pytest.mark.slow
def test_nightly_builds_keep_the_ids_and_a_bounded_store(deployment):
    shop = deployment.shop
    deployment.recipe(schedule="@daily", tokenizer={"train": "bpe", "vocab_size": 400})
    tokenizers, stored = set(), []
    for night in range(4):
        shop.jsonl("books.jsonl", prose(5, seed=100 + night))
        run = follow(deployment, tick(deployment))
        touched = {asset for asset, _ in reported(deployment.instance, run.run_id)}
        assert ("tokens/web" in touched) == (night == 0)
        tokenizers.add(shop.pack().files()["tokenizer.json"])
        stored.append(len(list(shop.data.glob("store/*/*/*/result.json"))))
    assert len(tokenizers) == 1
    assert stored[1] == stored[2] == stored[3]
    assert len(list(shop.data.glob("packs/recipe/main/*"))) == 5  # every recent one, and the link
    assert "up to date" in tick(deployment).skip_message
    assert shop.pack().files() == clean_build(shop)


def test_a_schedule_keeps_a_bucket_up_to_date(deployment, bucket):
    shop = deployment.shop
    shop.data = bucket.data
    deployment.recipe(schedule="@daily", keep_packs=0)
    for night in range(2):
        shop.jsonl("books.jsonl", prose(5, seed=100 + night))
        follow(deployment, tick(deployment))
    assert "up to date" in tick(deployment).skip_message
    assert bucket.pack() == clean_build(shop)
    assert sum(name.endswith("manifest.json") for name in bucket.sizes("corpus/packs")) == 1


def test_a_shrunken_source_stops_the_schedule_until_a_person_builds(deployment):
    shop = deployment.shop
    deployment.recipe(schedule="@daily")
    build(shop.path, shop.data)
    before = shop.pack().folder
    for number in range(4):
        (shop.root / f"web/{number}.jsonl").unlink()
    failed = follow(deployment, tick(deployment), succeeds=False)
    assert 'Source "web" is under half its former size' in deployment.failure(failed)
    assert "under half its former size" in tick(deployment).skip_message
    assert shop.pack().folder == before
    build(shop.path, shop.data)
    assert shop.pack().ledger["web"]["read"] == 10
    assert "up to date" in tick(deployment).skip_message


def test_the_sensor_is_off_and_asks_once_for_each_change(deployment):
    shop, definitions = deployment.shop, deployment.definitions()
    sensor = definitions.resolve_sensor_def("corpus_recipe_sensor")
    assert sensor.default_status is dg.DefaultSensorStatus.STOPPED

    def sense(cursor):
        return sensor.evaluate_tick(
            dg.build_sensor_context(deployment.instance, cursor, definitions=definitions)
        )

    build(shop.path, shop.data)
    quiet = sense(None)
    assert "up to date" in quiet.skip_message
    shop.jsonl("web/new.jsonl", prose(2, seed=50))
    changed = sense(quiet.cursor)
    assert deployment.key("pool/books") not in changed.run_requests[0].asset_selection
    assert sense(changed.cursor).skip_message == "No input has changed."
    shop.jsonl("books.jsonl", prose(5, seed=51))  # between the tick and its run
    follow(deployment, changed)
    assert shop.pack().files() == clean_build(shop)


@pytest.mark.parametrize(
    "line",
    [
        *("0 3 * * *", "*/15 0-6,22 1 JAN mon-fri", "@weekly", "05 04 * * 7", "0 0 31 * *"),
        *("nightly", "0 3 * *", "60 * * * *", "0 24 * * *", "* * 0 * *", "*/0 * * * *"),
        *("0 0 30 2 *", "0 0 * 13 *", "0 0 L * *", "0 22-2 * * *", "5/10 * * * *", "0 0 * * 5#2"),
    ],
)
def test_a_cron_line_loads_just_where_dagster_takes_it(shop, line):
    shop.recipe({"web": "a.jsonl"}, schedule=line)
    if is_valid_cron_schedule(line):
        assert is_valid_cron_schedule(shop.graph().project.recipe.schedule)
    else:
        with pytest.raises(RecipeError, match=r"cron line"):
            shop.graph()


@pytest.mark.parametrize(("keep", "left"), [(0, 1), (2, 3), ("all", 4)])
def test_a_scheduled_build_frees_only_its_own_packs_down_to_keep_packs(deployment, keep, left):
    shop = deployment.shop
    for name in ("other", "recipe"):
        for seq_len in (16, 32, 48):
            deployment.recipe(name=name, packs={"main": {"seq_len": seq_len}})
            shop.build()
    deployment.recipe(schedule="@daily", keep_packs=keep)
    follow(deployment, tick(deployment))
    counts = [len(list(shop.data.glob(f"packs/{n}/main/*"))) - 1 for n in ("other", "recipe")]
    assert counts == [3, left]
    assert "keep_packs" not in shop.pack().manifest["recipe"]


def test_after_a_failure_ticks_skip_until_the_input_or_the_recipe_changes(deployment):
    shop = deployment.shop
    deployment.recipe(schedule="@daily")
    shop.write("web/cut.jsonl.gz", cut_gzip())
    follow(deployment, tick(deployment), succeeds=False)
    skipped = tick(deployment).skip_message
    assert "none starts until the input" in skipped and "cut.jsonl.gz" in skipped
    deployment.recipe(schedule="@daily", seed=1)
    follow(deployment, tick(deployment), succeeds=False)
    (shop.root / "web/cut.jsonl.gz").unlink()
    follow(deployment, tick(deployment))


def test_a_failure_of_the_machine_is_tried_again_after_an_hour(deployment, monkeypatch):
    def produce(store, key, work):
        raise OSError(errno.ENOSPC, "No space")

    deployment.recipe(schedule="@daily")
    monkeypatch.setattr(Store, "produce", produce)
    follow(deployment, tick(deployment), succeeds=False)
    assert "for an hour" in tick(deployment).skip_message
    later = time.time() + repeats.RETRY_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert tick(deployment).run_requests


def test_the_sensor_notices_a_blocklist_a_function_and_a_chat_template(deployment):
    shop = deployment.shop
    turns = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    shop.jsonl("chats.jsonl", [{"m": turns}])
    files = {
        "words.txt": "ONE",
        "mine.py": "def f(frame):\n    return frame['text'] + 'ONE'",
        "t.jinja": "ONE{% for m in messages %}<|im_start|>{{ m.role }}:{{ m.content }}<|im_end|>"
        "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}",
    }
    for name, content in files.items():
        shop.write(name, content)
    books = {
        "files": "books.jsonl",
        "clean": [{"blocklist": {"words": "words.txt"}}, {"call": "mine:f"}],
    }
    chats = {"files": "chats.jsonl", "messages": "m", "chat_template": "t.jinja"}
    deployment.recipe({"books": books, "chats": chats})
    build(shop.path, shop.data)
    definitions = deployment.definitions()

    def sense(cursor):
        context = dg.build_sensor_context(deployment.instance, cursor, definitions=definitions)
        return definitions.resolve_sensor_def("corpus_recipe_sensor").evaluate_tick(context)

    cursor = sense(None).cursor
    for name, content in files.items():
        shop.write(name, content.replace("ONE", "TWO"))
        assert sense(cursor).run_requests, name
        shop.write(name, content)
        assert not sense(cursor).run_requests
