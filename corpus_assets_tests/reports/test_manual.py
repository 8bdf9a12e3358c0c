import re
import shlex

from corpus_assets_tests.workshop import CHECKOUT, prose


def test_the_commands_that_the_manual_shows_run(shop, corpus):
    shop.write("bisect.py", "def bisect(): ...")
    shop.jsonl("prose.jsonl", [*prose(40), "All unary arithmetic"])
    sources = {"code": "bisect.py", "prose": {"files": "prose.jsonl", "clean": ["gopher_quality"]}}
    shop.recipe(sources, name="demo", shards=4)
    shop.build()
    page = (CHECKOUT / "docs/guides/inspecting.md").read_text()
    commands = [shlex.split(line) for line in re.findall(r"(?m)^(?:\$ )?corpus (.*)", page)]
    assert {words[0] for words in commands} == {
        *("preview", "plan", "report", "why", "sql", "show", "trace", "verify", "diff")
    }
    for words in commands:
        words = [re.sub("[0-9a-f]{12}$", "latest", word) for word in words]
        assert corpus(*words).out
        assert corpus(*words, "--json", "--data", "data").json


def test_the_reports_import_no_dagster(shop):
    shop.jsonl("a.jsonl", prose(3))
    shop.recipe({"a": "a.jsonl"})
    imported = shop.run("plan", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "corpus_assets.reports.plan.estimates" in imported
    assert not re.search(r"\| +(dagster|matplotlib)\n", imported)
