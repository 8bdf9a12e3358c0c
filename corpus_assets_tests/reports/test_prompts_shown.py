"""The commands and the report show a row's fields, and what spoils preferences."""

import re

import pytest

from corpus_assets_tests.post_training import CHATML, PREFERENCES, pair, user

LONG = "Why? " * 200


@pytest.fixture
def built(shop):
    circle = [pair("Rank", *answers) for answers in (("aa", "b"), ("b", "c"), ("c", "aa"))]
    chain = [pair("Sort", *answers) for answers in (("dd", "e"), ("e", "f"), ("ff", "g"))]
    rows = [*circle, *chain, pair([user(LONG)], "Because so", "No"), pair("Cut", "SPAM", "ham")]
    shop.jsonl("a.jsonl", rows)
    shop.jsonl("b.jsonl", [pair("Sort", "xxx", "y"), pair("Hm", "pp", "q")])
    shop.jsonl("c.jsonl", [pair("Hm", "q", "pp")])
    shop.write("spam.txt", "SPAM\n")
    sources = {name: {"files": f"{name}.jsonl", **PREFERENCES} for name in "abc"}
    sources["a"] |= {"clean": [{"blocklist": {"words": "spam.txt"}}], **CHATML}
    packs = {"main": {"format": "jsonl", "doc_tokens": {"max": 99}, "shuffle": False}}
    shop.recipe(sources, packs=packs, shards=1)
    shop.build()
    return shop


def test_the_commands_show_the_fields(built, corpus):
    why = corpus("why", "--text", "Because").words
    assert re.search(r"prompt: Why\?.*chosen: Because so │ rejected: No", why)
    assert "chosen: SPAM │ rejected: ham" in corpus("why", "--id", "a.jsonl:8").words
    assert "prompt: Cut │ chosen: SPAM │ rejected: ham" in corpus("preview").words
    shown = corpus("show", built.pack().folder, "--row", 0).words
    assert "prompt │ Rank chosen │ aa rejected │ b" in shown
    query = "SELECT prompt, chosen, rejected FROM documents WHERE fate <> 'kept' OR source = 'c'"
    found = corpus("sql", "--query", query, "--json").json
    assert found == [pair("Cut", "SPAM", "ham"), pair("Hm", "q", "pp")]
    planned = corpus("plan", "--json").json["packs"]["main"]
    assert planned["b"]["loss_tokens"] == len("xxx") + len("pp") + 2


def test_the_report_shows_what_spoils_preferences(built, corpus):
    corpus("report")
    page = (built.data / "reports/recipe.html").read_text()
    text = " ".join(re.sub(r"<[^>]+>", " ", page).split())
    # Pairs, prompts, longer, shorter, the mean difference, and the prompts contradicted.
    assert "a 7 3 57.1% 14.3% +1.4 1 b 2 2 100.0% 0.0% +1.5 1 c 1 1 0.0% 100.0% -1.0 1" in text
    assert "In 100.0% of the pairs of b, the longer answer is chosen." in text
    assert "The limits on length remove 1 document of a, which is 14.3%." in text
    assert "prompt: Cut chosen: SPAM rejected: ham" in text
    assert "With loss" in text
