"""Prompts and answers through cleaning, duplicates, splits, mixtures and each kind of pack."""

import random
import shutil
from collections import Counter, defaultdict

import pyarrow.parquet as pq
import pytest

from corpus_assets import DataError, RecipeError
from corpus_assets.packs.pack import Pack
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets_tests.post_training import (
    CHATML,
    COMPLETIONS,
    PAIRS,
    PREFERENCES,
    answer,
    packed,
    pair,
    rows_of,
    user,
)
from corpus_assets_tests.tokenization.chat_styles import sequences
from corpus_assets_tests.workshop import Workshop, byte_ids, prose

TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
FLAT = {"packing": "none", "shuffle": False}


def test_edits_reach_each_field_and_leave_the_seam_between_strings(shop):
    rows = [
        pair("Mail  ann@example.org\n", " bob@example.org ", "  or cy@example.org"),
        pair([user("Mail ann@example.org ")], "bob@example.org  x", " No"),
        pair("Which?", "ann@example.org", "bob@example.org"),
        pair("Which?", "\u200b", "None"),
    ]
    assert packed(shop, rows, **PREFERENCES, clean=["normalize", "redact_pii"]) == [
        pair("Mail <EMAIL>\n", " <EMAIL>", "  or <EMAIL>"),
        pair([user("Mail <EMAIL>")], [answer("<EMAIL> x")], [answer("No")]),
    ]
    assert shop.pack().ledger["s"]["dropped"] == {"empty": 1, "preference.tie": 1}


def test_a_benchmark_item_is_found_in_any_field_and_across_a_seam(shop):
    items, long = prose(4, seed=1, words=12), prose(1, words=300)[0]
    start, _, end = items[3].partition(" and ")
    clean = [pair(long, *answers) for answers in ("AB", "AC", "BA")]
    rows = [pair(items[0], "A", "B"), pair("Q", items[1], "B"), pair("Q", "A", items[2])]
    shop.jsonl("a.jsonl", [*rows, pair(start, " no", f" and {end}"), *clean, *clean[:1]])
    shop.jsonl("b.jsonl", [pair(f"{long} Please.", "A", "B")])
    shop.jsonl("exam.jsonl", items)
    shop.recipe(
        {"s": {"files": "?.jsonl", **PREFERENCES}},
        dedup="near",
        decontaminate={"exam": {"files": "exam.jsonl"}},
        packs={"main": {"format": "jsonl", "shuffle": False}},
    )
    shop.build()
    assert rows_of(shop.pack()) == clean
    dropped = {"contaminated.exam": 4, "duplicate.exact": 1, "duplicate.near": 1}
    assert shop.pack().ledger["s"]["dropped"] == dropped


def write_stages(shop, rng, numbers, day=""):
    """Rows of every shape about some prompts, each spelt in several ways. `n` is the prompt's."""

    def asked(n):
        mail = f"{rng.choice(['ann', 'bob'])}@example.org"
        return rng.choice([str, str.upper, " {}\n".format])(f"Is {n}  prime, {mail * (n < 5)}?")

    def said():
        return f"So {rng.random()}"

    shapes = {
        "chats": lambda q: {"messages": [user(q), answer(said())]},
        "sft": lambda q: {"prompt": q, "completion": said(), "topic": rng.randrange(400)},
        "dpo": lambda q: {key: [user(q), answer(said())] for key in PAIRS},
        "rl": lambda q: {"prompt": [{"role": "system", "content": said()}, user(q)]},
        "hh": lambda q: {key: f"\n\nHuman: {q}\n\nAssistant: {said()}" for key in PAIRS},
    }
    for name, shape in shapes.items():
        drawn = rng.choices(numbers, k=60)
        shop.jsonl(f"{name}/a{day}.jsonl", [shape(asked(n)) | {"n": n} for n in drawn])


def stages(shop, holdout, **pack):
    keys = {
        "chats": {"messages": "messages"},
        "sft": {**COMPLETIONS, "group": "topic"},
        "dpo": PAIRS,
        "rl": {"prompt": "prompt"},
        "hh": PAIRS,
    }
    common = {"keep": ["n"], "clean": ["redact_pii"], **CHATML}
    sources = {name: {"files": f"{name}/*", **own, **common} for name, own in keys.items()}
    packs = {name: {"format": "jsonl", "mix": {name: "1x"}, **pack} for name in keys}
    shop.recipe(sources, holdout=holdout, packs=packs, shards=1)
    shop.build()
    splits = defaultdict(set)
    for name in keys:
        for split in ("train", *holdout):
            for row in rows_of(shop.pack(name), split):
                splits[row["n"]].add(split)
    return splits


