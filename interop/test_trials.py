"""The built-in trainer, on texts whose entropy is known on paper."""

import math
import random

import pytest

from corpus_assets.trials import sizes
from corpus_assets_tests.trials.paper import run


def letters(count, seed, alphabet, length=200):
    chance = random.Random(seed)
    return ["".join(chance.choices(alphabet, k=length)) for _ in range(count)]


def trial(shop, sources, packs, compare=None, tokens=24_000, **options):
    own = {"compare": compare or list(packs), "tokens": tokens, "seeds": 2}
    shop.recipe(sources, packs=packs, trials={"t": own}, shards=1, **options)
    return run(shop)


@pytest.fixture(autouse=True)
def smaller(monkeypatch):
    monkeypatch.setitem(sizes.SIZES, "tiny", sizes.Size(1, 32, 1, 32, 2e-2))


def test_bits_per_byte_come_to_the_entropy_whatever_the_tokenizer(shop):
    """Each byte is one of four letters. A model that saw its own label would get under 2 bits."""
    shop.jsonl("a.jsonl", letters(400, 0, "acgt"))
    shop.jsonl("b.jsonl", letters(20, 1, "acgt"))
    sources = {"a": "a.jsonl", "b": {"files": "b.jsonl", "into": "val"}}
    merged = {"train": "bpe", "vocab_size": 267}
    shop.recipe(sources, name="merged", tokenizer=merged, packs={"main": {"format": "megatron"}})
    shop.build()
    assert shop.pack(recipe="merged").manifest["splits"]["val"]["tokens"] < 3200
    compare = ["main", "data/packs/merged/main"]
    found = trial(shop, sources, {"main": {"seq_len": 100}}, compare)
    for pack in found["packs"].values():
        assert 2 < pack["loss"] < 2.25 and 0 < pack["error"] < 0.1

    for record in shop.data.glob("store/trial/*/*/result.json"):
        record.unlink()
    assert run(shop) == found


def test_only_what_has_loss_is_learned_and_scored(shop):
    """Questions are in two letters and answers in two others, so each byte has one bit."""

    def chats(count, seed, asked, answered):
        pairs = zip(
            letters(count, seed, asked, 60), letters(count, -seed, answered, 60), strict=True
        )
        roles = ("user", "assistant")
        turns = ([{"role": r, "content": c} for r, c in zip(roles, p, strict=True)] for p in pairs)
        return [{"messages": each} for each in turns]

    files = {
        "right": (200, 1, "ab", "xy"),
        "swapped": (200, 2, "xy", "ab"),
        "held": (9, 3, "ab", "xy"),
    }
    sources = {
        name: {
            "files": f"{name}.jsonl",
            "messages": "messages",
            "loss": "assistant",
            "chat_template": "chatml",
        }
        for name in files
    }
    for name, how in files.items():
        shop.jsonl(f"{name}.jsonl", chats(*how))
    sources["held"]["into"] = "val"
    found = trial(shop, sources, {n: {"seq_len": 400, "mix": {n: 1}} for n in ("right", "swapped")})
    assert found["best"] == "right" and 1 < found["packs"]["right"]["loss"] < 1.3
    assert found["packs"]["swapped"]["loss"] > math.log2(263)  # worse than a guess
