"""Plain, slow twins of the kernels, and a reader of a build's verdicts."""

import random
import re
import unicodedata

import pyarrow.parquet as pq

from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.schemas.verdicts import Verdicts

UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI")


def words_of(text, operators=False):
    words, is_open = [], False
    for at, character in enumerate(text):
        category = unicodedata.category(character)
        bare = unicodedata.normalize("NFKD", character).casefold()
        folded = unicodedata.normalize(
            "NFC", "".join(c for c in bare if not "\u0300" <= c < "\u0370")
        )
        if category[0] in "LN":
            alone = unicodedata.name(character).startswith(UNSPACED)
            if alone or is_open != "letters":
                words.append("")
            words[-1] += folded
            is_open = "alone" if alone else "letters"
        elif category[0] == "M" and is_open:
            words[-1] += folded
        elif operators and (category == "Sm" or character in "*/%&^"):
            words.append(character)
            is_open = False
        elif operators and not is_open and re.match(r"[-!][0-9A-Za-z(]", text[at:]):
            words.append(character)
        elif category != "Cf":
            is_open = False
    return words


def shingles_of(text):
    words = words_of(text, operators=True)
    return {tuple(words[i : i + 5]) for i in range(len(words) - 4)}


def jaccard(one, other):
    one, other = (shingles_of(x) if isinstance(x, str) else x for x in (one, other))
    return len(one & other) / max(len(one | other), 1)


def writer(seed):
    """A function that gives so many random words, and its generator."""
    rng = random.Random(seed)
    return (lambda count: [f"w{rng.getrandbits(30):x}" for _ in range(count)]), rng


def dropped(shop):
    """Each dropped document's verdict by (source, record), with its twin named likewise."""
    outputs = LastBuild(shop.graph().project.data, "recipe").outputs()
    folder = outputs.one("dedup").folder
    names = []
    for source, name in Verdicts(folder).parts:
        (part,) = (part for part in outputs.all(f"pool/{source}") if part.name == name)
        records = pq.read_table(part.folder / "documents.parquet")["record"].to_pylist()
        names += [(source, record) for record in records]
    rows = pq.read_table(folder / "dropped.parquet").to_pylist()
    return {
        names[row["document"]]: {**row, "twin": None if row["twin"] is None else names[row["twin"]]}
        for row in rows
    }
