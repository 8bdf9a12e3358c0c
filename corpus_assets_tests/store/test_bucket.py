"""A bucket as the data folder, on a real server. The oracle is a build in a local folder."""

import json
import os
import random
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import pytest

from corpus_assets.errors import DataError
from corpus_assets.packs.cache import Cache
from corpus_assets.pipeline import bucket_gc
from corpus_assets.pipeline.execution.shipping import Shipper
from corpus_assets.pipeline.gc import collect
from corpus_assets.store import leases
from corpus_assets.store.data_folder import open_data
from corpus_assets_tests.bucket_server import FAULTS, SECRET
from corpus_assets_tests.golden import digests
from corpus_assets_tests.orchestration.serving import clean_build, start
from corpus_assets_tests.workshop import InlineExecutor, Workshop, prose

APPENDING = {"main": {"seq_len": 64, "append": True}}


@pytest.fixture
def shop(shop, bucket):
    for number in range(3):
        shop.jsonl(f"web/{number}.jsonl", prose(20, seed=number) + prose(2))
    source = {"files": "web", "clean": [{"length": {"min_words": 5}}]}
    shop.recipe({"web": source}, shards=3, holdout={"val": 0.2}, dedup="near")
    shop.data = bucket.data
    return shop


class Strangers(InlineExecutor):
    """Gives each task that can travel to a new worker, whose cache is empty."""

    def __init__(self, bucket):
        self._bucket, self._shipper, self.sent = bucket, Shipper(open_data(bucket.data)), 0

    def submit(self, fn, /, *args):
        own, shipped = os.environ["CORPUS_CACHE"], self._shipper.ship(partial(fn, *args))
        if shipped:
            self._bucket.move()
            self.sent += 1
        try:
            return super().submit(shipped or partial(fn, *args))
        finally:
            os.environ["CORPUS_CACHE"] = own


@pytest.mark.parametrize(
    "name", ["lines", "steps", "dedup", "formats", "chats", "prompts", "pairs"]
)
def test_every_stage_and_format_gives_what_it_gives_in_a_folder(tmp_path, bucket, name):
    shop = Workshop(tmp_path)
    shop.data, shop.executor = bucket.data, Strangers(bucket)
    assert digests.measure(name, shop)[0] == digests.read()[name]
    assert shop.executor.sent and not list(tmp_path.glob("[sd][3a]*"))


def test_another_machine_redoes_nothing_and_fetches_no_document(shop, bucket, minio):
    shop.build()
    assert bucket.pack() == clean_build(shop)
    bucket.move()
    minio.calm()
    assert not shop.build().built
    assert not [each for each in minio.requests if each.method == "PUT" and "/store/" in each.path]
    assert not [path for path in Cache.of().root.rglob("*") if _holds(path, b"PAR1")]


def _holds(path, content):
    return path.is_file() and content in path.read_bytes()


def _at_random(rng, share):
    return lambda method, path: rng.choice(FAULTS) if rng.random() < share else None


@pytest.mark.parametrize("seed", range(2))
def test_builds_that_are_cut_off_amid_faults_end_with_the_local_bytes(shop, bucket, minio, seed):
    """A machine from which no request gets through any more is, to the bucket, a dead one."""
    rng, cuts = random.Random(seed), 0
    while True:
        left, fault = count(rng.randrange(10, 40) + 15 * cuts, -1), _at_random(rng, 0.08)
        minio.fault = lambda *request, left=left, fault=fault: (
            fault(*request) if next(left) > 0 else "reset"
        )
        bucket.move()
        try:
            shop.build()
            break
        except DataError as error:
            assert next(left) <= 0, error
            assert cuts < 60
            cuts += 1
    assert cuts > 1 and bucket.pack() == clean_build(shop)


def test_a_killed_build_is_finished_on_another_machine_at_once(shop, bucket, minio):
    rng, records = random.Random(1), count(1)
    fault = _at_random(rng, 0.03)

    def kill_at_last(method, path):
        if method == "PUT" and "/results/" in path and next(records) == 9:
            os.killpg(process.pid, signal.SIGKILL)
        return fault(method, path)

    minio.fault = kill_at_last
    with start(shop, "build", "--data", shop.data, start_new_session=True) as process:
        assert process.wait() == -signal.SIGKILL
    stored = set(bucket.sizes("corpus/store/results"))
    assert stored and bucket.sizes("corpus/leases")
    assert collect(open_data(shop.data)).bytes == 0
    bucket.move()
    minio.calm()
    shop.build()
    written = {
        each.path.partition("results/")[2] for each in minio.requests if each.method == "PUT"
    }
    assert not written & stored and bucket.pack() == clean_build(shop)


