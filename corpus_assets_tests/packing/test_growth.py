"""`append`. The oracle is the texts that the pack's ids spell, and its files' bytes."""

import json
import os
import random
import re
import shutil
from collections import Counter
from dataclasses import replace

import pytest

from corpus_assets import open_pack
from corpus_assets.assets.graph import recipe_graph
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.pipeline.gc import collect
from corpus_assets.reports.finished_build import FinishedBuild
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets.reports.why.fates import find_id
from corpus_assets_tests.workshop import InlineExecutor, Workshop, prose

DAILY = {"seq_len": 64, "append": True}


def recipe(shop, pack=None, source=None, **options):
    sources = {"web": {"files": "days/*.jsonl", **(source or {})}}
    shop.recipe(sources, packs={"main": DAILY | (pack or {})}, **options)


def day(shop, number, count=20):
    shop.jsonl(f"days/{number}.jsonl", prose(count, seed=number, words=8))


def shards(pack):
    named = (e.values() for split in pack.manifest["splits"].values() for e in split["shards"])
    return {name: (pack.folder / name).read_bytes() for names in named for name in names}


def rebase(shop):
    graph = recipe_graph(replace(shop.graph().project, rebase=True))
    list(build_partitions(graph, set(graph.partitions()), InlineExecutor()))


