"""Damage to the data folder never reaches a pack, and a build never destroys a person's work."""

import errno
import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest

from corpus_assets import CorpusError, DataError
from corpus_assets.formats import install
from corpus_assets.pipeline import libraries
from corpus_assets.pipeline.execution import tasks
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.pipeline.gc import collect
from corpus_assets.store import results, stat_cache
from corpus_assets.store.data_folder import DataFolder
from corpus_assets_tests.workshop import InlineExecutor, Workshop, prose

STEPS = [{"length": {"min_characters": 5}}]
SOURCES = {"web": {"files": "web", "clean": STEPS}, "books": "books.jsonl"}
OPTIONS = {"holdout": {"val": 0.2}, "tokenizer": {"train": "bpe", "vocab_size": 300}}
EDITS = {
    "none": {},
    "seq_len": {"packs": {"main": {"seq_len": 48}}},
    "format": {"packs": {"main": {"format": "nanogpt"}}},
    "step": {"sources": {**SOURCES, "books": {"files": "books.jsonl", "clean": ["unwrap"]}}},
    "tokenizer": {"tokenizer": {"train": "bpe", "vocab_size": 310}},
    "seed": {"seed": 5},
}


def write_recipe(shop, edit="none"):
    shop.recipe(**{"sources": SOURCES, **OPTIONS, **EDITS[edit]})


def fill(shop, edit="none"):
    for number in range(3):
        shop.jsonl(f"web/{number}.jsonl", [*prose(8, seed=number % 2, words=30), "x"])
    shop.jsonl("books.jsonl", prose(8, seed=9, words=30))
    write_recipe(shop, edit)
    shop.build()
    return shop


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """For each edit, the pack of a first build."""
    return {e: fill(Workshop(tmp_path_factory.mktemp(e)), e).pack().files() for e in EDITS}


def rewrite(path, content):
    """In place, with the modification time put back, and whatever its permissions."""
    status = path.stat()
    path.chmod(0o644)
    path.write_bytes(content)
    path.chmod(status.st_mode)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def flip(path, rng=None):
    content = bytearray(path.read_bytes())
    content[rng.randrange(len(content)) if rng else -2] ^= 1 << (rng.randrange(8) if rng else 0)
    rewrite(path, content)


HARMS = {
    "flip": flip,
    "zero": lambda path, rng: rewrite(path, bytes(path.stat().st_size)),
    "cut": lambda path, rng: rewrite(path, path.read_bytes()[: rng.randrange(path.stat().st_size)]),
    "grow": lambda path, rng: rewrite(path, path.read_bytes() + b"\n1"),
    "delete": lambda path, rng: path.unlink(),
}