def test_two_builds_at_once_and_gc_beside_them_lose_nothing(shop, bucket, minio, tmp_path_factory):
    both, freed = threading.Barrier(3), []
    waiting = count(2, -1)

    def meet(method, path):
        """Each build waits here with its lease, and with files that no record names yet."""
        if method == "PUT" and "/results/mix/" in path and next(waiting) > 0:
            both.wait(300)
            both.wait(300)

    def build(_):
        machine = {"CORPUS_CACHE": str(tmp_path_factory.mktemp("machine"))}
        return shop.run("build", "--data", shop.data, "--workers", 1, "--json", env=machine)

    minio.fault = meet
    with ThreadPoolExecutor() as threads:
        builds = threads.map(build, range(2))
        both.wait(300)
        freed.append(collect(open_data(shop.data)))
        both.wait(300)
        first, second = (json.loads(done.stdout)["packs"] for done in builds)
    assert first == second and first["main"].startswith(f"{shop.data}/packs/recipe/main/")
    assert freed[0].bytes == 0 and bucket.pack() == clean_build(shop)
    assert not shop.build().built


def test_gc_leaves_what_a_first_build_would_store(shop, bucket):
    for number in range(3):
        shop.jsonl("web/new.jsonl", prose(5, seed=10 + number))
        shop.build()
    bucket.client.put("corpus/mine.txt", b"mine")
    before = bucket.sizes("corpus")
    told = collect(open_data(shop.data), keep=0, dry_run=True)
    assert bucket.sizes("corpus") == before and len(told.packs) == 2
    assert not collect(open_data(shop.data), dry_run=True).packs
    assert collect(open_data(shop.data), keep=0) == told
    assert told.bytes == sum(before.values()) - sum(bucket.sizes("corpus").values())
    bucket.move()
    assert not shop.build().built and bucket.read("corpus/mine.txt") == b"mine"
    shop.data = f"{bucket.url}/fresh"
    shop.build()
    assert bucket.files("corpus/packs") == bucket.files("fresh/packs")
    assert bucket.sizes("corpus/store/files") == bucket.sizes("fresh/store/files")


def test_gc_spares_a_failed_builds_work_for_a_week(shop, bucket, minio, monkeypatch):
    refused = re.compile("PUT .*/(results/mix|recipes)/").match
    minio.fault = lambda method, path: refused(f"{method} {path}") and (403, "AccessDenied")
    with pytest.raises(DataError, match="AccessDenied"):
        shop.build()
    bucket.move()
    monkeypatch.setattr(leases, "EXPIRE_SECONDS", 0)
    assert collect(open_data(shop.data)).bytes == 0 and bucket.sizes("corpus/store")
    monkeypatch.setattr(bucket_gc, "GRACE_DAYS", 0)
    assert collect(open_data(shop.data)).bytes and not bucket.sizes("corpus")


@pytest.mark.parametrize("damage", ["deleted", "changed"])
def test_files_that_are_lost_or_damaged_in_the_bucket_are_made_again(shop, bucket, damage):
    shop.build()
    for name, content in bucket.files("corpus/store/files").items():
        if damage == "deleted":
            bucket.client.delete(f"corpus/store/files/{name}")
        else:
            bucket.client.put(f"corpus/store/files/{name}", content[::-1])
    bucket.move()
    shop.jsonl("web/new.jsonl", prose(5, seed=9))
    shop.build()
    assert bucket.pack() == clean_build(shop)


def test_a_pack_grows_from_machine_to_machine_and_another_comes_after_it(shop, bucket, minio):
    local = Workshop(shop.root)
    shop.recipe({"web": "web"}, holdout={"val": 0.2}, packs=APPENDING)
    for day in range(2):
        shop.jsonl(f"web/day{day}.jsonl", prose(9, seed=20 + day))
        bucket.move()
        local.build()
        shop.build()
        assert bucket.pack() == local.pack().files()
    shop.jsonl("web/late.jsonl", prose(9, seed=30))
    for each, first in (
        (shop, f"{shop.data}/packs/recipe/main"),
        (local, "data/packs/recipe/main"),
    ):
        each.path = shop.root / "later.yaml"
        packs = {"main": {"seq_len": 64, "after": [first]}}
        shop.recipe({"web": "web"}, holdout={"val": 0.2}, packs=packs).rename(each.path)
        each.build()
    theirs, ours = local.pack(recipe="later").files(), bucket.pack("corpus/packs/later/main")
    for files in (ours, theirs):  # these quote the recipe
        del files["manifest.json"], files["README.md"]
    assert ours == theirs


