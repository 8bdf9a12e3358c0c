"""Code points and their classes, for kernels. The classes follow the running Python's Unicode."""

import sys
import unicodedata
from functools import cache

import numpy as np

from corpus_assets.text.buffers import Bytes
from corpus_assets.text.kernel import inlined

UNICODE_VERSION = unicodedata.unidata_version

# Bits of a class. A character with none of the first three is a mark: punctuation or a symbol.
SPACE = 1
LETTER = 2
WORD = 4  # letters, digits, and the combining characters that attach to them
LINE_BREAK = 8  # where str.splitlines breaks


@cache
def character_classes() -> Bytes:
    """The class bits of every code point."""
    characters = np.arange(sys.maxunicode + 1, dtype="<u4").view("<U1")
    classes = np.zeros(len(characters), np.uint8)
    classes[np.strings.isspace(characters)] |= SPACE
    classes[np.strings.isalpha(characters)] |= LETTER
    classes[np.strings.isalnum(characters)] |= WORD
    rest = np.flatnonzero(classes[:0x20000] == 0).tolist()
    classes[[point for point in rest if unicodedata.category(chr(point))[0] == "M"]] |= WORD
    classes[[ord(character) for character in "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"]] |= LINE_BREAK
    return classes


@inlined
def point_at(data: Bytes, at: int) -> tuple[np.uint32, int]:
    """The code point that starts at a byte, and where the next starts."""
    point = np.int64(data[np.uint64(at)])
    at += 1
    if point >= 0x80:
        more = 1 if point < 0xE0 else 2 if point < 0xF0 else 3
        point &= 0x3F >> more
        for _ in range(more):
            point = (point << 6) | (data[np.uint64(at)] & 0x3F)
            at += 1
    return np.uint32(point), at


@inlined
def point_before(data: Bytes, at: int) -> tuple[np.uint32, int]:
    """The code point that ends before a byte, and where it starts."""
    at -= 1
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return point_at(data, at)[0], at
