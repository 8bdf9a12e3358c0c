"""Each starter, as `corpus init` writes it, against the stand-in Hub."""

import gzip
import random

import pytest
import yaml

from corpus_assets.cli.commands.init import init
from corpus_assets.errors import DataError
from corpus_assets.recipe.starters import STARTERS
from corpus_assets_tests.sources.crawl import crawls
from corpus_assets_tests.sources.remote import layouts
from corpus_assets_tests.sources.remote.contents import jsonl, parquet
from corpus_assets_tests.stand_in_hub import card
from corpus_assets_tests.workshop import prose

WHO = (
    "The farmer",
    "A young teacher",
    "Our neighbour",
    "The old captain",
    "Her brother",
    "One child",
)
DID = ("walked to", "wrote about", "looked after", "came back from", "asked for", "dreamed of")
WHAT = ("the market", "a small garden", "the river", "that island", "an empty house", "the station")
WHEN = ("in the morning", "with great care", "before the rain", "and then went home", "for a week")


def page(seed):
    rng = random.Random(seed)
    lines = (" ".join(map(rng.choice, (WHO, DID, WHAT, WHEN))) + "." for _ in range(7))
    return "\n".join(lines)


def start(shop, hub, monkeypatch, name):
    layouts.fill(hub, monkeypatch)
    monkeypatch.setenv("HOME", str(shop.root))
    init(name, shop.path)


def test_no_starter_goes_untested():
    assert set(STARTERS) == {
        "demo",
        "stories",
        "code",
        "web",
        "crawl",
        "documents",
        "quality",
        "chat",
        "post-training",
        "long-context",
        "translation",
    }


def test_stories(shop, hub, monkeypatch):
    start(shop, hub, monkeypatch, "stories")
    recipe = yaml.safe_load(shop.path.read_text())
    recipe["packs"]["main"]["tokens"] = 100  # the stand-in has a few rows of each
    shop.write("recipe.yaml", yaml.safe_dump(recipe, sort_keys=False))
    with pytest.raises(DataError, match="too long for so few tokens"):
        shop.build()
    sources = shop.outputs("stories").one("mix/main").stats["splits"]["train"]["sources"]
    mix = recipe["packs"]["main"].pop("mix")
    assert {name: each["planned_tokens"] for name, each in sources.items()} == mix
    del recipe["packs"]["main"]["tokens"]
    for source in recipe["sources"].values():
        del source["limit"]
    shop.write("recipe.yaml", yaml.safe_dump(recipe, sort_keys=False))
    shop.build()
    assert all(shop.pack(recipe="stories").ledger[name]["kept"] for name in mix)


def test_code(shop, hub, monkeypatch):
    start(shop, hub, monkeypatch, "code")
    for number in range(10, 14):
        shop.write(f"git/project{number}/main.py", layouts.PYTHON.format(number))
    shop.build()
    ledger = shop.pack(recipe="code").ledger
    assert (ledger["mine"]["kept"], ledger["public"]["kept"]) == (4, 6)


def test_crawl(shop, hub, monkeypatch):
    start(shop, hub, monkeypatch, "crawl")
    shop.path.write_text(
        shop.path.read_text().replace("https://data.commoncrawl.org", f"{hub.url}/web")
    )
    source = yaml.safe_load(shop.path.read_text())["sources"]["crawl"]
    paths = [f"crawl-data/segments/{n}.warc.gz" for n in range(source["max_urls"] + 3)]
    hub.web[source["urls"].partition("/web/")[2]] = gzip.compress("\n".join(paths).encode())
    for n, path in enumerate(paths):
        pages = [crawls.response(crawls.html(*page(3 * n + k).split("\n"))) for k in range(3)]
        hub.web[path] = crawls.by_record([crawls.INFO, *pages, crawls.response(b"", status=404)])
    shop.build()
    ledger = shop.pack(recipe="crawl").ledger["crawl"]
    assert ledger["read"] == 4 * source["max_urls"] == 4 * ledger["dropped"]["warc.status"]
    assert ledger["kept"] > 5


def test_web(shop, hub, monkeypatch):
    start(shop, hub, monkeypatch, "web")
    texts = [*map(page, range(30)), page(0), "Home | Log in", "Der Bauer ging am Morgen zum Markt."]
    rows = [{"text": text, "url": f"page/{n}"} for n, text in enumerate(texts)]
    hub.add(
        "allenai/c4", {"en.noclean/c4-train.00000-of-07168.json.gz": gzip.compress(jsonl(rows))}
    )
    shop.build()
    ledger = shop.pack(recipe="web").ledger["crawl"]
    assert ledger["read"] == 33
    assert 5 < ledger["kept"] <= 30
    assert any(reason.startswith("language.") for reason in ledger["dropped"])