def test_of_two_builds_that_append_at_once_the_second_stops_and_loses_nothing(shop, bucket, minio):
    shop.recipe({"web": "web"}, packs=APPENDING)
    shop.build()
    latest = "corpus/packs/recipe/main/latest"
    first = bucket.read(latest)
    shop.jsonl("web/a.jsonl", prose(5, seed=7))
    shop.build()
    rival = bucket.read(latest)
    bucket.client.put(latest, first)
    shop.jsonl("web/b.jsonl", prose(5, seed=8))
    minio.fault = lambda method, path: (
        bucket.client.put(latest, rival) and None if method == "PUT" and latest in path else None
    )
    with pytest.raises(DataError, match="Another build has added"):
        shop.build()
    assert bucket.read(latest) == rival
    minio.calm()
    shop.build()
    manifest = json.loads(bucket.pack()["manifest.json"])
    assert manifest["appended_to"] == json.loads(rival)["id"]
    assert manifest["splits"]["train"]["documents"] == 20 * 3 + 5 + 5


@pytest.mark.parametrize(
    ("change", "fault", "message"),
    [
        ({"data": "s3://absent/corpus"}, None, 'There is no bucket "absent"'),
        (
            {"AWS_SECRET_ACCESS_KEY": "dummy-wrong"},
            None,
            "SignatureDoesNotMatch.*login was refused",
        ),
        ({"AWS_ENDPOINT_URL": "127.0.0.1:1 "}, None, "AWS_ENDPOINT_URL is no address"),
        ({}, (400, "ExpiredToken"), "ExpiredToken.*wrong or expired"),
        ({}, "unconditional", "has no conditional writes"),
        ({"CORPUS_CACHE_SIZE": "much"}, None, 'CORPUS_CACHE_SIZE: "much" is not a size'),
    ],
)
def test_a_bucket_that_will_not_do_is_named_before_any_work(
    shop, bucket, minio, corpus, monkeypatch, change, fault, message
):
    for name, value in change.items():
        monkeypatch.setenv(name, value)
    minio.fault = lambda method, path: fault
    said = corpus("build", "--data", change.get("data", shop.data), status=1).err
    assert re.search(message, " ".join(said.split())) and "dummy" not in said
    assert not bucket.sizes("corpus/store")


def test_commands_say_of_a_bucket_what_they_say_of_a_folder(shop, bucket, minio, corpus):
    built = {
        data: corpus("build", "--data", data, "--workers", 1, "--json")
        for data in ("data", shop.data)
    }
    here, there = (each.json["packs"]["main"] for each in built.values())
    assert bucket.read(there.removeprefix(f"{bucket.url}/")) == (shop.root / here).read_bytes()
    pack, phrase = "{}/packs/recipe/main", prose(1)[0][:40]
    for command in (
        ["show", pack, "--row", 3],
        ["trace", pack, "--row", 3],
        ["verify", pack],
        ["diff", pack, "data/packs/recipe/main"],
        ["why", "--text", phrase, "--data", "{}"],
        ["sql", "--query", "SELECT * FROM documents", "--data", "{}"],
        ["plan", "--data", "{}"],
    ):
        bucket.move()
        minio.calm()
        here, there = (
            corpus(*(str(word).format(data) for word in command), "--json").out.replace(data, "")
            for data in (str(shop.root / "data"), shop.data)
        )
        assert re.sub(r'"free": \d+', "", here) == re.sub(r'"free": \d+', "", there)
        assert not [each for each in minio.requests if each.method == "PUT"]
        if command[0] == "show":
            assert sum(each.path.endswith(".npy") for each in minio.requests) == 1
    assert corpus("report", "--data", shop.data, "--json").json["report"].startswith(shop.data)
    assert b"duplicate" in b"".join(bucket.files("corpus/reports").values())
    assert not any(SECRET.encode() in content for content in bucket.files("corpus").values())
    assert not any(
        _holds(path, SECRET.encode()) for path in Cache.of().root.parent.glob("machine*/**/*")
    )
