"""Finds listed words and phrases in texts, at a cost that hardly grows with the list.

A text is cut wherever a word may begin or end. A table holds the hash of each entry up to each of
its own cuts, so a search from one cut goes on only while some entry begins with what it has read.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.text.buffers import Bytes, Flags, Numbers, Offsets, string_buffers
from corpus_assets.text.characters import WORD, character_classes, point_at
from corpus_assets.text.kernel import inlined, kernel

Keys = npt.NDArray[np.uint64]

# Scripts without spaces, in which a word can begin anywhere.
UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3000, 0x9FFF),  # kana, Han
    (0x20000, 0x3FFFF),  # rarer Han
)
HANGUL = (0xAC00, 0xD7A3)
NONE = -1
_FREE = np.uint64(0)
_SEED = np.uint64(0x9E3779B97F4A7C15)


class Phrases(NamedTuple):
    keys: Keys  # a hash table
    entries: npt.NDArray[np.int32]  # beside each key: the entry that ends there, or NONE
    first_bytes: Flags  # those that some entry begins with
    runs_on: Flags


def index_phrases(entries: pa.Array, within_hangul: bool = False) -> Phrases:
    """The entries are distinct, and none is empty."""
    data, offsets = string_buffers(entries)
    first_bytes = np.zeros(256, bool)
    first_bytes[data[offsets[:-1]]] = True
    runs_on = _runs_on(within_hangul)
    keys, ends = _prefixes(data, offsets, runs_on)
    size = 1 << (2 * len(keys)).bit_length()
    phrases = Phrases(
        np.zeros(size, np.uint64), np.full(size, NONE, np.int32), first_bytes, runs_on
    )
    _insert(keys, ends, phrases.keys, phrases.entries)
    return phrases


def find_phrases(texts: pa.Array, phrases: Phrases) -> tuple[Numbers, Numbers]:
    """For each text, how often entries occur in it, and the number of the first or NONE."""
    data, offsets = string_buffers(texts)
    return _find(data, offsets, *phrases)


def count_distinct(texts: pa.Array, phrases: Phrases, enough: int) -> Numbers:
    """For each text, how many different entries occur in it. The search stops at `enough`."""
    data, offsets = string_buffers(texts)
    return _count_distinct(data, offsets, enough, *phrases)


@cache
def _runs_on(within_hangul: bool) -> Flags:
    """By code point. Between two such characters, no word begins or ends."""
    flags: Flags = character_classes() & WORD != 0
    for first, last in (*UNSPACED, HANGUL) if within_hangul else UNSPACED:
        flags[first : last + 1] = False
    return flags


@inlined
def _to_next_cut(
    data: Bytes, at: int, stop: int, runs_on: Flags, key: np.uint64
) -> tuple[np.uint64, int]:
    """The key extended by a word or by one other character, and where that ends."""
    point, at = point_at(data, at)
    key = _extend(key, point)
    if runs_on[point]:
        while at < stop:
            point, after = point_at(data, at)
            if not runs_on[point]:
                break
            key, at = _extend(key, point), after
    return key | np.uint64(1), at


@inlined
def _extend(key: np.uint64, point: np.uint32) -> np.uint64:
    key = (key ^ np.uint64(point)) * np.uint64(0xD6E8FEB86659FD93)
    return key ^ (key >> np.uint64(32))


@inlined
def _slot(keys: Keys, key: np.uint64) -> np.uint64:
    """Where a key is, or would go."""
    mask = np.uint64(len(keys) - 1)
    slot = (key >> np.uint64(1)) & mask
    while keys[slot] != key and keys[slot] != _FREE:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _prefixes(data: Bytes, offsets: Offsets, runs_on: Flags) -> tuple[Keys, Numbers]:
    """The key of each entry up to each of its cuts, and the place of each entry's last."""
    keys, ends = np.empty(offsets[-1] - offsets[0], np.uint64), np.empty(len(offsets) - 1, np.int64)
    count = 0
    for entry in range(len(ends)):
        key, at = _SEED, offsets[entry]
        while at < offsets[entry + 1]:
            key, at = _to_next_cut(data, at, offsets[entry + 1], runs_on, key)
            keys[count] = key
            count += 1
        ends[entry] = count - 1
    return keys[:count], ends


@kernel
def _insert(prefixes: Keys, ends: Numbers, keys: Keys, entries: npt.NDArray[np.int32]) -> None:
    for key in prefixes:
        keys[_slot(keys, key)] = key
    for entry in range(len(ends)):
        entries[_slot(keys, prefixes[ends[entry]])] = entry


@kernel
def _find(
    data: Bytes,
    offsets: Offsets,
    keys: Keys,
    entries: npt.NDArray[np.int32],
    first_bytes: Flags,
    runs_on: Flags,
) -> tuple[Numbers, Numbers]:
    counts, firsts = np.zeros(len(offsets) - 1, np.int64), np.full(len(offsets) - 1, NONE)
    for text in range(len(counts)):
        cut, stop = offsets[text], offsets[text + 1]
        while cut < stop:
            may_match = first_bytes[data[cut]]
            key, cut = _to_next_cut(data, cut, stop, runs_on, _SEED)
            at = cut
            while may_match:
                slot = _slot(keys, key)
                if keys[slot] == _FREE:
                    break
                if entries[slot] != NONE:
                    if not counts[text]:
                        firsts[text] = entries[slot]
                    counts[text] += 1
                if at == stop:
                    break
                key, at = _to_next_cut(data, at, stop, runs_on, key)
    return counts, firsts


@kernel
def _count_distinct(
    data: Bytes,
    offsets: Offsets,
    enough: int,
    keys: Keys,
    entries: npt.NDArray[np.int32],
    first_bytes: Flags,
    runs_on: Flags,
) -> Numbers:
    counts, last_seen_in = np.zeros(len(offsets) - 1, np.int64), np.full(len(keys), NONE)
    for text in range(len(counts)):
        cut, stop = offsets[text], offsets[text + 1]
        while cut < stop and counts[text] < enough:
            may_match = first_bytes[data[cut]]
            key, cut = _to_next_cut(data, cut, stop, runs_on, _SEED)
            at = cut
            while may_match:
                slot = _slot(keys, key)
                if keys[slot] == _FREE:
                    break
                counts[text] += (entries[slot] != NONE) & (last_seen_in[slot] != text)
                last_seen_in[slot] = text
                if at == stop:
                    break
                key, at = _to_next_cut(data, at, stop, runs_on, key)
    return np.minimum(counts, enough)
