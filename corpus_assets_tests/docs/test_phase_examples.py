"""Runs the examples of guides/growing.md as they are written."""

import shlex

import pytest

from corpus_assets import open_pack
from corpus_assets_tests.docs.pages import blocks
from corpus_assets_tests.workshop import prose


@pytest.fixture(autouse=True)
def recipes(shop, monkeypatch):
    monkeypatch.chdir(shop.root)
    for text in blocks("guides/growing.md", "yaml"):
        shop.write(text.split()[1], text)


def test_the_curriculum(shop, corpus):
    for seed, name in enumerate(("web", "code", "maths")):
        shop.jsonl(f"{name}/a.jsonl", prose(120, seed))
    (_, _, file), (_, *diff) = map(shlex.split, blocks("guides/growing.md", "sh")[0].splitlines())
    shop.path = shop.root / file
    shop.build()
    main, anneal = (shop.pack(name, "curriculum") for name in ("main", "anneal"))
    assert not main.documents().keys() & anneal.documents().keys()
    assert main.documents("val") == anneal.documents("val") and len(main.documents("val")) == 30
    assert "The val sets are the same" in corpus(*diff).out


@pytest.mark.slow
def test_continued_training(shop):
    (script,), seen = blocks("guides/growing.md", "python"), []
    for day in range(2):
        shop.jsonl(f"days/{day}.jsonl", prose(30, seed=day))
        exec(script, {"train_on": lambda batch: seen.extend(map(bytes, batch))})
    rows = set(map(bytes, open_pack("data/packs/news/daily")))
    assert len(seen) == len(set(seen) & rows) == len(rows) // 4 * 4
