"""Our chats against transformers' `apply_chat_template`, on the sample chats."""

import json

import pytest
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from corpus_assets_tests.tokenization.chat_styles import STYLES, sequences, write_style

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ALPACA = [
    {"role": "user", "content": "{instruction}\n\n{input}"},
    {"role": "assistant", "content": "{output}"},
]
SPEAKERS = {"human": "user", "gpt": "assistant", "observation": "tool"}


def from_alpaca(row):
    return [{**turn, "content": turn["content"].format(**row)} for turn in ALPACA]


def from_sharegpt(row):
    return [
        {"role": SPEAKERS[turn["from"]], "content": turn["value"]}
        if turn["from"] in SPEAKERS
        else {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"type": "function", "function": json.loads(turn["value"])}],
        }
        for turn in row["conversations"]
    ]


FILES = {
    "alpaca_instruction-data.json": ({"messages": ALPACA}, from_alpaca),
    "messages_kto.json": ({"messages": "messages", "keep": "label"}, lambda row: row["messages"]),
    "messages_oasst1.jsonl": ({"messages": "messages"}, lambda row: row["messages"]),
    "sharegpt_dummy.json": ({"messages": "conversations"}, from_sharegpt),
    "sharegpt_glaive_en.json": ({"messages": "conversations", "tools": "tools"}, from_sharegpt),
}


def rows_in(path):
    text = path.read_text()
    return json.loads(text) if path.suffix == ".json" else list(map(json.loads, text.splitlines()))


@pytest.mark.parametrize("style", ["smol", "trained", *STYLES])
def test_chats_equal_apply_chat_template(shop, samples, hub_tokenizer, style):
    if style in STYLES:
        write_style(shop, style, hub_tokenizer)
    folder = hub_tokenizer(SMOL) if style == "smol" else shop.root / style
    shows_tools = style not in ("smol", "phi", "mistral")
    files = [name for name in FILES if "glaive" not in name or shows_tools]
    shop.recipe(
        {
            f"s{n}": {"files": str(samples / "chat" / name), "loss": "assistant", **FILES[name][0]}
            for n, name in enumerate(files)
        },
        dedup="none",
        tokenizer={"vocab_size": 4000} if style == "trained" else {"load": str(folder)},
        packs={"main": {"packing": "none", "shuffle": False}},
    )
    shop.build()
    # For SmolLM2, AutoTokenizer builds GPT-2's pre-tokenizer and drops the file's split of digits.
    loader = PreTrainedTokenizerFast if style == "smol" else AutoTokenizer
    theirs = loader.from_pretrained(shop.pack().folder if style == "trained" else folder)
    controls = [token for token in theirs.get_added_vocab() if "think" not in token]
    end = {"trained": "<|im_end|>", "phi": "<|end|>"}.get(style, theirs.eos_token)
    chats = [
        (FILES[name][1](row), json.loads(row.get("tools") or "[]") or None)
        for name in files
        for row in rows_in(samples / "chat" / name)
    ]
    typed = 0
    for (messages, tools), (ids, runs) in zip(chats, sequences(shop.pack()), strict=True):
        answers = [message for message in messages if message["role"] == "assistant"]
        for answer, run in zip(answers, runs, strict=True):
            written, closed, _ = theirs.decode(run).rpartition(end)
            assert closed
            if style != "mistral" and "tool_calls" not in answer:  # T5's pieces are lossy
                assert written.strip() == answer["content"].strip()
        if any(token in json.dumps([messages, tools]) for token in controls):
            typed += 1
        else:
            expected = theirs.apply_chat_template(messages, tools=tools)["input_ids"]
            is_closed = theirs.decode(expected).rstrip().endswith(theirs.eos_token)
            assert ids == expected + [theirs.eos_token_id] * (not is_closed)
    notes = [each["notes"] for each in shop.pack().manifest["chats"].values()]
    assert sum(each.get("typed_markers", 0) for each in notes) == typed < 0.01 * len(chats)
