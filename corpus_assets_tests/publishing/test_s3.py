import hashlib
import json
import random
import shutil
import sys

import pytest

from corpus_assets.errors import DataError
from corpus_assets.packs.manifest import pack_id
from corpus_assets.publishing import s3 as uploader
from corpus_assets.publishing.publish import publish
from corpus_assets.recipe.sections.publish import Target
from corpus_assets_tests.workshop import prose


def send(folder, url="s3://packs/mine"):
    return publish(folder, Target(url=url), folder)


def test_the_downloaded_copy_matches_its_manifest_which_went_last(pack, s3):
    published = send(pack.folder.parent, "s3://packs//mine/")
    copy = s3.files("packs", f"mine/{pack.manifest['id']}/")
    assert copy == pack.files() and published.uploaded == len(copy)
    hashes = json.loads(copy.pop("manifest.json"))["sha256"]
    assert hashes == {name: hashlib.sha256(content).hexdigest() for name, content in copy.items()}
    assert s3.writes[-1].endswith("/manifest.json")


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
    s3.fails = lambda request: False
    assert send(pack.folder).skipped == 4
    assert s3.files("packs", folder) == pack.files() and len(s3.writes) == len(pack.files())


@pytest.fixture
def large_pack(pack, tmp_path, monkeypatch):
    monkeypatch.setattr(uploader, "PART_BYTES", 5 << 20)  # the least that S3 takes
    folder, large = shutil.copytree(pack.folder, tmp_path / "pack"), random.randbytes(11 << 20)
    (folder / "train.bin").write_bytes(large)
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["sha256"]["train.bin"] = hashlib.sha256(large).hexdigest()
    (folder / "manifest.json").write_text(json.dumps({**manifest, "id": pack_id(manifest)}))
    return folder, large


@pytest.mark.parametrize("kms", [False, True])
def test_a_large_file_resumes_from_its_parts(large_pack, s3, kms):
    (folder, large), s3.kms = large_pack, kms
    s3.fails = lambda request: "partNumber=3" in request
    with pytest.raises(DataError):
        send(folder)
    s3.fails, s3.writes = lambda request: False, []
    published = send(folder)
    (part,) = (write for write in s3.writes if "partNumber" in write)
    assert "partNumber=3" in part
    assert s3.files("packs", f"mine/{published.id}/")["train.bin"] == large
    assert send(folder).uploaded == 0


@pytest.mark.parametrize("kms", [False, True])
def test_the_parts_of_someone_elses_upload_do_not_end_up_in_the_file(large_pack, s3, kms):
    (folder, large), s3.kms = large_pack, kms
    name = json.loads((folder / "manifest.json").read_text())["id"]
    place = {"Bucket": "packs", "Key": f"mine/{name}/train.bin"}
    begun = s3.client.create_multipart_upload(**place)["UploadId"]
    s3.client.upload_part(**place, UploadId=begun, PartNumber=1, Body=bytes(5 << 20))
    send(folder)
    assert s3.files("packs", f"mine/{name}/")["train.bin"] == large


def test_a_refused_login_is_named_and_nothing_is_written(pack, s3, shop):
    env = {"AWS_ACCESS_KEY_ID": "another-dummy"}
    done = shop.run("publish", pack.folder, "s3://packs", status=1, env=env)
    assert "InvalidAccessKeyId. The login was refused" in done.stderr
    assert "dummy" not in done.stderr and "Traceback" not in done.stderr and not s3.writes


def test_a_missing_bucket_is_named_and_not_made(pack, s3):
    with pytest.raises(DataError, match='There is no bucket "typo"'):
        send(pack.folder, "s3://typo")
    assert [bucket["Name"] for bucket in s3.client.list_buckets()["Buckets"]] == ["packs"]


def test_without_the_extra_it_is_named(pack, s3, monkeypatch):
    monkeypatch.delitem(sys.modules, uploader.__name__)
    monkeypatch.setitem(sys.modules, "botocore", None)
    with pytest.raises(DataError, match=r"corpus-assets\[s3\]"):
        send(pack.folder)


def test_each_build_publishes_its_pack_beside_the_earlier_ones(shop, s3):
    shop.jsonl("a.jsonl", prose(10))
    shop.recipe({"web": "a.jsonl"})
    shop.build()
    first = shop.pack()
    shop.recipe({"web": "a.jsonl"}, packs={"main": {"seq_len": 64, "publish": "s3://packs"}})
    assert shop.build().built == {"publish/main": 1}
    assert not shop.build().built and len(s3.writes) == len(first.files())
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