@pytest.mark.parametrize("seed", range(6, 14))
def test_after_any_damage_a_build_gives_the_clean_builds_bytes(shop, clean, seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(tasks, "HASHED_HERE_BYTES", rng.choice([0, 1 << 20]))
    fill(shop)
    for _ in range(12):
        found = (p for p in sorted(shop.data.rglob("*")) if p.is_file() and p.stat().st_size)
        kinds = {}  # so that the many records do not crowd out the few ids
        for path in found:
            kinds.setdefault((*path.relative_to(shop.data).parts[:2], path.suffix), []).append(path)
        done = []
        for kind in rng.sample(sorted(k for k in kinds if k[0] != "cache"), 4):
            done.append((harm := rng.choice(["flip"] * 4 + list(HARMS)), rng.choice(kinds[kind])))
            if done[-1][1].stat().st_size:  # a hard link to it may have been cut just now
                HARMS[harm](done[-1][1], rng)
        for path in sorted(shop.data.glob("cache/**/*.json")):
            flip(path, rng)
        write_recipe(shop, edit := rng.choice(list(EDITS)))
        shop.build()
        assert shop.pack().files() == clean[edit], (edit, done)
        collect(DataFolder(shop.data), keep=0)  # so that the next edit is work again


@pytest.mark.parametrize(
    ("pattern", "edit"),
    [
        ("tokens/*/*/ids.npy", "seq_len"),
        ("source/*/*/*/documents.parquet", "step"),
        ("pool/*/*/documents.parquet", "tokenizer"),
        ("tokenizer/*/*/tokenizer.json", "seq_len"),
        ("signatures/*/*/*.parquet", "seed"),
        ("dedup/*/*/*.npy", "seq_len"),
        ("dedup/*/*/*.json", "seed"),
        ("*/*/*/result.json", "seq_len"),
    ],
)
def test_a_flipped_bit_is_mended_before_it_is_read(shop, clean, pattern, edit):
    paths = list(fill(shop).data.glob(f"store/{pattern}"))
    assert paths
    for path in paths:
        flip(path)
    write_recipe(shop, edit)
    shop.build()
    assert shop.pack().files() == clean[edit]


def test_a_file_that_a_plan_reads_is_checked_too(shop):
    chats = [[{"role": "user", "content": t}, {"role": "assistant", "content": t}] for t in "abcd"]
    shop.jsonl("a.jsonl", [{"m": chat} for chat in chats])
    shop.write(
        "t.jinja",
        "{% for m in messages %}{% if m.content == 'c' %}{{ raise_exception('no') }}{% endif %}"
        "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}",
    )
    source = {"files": "a.jsonl", "messages": "m", "chat_template": "t.jinja", "max_bad_rows": 0.5}
    shop.recipe({"chats": source})
    shop.build()
    before = shop.pack().files()
    assert shop.pack().ledger["chats"]["kept"] == 3
    for path in [*shop.data.glob("store/dedup/*/*/*.npy"), *shop.data.glob("store/*/*/*/unenc*")]:
        rewrite(path, bytes(path.stat().st_size))
    shop.build()
    assert shop.pack().files() == before


def test_a_result_that_comes_out_otherwise_when_mended_stops_the_build(shop):
    shop.jsonl("a.jsonl", prose(3))
    shop.write("f.py", "import uuid\ndef f(frame):\n    return frame['text'] + uuid.uuid4().hex\n")
    source = {"files": "a.jsonl", "clean": [{"call": "f:f"}]}
    shop.recipe({"a": source})
    shop.build()
    flip(next(shop.data.glob("store/pool/*/*/documents.parquet")))
    shop.recipe({"a": source}, tokenizer={"train": "bpe", "vocab_size": 300})
    with pytest.raises(DataError, match=r"pool/a\[\d\].* was damaged. Made again, it differs"):
        shop.build()
    shop.build()


@pytest.mark.parametrize("way", ["verify", "force"])
@pytest.mark.parametrize("copied", [False, True])
def test_rot_that_no_stat_shows_is_mended_as_advised(shop, clean, monkeypatch, way, copied):
    monkeypatch.setattr(stat_cache, "stamp", lambda status: f"{status.st_size}:{status.st_ino}")
    monkeypatch.setattr(stat_cache, "TICK_SECONDS", -1)
    shard = fill(shop).pack().folder / "train/00000.npy"
    if copied:
        Path(shutil.copy(shard, shop.root / "shard")).replace(shard)
        shop.build()
    flip(shard)
    shop.build()
    assert shop.pack().files() != clean["none"]
    if way == "verify":
        assert "`corpus build` mends" in shop.run("verify", shard.parents[2], status=1).stderr
        shop.build()
    else:
        graph = shop.graph()
        list(build_partitions(graph, set(graph.partitions(["pack/main"])), InlineExecutor(), True))
    assert shop.pack().files() == clean["none"]


def test_an_edit_of_one_pack_reaches_no_other_and_is_not_lost(shop, clean, caplog):
    first = fill(shop).pack()
    write_recipe(shop, "seq_len")
    shop.build()
    for path in (path for path in shop.pack().folder.rglob("*") if path.is_file()):
        assert path.stat().st_nlink == 1 or not path.stat().st_mode & 0o222
    assert (shop.pack().folder / "train/00000.npy").stat().st_nlink > 1
    (shop.pack().folder / "tokenizer_config.json").write_text("mine")
    assert first.files() == clean["none"]
    assert shop.build().built == {}
    assert shop.pack().files() == clean["seq_len"]
    (kept,) = shop.data.glob("packs/recipe/main/edited/*/*/tokenizer_config.json")
    assert kept.read_text() == "mine" and str(kept) in caplog.text


def test_a_pack_with_every_file_linked_is_set_free_by_the_next_build(shop):
    old = fill(shop).pack().folder / "tokenizer_config.json"
    old.unlink()
    old.hardlink_to(next(shop.data.glob("store/tokenizer/*/*/tokenizer_config.json")))
    write_recipe(shop, "seq_len")
    shop.build()
    assert old.stat().st_nlink == 1


def test_neither_a_rebuild_nor_gc_deletes_what_a_person_left(shop):
    folder = fill(shop).pack().folder
    (folder / "NOTES.txt").write_text("notes")
    (folder.parent / ".notes.tmp").write_text("draft")
    (folder / "train/00000.npy").unlink()
    shop.build()
    assert (folder / "train/00000.npy").exists()
    (folder / "README.md").write_text("my card")
    write_recipe(shop, "seq_len")
    shop.build()
    collect(DataFolder(shop.data), keep=0)
    left = {path.name: path.read_text() for path in folder.iterdir()}
    assert left == {"NOTES.txt": "notes", "README.md": "my card"}
    assert (folder.parent / ".notes.tmp").exists()


@pytest.mark.parametrize("keeps_links", [True, False])
def test_a_copied_data_folder_works_and_is_hashed_once(shop, clean, monkeypatch, keeps_links):
    fill(shop).data.rename(shop.root / "old")
    shutil.copytree(shop.root / "old", shop.data, keeps_links, copy_function=shutil.copy)
    time.sleep(2 * stat_cache.TICK_SECONDS)
    assert shop.build().built == {}
    assert shop.pack().files() == clean["none"]
    assert {p.name for p in shop.pack().folder.parent.iterdir()} == {
        shop.pack().folder.name,
        "latest",
    }
    hashed, hash_file = [], results.hash_file
    for module in (results, install):
        monkeypatch.setattr(module, "hash_file", lambda p: hashed.append(p) or hash_file(p))
    assert shop.build().built == {}
    assert {path.parts[-4] for path in hashed} == {"tokenizer"}


def test_a_disk_without_symbolic_links_is_named(shop, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    with pytest.raises(CorpusError, match="needs a file system with symbolic links"):
        fill(shop)


def test_an_upgraded_library_is_warned_of_once(shop, monkeypatch, caplog):
    fill(shop)
    before = json.loads((shop.data / "recipes/recipe.json").read_text())["libraries"]
    monkeypatch.setitem(libraries.library_versions(), "polars", "99.0")
    shop.build()
    shop.build()
    assert caplog.text.count(f"polars {before['polars']} is now 99.0") == 1
