"""Forgets a random document after random builds, through a kill, and seeks what is left of it."""

import random
import shutil

import pytest

from corpus_assets.forgetting.marks import Marks
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets_tests.forgetting.traces import edited, forget, killed_after, traces
from corpus_assets_tests.workshop import Workshop, prose

STEPS = [
    [],
    [{"regex": {"replace": {"^Note: ": ""}}}],
    [{"length": {"min_words": 45}}, "normalize"],
]


def packed(shop):
    pack = shop.pack()
    return {text for split in pack.manifest["splits"] for text in pack.texts(split)}


@pytest.mark.parametrize("seed", range(14))
def test_no_trace_is_left_and_nothing_else_is_lost(shop, tmp_path_factory, seed):
    rng = random.Random(seed)
    grows, texts = seed % 2 == 1, iter(prose(99, seed, words=60))
    pack = rng.choice(
        [{"seq_len": 128}, {"seq_len": 512, "packing": "best_fit"}, {"packing": "none"}]
    )
    source = {"files": "in/*.jsonl", "id": "id", "where": "n > 0", "clean": rng.choice(STEPS)}
    options = {"dedup": rng.choice(["exact", "near"]), "holdout": rng.choice([{}, {"val": 0.2}])}
    files, read = {}, {}

    def write(number, new):
        rows = [
            {"id": f"{len(read) + n}", "n": rng.randrange(9), "text": t} for n, t in enumerate(new)
        ]
        read.update((row["id"], row) for row in rows)
        shop.jsonl(f"in/{number}.jsonl", files.setdefault(number, rows))

    def build():
        shop.recipe({"a": source}, packs={"main": pack | {"append": grows}}, **options)
        shop.build()

    for number in range(rng.randint(1, 3)):
        write(number, [rng.choice(["", "Note: "]) + next(texts) for _ in range(rng.randint(4, 8))])
        if not grows:
            source["clean"] = rng.choice(STEPS)
        build()
    victim = rng.choice(list(read.values()))
    text = victim["text"].removeprefix("Note: ")
    write(7, [*rng.sample([text, edited(text), edited(text, 30)], rng.randrange(3)), next(texts)])
    build()
    how = rng.choice(
        [{"text": text[9:40]}, {"id": victim["id"]}, {"where": f"doc_id = '{victim['id']}'"}]
    )
    if "where" not in how and rng.random() < 0.4:  # it has left the input already
        for number, rows in files.items():
            shop.jsonl(f"in/{number}.jsonl", [row for row in rows if row is not victim])
        if not grows:
            build()
    inputs = {path: path.read_bytes() for path in shop.root.glob("in/*")}
    others = {each for each in packed(shop) if text[-40:] not in each}
    assert traces(shop.data, text)

    with killed_after(rng.randrange(200)):
        forget(shop, **how)
    forget(shop, **how)
    assert traces(shop.data, text) == []
    assert not traces({"list": (shop.root / "recipe.forget").read_bytes()}, text)
    assert packed(shop) == others
    assert inputs == {path: path.read_bytes() for path in inputs}
    assert not verify_pack(shop.pack().folder, Marks.read([shop.root / "recipe.forget"])).problems
    assert not shop.build().built
    if not grows:
        fresh = Workshop(tmp_path_factory.mktemp("fresh"))
        shutil.copytree(shop.root, fresh.root, ignore=lambda *_: ["data"], dirs_exist_ok=True)
        fresh.build()
        assert fresh.pack().files() == shop.pack().files()

    before = shop.pack().ledger["a"]["dropped"].get("forgotten", 0)
    late = [text.upper(), edited(text, 50), new := next(texts)]
    shop.jsonl("in/9.jsonl", [{"id": f"late{n}", "n": 1, "text": t} for n, t in enumerate(late)])
    build()
    assert traces(shop.data, text) == [] and packed(shop) == others | {new}
    assert shop.pack().ledger["a"]["dropped"]["forgotten"] == before + 2