@pytest.mark.parametrize("seed", range(6))
def test_each_text_is_packed_once_and_a_resumed_trainer_sees_each_row_once(shop, seed):
    rng, near = random.Random(seed), seed % 2
    holdout = {"val": [0.25, "8 docs", "2 groups"][seed % 3]}
    pack = {"packing": rng.choice(["concat", "best_fit", "none"])}
    recipe(shop, pack, {"group": "site"}, dedup=["exact", "near"][near], holdout=holdout)
    sites, before, state, seen = {}, None, None, []
    for number in rng.sample(range(100), 4):  # so that some sort before the old ones
        new = prose(rng.choice([0, 3, 15]) if sites else 30, rng.random(), words=60)
        again = rng.sample(sorted(sites), min(len(sites), 5))
        sites |= {text: rng.randrange(len(sites) // 2 + 12) for text in new}
        rows = [{"text": text, "site": sites[text]} for text in new]
        rows += [{"text": text + " too" * near, "site": rng.randrange(99)} for text in again]
        shop.jsonl(f"days/{number:02}.jsonl", rng.sample(rows, len(rows)))
        shop.build()
        assert not shop.build().built
        collect(shop.graph().project.data, keep=0)

        now = shop.pack()
        train, val = now.texts(), now.texts("val")
        assert Counter(train + val) == Counter(list(sites))
        assert not {sites[text] for text in train} & {sites[text] for text in val}
        assert seed % 3 != 2 or len({sites[text] for text in val}) == 2
        assert now.ledger["web"]["kept"] == len(sites)
        assert not verify_pack(now.folder).problems
        assert now.manifest["appended_to"] == (before and before[0])
        assert before is None or before[1].items() <= shards(now).items()
        before = now.manifest["id"], shards(now)

        opened, ranks = open_pack(now.folder), rng.randrange(1, 3)
        options = {"batch_size": rng.randrange(1, 4), "world_size": ranks, "resume": state}
        orders = [opened.order(seed=seed, rank=rank, **options) for rank in range(ranks)]
        steps = rng.choice([0, len(orders[0]), rng.randint(0, len(orders[0]))])
        seen += [row for order in orders for batch in list(order)[:steps] for row in batch]
        state = json.loads(json.dumps(orders[0].state(orders[0].first_step + steps)))
    seen += [row for (row,) in opened.order(seed=seed, resume=state)]
    assert sorted(seen) == list(range(len(opened)))


@pytest.mark.parametrize("passes", [0.5, 1, 1.5])
def test_new_rows_end_the_epoch_under_way_and_later_epochs_have_all(shop, passes):
    recipe(shop)
    day(shop, 1)
    shop.build()
    old = open_pack(shop.pack().folder)
    steps, order = int(passes * len(old)), old.order(epochs=3)
    day(shop, 2)
    shop.build()
    rows = open_pack(shop.pack().folder)
    rest = list(rows.order(epochs=3, resume=order.state(steps)))
    planned = list(order)
    assert rest[: -steps % len(old)] == planned[steps:][: -steps % len(old)]
    counts = Counter(row for (row,) in planned[:steps] + rest)
    assert counts == {n: 3 - (n >= len(old) and passes > 1) for n in range(len(rows))}
    with pytest.raises(DataError, match="saved with pack"):
        old.order(resume=rows.order().state(1))


def test_an_open_reader_outlives_its_folder(shop):
    recipe(shop)
    day(shop, 1)
    shop.build()
    rows, expected = open_pack(shop.pack().folder), open_pack(shop.pack().folder).decode(0)
    day(shop, 2)
    shop.build()
    collect(shop.graph().project.data, keep=0)
    assert not rows.folder.exists()
    assert rows.decode(0) == expected and rows.boundaries(len(rows) - 1).size > 1


def test_the_same_earlier_pack_gives_the_same_bytes_without_the_store(shop, tmp_path):
    recipe(shop, holdout={"val": 0.2})
    day(shop, 5)
    shop.build()
    day(shop, 1)
    other = Workshop(tmp_path.with_name(f"{tmp_path.name}-copy"))
    ignored = shutil.ignore_patterns("store", "recipes", "cache")
    shutil.copytree(shop.root, other.root, symlinks=True, ignore=ignored)
    shop.build()
    other.build()
    assert other.pack().files() == (files := shop.pack().files())
    for lost in ("store", "packs"):
        shutil.rmtree(shop.data / lost)
        shop.build()
        assert shop.pack().files() == files


def test_an_edit_that_adds_nothing_leaves_the_pack(shop):
    recipe(shop)
    day(shop, 1)
    shop.build()
    before = shop.pack().folder
    shop.write("days/2.jsonl", "")
    shop.write(before / "README.md", "My notes")
    shop.build()
    assert shop.pack().folder == before and not shop.build().built


def test_a_trained_tokenizer_freezes_and_a_plain_pack_can_start_to_grow(shop):
    tokenizer = {"train": "bpe", "vocab_size": 300}
    recipe(shop, {"append": False, "tokens": 200}, tokenizer=tokenizer)
    day(shop, 1)
    shop.build()
    before = shop.pack()
    recipe(shop, tokenizer=tokenizer)
    day(shop, 2)
    shop.build()
    assert shards(before).items() < shards(shop.pack()).items()
    assert len(shop.pack().documents()) == 40 and not verify_pack(shop.pack().folder).problems


@pytest.mark.parametrize("first", [{"mix": {"a": 1, "b": 1}}, {"append": False, "tokens": 300}])
def test_the_passages_that_a_share_left_behind_come_later(shop, first):
    passages, others = prose(60, seed=1, words=8), prose(10, seed=2, words=8)
    shop.jsonl("a.jsonl", ["\n\n".join(passages[n::6]) for n in range(6)])
    shop.jsonl("b.jsonl", others)
    sources = {"a": {"files": "a.jsonl", "chunk": {"words": 8}}, "b": "b.jsonl"}
    shop.recipe(sources, packs={"main": DAILY | first})
    shop.build()
    assert 0 < len(set(shop.pack().texts()) & set(passages)) < 20
    shop.recipe(sources, packs={"main": DAILY})
    shop.build()
    assert shop.pack().manifest["appended_to"]
    assert Counter(shop.pack().texts()) == Counter(passages + others)


def test_groups_that_the_old_shards_would_divide_stop_the_build(shop):
    recipe(shop, source={"group": "site"}, holdout={"val": "2 groups"})
    texts = prose(16, seed=1, words=8)
    shop.jsonl("days/1.jsonl", [{"text": text, "site": n % 4} for n, text in enumerate(texts)])
    shop.build()
    shop.jsonl("days/1.jsonl", [{"text": text, "site": n // 4} for n, text in enumerate(texts)])
    with pytest.raises(DataError, match="8 documents that it holds would now be dropped as leak"):
        shop.build()


def test_pages_of_one_template_stay_packed_whatever_a_later_search_finds(shop):
    rng, template = random.Random(1), prose(1, words=200)[0].split()
    pages = [template[:] for _ in range(1000)]
    for page in pages:
        for at in rng.sample(range(200), rng.choice([2, 3, 3, 4])):
            page[at] = rng.choice(["red", "green", "blue"])
    shop.jsonl("days/1.jsonl", map(" ".join, pages))
    recipe(shop, dedup="near", holdout={"val": 0.1})
    shop.build()
    before = shop.pack()
    shop.jsonl("days/2.jsonl", ["Like no other."])
    shop.build()
    assert shards(before).items() < shards(shop.pack()).items()
    assert "Like no other." in shop.pack().texts() + shop.pack().texts("val")


@pytest.mark.parametrize("chunk", [None, {"words": 2}])
def test_a_new_file_may_take_the_name_of_a_packed_one(shop, chunk):
    shop.jsonl("east/1.jsonl", ["East one"])
    shop.jsonl("west/2.jsonl", ["West two", "West two"])
    files = [f"{shop.root}/{side}/*.jsonl" for side in ("east", "west")]
    recipe(shop, source={"files": files, "chunk": chunk}, dedup="none")
    shop.build()
    old = len(shop.pack().manifest["splits"]["train"]["shards"])
    shop.jsonl("east/2.jsonl", ["East two", "West two"])
    shop.build()
    rows = open_pack(shop.pack().folder)
    texts = "".join(map(rows.decode, range(len(rows)))).replace("<|pad|>", "")
    assert Counter(texts.split("<|endoftext|>")[:-1]) == {
        "East one": 1,
        "East two": 1,
        "West two": 3,
    }
    assert not verify_pack(shop.pack().folder).problems
    for name, is_new in (("west/2.jsonl:1", False), ("2.jsonl:1", True)):
        (match,) = find_id(FinishedBuild(shop.graph().project), name)
        (stretch,) = match.fate.packs["main"].spans
        assert (stretch.shard >= old) == is_new


@pytest.mark.parametrize("format", ["npy", "parquet"])
def test_an_edit_that_changes_a_packed_chats_mask_is_noticed_and_another_is_not(shop, format):
    def chats(**fields):
        said = (
            ("user", "Six sevens?"),
            ("assistant", "48."),
            ("user", "No."),
            ("assistant", "42."),
        )
        turns = [{"role": role, "content": content} for role, content in said]
        turns[1] |= fields
        shop.jsonl("days/1.jsonl", [{"messages": turns}, {"messages": turns[2:]}])

    source = {"messages": "messages", "loss": "assistant", "chat_template": "chatml"}
    recipe(shop, {"format": format, "seq_len": 128}, source)
    chats()
    shop.build()
    chats(id="a7")
    shop.build()
    chats(weight=0)
    with pytest.raises(
        DataError, match=r"1 chat that it holds .* another mask, such as days/1.jsonl:1"
    ):
        shop.build()


def test_a_packed_file_that_is_still_growing_is_not_called_removed(shop):
    def settle(*numbers):
        for number in numbers:
            os.utime(shop.root / f"days/{number}.jsonl", (0, 0))

    recipe(shop, source={"settle": "10m"})
    day(shop, 1)
    day(shop, 2)
    settle(1, 2)
    shop.build()
    day(shop, 2, count=21)
    with pytest.raises(DataError, match=r'days/2.jsonl, which holds packed .*"settle"'):
        shop.build()
    settle(2)
    shop.build()
    assert len(shop.pack().texts()) == 41


def test_a_source_with_no_share_does_not_wait(shop, caplog):
    shop.recipe({"a": "a.jsonl", "b": "b.jsonl"}, packs={"main": DAILY | {"mix": {"a": 1, "b": 0}}})
    for name in "ab":
        shop.jsonl(f"{name}.jsonl", [name])
    shop.build()
    assert shop.pack().texts() == ["a"] and "They wait" not in caplog.text


def rewrite(shop):
    shop.jsonl("days/1.jsonl", ["changed", *prose(20, seed=1, words=8)[1:]])


def contaminate(shop):
    shop.jsonl("exam.jsonl", prose(1, seed=1, words=8))
    recipe(shop, source=CALLING, decontaminate={"exam": {"files": "exam.jsonl", "words": 8}})


def swap_ids(shop):
    spec = json.loads((shop.root / "bytes/tokenizer.json").read_text())
    spec["model"]["vocab"] |= {"a": spec["model"]["vocab"]["b"], "b": spec["model"]["vocab"]["a"]}
    shop.write("bytes/tokenizer.json", json.dumps(spec))


CODE = "def edit(frame):\n    return frame\n"
CALLING = {"clean": [{"call": "edit:edit"}]}
WRONG = {
    "packs.main.seq_len changed from 64 to 32": lambda s: recipe(s, {"seq_len": 32}, CALLING),
    "sources.web.clean is no longer set": recipe,
    "seed was set to 1": lambda s: recipe(s, source=CALLING, seed=1),
    "the tokenizer changed": swap_ids,
    "20 documents since removed .* such as days.1.jsonl:": lambda s: (
        s.root / "days/1.jsonl"
    ).unlink(),
    '1 document since rewritten in the input, such as days.1.jsonl:1 of source "web"': rewrite,
    "would now be dropped as contaminated.exam": contaminate,
    "40 documents since cleaned differently": lambda s: s.write(
        "edit.py", CODE.replace("return frame", "return frame.with_columns(frame['text'] + '!')")
    ),
}


@pytest.mark.parametrize("cause", WRONG)
def test_what_would_make_old_shards_wrong_stops_the_build_until_a_rebase(shop, cause):
    shop.write("edit.py", CODE)
    recipe(shop, source=CALLING)
    day(shop, 1)
    day(shop, 2)
    shop.build()
    before = shop.pack().folder
    WRONG[cause](shop)
    with pytest.raises(DataError, match=f"{cause}.*--rebase"):
        shop.build()
    assert shop.pack().folder == before
    rebase(shop)
    assert shop.pack().folder != before and shop.pack().manifest["appended_to"] is None
    assert not shop.build().built


@pytest.mark.parametrize("remedy", ["restore", "rebase"])
def test_a_damaged_old_shard_is_not_carried_on_and_the_advice_works(shop, corpus, remedy):
    recipe(shop)
    for number in (1, 2):
        day(shop, number)
        shop.build()
    (shard := shop.pack().folder / "train/00000.npy").chmod(0o644)
    shard.write_bytes((copy := shard.read_bytes())[::-1])
    advice = r"Restore what is damaged from a copy of the pack, or .*--rebase"
    assert re.search(advice, " ".join(corpus("verify", shop.pack().folder, status=1).err.split()))
    day(shop, 3)
    with pytest.raises(DataError, match=rf"00000\.npy is missing or damaged.*{advice}"):
        shop.build()
    if remedy == "restore":
        shard.unlink()
        shard.write_bytes(copy)
        shop.build()
    else:
        rebase(shop)
    assert len(shop.pack().texts()) == 60 and not verify_pack(shop.pack().folder).problems


def test_a_folder_that_cannot_hold_the_tokenizer_gets_advice_that_an_append_allows(shop):
    recipe(shop, tokenizer={"vocab_size": 300})
    day(shop, 1)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(DataError) as refusal:
        patch.setattr("corpus_assets.assets.freezing.write_file", lambda *_: shop.root.mkdir())
        shop.build()
    assert "Make that folder writable" in str(refusal.value) and "false" not in str(refusal.value)


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"pack": {"format": "nanogpt"}}, "keeps a split in one file"),
        ({"pack": {"tokens": 100}}, "A budget"),
        ({"pack": {"max_epochs": 2}}, "repeat"),
        ({"source": {"limit": "5 docs"}}, "A limit"),
        ({"tokenizer": {"train": "bpe", "freeze": False}}, "changes every id"),
        (
            {
                "source": {"keep": ["n"]},
                "pack": {"mix": {"a": 1}},
                "slices": {"a": {"source": "web", "where": "n > 1"}},
            },
            "Slices",
        ),
    ],
)
def test_what_cannot_append_is_refused_before_any_work(shop, changes, told):
    recipe(shop, **changes)
    with pytest.raises(RecipeError, match=f"cannot append.*{told}"):
        shop.graph()


@pytest.mark.parametrize("format", ["parquet", "litdata", "megatron", "datatrove", "text"])
def test_other_formats_grow(shop, format):
    recipe(shop, {"format": format})
    day(shop, 1)
    shop.build()
    before = shop.pack()
    files = before.files()
    day(shop, 2)
    shop.build()
    assert before.files() == files and shards(before).items() < shards(shop.pack()).items()
    checked = verify_pack(shop.pack().folder)
    assert (checked.documents, checked.problems, checked.unlisted) == (40, [], [])


def test_documents_wait_for_a_whole_shard_and_for_their_share(shop, caplog):
    recipe(shop, {"format": "megatron"})
    day(shop, 1)
    shop.build()
    for number, packed in ((2, 20), (3, 22)):
        day(shop, number, count=1)
        shop.build()
        assert shop.pack().manifest["splits"]["train"]["documents"] == packed
    assert caplog.text.count("1 document. They wait until there are enough") == 1

    pack = DAILY | {"mix": {"a": 1, "b": 1}}
    shop.recipe({"a": "a*.jsonl", "b": "b*.jsonl"}, packs={"even": pack})
    shop.jsonl("b0.jsonl", [f"b0{n}" for n in range(4)])
    for name, packed in (("a0", 4), ("a1", 4), ("b1", 8)):
        shop.jsonl(f"{name}.jsonl", [f"{name}{n}" for n in range(4)])
        shop.build()
        assert Counter(text[0] for text in shop.pack("even").texts()) == {"a": packed, "b": packed}
