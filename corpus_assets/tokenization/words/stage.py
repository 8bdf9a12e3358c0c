"""The tokens stage under a tokenizer of whole words. It also counts the unknown ones."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.packs.arrays import Ids
from corpus_assets.recipe.sections.tokenizer import SIDES, SYMBOLS
from corpus_assets.schemas.documents import TEXT
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Numbers
from corpus_assets.tokenization import stage
from corpus_assets.tokenization.words.table import WordTable
from corpus_assets.tokenization.words.vocabularies import UNKNOWN_ID, read_vocabulary


def encode_texts(pool: Path, how: stage.Encoding, out: Path) -> Stats:
    encode = partial(_encode, how.tokenizer, SIDES[:1], counts := dict[str, int]())
    return stage.encode_texts(pool, how, out, encode) | {"words": counts}


def encode_pairs(pool: Path, how: stage.Encoding, out: Path) -> Stats:
    encode = partial(_encode, how.tokenizer, SIDES, counts := dict[str, int]())
    return stage.encode_pairs(pool, how, out, encode) | {"words": counts}


def _encode(
    tokenizer: Path, sides: Sequence[str], counts: dict[str, int], texts: pa.Array
) -> tuple[Ids, Numbers]:
    """`texts` are of each side by turns. `counts` gains their words, and the unknown ones."""
    lengths, each = np.zeros(len(texts), np.int64), []
    for first, side in enumerate(sides):
        table, ids_of = _lookup(tokenizer, side)
        numbers, lengths[first :: len(sides)] = table.number(texts, first, len(sides), learn=False)
        each.append(ids_of.take(numbers))
        counts[side] = len(numbers)
        counts[f"unknown_{side}"] = int(np.count_nonzero(each[-1] == UNKNOWN_ID))
    owners = np.repeat((np.arange(len(texts)) % len(sides)).astype(np.uint8), lengths)
    ids = np.empty(len(owners), np.result_type(*each))
    for first, side_ids in enumerate(each):
        ids[owners == first] = side_ids
    return ids, lengths


def ids_of_words(tokenizer: Path, side: str, words: pa.Array) -> npt.NDArray[np.uint32]:
    table, ids_of = _lookup(tokenizer, side)
    return ids_of.take(table.number(words, learn=False)[0])


@lru_cache(maxsize=2)
def _lookup(tokenizer: Path, side: str) -> tuple[WordTable, npt.NDArray[np.uint32]]:
    """The words that text can spell, and their ids. The last id is for a word that is ABSENT."""
    words = {
        word: number
        for word, number in read_vocabulary(tokenizer, side).items()
        if word not in SYMBOLS and word.split() == [word]
    }
    table = WordTable()
    table.number(pa.array(words, TEXT), learn=True)
    return table, np.array([*words.values(), UNKNOWN_ID], np.uint32)
