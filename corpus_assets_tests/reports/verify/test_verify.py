import hashlib
import json
import random
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.packs.manifest import pack_id
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets_tests.reports.layouts import PACKS, PAIRS_ONLY
from corpus_assets_tests.workshop import EOS, PAD


def copy_of(layouts, name, tmp_path):
    return shutil.copytree(layouts.folder / name, tmp_path / "copy", copy_function=shutil.copyfile)


def reseal(folder, edit=lambda manifest: None):
    """New hashes and a new id, so that only a look inside can tell."""
    manifest = json.loads((folder / "manifest.json").read_text())
    for name in manifest["sha256"]:
        manifest["sha256"][name] = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    edit(manifest)
    manifest["id"] = pack_id(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def failed(folder):
    return {problem.check for problem in verify_pack(folder).problems}


def damage_every_kind_of_file(folder):
    assert verify_pack(folder).problems == []
    rng = random.Random(0)
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    for path in {path.name.lstrip("0123456789"): path for path in paths}.values():
        whole, name = path.read_bytes(), path.relative_to(folder).as_posix()
        flipped = bytearray(whole)
        at = (
            whole.index(b'"tokens": ') + 10
            if name == "manifest.json"
            else rng.randrange(len(whole))
        )
        flipped[at] ^= 1
        for content in (flipped, whole[:-2], None):
            path.unlink() if content is None else path.write_bytes(content)
            assert {problem.file for problem in verify_pack(folder).problems} == {name}
        path.write_bytes(whole)


@pytest.mark.parametrize("name", PACKS)
def test_a_flipped_bit_a_cut_file_and_a_missing_file_are_named(layouts, name, tmp_path):
    damage_every_kind_of_file(copy_of(layouts, name, tmp_path))


@pytest.mark.parametrize("format", ["parquet", *PAIRS_ONLY])
def test_so_they_are_in_a_pack_of_pairs(shop, format):
    shop.write("x.en", "a cat\na dog\n")
    shop.write("x.de", "eine Katze\nein Hund\n")
    source = {"parallel": {"source": "x.en", "target": "x.de"}}
    shop.recipe({"a": source}, packs={"main": {"format": format}}, tokenizer={"train": "words"})
    shop.build()
    damage_every_kind_of_file(
        shutil.copytree(shop.pack().folder, shop.root / "copy", copy_function=shutil.copyfile)
    )


@pytest.mark.parametrize("name", PACKS)
def test_a_cut_shard_is_caught_even_under_a_right_hash(layouts, name, tmp_path):
    folder = copy_of(layouts, name, tmp_path)
    manifest = json.loads((folder / "manifest.json").read_text())
    path = folder / manifest["splits"]["train"]["shards"][0]["tokens"]
    path.write_bytes(path.read_bytes()[:-4])
    reseal(folder)
    assert failed(folder) == {"shapes"}


@pytest.mark.parametrize(
    ("find", "put", "check"), [(7 + 32, 263, "ids"), (EOS, 50, "ends"), (PAD, 50, "spans")]
)
def test_wrong_ids_are_caught_under_a_right_hash(layouts, tmp_path, find, put, check):
    folder = copy_of(layouts, "best_fit", tmp_path)
    ids = np.load(folder / "train/00001.npy")
    ids[tuple(np.argwhere(ids == find)[-1])] = put
    np.save(folder / "train/00001.npy", ids)
    reseal(folder)
    assert failed(folder) == {check}


@pytest.mark.parametrize("change", [lambda a: a.reshape(-1, 32), lambda a: a.astype("uint32")])
def test_another_shape_or_width_is_caught(layouts, tmp_path, change):
    folder = copy_of(layouts, "npy", tmp_path)
    np.save(folder / "val/00000.npy", change(np.load(folder / "val/00000.npy")))
    reseal(folder)
    assert failed(folder) == {"shapes"}


@pytest.mark.parametrize(
    ("column", "by"), [("start", 1), ("start", -1), ("length", -1), ("offset", 1)]
)
def test_wrong_spans_are_caught(layouts, tmp_path, column, by):
    folder = copy_of(layouts, "npy", tmp_path)
    table = pq.read_table(path := folder / "train/00000.spans.parquet")
    spans = table.to_pylist()
    spans[3][column] += by
    pq.write_table(pa.Table.from_pylist(spans, table.schema), path)
    reseal(folder)
    assert "spans" in failed(folder)


@pytest.mark.parametrize(
    "keys",
    [
        ("splits", "train", "tokens"),
        ("splits", "val", "padding"),
        ("splits", "train", "sources", "b", "documents"),
        ("ledger", "a", "read"),
    ],
)
def test_wrong_totals_are_caught(layouts, tmp_path, keys):
    def add_one(entry):
        for key in keys[:-1]:
            entry = entry[key]
        entry[keys[-1]] += 1

    reseal(folder := copy_of(layouts, "npy", tmp_path), add_one)
    assert failed(folder) == {"totals"}


def test_a_document_in_two_splits_is_caught(layouts, tmp_path):
    folder = copy_of(layouts, "npy", tmp_path)
    reseal(folder, lambda manifest: manifest["splits"].update(test=manifest["splits"]["val"]))
    (problem,) = verify_pack(folder).problems
    assert problem.check == "splits" and "in both val and test" in problem.message


@pytest.mark.parametrize("name", ["../outside.npy", "ABSOLUTE", "link.npy", "linked/outside.npy"])
@pytest.mark.parametrize("command", [["verify"], ["trace", "--row", 0], ["diff", "copy"]])
def test_a_manifest_cannot_name_a_file_outside_its_pack(layouts, shop, corpus, name, command):
    folder = copy_of(layouts, "npy", shop.root)
    outside = shutil.copy(folder / "train/00000.npy", shop.root / "outside.npy")
    (folder / "link.npy").symlink_to(outside)
    (folder / "linked").symlink_to(shop.root)
    name = name.replace("ABSOLUTE", str(outside))
    reseal(folder, lambda manifest: manifest["splits"]["train"]["shards"][0].update(tokens=name))
    assert "leads out of the pack" in corpus(*command, folder, status=1).err


def test_the_command_exits_with_1_and_names_the_file(layouts, shop, corpus):
    folder = copy_of(layouts, "npy", shop.root)
    (folder / "train/00009.npy").write_bytes(b"stray")
    whole = corpus("verify", "copy")
    assert "is whole" in whole.out and "100 documents" in whole.out
    assert "does not list train/00009.npy" in whole.err
    (folder / "val/00000.npy").unlink()
    assert "val/00000.npy is missing" in corpus("verify", "copy", status=1).err
    found = corpus("verify", "copy", "--json", status=1).json
    assert not found["ok"] and found["problems"][0]["file"] == "val/00000.npy"
    (folder / "manifest.json").write_text('{"format_version": 1, "id": "a", "name": 3}')
    assert "is damaged at name" in corpus("verify", "copy", status=1).err


def places_in(value, at=()):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield (*at, key)
        if isinstance(value[key], dict | list):
            yield from places_in(value[key], (*at, key))


def test_any_value_in_a_manifest_may_be_wrong_without_a_crash(layouts, tmp_path):
    folder, rng = copy_of(layouts, "best_fit", tmp_path), random.Random(0)
    whole = (folder / "manifest.json").read_text()
    for *path, last in rng.sample(list(places_in(json.loads(whole))), 40):
        entry = manifest = json.loads(whole)
        for key in path:
            entry = entry[key]
        wrong = [None, -1, 10**30, "", "\ud800", [], {"a": 1}]
        entry[last] = rng.choice([value for value in wrong if value != entry[last]])
        (folder / "manifest.json").write_text(json.dumps(manifest))
        assert "manifest" in failed(folder)
