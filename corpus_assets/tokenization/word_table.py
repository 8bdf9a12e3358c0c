"""Splits text as `str.split()` does, and numbers its words in one pass over the bytes.

A word of up to 7 bytes is its own key in the hash table, so most words need no comparison.
"""

from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.text.buffers import Bytes, Offsets, string_buffers, strings_from
from corpus_assets.text.kernel import kernel, subkernel

Slots = npt.NDArray[np.uint64]  # rows of a key and a word's number; key 0 is a free slot
WordNumbers = npt.NDArray[np.int32]

ABSENT = -1

_SHORT = 7
_LONG_FLAG = np.uint64(0xFF << 56)
_ODD = np.uint64(0x9E3779B97F4A7C15)


class WordTable:
    """Words are numbered in the order in which they were first seen."""

    def __init__(self) -> None:
        self._slots: Slots = np.zeros((1 << 12, 2), np.uint64)
        self._spelling, self._ends = np.empty(0, np.uint8), np.zeros(1, np.int64)
        self.size = 0

    def number(
        self, texts: pa.Array, first: int = 0, step: int = 1, *, learn: bool
    ) -> tuple[WordNumbers, Offsets]:
        """The words of `texts[first::step]`, flat, and how many each text has.

        Unless it may `learn`, a word that the table lacks is ABSENT.
        """
        data, offsets = string_buffers(texts)
        starts, stops = offsets[first:-1:step].copy(), offsets[first + 1 :: step].copy()
        size = int((stops - starts).sum())
        if learn and len(self._spelling) < self._ends[self.size] + size:
            self._spelling = _grown(self._spelling, 2 * int(self._ends[self.size]) + size)
        numbers = np.empty((size + len(starts)) // 2, np.int32)
        lengths = np.zeros(len(starts), np.int64)
        row = done = 0
        while row < len(starts):
            if 2 * self.size >= len(self._slots):
                self._slots = _rehashed(self._slots)
            if len(self._ends) <= len(self._slots) // 2:
                self._ends = _grown(self._ends, len(self._slots) // 2 + 1)
            table = (self._slots, self._spelling, self._ends, self.size)
            row, done, self.size = _number_words(
                data, starts, stops, row, *table, learn, numbers, done, lengths
            )
        return numbers[:done], lengths

    def words(self) -> pa.Array:
        return strings_from(self._spelling, self._ends[: self.size + 1])


def _grown(array: npt.NDArray[Any], size: int) -> npt.NDArray[Any]:
    larger = np.empty(size, array.dtype)
    larger[: len(array)] = array
    return larger


# These take no arrays, whose reference counts would cost more than the work.
@subkernel
def _space_width(byte: int, second: int, third: int) -> int:
    """The bytes of the white space character that starts with these, or 0."""
    if byte <= 0x20:
        return 1 if byte >= 0x1C or 0x09 <= byte <= 0x0D else 0
    if byte == 0xC2:
        return 2 if second == 0x85 or second == 0xA0 else 0
    if 0xE1 <= byte <= 0xE3:
        point = (byte & 0x0F) << 12 | (second & 0x3F) << 6 | third & 0x3F
        if 0x2000 <= point <= 0x200A or point in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000):
            return 3
    return 0


@subkernel
def _home(key: np.uint64, slots: int) -> int:
    mixed = (key ^ key >> np.uint64(29)) * _ODD
    return int(np.int64(mixed >> np.uint64(32)) & (slots - 1))


@kernel
def _rehashed(slots: Slots) -> Slots:
    larger = np.zeros((4 * len(slots), 2), np.uint64)
    for old in range(len(slots)):
        if slots[old, 0]:
            slot = _home(slots[old, 0], len(larger))
            while larger[slot, 0]:
                slot = (slot + 1) & (len(larger) - 1)
            larger[slot, 0], larger[slot, 1] = slots[old, 0], slots[old, 1]
    return larger


@kernel
def _number_words(
    data: Bytes,
    starts: Offsets,
    stops: Offsets,
    row: int,
    slots: Slots,
    spelling: Bytes,
    ends: Offsets,
    size: int,
    learn: bool,
    numbers: WordNumbers,
    done: int,
    lengths: Offsets,
) -> tuple[int, int, int]:
    """Stops early once the table is half full, and leaves in `starts` where to go on."""
    while row < len(starts):
        at, stop = starts[row], stops[row]
        while at < stop:
            start, key, width = at, np.uint64(0), 0
            while at < stop:
                byte = data[np.uint64(at)]
                if not 0x20 < byte < 0xC2:
                    if byte == 0x20:
                        width = 1
                        break
                    second, third = data[min(at + 1, stop - 1)], data[min(at + 2, stop - 1)]
                    width = _space_width(byte, second, third)
                    if width:
                        break
                key = (key << np.uint64(8) | key >> np.uint64(56)) ^ np.uint64(byte)
                at += 1
            length = at - start
            at += width
            if not length:
                continue
            if length <= _SHORT:
                key |= np.uint64(length) << np.uint64(56)
            elif length <= 16:
                key = (key * _ODD) >> np.uint64(8) | _LONG_FLAG
            else:  # rotation alone would give long words that repeat themselves one key
                for i in range(start, start + length):
                    key = (key ^ key >> np.uint64(32) ^ np.uint64(data[i])) * _ODD
                key = key >> np.uint64(8) | _LONG_FLAG
            slot, number = _home(key, len(slots)), ABSENT
            while slots[slot, 0]:
                if slots[slot, 0] == key:
                    number = int(np.int64(slots[slot, 1]))
                    if length <= _SHORT:
                        break
                    known, same = ends[number], 0
                    if ends[number + 1] - known == length:
                        while same < length and spelling[known + same] == data[start + same]:
                            same += 1
                    if same == length:
                        break
                    number = ABSENT
                slot = (slot + 1) & (len(slots) - 1)
            if number == ABSENT and learn:
                if 2 * size >= len(slots):
                    starts[row] = start
                    return row, done, size
                number, size = size, size + 1
                slots[slot, 0], slots[slot, 1] = key, number
                ends[size] = ends[number] + length
                for i in range(length):
                    spelling[ends[number] + i] = data[start + i]
            numbers[done] = number
            done += 1
            lengths[row] += 1
        row += 1
    return row, done, size
