"""Prompts, completions and preferences, from the ways that people save them to TRL's rows."""

import json

import pytest

from corpus_assets import DataError, RecipeError, stream
from corpus_assets_tests.post_training import (
    COMPLETIONS,
    PAIRS,
    PREFERENCES,
    answer,
    packed,
    pair,
    user,
)
from corpus_assets_tests.sources.reading import WRITERS

SYSTEM = {"role": "system", "content": "Be brief."}
HISTORY = [SYSTEM, user("Hi"), answer("Hello"), user("Rain?")]
WANTED = pair(HISTORY, [answer("Yes")], [answer("No")])
HUMAN = "\n\nHuman: Rain?\n\nAssistant:"


def sharegpt(turns):
    names = {"user": "human", "assistant": "gpt", "system": "system"}
    return [{"from": names[turn["role"]], "value": turn["content"]} for turn in turns]


def whole(prompt, chosen="Yes", rejected="No"):
    return {"chosen": [*prompt, answer(chosen)], "rejected": [*prompt, answer(rejected)]}


def test_every_layout_of_a_preference_gives_the_same_row(shop):
    rows = [
        WANTED,
        pair(HISTORY, "Yes", "No"),
        pair(sharegpt(HISTORY), *sharegpt([answer("Yes"), answer("No")])),
        {"prompt": HISTORY, **whole(HISTORY)},
        {"prompt": "Rain?", **whole(HISTORY)},  # as UltraFeedback repeats it
        {"prompt": None, **whole(HISTORY)},
    ]
    assert packed(shop, rows, **PREFERENCES, dedup=False) == [WANTED] * len(rows)


@pytest.mark.parametrize("format", ["json", "csv", "parquet"])
def test_strings_and_turns_stay_as_they_are_in_any_file(shop, format):
    rows = [pair("The sky is", " blue,\n", ' "green"'), pair("JSON?", '{"a": 1}', "[1, 2]")]
    shop.write(f"a.{format}", WRITERS[format](rows))
    assert packed(shop, None, files=f"a.{format}", **PREFERENCES) == rows
    cells = {k: json.dumps(v) for k, v in WANTED.items()} if format == "csv" else WANTED
    shop.write(f"a.{format}", WRITERS[format]([cells]))
    assert packed(shop, None, files=f"a.{format}", **PREFERENCES) == [WANTED]


def test_an_implied_prompt_is_whole_turns_or_whole_words(shop):
    cases = [
        (
            whole(HISTORY, "Yes", "Yes, and wind"),
            pair(HISTORY, *[[answer(t)] for t in ("Yes", "Yes, and wind")]),
        ),
        (whole(HISTORY), WANTED),
    ]
    for expected in [
        pair(HUMAN, " Yes.", " Yesterday."),
        pair("The sky is", " blue", " blue and wide"),
        pair("天空是", "蓝色的", "绿色的"),
    ]:
        given = {key: expected["prompt"] + expected[key] for key in PAIRS}
        cases.append((given, expected))
    given, expected = zip(*cases, strict=True)
    assert packed(shop, given, **PAIRS) == list(expected)


def test_a_row_with_nothing_to_teach_is_in_the_ledger(shop):
    faults = [
        ({"prompt": "Rain?", "chosen": "Yes"}, "empty", '"rejected" is blank'),
        (pair("Rain?", " \n", "No"), "empty", '"chosen" is blank'),
        (pair("", "Yes", "No"), "empty", '"prompt" is blank'),
        (pair(HISTORY, [answer("")], "No"), "empty", '"chosen" is blank'),
        (pair("Rain?", "Yes", " Yes\n"), "preference.tie", None),
        (whole(HISTORY, "Yes", "Yes"), "preference.tie", None),
        (whole([user("A")]) | {"rejected": whole([user("B")])["rejected"]}, "empty", "blank"),
        ({"prompt": "Snow?", **whole(HISTORY)}, "bad_row.messages", "is a whole chat"),
        (pair("Rain?", ["Yes", "Aye", "Sure"], "No"), "bad_row.type", "a list of answers"),
        (pair("Rain?", {"text": "Yes"}, "No"), "bad_row.type", "is an object"),
    ]
    rows = [*(row for row, _, _ in faults), WANTED]
    assert packed(shop, rows, **PREFERENCES, max_bad_rows=1) == [WANTED]
    dropped = shop.stored("source/s", "dropped.parquet")
    assert [row["reason"] for row in dropped] == [reason for _, reason, _ in faults]
    for row, (_, _, detail) in zip(dropped, faults, strict=True):
        assert (detail or "") in (row["detail"] or "")
    apart = [{"chosen": [user("A"), answer("B")], "rejected": [user("C"), answer("D")]}]
    packed(shop, [*apart, {"chosen": "Yes", "rejected": "No"}, whole(HISTORY)], **PAIRS)
    details = [row["detail"] for row in shop.stored("source/s", "dropped.parquet")]
    assert details == ["its answers share no prompt"] * 2


def test_a_label_is_one_that_trl_reads_rightly(shop):
    labels = [True, "False", 0, "bad", None]
    rows = [{"prompt": "Q", "completion": f"A{n}", "label": each} for n, each in enumerate(labels)]
    found = packed(shop, rows, **COMPLETIONS, keep=["label"], max_bad_rows=1)
    assert json.dumps([row["label"] for row in found]) == "[true, false, 0]"
    assert shop.pack().ledger["s"]["dropped"] == {"bad_row.label": 1, "empty": 1}
    with pytest.raises(DataError, match="marks a bad answer"):
        packed(shop, rows, **COMPLETIONS)


def test_answers_beside_a_prompt_that_is_not_named_stop_the_build(shop):
    with pytest.raises(DataError, match=r'a\.jsonl:1 has a column "prompt".*"prompt: prompt"'):
        packed(shop, [pair("Rain?", "I think so.", "I doubt it.")], **PAIRS)


@pytest.mark.parametrize(
    ("source", "message", "line"),
    [
        ("messages: m\n    prompt: p", 'takes "messages" or "prompt"', 5),
        ("completion: c\n    chosen: c", 'takes "completion" or "chosen"', 5),
        ("completion: c", 'needs "prompt"', 4),
        ("prompt: p\n    chosen: c", 'needs "rejected"', 5),
        ("chosen: c\n    rejected: r", 'cannot hold the preferences of "s"', 7),
        ("prompt: p", 'cannot hold the prompts of "s"', 6),
        ("prompt: p\n    completion: c", "mask", 7),
    ],
)
def test_what_cannot_be_built_is_refused_with_its_line(shop, source, message, line):
    text = f"sources:\n  s:\n    files: a.jsonl\n    {source}\npacks:\n  main: {{format: megatron}}"
    shop.write("recipe.yaml", text)
    with pytest.raises(RecipeError, match=f"line {line}: .*{message}"):
        shop.graph()


def test_a_stream_has_the_fields(shop):
    (found,) = stream({"files": str(shop.jsonl("a.jsonl", [whole(HISTORY)])), **PAIRS})
    assert {key: found[key] for key in WANTED} == WANTED


def test_real_preferences_come_out_as_they_went_in(shop, samples):
    path = samples / "chat" / "preferences_sharegpt.json"
    found = packed(shop, None, files=str(path), prompt="conversations", **PAIRS, dedup=False)
    for row, raw in zip(found, json.loads(path.read_bytes()), strict=True):
        said = [sharegpt(row[key]) for key in PREFERENCES]
        assert said == [raw["conversations"], [raw["chosen"]], [raw["rejected"]]]
