"""Forgetting in a bucket, and in the data folders of earlier releases."""

import io
import json
import os
import shutil
from pathlib import Path

import dagster as dg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.errors import DataError
from corpus_assets.forgetting.marks import Marks
from corpus_assets.packs.pack import Pack
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets_tests.first_release import make_folder as first
from corpus_assets_tests.forgetting.traces import forget, traces
from corpus_assets_tests.second_release import make_folder as second
from corpus_assets_tests.workshop import Workshop, prose

TEXTS = prose(60, words=30)


@pytest.mark.parametrize("grows", [False, True])
def test_no_trace_is_left_in_a_bucket_or_in_this_machines_cache(shop, bucket, minio, grows):
    shop.data, victim, cache = bucket.data, TEXTS[7], Path(os.environ["CORPUS_CACHE"])
    shop.recipe({"a": "in"}, packs={"main": {"seq_len": 64, "append": grows}})
    shop.write("in/a.json", json.dumps(TEXTS[:50]))
    shop.build(piece_bytes=400)  # so that its parts share one object
    shop.jsonl("in/b.jsonl", TEXTS[50:])
    shop.build(piece_bytes=400)
    bucket.client.put(f"corpus/store/files/{'0' * 32}", victim.encode())  # as a killed build leaves
    assert traces(bucket.files("corpus"), victim) and traces(cache, victim)

    minio.fault = lambda method, path: (403, "AccessDenied") if "delete" in path else None
    with pytest.raises(DataError):
        forget(shop, victim[:30], piece_bytes=400)
    minio.calm()
    forget(shop, victim[:30], piece_bytes=400)
    assert traces(bucket.files("corpus"), victim) == traces(cache, victim) == []

    bucket.move()
    assert not shop.build(piece_bytes=400).built
    checked = verify_pack(
        f"{bucket.data}/packs/recipe/main", Marks.read([shop.root / "recipe.forget"])
    )
    assert (checked.problems, checked.documents) == ([], 59)


def test_what_was_fetched_of_a_remote_file_is_not_kept(shop, bucket):
    def upload(name, seed):
        texts = [*prose(900, seed), TEXTS[0]]
        pq.write_table(pa.table({"text": texts}), file := io.BytesIO(), compression="none")
        bucket.client.put(name, file.getvalue())

    def holding():
        files = (path for path in shop.data.glob("cache/**/*") if path.is_file())
        return [path for path in files if TEXTS[0].encode() in path.read_bytes()]

    upload("a.parquet", 1)
    upload("b.parquet", 2)
    shop.recipe({"a": f"{bucket.url}/a.parquet"})
    shop.build(piece_bytes=200_000)
    assert holding()
    forget(shop, TEXTS[0], piece_bytes=200_000)
    assert not holding()
    shop.recipe({"a": f"{bucket.url}/b.parquet"})
    shop.build(piece_bytes=200_000)
    assert not holding() and shop.pack().ledger["a"]["dropped"] == {"forgotten": 1}


def test_the_second_releases_samples_leave_its_history(tmp_path):
    shop = Workshop(second.unpack(tmp_path))
    shop.path = shop.root / "daily.yaml"
    shop.write("days/0.jsonl", second.day(0))
    opening = json.loads(second.day(1).splitlines()[0])["text"].partition("\n")[0].encode()

    def quoting():
        files = shop.data.glob("dagster/**/*.db*")
        return [path for path in files if opening in path.read_bytes()]

    assert quoting()
    forget(shop, id="days/1.jsonl:1")
    assert not quoting()
    with dg.DagsterInstance.from_config(str(shop.data / "dagster")) as instance:
        assert [bool(instance.all_logs(run.run_id)) for run in instance.get_runs()] == [True] * 4
    assert verify_pack(shop.pack(recipe="daily").folder).documents == 35


def test_the_first_releases_packs_are_searched_though_they_have_no_hashes(tmp_path):
    shop = Workshop(first.unpack(tmp_path / "folder"))
    shutil.copytree(old := shop.pack("text").folder, copy := tmp_path / "copy")
    rows = (row for shard in Pack.open(old).shards() for row in shard.rows())
    victim = next(row["text"] for row in rows if row["source"] == "tales")
    shop.jsonl("new.jsonl", TEXTS)
    shop.recipe({"new": "new.jsonl"})  # in place of one that reads the Hub
    assert f"packs/recipe/text/{old.name}" in forget(shop, victim).packs and not old.exists()
    marks = Marks.read([shop.root / "recipe.forget"])
    assert {problem.check for problem in verify_pack(copy, marks).problems} == {"absent"}
    assert not any(
        verify_pack(each.parent, marks).problems
        for each in shop.data.glob("packs/recipe/*/*/manifest.json")
    )