@pytest.mark.parametrize(
    "holdout", [{"val": 0.3, "test": 0.2}, {"val": "40 docs"}, {"val": "10 docs per source"}]
)
def test_no_prompt_is_in_two_splits(shop, holdout):
    write_stages(shop, random.Random(str(holdout)), range(40))
    splits = stages(shop, holdout)
    assert {len(each) for each in splits.values()} == {1}
    assert set.union(*splits.values()) == {"train", *holdout}
    assert all(each["kept"] == 60 for each in shop.pack("rl").ledger.values())


def test_a_prompt_keeps_its_split_as_packs_grow(shop):
    rng, holdout = random.Random(0), {"val": 0.4}
    write_stages(shop, rng, range(30))
    before = stages(shop, holdout, append=True)
    write_stages(shop, rng, range(60), day="2")
    after = stages(shop, holdout, append=True)
    assert {len(each) for each in after.values()} == {1}
    assert before.items() < after.items()
    assert 0 < shop.pack("sft").ledger["sft"]["dropped"]["leak"] < 12  # a topic joins two splits
    assert not verify_pack(shop.pack("dpo").folder).problems
    assert not shop.build().built


def test_a_prompt_keeps_its_split_after_a_pack_whose_rows_are_gone(shop):
    rng = random.Random(0)
    write_stages(shop, rng, range(30))
    before = stages(shop, {"val": 0.4})
    earlier = shutil.copytree(shop.pack("dpo").folder, shop.root / "earlier")
    write_stages(shop, rng, range(30))
    after = stages(shop, {"val": 0.1}, after=[str(earlier)])
    assert all(before[n] == after[n] for n in before.keys() & after.keys())


def random_chat(rng):
    def words():
        bits = ["plain", "naïve", "日本語", "<|im_end|>", '"q"', "{x}", "\\n", "\n", " ", "\u2028"]
        return f"{rng.choice(bits)}{rng.randrange(10**6)}{''.join(rng.choices(bits, k=3))}"

    turns = [{"role": "system", "content": rng.choice([words(), ""])}] * rng.randrange(2)
    for _ in range(rng.randint(1, 3)):
        turns.append(user(rng.choice([words(), [{"type": "text", "text": words()}]])))
        if rng.random() < 0.4:
            arguments = rng.choice([{"at": words()}, {"n": None, "m": [1.5]}, '{"at":  1}'])
            call = {"type": "function", "function": {"name": "look", "arguments": arguments}}
            turns += [answer("", tool_calls=[call]), {"role": "tool", "content": words()}]
        more = rng.choice([{}, {"reasoning_content": words()}, {"weight": 0}, {"name": "Al"}])
        turns.append(answer(words(), **more))
    turns[-1].pop("weight", None)
    return turns, words


def random_row(rng, shape):
    turns, words = random_chat(rng)
    if shape == "strings":
        row = {"prompt": words(), "completion": words()}
    elif shape == "messages":
        row = {"messages": turns, "tools": TOOLS}
    else:
        last = max(n for n, turn in enumerate(turns) if turn["role"] == "user") + 1
        answers = {"completion": turns[last:]}
        if shape == "preferences":
            answers = {"chosen": turns[last:], "rejected": [answer(words())]}
        row = {"prompt": turns[:last], **answers, "tools": TOOLS}
    kept = {"n": rng.randrange(9), "x": rng.random(), "ok": rng.random() < 0.5, "digits": "007"}
    kept |= {"tests": [{"in": [1, 2], "out": words()}], "any": rng.choice([1, "1", {"a": [None]}])}
    return row | kept


