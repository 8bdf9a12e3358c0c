"""Builds the recipe with which each guide opens, and adds the reader that the manual shows."""

import json
import sys

import pytest
import yaml

from corpus_assets.plugins import Plugins
from corpus_assets.reports.show import RowViewer
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets.sources import readers
from corpus_assets.sources.io import layouts
from corpus_assets.sources.reader import READERS, Reader
from corpus_assets_tests.docs.pages import blocks
from corpus_assets_tests.sources.crawl import crawls
from corpus_assets_tests.sources.documents.typesetting import FILES
from corpus_assets_tests.stand_in_hub import StandInHub, card
from corpus_assets_tests.stand_in_model import StandInModel
from corpus_assets_tests.workshop import CHECKOUT, prose

GUIDES = sorted(path.stem for path in (CHECKOUT / "docs/guides").glob("*.md"))
SENTENCES = [
    "The river rose in the night of day {n}, and the people of the town went up to the hills.",
    "They had seen such water {n} times before, so they knew what to take with them.",
    "When morning came, {n} boats were waiting by the bridge that leads to the old market.",
    "Nobody was hurt, although the school stayed closed for another {n} days after that.",
    "Today a stone of {n} pounds on the church wall shows how high the water stood.",
]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def write_inputs(shop):
    web = [{"text": text, "topic": "art"} for text in prose(60)]
    for folder in ("web", "days", "books"):
        shop.jsonl(f"{folder}/a.jsonl", prose(40, seed=len(folder) + ord(folder[0])))
    shop.jsonl("crawl/a.jsonl.zst", web)
    shop.jsonl("textbooks/a.jsonl", [" ".join(SENTENCES).format(n=n) for n in range(60)])
    shop.jsonl("prose.jsonl", prose(20))
    shop.jsonl("exam.jsonl", prose(5, seed=9))
    for path in FILES.glob("handbook.*"):
        shop.write(f"shared-drive/{path.name}", path.read_bytes())
    shop.write("bisect.py", "def bisect(): ...")
    pages = (crawls.html(*(each.format(n=n) for each in SENTENCES)) for n in range(20, 40))
    records = [crawls.response(page, url=f"http://a.example/{n}") for n, page in enumerate(pages)]
    shop.write("crawl/a.warc.gz", crawls.by_record(records))
    for n, text in enumerate(prose(6, words=12)):
        code = "".join(f"def {word}_{n}(x):\n    return x + 1\n" for word in text[:-1].split())
        shop.write(f"repositories/project{n}/main.py", code)
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    shop.jsonl("chats.jsonl", [{"messages": turns}])
    shop.jsonl("qa.jsonl", [{"question": text, "answer": "Yes."} for text in prose(9, 3, 12)])
    shop.jsonl("pairs.jsonl", [{"prompt": turns[:1], "chosen": "Hello", "rejected": "Go"}])
    shop.jsonl("problems.jsonl", [{"problem": "What is 2 + 2?", "solution": 4}])
    shop.write("alpaca.json", json.dumps([{"instruction": "Add", "input": "1, 2", "output": "3"}]))
    for seed, name in enumerate(("train.en", "train.de", "dev.en", "dev.de")):
        shop.write(name, "\n".join(prose(10, seed, words=8)))


def build_with_a_model(shop):
    def reply(prompt):
        if prompt.startswith("Write one question"):
            return f"What came after {prompt.split()[18][:-1]}?"
        return f"Score: {sum(prompt.encode()) % 6}"

    with StandInModel(reply) as model:
        shop.overrides = [*shop.overrides, f"models.teacher.url={model.url}"]
        shop.build()
    return model.requests


def test_the_set_that_a_model_writes(shop, hub_tokenizer):
    write_inputs(shop)
    shop.write("recipe.yaml", blocks("guides/asking.md", "yaml")[1])
    shop.overrides = [f"tokenizer.load={hub_tokenizer('HuggingFaceTB/SmolLM2-135M-Instruct')}"]
    requests = build_with_a_model(shop)
    assert len(requests) == shop.pack("sft").ledger["tutoring"]["kept"] * 2 == 120
    for system, user in (each["messages"] for each in requests[60:]):
        assert f"night of day {user['content'].split()[-1][:-1]}, " in system["content"]


@pytest.mark.parametrize("guide", GUIDES)
def test_the_opening_recipe_gives_a_whole_pack(shop, guide, monkeypatch, tmp_path):
    write_inputs(shop)
    shop.write("recipe.yaml", text := blocks(f"guides/{guide}.md", "yaml")[0])
    if guide == "hub":
        shop.overrides = ["packs.main.tokens=8000"]
        with StandInHub() as hub:
            hub.stand_in(monkeypatch, tmp_path)
            stories = lines({"story": each} for each in prose(200))
            hub.add("SimpleStories/SimpleStories", {"train.jsonl": stories})
            pages = lines({"text": t, "int_score": n % 5} for n, t in enumerate(prose(200, 1)))
            configs = card({"sample-10BT": {"train": "sample/*"}})
            hub.add("HuggingFaceFW/fineweb-edu", {"README.md": configs, "sample/a.jsonl": pages})
            shop.build()
    elif guide == "asking":
        build_with_a_model(shop)
    else:
        shop.build()
    recipe = yaml.safe_load(text)
    for name in recipe["packs"]:
        folder = shop.pack(name, recipe.get("name", "recipe")).folder
        assert not verify_pack(folder).problems
        assert len(RowViewer(folder, "train", 0).row.text) > 10


def test_the_reader_that_the_architecture_adds(shop, monkeypatch):
    (code,) = (each for each in blocks("architecture.md", "python") if "(Reader)" in each)
    added = shop.write("readers/fortune.py", code).parent
    monkeypatch.setattr(readers, "__path__", [*readers.__path__, str(added)])
    monkeypatch.setattr(READERS, "__dict__", vars(Plugins(readers.__name__, Reader, True)))
    monkeypatch.setattr(layouts, "_table_extensions", layouts._table_extensions.__wrapped__)
    shop.write("quotes/a.fortune", b"One.\r\n%\r\nTwo,\nthree.\n%\n\xff\n%\n")
    shop.recipe({"quotes": {"files": "quotes/*.fortune", "max_bad_rows": 0.5}})
    shop.build()
    assert shop.texts("source/quotes") == ["One.", "Two,\nthree."]
    assert shop.pack().ledger["quotes"]["dropped"] == {"bad_row.encoding": 1, "empty": 1}
    assert not shop.build().built
    monkeypatch.setattr(READERS["fortune"], "version", 2)
    assert "source/quotes" in shop.build().built
    del sys.modules[f"{readers.__name__}.fortune"]
