from pathlib import Path

import pytest
from huggingface_hub import HfApi

from corpus_assets.errors import DataError
from corpus_assets.packs import open_pack
from corpus_assets.publishing import hub as uploader
from corpus_assets.publishing.publish import is_published, publish
from corpus_assets.recipe.sections.publish import Target
from corpus_assets_tests.workshop import Pack

NAME = "owner/packs"


def send(pack, url=f"hf://datasets/{NAME}", public=False):
    return publish(pack.folder, Target(url=url, public=public), pack.folder)


def test_a_new_dataset_is_private_and_its_download_matches_the_pack(pack, hub, tmp_path):
    target = Target(url=f"hf://datasets/{NAME}/small")
    assert not is_published(pack.folder, target, tmp_path)
    folder = f"small/{send(pack, target.url).id}"
    assert hub.private == {NAME} and hub.commits[-2:] == [
        [f"{folder}/manifest.json"],
        [f"{folder}.rows.json", "small/latest"],
    ]
    HfApi().snapshot_download(NAME, repo_type="dataset", local_dir=tmp_path)
    assert {name: (tmp_path / folder / name).read_bytes() for name in pack.files()} == pack.files()
    assert is_published(pack.folder, target, tmp_path)


def test_a_dataset_is_the_address_of_its_newest_pack(pack, hub, tmp_path):
    send(pack)
    rows, local = open_pack(f"hf://datasets/{NAME}", cache=tmp_path), open_pack(pack.folder)
    assert not hub.sent(".npy") and rows[0].tolist() == local[0].tolist()
    assert not hub.sent("00001.npy")
    assert [row.tolist() for row in rows] == [row.tolist() for row in local]
    with pytest.raises(DataError, match="hf auth login"):
        open_pack("hf://datasets/owner/other", cache=tmp_path)


@pytest.mark.parametrize(
    ("card", "is_ours"),
    [
        ("---\npretty_name: Mine\n---\nMy words.", True),
        ("---\nconfigs: [{data_files: [{split: train, path: mine.csv}]}]\n---\nMy words.", False),
    ],
)
def test_a_card_that_a_person_wrote_keeps_their_words(pack, hub, card, is_ours):
    hub.add(NAME, {"README.md": card})
    send(pack, public=True)
    written = hub.repositories[NAME].files["README.md"].decode()
    assert written.endswith("\nMy words.") and (written != card) == is_ours
    assert ("pretty_name: Mine" in written) == is_ours


@pytest.mark.parametrize("license", ["mit", "our-own"])
def test_the_card_lists_a_licence_and_tags_it_where_the_hub_knows_it(shop, hub, license):
    shop.jsonl("a.jsonl", ["a", "b"])
    packs = {"main": {"format": "text", "publish": f"hf://datasets/{NAME}"}}
    shop.recipe({"s": {"files": "a.jsonl", "license": license}}, packs=packs)
    shop.build()
    _, front, text = hub.repositories[NAME].files["README.md"].decode().split("---\n", 2)
    assert license in text and (license in front) == (license == "mit")


def test_only_what_is_wrong_is_sent_again_and_nothing_is_deleted(pack, hub):
    folder = send(pack).id
    whole = {**hub.repositories[NAME].files, "README.md": b"mine"}
    spoilt = [f"{folder}/README.md", f"{folder}/train/00000.npy"]
    hub.add(NAME, {**whole, **{path: bytes(len(whole[path])) for path in spoilt}})
    assert send(pack).uploaded == 2
    assert hub.commits[-1] == spoilt and hub.repositories[NAME].files == whole
    assert send(pack).uploaded == 0 and len(hub.commits) == 4


def test_an_interrupted_upload_has_no_manifest_and_sends_no_file_twice(pack, hub, monkeypatch):
    monkeypatch.setattr(uploader, "FILES_A_COMMIT", 4)
    hub.refuses = lambda call: call.method == "PUT" and len(hub.blobs) == 4
    with pytest.raises(DataError, match=r"HTTP 400.*run the same command again"):
        send(pack)
    assert hub.commits and not any("manifest" in path for path in hub.repositories[NAME].files)
    hub.refuses = lambda call: False
    folder = send(pack).id
    files = hub.repositories[NAME].files
    assert {name: files[f"{folder}/{name}"] for name in pack.files()} == pack.files()
    assert sum(call.method == "PUT" for call in hub.calls) == len(hub.blobs) + 1


def test_a_public_dataset_takes_a_pack_only_when_told(pack, hub):
    hub.add(NAME, {"README.md": "open to all"})
    with pytest.raises(DataError, match=r"is public.*--public"):
        send(pack)
    assert not hub.commits and not hub.blobs
    assert send(pack, public=True).uploaded == len(pack.files())
    send(pack, "hf://datasets/owner/new", public=True)
    assert not hub.private


def test_a_private_dataset_is_never_made_public(pack, hub, caplog):
    send(pack)
    send(pack, public=True)
    assert hub.private == {NAME} and "is private, and stays so" in caplog.text


def test_a_refused_login_says_how_to_log_in(pack, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "another-dummy")
    with pytest.raises(DataError, match=r"HTTP 401.*hf auth login") as refused:
        send(pack)
    assert "dummy" not in str(refused.value) and not hub.repositories


def test_a_file_that_the_hub_ignores_keeps_the_manifest_back(pack, hub):
    hub.ignored = (".npy",)
    with pytest.raises(DataError, match=r"did not take train/00000\.npy"):
        send(pack)
    assert not any("manifest" in path for path in hub.repositories[NAME].files)


def test_a_refusal_within_xet_says_how_to_log_in(pack, hub, shop):
    env = {"HF_HUB_DISABLE_XET": "0"}
    done = shop.run("publish", pack.folder, f"hf://datasets/{NAME}", status=1, env=env)
    assert any("/xet-write-token/" in call.path for call in hub.calls)
    assert 'HTTP 403. The login was refused. Log in with "hf auth login"' in done.stderr


def test_a_build_prints_the_lines_that_fetch_its_pack(shop, hub, caplog):
    shop.jsonl("a.jsonl", ["a", "b"])
    packs = {"main": {"seq_len": 64, "publish": f"hf://datasets/{NAME}//my packs"}}
    shop.recipe({"s": "a.jsonl"}, packs=packs)
    with caplog.at_level("INFO"):
        shop.build()
    code = "\n".join(line[4:] for line in caplog.messages if line.startswith("    "))
    exec(code, names := {})
    assert Pack(Path(names["folder"])).files() == shop.pack().files()
