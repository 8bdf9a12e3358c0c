import json
import shutil

import pytest

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.packs import open_pack
from corpus_assets.packs.manifest import pack_id
from corpus_assets.publishing.publish import publish
from corpus_assets.recipe.sections.publish import Target
from corpus_assets_tests.workshop import Pack, prose


def test_the_command_copies_a_pack_and_then_has_nothing_to_do(pack, shop):
    done = shop.run("publish", pack.folder.parent, "out [1]::x", "--json")
    url, files = f"out [1]::x/{pack.manifest['id']}", pack.files()
    counts = {"uploaded": len(files), "skipped": 0, "bytes": sum(map(len, files.values()))}
    assert json.loads(done.stdout) == {"id": pack.manifest["id"], "url": url, "copied": 0, **counts}
    assert Pack(shop.root / url).files() == files
    assert "Uploaded 0 files" in shop.run("publish", pack.folder, "out [1]::x/").stdout


def test_a_folder_is_the_address_of_its_newest_pack_and_damage_there_is_mended(pack, tmp_path):
    publish(pack.folder, Target(url="out"), tmp_path)
    (tmp_path / "out/latest/README.md").write_bytes(bytes(len(pack.files()["README.md"])))
    assert publish(pack.folder, Target(url="out"), tmp_path).uploaded == 1
    assert open_pack(tmp_path / "out").manifest == pack.manifest
    assert Pack(tmp_path / "out/latest").files() == pack.files()


def test_a_latest_that_is_no_link_is_never_replaced(pack, tmp_path):
    shutil.copytree(pack.folder, tmp_path / "copied/latest")
    assert publish(pack.folder, Target(url="copied"), tmp_path).uploaded
    (tmp_path / "out/latest").mkdir(parents=True)
    with pytest.raises(DataError, match="latest is no link"):
        publish(pack.folder, Target(url="out"), tmp_path)


def test_a_manifest_cut_short_is_never_seen(pack, tmp_path, monkeypatch):
    def put_file(source, target, copy=shutil.copyfile):
        copy(source, target)
        if source.name == "manifest.json":
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(DataError, match="No space left"):
        patch.setattr(shutil, "copyfile", put_file)
        publish(pack.folder, Target(url="out"), tmp_path)
    copy = tmp_path / "out" / pack.manifest["id"]
    assert not (copy / "manifest.json").exists()
    assert publish(pack.folder, Target(url="out"), tmp_path).uploaded == 1
    assert Pack(copy).files() == pack.files()


def relist(folder, name, renew_id=True):
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["sha256"][name] = manifest["sha256"]["README.md"]
    manifest["id"] = pack_id(manifest) if renew_id else manifest["id"]
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "val/00000.npy").write_bytes(b"x"), "does not match its hash"),
        (lambda folder: (folder / "val/00000.npy").unlink(), "is missing"),
        (lambda folder: relist(folder, "extra", renew_id=False), "has been edited"),
        (lambda folder: relist(folder, "../pack/README.md"), "out of the pack"),
        (lambda folder: relist(folder, str(folder / "README.md")), "out of the pack"),
    ],
)
def test_a_damaged_pack_is_not_published(pack, tmp_path, damage, message):
    damage(shutil.copytree(pack.folder, tmp_path / "pack", copy_function=shutil.copyfile))
    with pytest.raises(DataError, match=message):
        publish(tmp_path / "pack", Target(url="out"), tmp_path)
    assert not list(tmp_path.glob("out/*/manifest.json"))


def test_a_build_restores_a_copy_that_was_deleted(shop):
    shop.jsonl("a.jsonl", prose(10))
    shop.recipe({"web": "a.jsonl"}, packs={"main": {"seq_len": 64, "publish": "out"}})
    shop.build()
    shutil.rmtree(shop.root / "out")
    shop.build()
    assert Pack(shop.root / "out" / shop.pack().manifest["id"]).files() == shop.pack().files()


def test_a_login_in_a_url_is_never_shown():
    assert Target.model_construct(url="s3://me:p@ss/w@box/packs?key=1").shown == "s3://box/packs"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("hf://owner/name", "names no dataset"),
        ("https://hub.invalid/datasets/a/b", "cannot be written to"),
        ("sftp://me:secret@box/packs", 'Nothing is published to "sftp://"'),
        ("s3:/bucket", "lacks the two slashes"),
        ("s3://key:secret@bucket", "give credentials as"),
        ("hf://datasets/a/b/../c", "cannot hold"),
        ({"url": "s3://bucket", "public": True}, "for the Hub alone"),
    ],
)
def test_mistakes_are_refused_before_any_work(shop, target, message):
    shop.recipe({"web": "a.jsonl"}, packs={"main": {"seq_len": 64, "publish": target}})
    with pytest.raises(RecipeError, match=message) as refused:
        shop.graph()
    assert "secret" not in str(refused.value)
