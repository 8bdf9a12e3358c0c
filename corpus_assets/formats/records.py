"""Writes SageMaker's `Record` messages straight from arrays. `packs.records` has the layout."""

import numpy as np
import numpy.typing as npt

from corpus_assets.packs.arrays import Counts
from corpus_assets.packs.records import MAGIC
from corpus_assets.text.buffers import Bytes
from corpus_assets.text.kernel import kernel, subkernel

Ids32 = npt.NDArray[np.uint32]

_KEYS = np.frombuffer(b"\x0a\x06source\x0a\x06target", np.uint8).reshape(2, 8)
_FIELD_1, _FIELD_2, _FIELD_7 = 0x0A, 0x12, 0x3A
_MOST_AROUND_A_SIDE = 40  # bytes: its key, four tags and lengths, and half of a frame


def encode_records(ids: Ids32, starts: Counts, stops: Counts) -> Bytes:
    """Side `i` is `ids[starts[i]:stops[i]]`; sources and targets take turns."""
    widest = max(1, -(-int(ids.max(initial=0)).bit_length() // 7))
    out = np.empty(widest * len(ids) + _MOST_AROUND_A_SIDE * len(starts), np.uint8)
    return out[: _write_records(ids, starts, stops, out)]


@subkernel
def _width(value: int) -> int:
    return 1 + (value >= 1 << 7) + (value >= 1 << 14) + (value >= 1 << 21) + (value >= 1 << 28)


@subkernel
def _put_varint(out: Bytes, at: int, value: int) -> int:
    while value >= 0x80:
        out[at] = value & 0x7F | 0x80
        at, value = at + 1, value >> 7
    out[at] = value
    return at + 1


@subkernel
def _put_field(out: Bytes, at: int, tag: int, length: int) -> int:
    out[at] = tag
    return _put_varint(out, at + 1, length)


@kernel
def _write_records(ids: Ids32, starts: Counts, stops: Counts, out: Bytes) -> int:
    at = 0
    for first in range(0, len(starts), 2):
        frame, at = at, at + 8
        for side in range(2):
            start, stop = starts[first + side], stops[first + side]
            values = 0
            for i in range(start, stop):
                values += _width(int(np.int64(ids[i])))
            tensor = 1 + _width(values) + values
            value = 1 + _width(tensor) + tensor
            at = _put_field(out, at, _FIELD_1, 8 + 1 + _width(value) + value)
            for i in range(8):
                out[at + i] = _KEYS[side, i]
            at = _put_field(out, at + 8, _FIELD_2, value)
            at = _put_field(out, at, _FIELD_7, tensor)
            at = _put_field(out, at, _FIELD_1, values)
            for i in range(start, stop):
                at = _put_varint(out, at, int(np.int64(ids[i])))
        for i in range(4):
            out[frame + i] = MAGIC >> 8 * i & 0xFF
            out[frame + 4 + i] = (at - frame - 8) >> 8 * i & 0xFF
        while at % 4:
            out[at] = 0
            at += 1
    return at
