import hashlib
import json
import random
import shutil
import sys

import pytest

from corpus_assets.errors import DataError
from corpus_assets.packs import bucket
from corpus_assets.packs.manifest import pack_id
from corpus_assets.publishing.publish import publish
from corpus_assets.recipe.sections.publish import Target
from corpus_assets_tests.workshop import prose


def send(folder, url="s3://packs/mine"):
    return publish(folder, Target(url=url), folder)


def test_the_downloaded_copy_matches_its_manifest_and_the_pointer_moved_last(pack, s3):
    published = send(pack.folder.parent, "s3://packs//mine/")
    copy = s3.files("packs", f"mine/{pack.manifest['id']}/")
    assert copy == pack.files() and published.uploaded == len(copy)
    hashes = json.loads(copy.pop("manifest.json"))["sha256"]
    assert hashes == {name: hashlib.sha256(content).hexdigest() for name, content in copy.items()}
    last = [f"{published.id}/manifest.json", f"{published.id}.rows.json", "latest"]
    assert s3.writes[-3:] == [f"PUT /packs/mine/{name}" for name in last]


def test_only_what_is_wrong_is_sent_again_and_nothing_is_deleted(pack, s3):
    folder = f"mine/{send(pack.folder).id}/"
    size = len(pack.files()["train/00000.npy"])
    s3.client.put_object(Bucket="packs", Key=f"{folder}train/00000.npy", Body=bytes(size))
    s3.client.put_object(Bucket="packs", Key=f"{folder}notes.txt", Body=b"mine")
    s3.writes.clear()
    assert send(pack.folder).bytes == size
    assert s3.writes == [f"PUT /packs/{folder}train/00000.npy"]
    assert s3.files("packs", folder) == {**pack.files(), "notes.txt": b"mine"}


def test_an_interrupted_upload_has_no_manifest_and_resumes(pack, s3):
    s3.fails = lambda request: request.startswith("PUT") and len(s3.writes) == 4
    with pytest.raises(DataError, match=r"HTTP 500.*run the same command again"):
        send(pack.folder)
    folder = f"mine/{pack.manifest['id']}/"
    assert len(half := s3.files("packs", folder)) == 4 and "manifest.json" not in half
    assert len(s3.files("packs", "mine/")) == 4
    s3.fails = lambda request: False
    assert send(pack.folder).skipped == 4
    assert s3.files("packs", folder) == pack.files() and len(s3.writes) == len(pack.files()) + 2


@pytest.fixture
def large_pack(pack, tmp_path, monkeypatch):
    monkeypatch.setattr(bucket, "PART_BYTES", 5 << 20)  # the least that S3 takes
    folder, large = shutil.copytree(pack.folder, tmp_path / "pack"), random.randbytes(11 << 20)
    (folder / "train.bin").write_bytes(large)
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["sha256"]["train.bin"] = hashlib.sha256(large).hexdigest()
    (folder / "manifest.json").write_text(json.dumps({**manifest, "id": pack_id(manifest)}))
    return folder, large


def test_a_large_file_goes_in_parts_and_a_part_that_fails_goes_again_alone(large_pack, s3):
    (folder, large), faults = large_pack, [True]
    s3.fails = lambda request: "partNumber=3" in request and bool(faults) and faults.pop()
    published = send(folder)
    assert not faults and sum("partNumber" in write for write in s3.writes) == 3
    assert s3.files("packs", f"mine/{published.id}/")["train.bin"] == large
    assert send(folder).uploaded == 0


def test_a_refused_login_is_named_and_nothing_is_written(pack, s3, shop):
    env = {"AWS_ACCESS_KEY_ID": "another-dummy"}
    done = shop.run("publish", pack.folder, "s3://packs", status=1, env=env)
    assert "InvalidAccessKeyId. The login was refused" in done.stderr
    assert "dummy" not in done.stderr and "Traceback" not in done.stderr and not s3.writes


def test_a_missing_bucket_is_named_and_not_made(pack, s3):
    with pytest.raises(DataError, match='There is no bucket "typo"'):
        send(pack.folder, "s3://typo")
    assert [each["Name"] for each in s3.client.list_buckets()["Buckets"]] == ["packs"]


def test_without_the_extra_it_is_named(pack, s3, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore", None)
    with pytest.raises(DataError, match=r"corpus-assets\[s3\]"):
        send(pack.folder)


def test_each_build_publishes_its_pack_beside_the_earlier_ones(shop, s3):
    shop.jsonl("a.jsonl", prose(10))
    shop.recipe({"web": "a.jsonl"})
    shop.build()
    first = shop.pack()
    shop.recipe({"web": "a.jsonl"}, packs={"main": {"seq_len": 64, "publish": "s3://packs"}})
    assert shop.build().built == {"publish/main": 1}
    assert not shop.build().built and len(s3.writes) == len(first.files()) + 2
    shop.jsonl("a.jsonl", prose(11))
    shop.build()
    for each in (first, shop.pack()):
        assert s3.files("packs", f"{each.manifest['id']}/") == each.files()
    s3.fails = lambda request: True
    assert not shop.build().built


def test_a_failed_upload_leaves_the_pack_and_is_tried_by_the_next_build(shop, s3):
    shop.jsonl("a.jsonl", prose(10))
    shop.recipe({"web": "a.jsonl"}, packs={"main": {"seq_len": 64, "publish": "s3://packs"}})
    s3.fails = lambda request: request.startswith("PUT")
    with pytest.raises(DataError, match=r"packs\.main\.publish: .*line"):
        shop.build()
    assert len(shop.pack().texts()) == 10
    s3.fails = lambda request: False
    assert shop.build().built == {"publish/main": 1}
