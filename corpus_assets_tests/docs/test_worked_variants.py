"""Runs the examples of the guide to variants, and of the Python interface, as they are written."""

import re
import shlex

import pytest

from corpus_assets_tests.docs.pages import blocks
from corpus_assets_tests.workshop import prose


@pytest.fixture(autouse=True)
def texts(shop, monkeypatch):
    monkeypatch.chdir(shop.root)
    shop.jsonl("web/a.jsonl", [*prose(150), *prose(50, seed=1, words=20)])
    shop.jsonl("books/a.jsonl", prose(20, seed=2, words=300))
    shop.jsonl("exam.jsonl", prose(10, seed=3))


@pytest.mark.slow
def test_the_ablation_prints_the_table_shown(shop, corpus):
    for text in blocks("guides/variants.md", "yaml"):
        shop.write(text.split()[1], text)
    (commands,), (table,) = blocks("guides/variants.md", "sh"), blocks("guides/variants.md", "text")
    *files, with_set, diff = (shlex.split(line)[1:] for line in commands.splitlines())
    for _, file in files:
        shop.path = shop.root / file
        shop.build()
    assert "Warning" not in shop.run(*with_set, "--workers", "1").stderr
    shown = corpus(*diff).out
    assert re.sub("[0-9a-f]{12}", "", shown).split() == re.sub("[0-9a-f]{12}", "", table).split()
    kept = [shop.pack(recipe=name).ledger["web"]["kept"] for name in ("base", "unfiltered", "wide")]
    assert kept == [150, 200, 150]


@pytest.mark.slow
def test_the_python_examples_run(shop, monkeypatch, capsys):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", shop.root / "cache")
    names = {}
    for code in blocks("reference.md", "python")[1:4]:
        exec(code, names)
    assert len(names["rows"][0]) == 128 and len(names["dataset"]) == 200
    assert 50 <= capsys.readouterr().out.count("web/a.jsonl:") < 100
