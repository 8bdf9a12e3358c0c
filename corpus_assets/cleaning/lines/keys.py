"""Finds the lines of texts, and gives each a key of 128 bits that only matching lines share."""

import sys
from functools import cache

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.text.buffers import Bytes, Offsets, string_buffers
from corpus_assets.text.characters import point_at, point_before
from corpus_assets.text.kernel import inlined, kernel
from corpus_assets.text.scan import EXACTLY, count
from corpus_assets.text.wide import BLOCK, eight_bytes, lowest_bit, matching

LINE = np.dtype(
    [
        ("high", "<u8"),
        ("low", "<u8"),
        ("row", "<u4"),
        ("start", "<u4"),  # in the bytes of its document
        ("stop", "<u4"),  # past its line break
        ("break_before", "u1"),  # the bytes of the line break before it
        ("is_open", "?"),  # it ends its document without a line break
    ],
    align=True,  # numpy moves 32 bytes at once, and 30 field by field
)
Lines = npt.NDArray[np.void]

_LF, _CR, _ZERO, _TAB, _BLANK, _BACKTICK, _TILDE = map(ord, "\n\r0\t `~")
_MARKERS = tuple(map(np.uint8, b" >-*+.)"))
_SPACE, _DIGIT, _LETTER = 1, 2, 3
_HIGH = np.uint64(0xBF58476D1CE4E5B9)
_LOW = np.uint64(0x94D049BB133111EB)


def lines_of(texts: pa.Array | pa.ChunkedArray, fold_digits: bool) -> Lines:
    """In the order of the text. What may be part of a program or a table is left out: fenced
    blocks, lines that are indented by a tab or four spaces, and those with no letter or digit."""
    data, offsets = string_buffers(texts)
    breaks = _breaks(data, offsets[0], offsets[-1])
    lines = np.zeros(len(breaks) + len(texts), LINE)
    return lines[: _find(data, offsets, breaks, _kinds(), fold_digits, lines)]


@cache
def _kinds() -> Bytes:
    characters = np.arange(0x20000, dtype="<u4").view("<U1")  # later planes have letters alone
    kinds = _SPACE * np.strings.isspace(characters) + _DIGIT * np.strings.isdecimal(characters)
    kinds += _LETTER * np.strings.isalpha(characters)
    rest = 0, sys.maxunicode + 1 - len(kinds)
    return np.pad(kinds.astype(np.uint8), rest, constant_values=_LETTER)


@kernel
def _breaks(data: Bytes, start: int, stop: int) -> Offsets:
    """Where the line feeds are, and then the end. No wide load runs past `stop`."""
    tail, total = stop - (stop - start) % BLOCK, 0
    found = np.full(count(data, start, tail, EXACTLY, _LF) + BLOCK, stop, np.int64)
    for at in range(start, tail, BLOCK):
        bits = matching(data, at, EXACTLY, _LF)
        while bits:
            found[total] = at + lowest_bit(bits)
            total, bits = total + 1, bits & bits - 1
    for at in range(tail, stop):
        if data[at] == _LF:
            found[total] = at
            total += 1
    return found[: total + 1]


@kernel
def _find(
    data: Bytes, offsets: Offsets, breaks: Offsets, kinds: Bytes, fold_digits: bool, lines: Lines
) -> int:
    found = passed = 0
    for row in range(len(offsets) - 1):
        begin, end = offsets[row], offsets[row + 1]
        start, break_before = begin, 0
        fence, fence_mark = 0, 0  # the length and the mark of the one that is open
        while start < end:
            stop = min(breaks[passed], end)
            first, last = _trimmed(data, start, stop, kinds)
            at = _past_markers(data, first, last)
            marks = _fence_marks(data, at, last)
            if fence:
                if marks >= fence and at + marks == last and data[at] == fence_mark:
                    fence = 0
            elif marks:
                fence, fence_mark = marks, data[at]
            elif _is_prose(data, start, first, last, kinds):
                high, low = _key(data, first, last, kinds, fold_digits)
                line = lines[found]
                line["high"], line["low"], line["row"] = high, low, row
                line["start"], line["stop"] = start - begin, min(stop + 1, end) - begin
                line["break_before"], line["is_open"] = break_before, stop == end
                found += 1
            passed += stop < end
            start, break_before = stop + 1, 1 + (start < stop and data[stop - 1] == _CR)
    return found


@inlined
def _past_markers(data: Bytes, at: int, last: int) -> int:
    """Pass the marks of quotes and list items, behind which a fence may stand."""
    while at < last and (data[at] in _MARKERS or _ZERO <= data[at] <= _ZERO + 9):
        at += 1
    return at


@inlined
def _fence_marks(data: Bytes, first: int, last: int) -> int:
    """Count the marks of a Markdown fence. A line with more of them later is no fence."""
    if last - first < 3 or (data[first] != _BACKTICK and data[first] != _TILDE):
        return 0
    at = first
    while at < last and data[at] == data[first]:
        at += 1
    for later in range(at, last):
        if data[later] == data[first]:
            return 0
    return at - first if at - first >= 3 else 0


@inlined
def _is_prose(data: Bytes, start: int, first: int, last: int, kinds: Bytes) -> bool:
    indent = 0
    for at in range(start, first):
        indent += 4 * (data[at] == _TAB) + (data[at] == _BLANK)
    while indent < 4 and first < last:
        point, first = point_at(data, first)
        if kinds[point] >= _DIGIT:
            return True
    return False


@inlined
def _trimmed(data: Bytes, start: int, stop: int, kinds: Bytes) -> tuple[int, int]:
    while start < stop:
        point, after = point_at(data, start)
        if kinds[point] != _SPACE:
            break
        start = after
    while start < stop:
        point, before = point_before(data, stop)
        if kinds[point] != _SPACE:
            break
        stop = before
    return start, stop


@inlined
def _key(
    data: Bytes, at: int, stop: int, kinds: Bytes, fold_digits: bool
) -> tuple[np.uint64, np.uint64]:
    """Takes in seven bytes at a time, or when folding, two code points, behind a leading 1."""
    high, low, one = _HIGH, _LOW, np.uint64(1)
    in_number = False
    while at < stop:
        word = one
        if fold_digits:
            while at < stop and not word >> np.uint64(42):
                point, at = point_at(data, at)
                was_in_number, in_number = in_number, kinds[point] == _DIGIT
                if not (in_number and was_in_number):
                    word = word << np.uint64(21) | np.uint64(_ZERO if in_number else point)
            if word == one:  # only the rest of a number was left
                break
        else:
            size = min(7, stop - at)
            word <<= np.uint64(8 * size)
            if at + 8 <= len(data):
                word |= eight_bytes(data, at) & (word - one)
            else:
                for place in range(size):
                    word |= np.uint64(data[at + place]) << np.uint64(8 * place)
            at += 7
        high, low = _mix(high ^ word, _HIGH), _mix(low + word, _LOW)
    return _mix(high ^ low, _HIGH), low


@inlined
def _mix(value: np.uint64, multiplier: np.uint64) -> np.uint64:
    value = (value ^ value >> np.uint64(31)) * multiplier
    value = (value ^ value >> np.uint64(29)) * multiplier
    return value ^ value >> np.uint64(32)
