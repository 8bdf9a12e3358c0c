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
FILES = {
    "alpaca_instruction-data.json": {"messages": ALPACA},
    "messages_kto.json": {"messages": "messages"},
    "messages_oasst1.jsonl": {"messages": "messages"},
    "messages_parts_tools.jsonl": {"messages": "messages", "tools": "tools"},
    "sharegpt_dummy.json": {"messages": "conversations"},
    "sharegpt_glaive_en.json": {"messages": "conversations", "tools": "tools"},
    "sharegpt_glaive_zh.jsonl": {"messages": "conversations", "tools": "tools"},
}


def chats_of(shop, source):
    for row in shop.stored(f"pool/{source}"):
        messages = [
            {"role": turn["role"], "content": turn["text"], **json.loads(turn["extra"] or "{}")}
            for turn in row["segments"]
        ]
        yield messages, json.loads(row["tools"] or "null")


@pytest.mark.parametrize("loss", ["all", "assistant"])
@pytest.mark.parametrize("style", ["smol", "trained", *STYLES])
def test_chats_equal_apply_chat_template(shop, samples, hub_tokenizer, style, loss):
    if style in STYLES:
        write_style(shop, style, hub_tokenizer)
    folder = hub_tokenizer(SMOL) if style == "smol" else shop.root / style
    sources = {
        f"s{number}": {"files": str(samples / "chat" / name), "loss": loss, **options}
        for number, (name, options) in enumerate(FILES.items())
    }
    shop.recipe(
        sources,
        dedup="none",
        tokenizer={"vocab_size": 4000} if style == "trained" else {"load": str(folder)},
        packs={"main": {"packing": "none", "shuffle": False}},
    )
    shop.build()
    # For SmolLM2, AutoTokenizer builds GPT-2's pre-tokenizer and drops the file's split of digits.
    loader = PreTrainedTokenizerFast if style == "smol" else AutoTokenizer
    theirs = loader.from_pretrained(shop.pack().folder if style == "trained" else folder)
    controls = [token for token in theirs.get_added_vocab() if "think" not in token]
    end = theirs.convert_tokens_to_ids(
        {"trained": "<|im_end|>", "phi": "<|end|>"}.get(style, theirs.eos_token)
    )
    chats = [chat for source in sources for chat in chats_of(shop, source)]
    compared = 0
    for (messages, tools), (ids, runs) in zip(chats, sequences(shop.pack()), strict=True):
        answers = [message for message in messages if message["role"] == "assistant"]
        if loss == "assistant":
            assert [run[-1] for run in runs] == [end] * len(answers)
            for answer, run in zip(answers, runs, strict=True):
                if style != "mistral" and answer.keys() == {"role", "content"}:  # T5 is lossy
                    assert theirs.decode(run[:-1]).strip() == answer["content"].strip()
        typed = any(token in json.dumps([messages, tools]) for token in controls)
        # The newline before an answer would merge with one that the answer begins with.
        straddled = loss == "assistant" and any(a["content"][:1].isspace() for a in answers)
        if not typed and not straddled:
            expected = theirs.apply_chat_template(messages, tools=tools)["input_ids"]
            is_closed = theirs.decode(expected).rstrip().endswith(theirs.eos_token)
            assert ids == expected + [theirs.eos_token_id] * (not is_closed)
            compared += 1
    assert compared > 0.95 * len(chats) > 2000
