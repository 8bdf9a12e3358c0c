import random
import shutil

import numpy as np
import pytest

from corpus_assets.dedup import corpus, precedence
from corpus_assets.store import spill
from corpus_assets_tests.workshop import prose

ROW = np.dtype([("key", "<u8"), ("number", "<i4")])


def make_small(monkeypatch):
    monkeypatch.setattr(spill, "BUCKET_BYTES", 700)
    monkeypatch.setattr(spill, "BUFFER_BYTES", 2000)
    for module in (corpus, precedence):
        monkeypatch.setattr(module, "BLOCK", 37)


@pytest.mark.parametrize("count", [0, 1, 50, 3000])
def test_a_sort_through_the_disk_is_a_stable_sort(tmp_path, monkeypatch, count):
    make_small(monkeypatch)
    rng, rows = np.random.default_rng(count), np.empty(count, ROW)
    rows["key"] = rng.choice(rng.integers(0, 2**64, count // 2 + 1, np.uint64), count)
    rows["number"] = np.arange(count)
    blocks = np.split(rows, np.sort(rng.integers(0, count + 1, 40)))
    found = [block.tolist() for block in spill.sorted_by(blocks, ROW, "key", count, tmp_path)]
    assert [row for block in found for row in block] == sorted(rows.tolist())
    assert max(map(len, found), default=0) < 150 and not list(tmp_path.iterdir())


def test_a_build_that_spills_gives_the_same_packs(shop, monkeypatch):
    rng = random.Random(0)
    texts = [text[: rng.randrange(20, 200)] for text in prose(300, words=30)]
    for name in "abc":
        rows = [{"text": text, "n": rng.random()} for text in rng.choices(texts, k=150)]
        shop.jsonl(f"{name}/1.jsonl", rows[:90])
        shop.jsonl(f"{name}/0.jsonl", rows[90:])
    sources = {
        "a": {"files": "a", "keep": ["n"]},
        "b": {"files": "b", "chunk": {"words": 5}},
        "c": {"files": "c", "dedup": False},
    }
    shared = {"seq_len": 64, "tokens": 30_000, "mix": {"a": 2, "b": 1, "c": 1}, "max_epochs": 4}
    packs = {
        "mixed": shared,
        "fitted": shared | {"packing": "best_fit"},
        "in_order": shared | {"shuffle": False, "doc_tokens": {"min": 25}},
        "sliced": {"seq_len": 64, "mix": {"top": 1, "c": 1}},
    }
    slices = {"top": {"source": "a", "by": "n", "top": "30%"}}
    holdout = {"val": 0.1, "test": "9 docs per source"}
    shop.recipe(sources, packs=packs, slices=slices, holdout=holdout, shards=5)
    found = []
    for _ in range(2):
        shop.build()
        found.append([shop.pack(name).files() for name in packs])
        shutil.rmtree(shop.data)
        make_small(monkeypatch)
    assert found[0] == found[1]
