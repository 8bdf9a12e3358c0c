"""One document as the quality kernels see it: its UTF-8 bytes, and the class of each.

A loop over characters stalls at every word's end, where the processor guesses wrong. So nothing
is decoded, and each search tests a block of 64 bytes and then visits only what it found.
"""

import numpy as np
import numpy.typing as npt

from corpus_assets.text.buffers import Bytes
from corpus_assets.text.characters import LETTER, LINE_BREAK, SPACE, WORD, point_at
from corpus_assets.text.kernel import inlined, subkernel
from corpus_assets.text.wide import BLOCK, count_bits, lowest_bit, matching

Places = npt.NDArray[np.int32]

FOLLOWS = 16  # one more class bit: this byte is not its character's first
EXACTLY = 0xFF
LOWER_CASE = 0x20  # the bit that an ASCII letter's cases differ in
AT_ONCE = 8  # places, so that the processor seldom guesses wrong how many a block has
LF, CR = map(ord, "\n\r")


@subkernel
def padded(size: int) -> Bytes:
    """An array that wide loads may run past."""
    return np.empty(size + 2 * BLOCK, np.uint8)[:size]


@subkernel
def scan(document: Bytes, classes: Bytes) -> tuple[Bytes, Bytes]:
    """The document between two line feeds, so that each character has neighbours; and classes."""
    text, kinds = padded(len(document) + 2), padded(len(document) + 2)
    text[0] = text[-1] = LF
    copy(document, text[1:])
    for i in range(len(text)):  # arithmetic runs on whole vectors, where a table would not
        byte = text[i]
        letter = is_lower(byte | LOWER_CASE)
        word = letter | between(byte, 0x30, 0x39)
        space = between(byte, 0x09, 0x0D) | between(byte, 0x1C, 0x20)
        line_break = between(byte, 0x0A, 0x0D) | between(byte, 0x1C, 0x1E)
        kinds[i] = space * SPACE | letter * LETTER | word * WORD | line_break * LINE_BREAK
    _classify_beyond_ascii(text, classes, kinds)
    return text, kinds


@inlined
def _classify_beyond_ascii(text: Bytes, classes: Bytes, kinds: Bytes) -> None:
    """Unsigned places spare numba its test for a negative index."""
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for block in range(0, len(text), BLOCK):
        bits = matching(text, block, 0xC0, 0xC0) & first_bits(len(text) - block)
        while bits:
            start = block + lowest_bit(bits)
            at = np.uint64(start)
            bits &= bits - 1
            first, second = np.uint32(text[at]), np.uint32(text[at + one] & 0x3F)
            if first < 0xE0:
                kind = classes[np.uint32((first & 0x1F) << 6 | second)]
            elif first < 0xF0:
                kind = classes[
                    np.uint32((first & 0x0F) << 12 | second << 6 | text[at + two] & 0x3F)
                ]
                kinds[at + two] = kind | FOLLOWS
            else:
                kind = classes[point_at(text, start)[0]]
                kinds[at + two] = kinds[at + three] = kind | FOLLOWS
            kinds[at], kinds[at + one] = kind, kind | FOLLOWS


@subkernel
def scan_with_lf(document: Bytes, classes: Bytes) -> tuple[Bytes, Bytes]:
    """As `scan`, with each CR LF made LF."""
    text, kinds = scan(document, classes)
    if not count(text, 0, len(text), EXACTLY, CR):
        return text, kinds
    size = 0
    for at in range(len(text)):
        if not (text[at] == CR and text[at + 1] == LF and at + 2 < len(text)):
            text[size], kinds[size] = text[at], kinds[at]
            size += 1
    return text[:size], kinds[:size]


@inlined
def between(byte: int, low: int, high: int) -> bool:
    return bool(np.uint8(byte - low) <= np.uint8(high - low))


@inlined
def is_lower(byte: int) -> bool:
    return between(byte, 0x61, 0x7A)


@inlined
def is_upper(byte: int) -> bool:
    return between(byte, 0x41, 0x5A)


@inlined
def copy(source: Bytes, target: Bytes) -> None:
    """Several times faster than numba's assignment to a slice."""
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def first_bits(count: int) -> int:
    return -1 if count >= BLOCK else (1 << count) - 1


@inlined
def count(array: Bytes, start: int, stop: int, mask: int, value: int) -> int:
    """How many bytes of a range have `byte & mask == value`."""
    total = 0
    for at in range(start, stop, BLOCK):
        total += count_bits(matching(array, at, mask, value) & first_bits(stop - at))
    return total


@inlined
def characters(kinds: Bytes, start: int, stop: int) -> int:
    return count(kinds, start, stop, FOLLOWS, 0)


@subkernel
def places(array: Bytes, mask: int, value: int) -> Places:
    """Where `byte & mask == value`."""
    found = np.empty(count(array, 0, len(array), mask, value) + AT_ONCE, np.int32)
    total = 0
    for at in range(0, len(array), BLOCK):
        bits = matching(array, at, mask, value) & first_bits(len(array) - at)
        place = np.uint64(total)
        total += count_bits(bits)
        while bits:
            for _ in range(AT_ONCE):  # what is written past the last bit is overwritten
                found[place] = at + lowest_bit(bits)
                place += np.uint64(1)
                bits &= bits - 1
    return found[:total]


@subkernel
def find(text: Bytes, phrase: bytes, start: int) -> int:
    """Where a short phrase in lower-case ASCII next occurs, in any case; or -1."""
    last = len(phrase) - 1
    for at in range(start, len(text) - last, BLOCK):
        bits = first_bits(len(text) - last - at) & _has(text, at, phrase[0])
        bits &= _has(text, at + last // 2, phrase[last // 2]) & _has(text, at + last, phrase[last])
        if bits:
            for i in range(last):
                bits &= _has(text, at + i, phrase[i])
            if bits:
                return int(at + lowest_bit(bits))
    return -1


@inlined
def _has(text: Bytes, at: int, byte: int) -> int:
    mask = EXACTLY ^ LOWER_CASE if is_lower(byte) else EXACTLY
    return int(matching(text, at, mask, byte & mask))


@inlined
def strip(kinds: Bytes, start: int, stop: int) -> tuple[int, int]:
    """A range without the white space at its ends."""
    while start < stop and kinds[start] & SPACE:
        start += 1
    while start < stop and kinds[stop - 1] & SPACE:
        stop -= 1
    return start, stop


@subkernel
def line_breaks(kinds: Bytes) -> Places:
    """Each line lies between two of these. So does nothing, within a CR LF."""
    return places(kinds, LINE_BREAK | FOLLOWS, LINE_BREAK)
