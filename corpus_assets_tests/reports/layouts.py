"""One corpus, packed in every format and packing."""

import random

from corpus_assets.formats.format import FORMATS

PAIRS_ONLY = {name for name, format in FORMATS.items() if not format.documents}
PACKS = {
    **{name: {"format": name, "seq_len": 64} for name in FORMATS if name not in PAIRS_ONLY},
    "best_fit": {"seq_len": 64, "packing": "best_fit"},
    "best_fit_parquet": {"seq_len": 64, "packing": "best_fit", "format": "parquet"},
    "flat": {"packing": "none"},
    "repeated": {"seq_len": 64, "packing": "best_fit", "mix": {"a": 1, "b": 4}, "max_epochs": 5},
}


def texts(count, seed):
    rng = random.Random(seed)
    words = ["plain", "naïve", "日本語", "🙂", "<|endoftext|>", "\x1b[31m", "line\nbreak", " "]
    return [
        f"{seed}-{number} " + " ".join(rng.choices(words, k=rng.choice([1, 4, 9, 40])))
        for number in range(count)
    ]


def build_every_layout(shop):
    """Gives each record's text by source and origin. All ids of `b` are the same."""
    a, b = texts(70, 1), texts(30, 2)
    shop.jsonl("a.jsonl", a)
    shop.jsonl("b.jsonl", [{"text": text, "url": "same"} for text in b])
    sources = {"a": "a.jsonl", "b": {"files": "b.jsonl", "id": "url"}}
    shop.recipe(sources, packs=PACKS, holdout={"val": 0.2}, shards=3)
    shop.build()
    return {
        (name, f"{name}.jsonl:{line}"): text
        for name, each in (("a", a), ("b", b))
        for line, text in enumerate(each, 1)
    }
