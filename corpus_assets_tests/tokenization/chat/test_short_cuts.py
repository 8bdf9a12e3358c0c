"""Each short cut of reading and writing chats gives what the long way gives."""

import random

import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment

from corpus_assets.sources.rows.chats import ChatReader
from corpus_assets.tokenization.chat import stretches, template, writer
from corpus_assets_tests.tokenization.chat_styles import STYLES, chat, encode, write_style
from corpus_assets_tests.workshop import Workshop

BITS = ["Yes", "The", "7", "é", "日本", ".", " ", "\n", "{0}", "<b>", "</think>", "<|end|>", "/no"]


def random_chats(rng):
    def words():
        return "".join(rng.choices(BITS, [9] * 6 + [1] * 7, k=rng.randint(1, 5)))

    return [
        chat(*(words() for _ in range(rng.randint(2, 5))), system=rng.choice([None, words()]))
        for _ in range(150)
    ]


@pytest.mark.parametrize("style", STYLES)
def test_ids_and_masks_are_those_of_the_long_way(tmp_path, hub_tokenizer, monkeypatch, style):
    write_style(Workshop(tmp_path), style, hub_tokenizer)
    chats, options = random_chats(random.Random(style)), {"loss": "assistant", "max_bad_rows": 1}

    def build(name):
        shop = Workshop(tmp_path / name)
        found = encode(shop, chats, {"load": str(tmp_path / style)}, **options)
        return found, shop.pack().manifest["chats"], shop.pack().ledger

    filled, fill = [], writer.ChatWriter._fill_frame
    monkeypatch.setattr(
        writer.ChatWriter, "_fill_frame", lambda *given: filled.append(fill(*given)) or filled[-1]
    )
    quick = build("quick")
    assert 30 < sum(map(bool, filled)) < len(chats)
    monkeypatch.setattr(writer.ChatWriter, "_fill_frame", lambda *_: None)
    monkeypatch.setattr(stretches, "_by_controls", lambda *_: None)
    monkeypatch.setattr(ChatReader, "_read_usual", lambda *_: None)
    assert build("long") == quick


@pytest.mark.parametrize(
    "expression",
    ["m.role", "m.no", "m.no.more", "m.items()|list", "m.pop('role')", "m.__class__", "m._own",
     "loop.index0", "loop.last", "loop.revindex", "loop._iterable"],
)  # fmt: skip
def test_the_sandbox_gives_and_refuses_what_jinjas_does(expression):
    def outcome(environment):
        source = "{% for m in messages %}{{ " + expression + " }}{% endfor %}"
        try:
            messages = [{"role": "user", "items": 1, "_own": 2}]
            return environment.from_string(source).render(messages=messages)
        except Exception as error:
            return repr(error)

    assert outcome(template._Sandbox()) == outcome(ImmutableSandboxedEnvironment())
