"""Every chat template that trl ships, against transformers on the rows as they stand.

docs/accuracy.md lists the templates that refuse a row or differ, and these tests hold it so.
"""

import json
import re
from datetime import datetime
from itertools import groupby

import numpy as np
import pyarrow.parquet as pq
import pytest
from transformers import PreTrainedTokenizerFast
from transformers.utils import chat_template_utils
from trl.data_utils import apply_chat_template

from corpus_assets_tests.workshop import CHECKOUT
from interop.real_templates import NAMES, ROWS, stops_of, twin_of, write_tokenizer_for

MANUAL = (CHECKOUT / "docs" / "accuracy.md").read_text()
CASES = [(name, False) for name in NAMES if not name.endswith("_training")]
CASES += [(name, True) for name in NAMES if name.endswith("_training") or stops_of(name)]


class FixedDay(datetime):
    @classmethod
    def now(cls):
        return cls(2024, 7, 26)


def is_listed(name, outcome):
    """Whether the manual's table has the template in a row that begins with this outcome."""
    rows = "".join(line for line in MANUAL.splitlines() if line.startswith(f"| {outcome}"))
    listed = re.findall(r"`(\w+)`", rows)
    name = name.removesuffix("_training")
    return name in listed or re.sub(r"_v\d+$", "", name) in listed


def built(shop):
    """Each row's ids and mask, by its number."""
    pack = shop.pack()
    (shard,) = pack.manifest["splits"]["train"]["shards"]
    ids, mask = (np.load(pack.folder / shard[key]).tolist() for key in ("tokens", "mask"))
    return {
        int(span["origin"].split(":")[1]) - 1: (ids[place], mask[place])
        for span in pq.read_table(pack.folder / shard["spans"]).to_pylist()
        for place in [slice(span["start"], span["start"] + span["length"])]
    }


def words_of(message):
    content = message["content"] or ""
    said = content[0]["text"] if isinstance(content, list) else content
    return re.findall(r"\w+", said.rpartition("</think>")[2])


def is_whole(text, row):
    """Whether the text has every turn's words and every call, with nothing garbled."""
    wanted = [word for message in row["messages"] for word in words_of(message)]
    for message in row["messages"]:
        for call in message.get("tool_calls", ()):
            wanted.append("Oslo" if "Oslo" in json.dumps(call) else "days")
            wanted += ["weather"] * ("weather" not in wanted)  # from the tool's definition
    has_all = all(text.count(word) >= wanted.count(word) for word in wanted)
    return has_all and not re.search(r"""["']type["']: ["']text|\\"town|{'town': 'O""", text)


def rendered(tokenizer, row, **options):
    try:
        return tokenizer.apply_chat_template(row["messages"], tools=row.get("tools"), **options)
    except Exception:
        return None


def without_trailing_space(tokenizer, ids, mask):
    """Twins also mark the line break after a stop token, which no model ever gets to write."""
    controls = tokenizer.added_tokens_decoder
    return [
        on and not (tokenizer.decode(ids[n]).isspace() and ids[n - 1] in controls and ends)
        for n, on in enumerate(mask)
        for ends in [n + 1 == len(mask) or not mask[n + 1]]
    ]


def test_the_manual_counts_the_templates():
    twins = sum(name.endswith("_training") for name in NAMES)
    assert f"{len(NAMES)} templates" in MANUAL and f"{twins} of them" in MANUAL


@pytest.mark.parametrize(("name", "with_stops"), CASES)
def test_ids_and_masks_are_those_of_transformers(shop, monkeypatch, name, with_stops):
    monkeypatch.setattr(chat_template_utils, "datetime", FixedDay)
    theirs = PreTrainedTokenizerFast.from_pretrained(write_tokenizer_for(shop, name, with_stops))
    shop.jsonl("a.jsonl", ROWS.values())
    source = {"files": "a.jsonl", "messages": "messages", "tools": "tools", "loss": "assistant"}
    shop.recipe(
        {"chat": {**source, "max_bad_rows": 1}},
        shards=1,
        dedup="none",
        tokenizer={"load": "tok"},
        packs={"main": {"packing": "none", "shuffle": False}},
    )
    shop.build()
    ours, respelt, twin = built(shop), 0, twin_of(name)
    assert shop.pack().ledger["chat"]["dropped"].get("bad_row.template", 0) == len(ROWS) - len(ours)
    for number, (label, row) in enumerate(ROWS.items()):
        expected = (rendered(theirs, row) or {}).get("input_ids")
        is_sound = expected is not None and is_whole(theirs.decode(expected), row)
        if number not in ours:
            assert not is_sound, label
            assert expected is None or is_listed(name, "Refused"), label
            continue
        ids, mask = ours[number]
        assert is_whole(theirs.decode(ids), row), label
        runs = groupby(zip(ids, mask, strict=True), lambda each: each[1])
        trained = "\0".join(theirs.decode([i for i, _ in run]) for on, run in runs if on)
        for message in row["messages"] if label != "echoes" else ():
            first = words_of(message)[:1]
            assert all((word in trained) == (message["role"] == "assistant") for word in first), (
                label
            )
        if not is_sound:
            respelt += 1
            assert expected is None or is_listed(name, "Respelt"), label
            continue
        assert ids in (expected, [*expected, theirs.eos_token_id]), label
        marked = twin and rendered(
            theirs, row, chat_template=twin, return_assistant_tokens_mask=True
        )
        if marked and marked["input_ids"] == expected:
            wanted = without_trailing_space(theirs, expected, marked["assistant_masks"])
            pairs = zip(ids, mask, wanted, strict=False)
            differing = [(theirs.decode(i), on) for i, on, marked in pairs if on != marked]
            if differing:
                assert is_listed(name, "Another mask") and all(on for _, on in differing), label
                assert "reason" in label or "think" in label or set(differing) == {("</think>", 1)}
    assert shop.pack().manifest["chats"]["chat"]["notes"].get("respelt", 0) == respelt


@pytest.mark.parametrize("name", ["qwen3", "nemotron_3_nano"])
def test_a_rows_variables_give_trls_text_and_the_mask_starts_after_its_prompt(shop, name):
    theirs = PreTrainedTokenizerFast.from_pretrained(write_tokenizer_for(shop, name, False))
    thought = ROWS["reasoning_content"] | {"chat_template_kwargs": {"enable_thinking": True}}
    rows = [thought, ROWS["plain"] | {"chat_template_kwargs": {"enable_thinking": False}}]
    shop.jsonl("a.jsonl", rows)
    source = {"files": "a.jsonl", "messages": "messages", "loss": "assistant"}
    packs = {"main": {"packing": "none"}}
    shop.recipe({"chat": source}, shards=1, tokenizer={"load": "tok"}, packs=packs)
    shop.build()
    for number, row in enumerate(rows):
        ids, mask = built(shop)[number]
        assert theirs.decode(ids[:-1]) == apply_chat_template(row, theirs)["text"]
        asked = {"prompt": row["messages"][:1], "chat_template_kwargs": row["chat_template_kwargs"]}
        assert theirs.decode(ids[: mask.index(1)]) == apply_chat_template(asked, theirs)["prompt"]
