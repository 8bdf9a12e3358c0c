"""Text as it is compared: words of letters and digits, with case, width and accents folded.

All else only parts words, unless operators are asked for. In scripts that are written without
spaces, each character is a word. Folding costs one pass over the bytes, and 0.1 s in each process
for its table.
"""

import re
import sys
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.packs.chance import Keys
from corpus_assets.text.buffers import Bytes, Offsets, string_buffers
from corpus_assets.text.kernel import kernel, subkernel
from corpus_assets.text.spelling import OPTIONAL_MARKS

Starts = npt.NDArray[np.uint32]

UNSPACED = [
    range(0x0E00, 0x10A0),  # Thai, Lao, Tibetan, Myanmar
    range(0x1780, 0x1800),  # Khmer
    range(0x3005, 0x3130),  # Hiragana, Katakana, Bopomofo
    range(0x31F0, 0xA4D0),  # Han, Yi
    range(0xF900, 0xFB00),  # Han
    range(0xFF66, 0xFFA0),  # narrow Katakana
    range(0x20000, 0x40000),  # Han
]
OPTIONAL = [point for point in range(0x590, 0x700) if re.match(OPTIONAL_MARKS, chr(point))]
ACCENTS = dict.fromkeys([*range(0x300, 0x370), *OPTIONAL])
OPERATORS = "*/%&^"  # besides Unicode's mathematical symbols, such as + < = > | ~ and ×
SIGNS = "-!"  # operators only where they open a term, as in -5. Elsewhere they are punctuation
_OPENING = ord("(")

# A table entry: up to 7 bytes of UTF-8, then 4 bits for their number, then the character's kind.
GAP, LETTER, WHOLE_WORD, ATTACHED, SIGN = range(5)
MAX_GROWTH = 4  # two bytes can fold to seven
SLACK = 64  # bytes past the last letter that may be read; what they hold must not matter


class Folded(NamedTuple):
    """Word `w` is the letters from `starts[w]` to `starts[w + 1]`. No gap is left between words."""

    letters: Keys  # element `i` holds the eight bytes from byte `i` on
    starts: Starts
    firsts: Offsets  # text `t` has the words from `firsts[t]` to `firsts[t + 1]`


def fold(texts: pa.Array | pa.ChunkedArray, operators: bool = False) -> Folded:
    """With `operators`, each of those is a word, so that formulas that differ in them differ."""
    data, offsets = string_buffers(texts)
    size = int(offsets[-1] - offsets[0])
    letters = np.empty(size * MAX_GROWTH + SLACK, np.uint8)
    starts, firsts = np.empty(size + 1, np.uint32), np.empty(len(offsets), np.int64)
    _fold(data, offsets, _with_operators() if operators else _table(), letters, starts, firsts)
    eights: Keys = np.ndarray(len(letters) - 7, np.uint64, letters, strides=(1,))
    return Folded(eights, starts[: firsts[-1] + 1], firsts)


@cache
def _table() -> Keys:
    table = np.zeros(sys.maxunicode + 1, np.uint64)
    table[:0x20000] = [_entry(chr(point)) for point in range(0x20000)]
    han = np.array(UNSPACED[-1], np.uint64)
    utf8 = "".join(map(chr, UNSPACED[-1])).encode()
    table[han] = np.frombuffer(utf8, "<u4") | np.uint64(4 << 56 | WHOLE_WORD << 60)
    for script in UNSPACED[:-1]:
        entries = table[script.start : script.stop]
        entries[entries >> np.uint64(60) == LETTER] += np.uint64((WHOLE_WORD - LETTER) << 60)
    return table


@cache
def _with_operators() -> Keys:
    table = _table().copy()
    gaps = map(chr, np.flatnonzero(table[:0x10000] == GAP).tolist())
    for mark in (each for each in gaps if each in OPERATORS or unicodedata.category(each) == "Sm"):
        utf8 = unicodedata.normalize("NFKC", mark).encode()[:7]
        table[ord(mark)] = int.from_bytes(utf8, "little") | len(utf8) << 56 | WHOLE_WORD << 60
    for mark in SIGNS:
        table[ord(mark)] = ord(mark) | 1 << 56 | SIGN << 60
    return table


def _entry(character: str) -> int:
    category = unicodedata.category(character)
    if category == "Cf" or ord(character) in ACCENTS:  # invisible or optional
        return ATTACHED << 60
    if category[0] not in "LNM":
        return GAP
    folded = character.casefold()
    if unicodedata.decomposition(character) or folded != character or category == "Mn":
        bare = unicodedata.normalize("NFKD", character).casefold().translate(ACCENTS)
        folded = unicodedata.normalize("NFC", bare)
    utf8 = folded.encode()
    if len(utf8) > 7 or not (utf8 or category[0] == "M"):
        utf8 = character.encode()
    kind = ATTACHED if category[0] == "M" else LETTER
    return int.from_bytes(utf8, "little") | len(utf8) << 56 | kind << 60


@kernel
def _fold(
    data: Bytes, offsets: Offsets, table: Keys, letters: Bytes, starts: Starts, firsts: Offsets
) -> None:
    # Unsigned indexes spare numba its test for negative ones.
    one = np.uint64(1)
    size = words = np.uint64(0)
    for text in range(len(offsets) - 1):
        firsts[text] = words
        at, stop = np.uint64(offsets[text]), np.uint64(offsets[text + 1])
        before = np.uint64(GAP)
        while at < stop:
            byte = data[at]
            at += one
            starts[words] = size
            if byte < 0x80:
                entry = table[byte]
                kind = entry >> np.uint64(60)
                letters[size] = entry
                if kind > LETTER:
                    is_word = kind == WHOLE_WORD
                    if kind == SIGN and before == GAP and at < stop:
                        is_word = table[data[at] & 0x7F] >> np.uint64(60) == LETTER
                        is_word = (is_word and data[at] < 0x80) or data[at] == _OPENING
                    size, words = size + np.uint64(is_word), words + np.uint64(is_word)
                    before = np.uint64(GAP)
                    continue
                # Without branches, which would be mispredicted at every word.
                size += kind
                words += kind & ~before
                before = kind
                continue
            more = 1 if byte < 0xE0 else 2 if byte < 0xF0 else 3
            point = np.int64(byte) & (0x3F >> more)
            for _ in range(more):
                point = (point << 6) | (data[at] & 0x3F)
                at += one
            entry = table[point]
            kind = entry >> np.uint64(60)
            if kind != ATTACHED:
                if kind == WHOLE_WORD or (kind == LETTER and before != LETTER):
                    words += one
                before = kind
            if before != GAP:
                for place in range(np.int64(entry >> np.uint64(56)) & 15):
                    letters[size] = entry >> np.uint64(8 * place)
                    size += one
    starts[words] = size
    firsts[-1] = words


@subkernel
def stir(value: np.uint64) -> np.uint64:
    """One-to-one, and every bit reaches the high and the low half."""
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return value ^ (value >> np.uint64(32))


@subkernel
def hash_letters(letters: Keys, start: int, length: int) -> np.uint64:
    """A 64-bit hash of one letter or more."""
    hashed = np.uint64(0x9E3779B97F4A7C15)
    at, left = np.uint64(start), np.int64(length)
    while left > 8:
        hashed = stir(hashed ^ letters[at])
        at += np.uint64(8)
        left -= np.int64(8)
    return stir(hashed ^ (letters[at] << np.uint64(64 - 8 * left)))
