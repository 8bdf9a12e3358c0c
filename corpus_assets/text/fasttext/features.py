"""Kernels that find the rows of a model that fastText would add up for a text.

Each known word has a row. Runs of words, and runs of characters in a word, are hashed to buckets,
whose rows follow those of the words.
"""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from corpus_assets.text.buffers import Bytes, Numbers, Offsets
from corpus_assets.text.kernel import inlined, kernel, subkernel

ENTRY_TAIL = 10  # after a word of the dictionary: a zero, a count, and whether it is a label

_END = np.frombuffer(b"</s>", np.uint8)
_END_TAIL = int.from_bytes(b"</s>")
_LABEL = np.frombuffer(b"__label__", np.uint8)
_OPEN, _CLOSE = b"<>"
_FNV_START, _FNV_PRIME = 2166136261, 16777619
_RUN_FACTOR = 116049371

Floats = npt.NDArray[Any]
Buckets = npt.NDArray[np.int32]

ALL_BUCKETS: Buckets = np.empty(0, np.int32)  # for a model that was not pruned


class Features(NamedTuple):
    words: int
    buckets: int
    longest_run: int  # of words
    shortest_subword: int
    longest_subword: int


@inlined
def _mix(hashed: int, byte: Any) -> int:
    """FNV-1a, but with the byte taken as signed."""
    return ((hashed ^ np.int64(np.int8(byte))) * _FNV_PRIME) & 0xFFFFFFFF  # type: ignore[return-value]


@inlined
def _is_space(byte: int) -> bool:
    return byte <= 32 and (byte == 32 or 9 <= byte <= 13 or byte == 0)


@inlined
def _opens_with(data: Bytes, start: int, stop: int, opening: Bytes) -> bool:
    if stop - start < len(opening):
        return False
    at = 0
    while at < len(opening) and data[start + at] == opening[at]:
        at += 1
    return at == len(opening)