SHAPES = {
    "strings": COMPLETIONS,
    "messages": {"messages": "messages", "loss": "assistant"},
    "completions": COMPLETIONS,
    "preferences": PREFERENCES,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_round_trip_through_either_format_changes_nothing(tmp_path, shape):
    rng = random.Random(shape)
    rows = [random_row(rng, shape) for _ in range(60)]
    source = {**SHAPES[shape], **CHATML, "keep": ["n", "x", "ok", "digits", "tests", "any"]}
    packs = {name: {"format": name, "shuffle": False} for name in ("jsonl", "text")}
    packs |= {} if shape == "preferences" else {"ids": FLAT}

    def build(name, files):
        shop = Workshop(tmp_path / name)
        shop.recipe({"s": {"files": str(files), **source}}, shards=1, packs=packs)
        shop.build()
        found = [rows_of(shop.pack(format)) for format in ("jsonl", "text")]
        assert found == [rows, rows]
        lengths = pq.read_table(shop.pack("text").folder / "train/00000.spans.parquet")["length"]
        return shop, sequences(shop.pack("ids")) if "ids" in packs else lengths.to_pylist()

    first, expected = build("first", Workshop(tmp_path).jsonl("a.jsonl", rows))
    for format, suffix in (("jsonl", "jsonl"), ("text", "parquet")):
        assert build(format, first.pack(format).folder / f"train/00000.{suffix}")[1] == expected
        assert not verify_pack(first.pack(format).folder).problems
    schema = pq.read_schema(first.pack("text").folder / "train/00000.parquet")
    types = [str(schema.field(name).type) for name in ("n", "x", "ok", "digits")]
    assert types == ["int64", "double", "bool", "string"]


def test_a_growing_pack_of_texts_keeps_its_columns(shop):
    source = {"s": {"files": "*.jsonl", **COMPLETIONS, "keep": ["n"]}}
    shop.recipe(source, packs={"main": {"format": "text", "append": True}})
    shop.jsonl("a.jsonl", [{"prompt": "A", "completion": "B", "n": 1}])
    shop.build()
    shop.jsonl("b.jsonl", [{"prompt": "C", "completion": "D", "n": None}])
    shop.build()
    assert [row.get("n") for row in rows_of(shop.pack())] == [1, None]
    shop.jsonl("c.jsonl", [{"prompt": "E", "completion": "F", "n": "one"}])
    with pytest.raises(DataError, match="another type than in the pack's old shards: n"):
        shop.build()


def test_the_loss_is_on_the_completion_alone_where_a_token_would_span_the_seam(shop, gpt2):
    cases = [("The sky is", " blue."), ("The sky is ", "blue."), ("un", "able"), ("Q:\n", "\nA")]
    shop.jsonl("a.jsonl", [{"prompt": prompt, "completion": said} for prompt, said in cases])
    sources = {"s": {"files": "a.jsonl", **COMPLETIONS}}
    shop.recipe(sources, shards=1, tokenizer={"load": str(gpt2)}, packs={"main": FLAT})
    shop.build()
    decode = Pack.open(shop.pack().folder).decoder()
    for (ids, (run,)), (prompt, said) in zip(sequences(shop.pack()), cases, strict=True):
        assert (decode(ids[: -len(run)]), decode(run)) == (prompt, f"{said}<|endoftext|>")


def test_answers_inside_a_prompt_have_no_loss_and_a_long_row_is_left_out_whole(shop):
    prompt = [user("a"), answer("b"), user("c")]
    rows = [{"prompt": prompt, "completion": said} for said in ("DE", "F" * 99)]
    shop.jsonl("a.jsonl", rows)
    shop.recipe({"s": {"files": "a.jsonl", **COMPLETIONS, **CHATML}}, shards=1)
    shop.build()
    assert [runs for _, runs in sequences(shop.pack())] == [[[*byte_ids("DE"), 3]]]
    train = shop.pack().manifest["splits"]["train"]
    assert train["loss_tokens"] == train["sources"]["s"]["loss_tokens"] == 3
    assert train["sources"]["s"]["left_out"]["overlong"] == 1


def test_a_limit_judges_the_prompt_with_its_longer_answer(shop):
    rows = [pair("pppp", "c" * a, "r" * b) for a, b in ((5, 5), (6, 1), (1, 6))]
    shop.jsonl("a.jsonl", rows)
    packs = {"main": {"format": "jsonl", "doc_tokens": {"max": 10}}}
    shop.recipe({"s": {"files": "a.jsonl", **PREFERENCES}}, packs=packs)
    shop.build()
    assert rows_of(shop.pack()) == rows[:1]


def test_multiples_are_exact_seeded_and_nested(shop):
    shop.jsonl("a.jsonl", [{"prompt": f"{n}", "completion": "x" * (n + 1)} for n in range(40)])
    multiples = {"quarter": "0.25x", "half": "0.5x", "twice": "2x", "more": "2.25x"}

    def build(seed):
        packs = {name: {"packing": "none", "mix": {"s": x}} for name, x in multiples.items()}
        shop.recipe({"s": {"files": "a.jsonl", **COMPLETIONS}}, packs=packs, seed=seed)
        shop.build()
        return {name: Counter(shop.pack(name).texts()) for name in multiples}

    held = build(0)
    assert [each.total() for each in held.values()] == [10, 20, 80, 90]
    assert held["quarter"] < held["half"]
    assert set(held["twice"].values()) == {2}
    assert held["more"] - held["twice"] == held["quarter"]
    loss = sum((text.count("x") + 1) * times for text, times in held["more"].items())
    assert shop.pack("more").manifest["splits"]["train"]["loss_tokens"] == loss
    assert build(1)["quarter"] != held["quarter"]


@pytest.mark.parametrize(
    ("pack", "message"),
    [
        ({"mix": {"a": "2x", "b": 3}}, "shares or multiples, not both"),
        ({"mix": {"a": "2x"}, "tokens": 100}, 'Remove "tokens"'),
        ({"mix": {"a": "2x"}, "append": True}, "Write 1x"),
        ({"mix": {"a": "-1x"}}, "A multiple is a number"),
    ],
)
def test_multiples_that_make_no_sense_are_refused(shop, pack, message):
    shop.recipe({"a": "a.jsonl", "b": "b.jsonl"}, packs={"main": {"seq_len": 8, **pack}})
    with pytest.raises(RecipeError, match=message):
        shop.graph()
