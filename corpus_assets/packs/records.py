"""Reads SageMaker's `Record` messages from RecordIO frames.

A frame is u32 0xCED7230A, u32 length, the message, and zeros up to a multiple of 4. A side of the
message is four protobuf fields, one inside the other, around its ids as varints:

    features (1) { key (1): "source", value (2) { int32_tensor (7) { values (1): ids } } }

Tags and letters are under 128, so the whole message reads as varints, 16 of them before the ids.
"""

import numpy as np
import numpy.typing as npt

from .arrays import Counts, in_second

MAGIC = 0xCED7230A
_BEFORE_IDS = 16
_FRAMES_AT_ONCE = 1 << 15

Bytes = npt.NDArray[np.uint8]
Ids32 = npt.NDArray[np.uint32]


def decode_records(data: Bytes) -> tuple[Ids32, Counts]:
    """Give the ids of all records, flat, and the length of each side."""
    words, starts, at = data[: len(data) // 4 * 4].view("<u4").astype(np.uint32, copy=False), [], 0
    view = words.data
    while at * 4 < len(data):
        is_frame = at + 2 <= len(view) and view[at] == MAGIC
        if not is_frame or (end := at + 2 + -(-view[at + 1] // 4)) > len(view):
            raise _damaged(at * 4)
        starts.append(at)
        at = end
    ids, lengths = [np.empty(0, np.uint32)], [np.empty(0, np.int64)]
    for first in range(0, len(starts), _FRAMES_AT_ONCE):
        frames = np.array(starts[first : first + _FRAMES_AT_ONCE])
        sizes = words[frames + 1].astype(np.int64)
        gaps = np.append(8, np.diff(frames) * 4 - sizes[:-1])
        is_message = in_second(gaps, sizes)
        messages = data[frames[0] * 4 :][: len(is_message)][is_message]
        own, counts = _sides(messages, sizes, frames * 4)
        ids.append(own)
        lengths.append(counts)
    return np.concatenate(ids), np.concatenate(lengths)


def _sides(messages: Bytes, sizes: Counts, frames: Counts) -> tuple[Ids32, Counts]:
    edges = np.append(0, np.flatnonzero(messages < 0x80) + 1)  # between varints, in bytes
    widths, values = np.diff(edges), np.zeros(len(edges), np.uint32)
    for place in range(min(int(widths.max(initial=0)), 5)):
        wide = np.flatnonzero(widths > place)
        values[wide] |= (messages[edges[wide] + place] & 0x7F).astype(np.uint32) << 7 * place
    ends, bounds, is_sound = np.cumsum(sizes), [], np.ones(len(sizes), bool)
    stop = np.searchsorted(edges, ends - sizes)
    for _ in range(2):
        start = np.minimum(stop + _BEFORE_IDS, len(edges) - 1)
        end = edges[start] + values[start - 1]
        stop = np.minimum(np.searchsorted(edges, end), len(edges) - 1)
        is_sound &= edges[stop] == end
        bounds += [start, stop]
    if not (is_sound := is_sound & (end == ends)).all():
        raise _damaged(int(frames[np.argmin(is_sound)]))
    runs = np.diff(np.column_stack(bounds).reshape(-1), prepend=0)
    return values[:-1][in_second(runs[::2], runs[1::2])], runs[1::2]


def _damaged(at: int) -> ValueError:
    return ValueError(f"the record at byte {at:,} is damaged")
