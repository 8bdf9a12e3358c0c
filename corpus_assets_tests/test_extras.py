import importlib.metadata
import sys
import tomllib
from pathlib import Path

import pytest

from corpus_assets.cli.commands.report import report
from corpus_assets.errors import DataError
from corpus_assets.extras import EXTRAS
from corpus_assets_tests.workshop import prose

TRAINED = {"q": {"train": {"good": "a", "bad": "b"}}}


@pytest.fixture
def bare(monkeypatch):
    for module in (module for modules in EXTRAS.values() for module in modules):
        monkeypatch.setitem(sys.modules, module, None)


def test_each_extra_installs_the_modules_by_which_it_is_known():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    declared, owners = project["optional-dependencies"], importlib.metadata.packages_distributions()
    assert declared.keys() - {"all"} == EXTRAS.keys()
    for extra, modules in EXTRAS.items():
        # Only the interop tests have torch.
        for name in ((owners | {"torch": ["torch"]})[module][0].lower() for module in modules):
            assert name in " ".join(declared[extra])
            assert name not in " ".join(project["dependencies"])


@pytest.mark.parametrize(
    ("source", "options", "extra"),
    [
        ({"clean": ["fineweb"]}, {}, "language"),
        ({"clean": ["language"]}, {}, "language"),
        ({"scores": ["q"]}, {"scorers": TRAINED}, "scorers"),
        ({"scores": ["q"]}, {"scorers": {"q": {"fasttext": "m.bin", "label": "1"}}}, "scorers"),
        ({"files": "a.html"}, {}, "crawl"),
    ],
)
def test_a_missing_extra_is_named_before_anything_is_read(shop, bare, source, options, extra):
    shop.jsonl("a.jsonl", prose(10))
    shop.write("a.html", "<html><body><p>A page.</p></body></html>")
    shop.recipe({"a": {"files": "a.jsonl", **source}, "b": "a.jsonl"}, **options)
    with pytest.raises(DataError, match=rf'pip install "corpus-assets\[{extra}\]"'):
        shop.build()
    assert extra == "crawl" or not list(shop.data.rglob("*.parquet"))


def test_a_plain_recipe_needs_none_but_its_report_does(shop, bare):
    shop.jsonl("a.jsonl", prose(10))
    shop.recipe({"a": {"files": "a.jsonl", "clean": ["normalize"]}}, dedup="near")
    shop.build()
    assert shop.pack().texts()
    with pytest.raises(DataError, match=r"corpus-assets\[report\]"):
        report(shop.path, data=shop.data)