@kernel
def find_entries(data: Bytes, count: int) -> Offsets:
    """Where each entry starts, and the last one ends. That is past the data where it is cut."""
    starts = np.zeros(min(count, len(data) // ENTRY_TAIL + 1) + 1, np.int64)
    at = 0
    for entry in range(1, len(starts)):
        while at < len(data) and data[at]:
            at += 1
        at += ENTRY_TAIL
        starts[entry] = at
    return starts


@kernel
def index_words(dictionary: Bytes, starts: Offsets) -> Numbers:
    """A hash table with open addressing, in which an empty slot holds -1.

    A slot has an entry's number and start, in 32 bits each, and its tail: its last eight bytes.
    """
    size = 2
    while size < 2 * len(starts):
        size *= 2
    slots = np.full((size, 2), -1, np.int64)
    for entry in range(len(starts)):
        hashed, tail, at = _FNV_START, 0, starts[entry]
        while dictionary[at]:
            hashed, tail = _mix(hashed, dictionary[at]), tail << 8 | dictionary[at]
            at += 1
        slot = hashed & (size - 1)
        while slots[slot, 0] >= 0:
            slot = (slot + 1) & (size - 1)
        slots[slot, 0], slots[slot, 1] = entry << 32 | starts[entry], tail
    return slots


@inlined
def _look_up(
    data: Bytes, start: int, stop: int, hashed: int, tail: int, dictionary: Bytes, slots: Numbers
) -> int:
    """The word's entry, or -1. No word holds a zero, so its tail alone tells a short one."""
    slot = np.uint64(hashed & (len(slots) - 1))
    while slots[slot, 0] >= 0:
        if slots[slot, 1] == tail:
            if stop - start < 8:
                break
            at, known = np.uint64(start), np.uint64(slots[slot, 0] & 0xFFFFFFFF)
            while at < np.uint64(stop) and data[at] == dictionary[known]:
                at += np.uint64(1)
                known += np.uint64(1)
            if at == np.uint64(stop) and dictionary[known] == 0:
                break
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slots[slot, 0] >> 32  # type: ignore[no-any-return]


@subkernel
def _add_rows(table: Floats, rows: Numbers, count: int, total: Floats) -> None:
    """Rows are gathered many at a time, so that their cache misses overlap."""
    if len(total) == 1:
        single = total[0]
        for at in range(count):
            single += table[rows[at], 0]
        total[0] = single
    else:
        for at in range(count):
            row = rows[at]
            for column in range(len(total)):
                total[column] += table[row, column]


@inlined
def _note(row: int, count: int, table: Floats, rows: Numbers, total: Floats) -> int:
    """Count a row, unless it is -1. That is hard to foresee, so nothing branches on it."""
    place, is_row = count & (len(rows) - 1), row >= 0
    rows[place] = row
    if place + is_row == len(rows):
        _add_rows(table, rows, len(rows), total)
    return count + is_row


@inlined
def _row_of(bucket: Any, features: Features, kept: Buckets) -> int:
    """A bucket's row, or -1 where it was pruned."""
    row = kept[bucket] if len(kept) else np.int64(bucket)
    return features.words + row if row >= 0 else -1  # type: ignore[return-value]


@inlined
def _note_subwords(
    data: Bytes,
    start: int,
    stop: int,
    features: Features,
    kept: Buckets,
    count: int,
    table: Floats,
    rows: Numbers,
    total: Floats,
) -> int:
    """Of the word between `<` and `>`, which stand at `start - 1` and at `stop`."""
    for first in range(start - 1, stop):
        if first >= start and data[first] & 0xC0 == 0x80:
            continue
        hashed, at, length = _FNV_START, first, 0
        while at <= stop and length < features.longest_subword:
            hashed = _mix(hashed, _OPEN if at < start else _CLOSE if at == stop else data[at])
            at += 1
            while at < stop and data[at] & 0xC0 == 0x80:
                hashed = _mix(hashed, data[at])
                at += 1
            length += 1
            if length >= features.shortest_subword and (length > 1 or first >= start):
                bucket = np.uint32(hashed) % np.uint32(features.buckets)
                count = _note(_row_of(bucket, features, kept), count, table, rows, total)
    return count


@kernel
def sum_rows(
    data: Bytes,
    offsets: Offsets,
    features: Features,
    dictionary: Bytes,
    slots: Numbers,
    kept: Buckets,
    table: Floats,
    totals: Floats,
) -> Numbers:
    """Add each text's rows of `table` to its row of `totals`, in fastText's order, and count them.

    A text ends with the word `</s>`: its own first one, or else one that is put after it.
    """
    counts = np.zeros(len(offsets) - 1, np.int64)
    longest = 0
    for text in range(len(counts)):
        longest = max(longest, offsets[text + 1] - offsets[text])
    hashes, rows = np.empty(longest // 2 + 2, np.int32), np.empty(1024, np.int64)
    end_hash = _FNV_START
    for byte in _END:
        end_hash = _mix(end_hash, byte)
    end_row = _look_up(_END, 0, len(_END), end_hash, _END_TAIL, dictionary, slots)

    for text in range(len(counts)):
        at, stop, total = offsets[text], offsets[text + 1], totals[text]
        count = words = 0
        while at < stop:
            start, hashed, tail = at, _FNV_START, 0
            while at < stop and not _is_space(data[np.uint64(at)]):
                hashed, tail = _mix(hashed, data[np.uint64(at)]), tail << 8 | data[np.uint64(at)]
                at += 1
            if at > start:
                if tail == _END_TAIL:
                    break
                row = _look_up(data, start, at, hashed, tail, dictionary, slots)
                if row < features.words and (row >= 0 or not _opens_with(data, start, at, _LABEL)):
                    count = _note(row, count, table, rows, total)
                    if features.longest_subword > 0:
                        count = _note_subwords(
                            data, start, at, features, kept, count, table, rows, total
                        )
                    hashes[words] = hashed
                    words += 1
            at += 1
        if 0 <= end_row < features.words:
            count = _note(end_row, count, table, rows, total)
        hashes[words] = end_hash
        for first in range(words):
            run = np.int64(hashes[first])
            for last in range(first + 1, min(words + 1, first + features.longest_run)):
                run = run * _RUN_FACTOR + hashes[last]
                bucket = np.uint64(run) % np.uint64(features.buckets)
                count = _note(_row_of(bucket, features, kept), count, table, rows, total)
        _add_rows(table, rows, count & (len(rows) - 1), total)
        counts[text] = count
    return counts
