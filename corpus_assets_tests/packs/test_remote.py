"""`open_pack` of a URL, on a real server. The oracle is the same pack on a disk."""

import json
import multiprocessing
import os
import random
from collections import Counter
from itertools import chain, islice

import pytest

from corpus_assets.errors import DataError
from corpus_assets.packs import open_pack
from corpus_assets.publishing.publish import publish
from corpus_assets.recipe.sections.publish import Target
from corpus_assets_tests.bucket_server import FAULTS
from corpus_assets_tests.workshop import Workshop, prose

SHARDS = 40


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    shop = Workshop(tmp_path_factory.mktemp("remote"))
    shop.jsonl("a.jsonl", prose(600))
    shop.recipe({"web": "a.jsonl"}, shards=SHARDS, packs={"main": {"seq_len": 256}})
    shop.build()
    return shop.pack()


@pytest.fixture
def url(pack, bucket, minio):
    publish(pack.folder, Target(url=f"{bucket.url}/place"), pack.folder)
    minio.calm()
    return f"{bucket.url}/place"


@pytest.fixture
def small(pack, tmp_path):
    return {"cache": tmp_path / "cache", "cache_size": sum(map(len, pack.files().values())) // 10}


def fetches(minio):
    return Counter(each.path for each in minio.requests if each.path.endswith(".npy"))


def held(cache):
    sizes = []
    for entry in os.scandir(cache / "fetched"):
        try:
            sizes.append(entry.stat().st_size)
        except FileNotFoundError:
            continue
    return sum(sizes)


def test_the_first_row_needs_one_shard(pack, url, minio, small):
    rows, local = open_pack(url, **small), open_pack(pack.folder)
    assert len(rows) == len(local) and len(minio.requests) == 3
    assert rows[-1].tolist() == local[-1].tolist() and fetches(minio).total() == 1


def test_two_ranks_share_a_cache_of_a_tenth_and_fetch_each_shard_once(pack, url, minio, small):
    ranks, local, seen = [open_pack(url, **small) for _ in range(2)], open_pack(pack.folder), []
    orders = [
        rows.order(seed=3, batch_size=4, rank=rank, world_size=2) for rank, rows in enumerate(ranks)
    ]
    for batches in zip(*orders, strict=True):
        for rows, batch in zip(ranks, batches, strict=True):
            for row in batch:
                assert rows[row].tolist() == local[row].tolist()
                assert rows.position_ids(row).tolist() == local.position_ids(row).tolist()
            seen += batch
        assert held(small["cache"]) <= small["cache_size"]
    assert len(set(seen)) == len(seen) > len(local) - 8 and seen != sorted(seen)
    assert len(fetches(minio)) == SHARDS and fetches(minio).total() <= SHARDS * 1.1


def test_an_order_resumes_exactly_with_any_cache_and_on_a_copy(pack, url, small):
    options = {"seed": 5, "batch_size": 3, "epochs": 2}
    order = open_pack(url, **small).order(**options)
    whole = list(order)
    flat, count = list(chain(*whole)), len(open_pack(pack.folder))
    assert sorted(flat[:count]) == list(range(count)) and flat[:50] != flat[count : count + 50]
    for step in random.Random(0).sample(range(len(whole)), 3):
        state = json.loads(json.dumps(open_pack(url, **small).order(**options).state(step)))
        for rows in (open_pack(url), open_pack(pack.folder)):
            assert list(rows.order(**options, resume=state)) == whole[step:]


def test_an_order_that_the_cache_cannot_serve_is_refused(pack, url, small):
    state = open_pack(pack.folder).order().state(5)
    with pytest.raises(DataError, match=r"saved on a local copy.*Raise cache_size"):
        open_pack(url, **small).order(resume=state)
    with pytest.raises(DataError, match=r'needs a cache of.*more "shards"'):
        open_pack(url, cache=small["cache"], cache_size="1KB").order()


def test_faults_are_waited_out_and_damage_is_never_read(pack, url, bucket, minio, small):
    rng, local = random.Random(0), open_pack(pack.folder)
    minio.fault = lambda method, path: rng.choice(FAULTS) if rng.random() < 0.1 else None
    rows = open_pack(url, **small)
    assert [row.tolist() for row in rows] == [row.tolist() for row in local]
    first = f"place/{pack.manifest['id']}/train/00000.npy"
    bucket.client.put(first, bucket.read(first)[:-2] + b"\xff\x00")
    with pytest.raises(DataError, match=r"00000\.npy is missing, or does not have its hash"):
        open_pack(url)[0]


def test_a_copy_that_was_damaged_in_the_cache_is_fetched_again(pack, url, small):
    (cached := small["cache"] / "fetched").mkdir(parents=True)
    (cached / pack.manifest["sha256"]["train/00000.npy"]).write_bytes(b"cut")
    assert open_pack(url, **small)[0].tolist() == open_pack(pack.folder)[0].tolist()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_reads_and_fetches(pack, url, small):
    rows, context = open_pack(url, **small), multiprocessing.get_context("fork")
    batches = list(islice(rows.order(batch_size=2), 1))
    wanted, read = [*batches[0], len(rows) // 2], context.SimpleQueue()
    worker = context.Process(target=lambda: read.put([rows[n].tolist() for n in wanted]))
    worker.start()
    worker.join(120)
    worker.kill()
    assert worker.exitcode == 0
    assert read.get() == [open_pack(pack.folder)[n].tolist() for n in wanted]


def test_a_pack_that_an_earlier_release_published_opens_by_its_id(pack, url, bucket):
    bucket.client.delete(["place/latest", f"place/{pack.manifest['id']}.rows.json"])
    rows = open_pack(f"{url}/{pack.manifest['id']}")
    assert len(rows) == len(local := open_pack(pack.folder))
    assert rows[77].tolist() == local[77].tolist()
    with pytest.raises(DataError, match="is not a pack"):
        open_pack(url)
