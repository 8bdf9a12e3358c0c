"""SageMaker's `Record` messages in RecordIO frames, written and read straight from arrays.

A frame is u32 0xCED7230A, u32 length, the message, and zeros up to a multiple of 4. A side of the
message is four protobuf fields, one inside the other, around its ids as varints:

    features (1) { key (1): "source", value (2) { int32_tensor (7) { values (1): ids } } }
"""

import numpy as np
import numpy.typing as npt

from corpus_assets.schemas.shards import Counts
from corpus_assets.text.buffers import Bytes
from corpus_assets.text.kernel import kernel, subkernel

Ids32 = npt.NDArray[np.uint32]

_MAGIC = 0xCED7230A
_KEYS = np.frombuffer(b"\x0a\x06source\x0a\x06target", np.uint8).reshape(2, 8)
_FIELD_1, _FIELD_2, _FIELD_7 = 0x0A, 0x12, 0x3A
_MOST_AROUND_A_SIDE = 40  # bytes: its key, four tags and lengths, and half of a frame


def encode_records(ids: Ids32, starts: Counts, stops: Counts) -> Bytes:
    """Side `i` is `ids[starts[i]:stops[i]]`; sources and targets take turns."""
    widest = max(1, -(-int(ids.max(initial=0)).bit_length() // 7))
    out = np.empty(widest * len(ids) + _MOST_AROUND_A_SIDE * len(starts), np.uint8)
    return out[: _write_records(ids, starts, stops, out)]


def decode_records(data: Bytes) -> tuple[Ids32, Counts]:
    """The ids of what `encode_records` wrote, flat, and the length of each side."""
    count, sides, sound = _read_records(data, np.empty(0, np.uint32), np.empty(0, np.int64))
    if sound != len(data):
        raise ValueError(f"the record at byte {sound:,} is damaged")
    ids, lengths = np.empty(count, np.uint32), np.empty(sides, np.int64)
    _read_records(data, ids, lengths)
    return ids, lengths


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
            out[frame + i] = _MAGIC >> 8 * i & 0xFF
            out[frame + 4 + i] = (at - frame - 8) >> 8 * i & 0xFF
        while at % 4:
            out[at] = 0
            at += 1
    return at


@subkernel
def _get_varint(data: Bytes, at: int, stop: int) -> tuple[int, int]:
    """The value and where it ends, which is past `stop` if it is cut off."""
    value = 0
    for shift in range(0, 35, 7):
        if at >= stop:
            break
        byte, at = int(np.int64(data[at])), at + 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    return 0, stop + 1


@kernel
def _read_records(data: Bytes, ids: Ids32, lengths: Counts) -> tuple[int, int, int]:
    """Counts ids, sides and sound bytes. Fills the arrays too, unless they are empty."""
    frame = count = sides = 0
    while frame + 8 <= len(data):
        magic = length = 0
        for i in range(4):
            magic |= int(np.int64(data[frame + i])) << 8 * i
            length |= int(np.int64(data[frame + 4 + i])) << 8 * i
        at, end = frame + 8, frame + 8 + length
        if magic != _MAGIC or end + -end % 4 > len(data):
            break
        for _ in range(2):
            at = _get_varint(data, at + 1, end)[1] + 8
            for _ in range(3):
                values, at = _get_varint(data, at + 1, end)
            stop, before = min(at + values, end), count
            while at < stop:
                value, at = _get_varint(data, at, stop)
                if len(ids):
                    ids[count] = value
                count += 1
            if len(lengths):
                lengths[sides] = count - before
            sides += 1
        if at != end:
            break
        frame = end + -end % 4
    return count, sides, frame