@pytest.mark.slow
def test_quality(shop, hub, monkeypatch):
    start(shop, hub, monkeypatch, "quality")
    lessons = [{"text": page(n), "audience": "children", "format": "story"} for n in range(40)]
    articles = [{"text": page(n), "title": f"T{n}"} for n in range(40, 60)]
    planted = [page(n) for n in range(60, 70)]
    pages = [{"text": text, "int_score": 4} for text in (*planted, *prose(90))]
    hub.add("HuggingFaceTB/smollm-corpus", layouts.configs({"cosmopedia-v2": lessons}))
    hub.add("wikimedia/wikipedia", layouts.configs({"20231101.simple": articles}))
    hub.add("HuggingFaceFW/fineweb-edu", layouts.configs({"sample-10BT": pages}))
    recipe = yaml.safe_load(shop.path.read_text())
    recipe["packs"]["main"]["tokens"] = 1000  # the stand-in has a few rows of each
    shop.write("recipe.yaml", yaml.safe_dump(recipe, sort_keys=False))
    shop.build()
    pack = shop.pack(recipe="quality")
    sources = pack.manifest["splits"]["train"]["sources"]
    planned = {name: each["planned_tokens"] for name, each in sources.items()}
    assert planned == {"best": 420, "good": 420, "textbooks": 100, "wiki": 60}
    texts = {
        f"{row['file']}:{row['record']}": row["text"]
        for row in shop.stored("pool/web", recipe="quality")
    }
    taken = {texts[origin] for source, origin, _ in pack.documents() if source == "web"}
    assert len(taken & set(planted)) == sources["best"]["documents"] > 0


def test_chat(shop, hub, monkeypatch):
    start(shop, hub, monkeypatch, "chat")
    shop.build()
    pack = shop.pack(recipe="chat")
    assert [entry["kept"] for entry in pack.ledger.values()] == [12, 4]
    assert list(pack.folder.glob("train/*.mask.npy"))


def test_post_training(shop, hub, monkeypatch):
    start(shop, hub, monkeypatch, "post-training")
    chats = [row["messages"] for row in layouts.chats("asked")]
    worse = [{"role": "assistant", "content": "No."}]
    pairs = [{"chosen": chat, "rejected": chat[:1] + worse} for chat in chats]
    hub.add("trl-lib/ultrafeedback_binarized", layouts.configs({"default": pairs}))
    problems = [{"question": text, "answer": "#### 7"} for text in prose(6, words=20)]
    hub.add("openai/gsm8k", layouts.configs({"main": problems}))  # its test split has the first
    recipe = yaml.safe_load(shop.path.read_text()) | {"tokenizer": {"train": "bpe"}, "holdout": {}}
    shop.write("recipe.yaml", yaml.safe_dump(recipe, sort_keys=False))
    shop.build()
    packs = {name: shop.pack(name, "post-training").manifest for name in recipe["packs"]}
    counts = {name: each["splits"]["train"]["documents"] for name, each in packs.items()}
    assert counts == {"sft": 12, "dpo": 4, "rl": 5}
    assert list(packs["dpo"]["columns"])[:3] == ["prompt", "chosen", "rejected"]
    assert packs["rl"]["ledger"]["math"]["dropped"] == {"contaminated.gsm8k": 1}


def test_long_context(shop, hub, monkeypatch):
    start(shop, hub, monkeypatch, "long-context")
    sizes = (1200, 4000, 15_000, 40_000)
    books = [{"text": layouts.book(prose(n // 100, seed=n, words=100))} for n in sizes]
    hub.add("manu/project_gutenberg", layouts.configs({"default": books}, "en", "fr"))
    shop.build()
    for band in ("2k", "8k", "32k", "128k"):
        pack = shop.pack(f"context-{band}", "long-context")
        assert sum(split["documents"] for split in pack.manifest["splits"].values()) == 1


def test_translation(shop, hub, monkeypatch):
    start(shop, hub, monkeypatch, "translation")
    sides = zip(prose(20, words=6), prose(20, seed=1, words=7), strict=True)
    rows = [{"translation": {"de": de, "en": en}} for en, de in sides]
    splits = {split: f"de-en/{split}-*" for split in ("train", "validation")}
    files = {
        "de-en/train-0.parquet": parquet(rows[:16]),
        "de-en/validation-0.parquet": parquet(rows[15:]),
    }
    hub.add("Helsinki-NLP/opus-100", {"README.md": card({"de-en": splits}), **files})
    shop.build()
    built = shop.pack(recipe="translation").manifest["splits"]
    assert (built["train"]["documents"], built["val"]["documents"]) == (15, 5)
