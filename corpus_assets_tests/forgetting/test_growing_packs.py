"""A pack that grows loses the document, in every format, and keeps its other shards."""

import json

import pytest

from corpus_assets import open_pack
from corpus_assets.errors import DataError
from corpus_assets.forgetting.marks import Marks
from corpus_assets.packs.pack import Pack
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets_tests.forgetting.traces import forget, traces
from corpus_assets_tests.workshop import byte_text, prose

TEXTS = prose(25, words=30)
SYSTEM = {"role": "system", "content": prose(1, seed=1, words=150)[0]}
SOURCES = {
    "text": {},
    "chat": {"messages": "messages", "chat_template": "chatml", "loss": "assistant"},
}


def row(text):
    turns = [{"role": "user", "content": "Well?"}, {"role": "assistant", "content": text}]
    return {"text": text, "messages": [SYSTEM, *turns]}


def contents(pack):
    """Give each document's ids and mask, or its row, by its origin."""
    found = {}
    for shard in pack.shards():
        spans = shard.spans().to_pylist()
        if not pack.layout.has_ids:
            found |= {span["origin"]: shard.row(n) for n, span in enumerate(spans)}
            continue
        arrays = [each for each in (shard.ids(), shard.mask()) if each is not None]
        for span in sorted(spans, key=lambda span: span["offset"]):
            own = (each[span["start"] :][: span["length"]].tolist() for each in arrays)
            found.setdefault(span["origin"], []).extend(zip(*own, strict=True))
    return found


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *(
            ("text", {"format": name, "seq_len": 64})
            for name in ("litdata", "megatron", "datatrove")
        ),
        ("text", {"format": "parquet", "seq_len": 64}),
        ("text", {"format": "text"}),
        ("chat", {"format": "jsonl"}),
        ("chat", {"format": "npy", "seq_len": 4096}),
        ("chat", {"format": "parquet", "seq_len": 2048}),
    ],
    ids=str,
)
def test_only_the_shard_that_held_it_is_written_again(shop, kind, options):
    shop.recipe({"a": {"files": "in", **SOURCES[kind]}}, packs={"main": options | {"append": True}})
    versions = []
    for number in range(3):
        shop.jsonl(f"in/{number}.jsonl", map(row, TEXTS[8 * number :][:8]))
        shop.build()
        versions.append(Pack.open(shop.pack().folder))
    old, victim = versions[-1], TEXTS[10]
    before = contents(old)
    shop.write("recipe.forget", "")
    forget(shop, victim[20:50])
    new, marks = Pack.open(shop.pack().folder), Marks.read([shop.root / "recipe.forget"])
    assert not traces(shop.data, victim) and not verify_pack(new.folder, marks).problems
    assert contents(new) == {origin: before[origin] for origin in before.keys() - {"in/1.jsonl:3"}}
    assert sum(a.hashes != b.hashes for a, b in zip(old.shards(), new.shards(), strict=True)) == 1
    assert [each.folder.exists() for each in versions] == [True, False, False]
    assert not shop.build().built

    shop.overrides = ["packs.main.append=false", "name=fresh"]
    shop.build()
    figures = [
        pack.manifest["splits"]["train"] for pack in (shop.pack(), shop.pack(recipe="fresh"))
    ]
    for key in ("tokens", "documents", "bytes", "loss_tokens"):
        is_unknown = key == "loss_tokens" and not new.layout.has_ids
        assert figures[0].get(key) == (None if is_unknown else figures[1].get(key))


def test_an_order_resumes_only_from_a_pack_that_never_held_it(shop):
    shop.recipe({"a": "in"}, packs={"main": {"seq_len": 64, "append": True}})
    home, states = shop.data / "packs/recipe/main", []
    for number, texts in enumerate([TEXTS[:8], TEXTS[8:9], TEXTS[9:16]]):
        shop.jsonl(f"in/{number}.jsonl", texts)
        shop.build()
        states.append(json.loads(json.dumps(open_pack(home).order(seed=1).state(5))))
    read = [
        row
        for _, (row,) in zip(
            range(5), open_pack(home).order(seed=1, resume=states[0]), strict=False
        )
    ]
    forget(shop, id="in/1.jsonl")  # which is all of a shard
    shop.jsonl("in/3.jsonl", TEXTS[16:])
    shop.build()
    rows = open_pack(home)
    assert [row for (row,) in rows.order(seed=1, resume=states[0])][:5] == read
    for state in states[1:]:
        with pytest.raises(DataError, match="since been forgotten"):
            rows.order(seed=1, resume=state)
    assert sorted(map(byte_text, shop.pack().documents().values())) == sorted({*TEXTS} - {TEXTS[8]})
    assert not verify_pack(home).problems


def test_the_new_pack_is_published_as_the_next_one(shop):
    shop.recipe({"a": "in"}, packs={"main": {"seq_len": 64, "append": True, "publish": "out"}})
    shop.jsonl("in/a.jsonl", TEXTS)
    shop.build()
    assert any("earlier packs at out" in each for each in forget(shop, TEXTS[3]).out_of_reach)
    assert not traces(shop.root / "out" / shop.pack().manifest["id"], TEXTS[3])
