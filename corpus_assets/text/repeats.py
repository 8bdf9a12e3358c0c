"""Finds which stretches of a text repeat, by their 64-bit hashes."""

import numpy as np
import numpy.typing as npt

from corpus_assets.text.buffers import Bytes
from corpus_assets.text.kernel import inlined, subkernel
from corpus_assets.text.scan import Places, characters
from corpus_assets.text.wide import eight_bytes

Keys = npt.NDArray[np.uint64]

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_ROOMY_TABLE = 1 << 16  # slots; a sparser table has fewer collisions, until it outgrows the cache


@inlined
def extend(key: np.uint64, more: np.uint64) -> np.uint64:
    return ((key ^ (key >> np.uint64(29))) + more) * _MULTIPLIER


@inlined
def of_pair(first: np.uint64, second: np.uint64) -> np.uint64:
    """One key for two from `keys_of`, which are mixed well enough to need no multiplication."""
    return (first << np.uint64(23) | first >> np.uint64(41)) + second


@inlined
def up_to_eight(text: Bytes, start: int, stop: int) -> np.uint64:
    """The first bytes of a range, as one number."""
    return np.uint64(eight_bytes(text, start) & _FIRST_BYTES[np.uint64(min(stop - start, 8))])


@subkernel
def keys_of(text: Bytes, starts: Places, stops: Places) -> Keys:
    keys = np.empty(len(starts), np.uint64)
    for i in range(len(starts)):
        start, stop = starts[i], stops[i]
        key = extend(np.uint64(stop - start) * _MULTIPLIER, up_to_eight(text, start, stop))
        at = start + 8
        while at < stop:
            key = extend(key, up_to_eight(text, at, stop))
            at += 8
        keys[i] = key ^ (key >> np.uint64(32))
    return keys


@subkernel
def first_places(keys: Keys) -> npt.NDArray[np.uint32]:
    """For each key, where it first occurs."""
    bits = 4
    while 1 << bits < max(2 * len(keys), min(8 * len(keys), _ROOMY_TABLE)):
        bits += 1
    table = np.full(1 << bits, len(keys), np.uint32)  # so a free slot holds more than any place
    firsts = np.empty(len(keys), np.uint32)
    for i in range(len(keys)):
        slot = (keys[i] * _MULTIPLIER) >> np.uint64(64 - bits)
        first = min(table[slot], np.uint32(i))
        while keys[first] != keys[i]:
            slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
            first = min(table[slot], np.uint32(i))
        table[slot] = firsts[i] = first
    return firsts


@subkernel
def count_repeats(text: Bytes, kinds: Bytes, starts: Places, stops: Places) -> tuple[int, int]:
    """How many of the ranges repeat an earlier one, and their characters."""
    if len(starts) < 2:
        return 0, 0
    firsts = first_places(keys_of(text, starts, stops))
    repeats = size = 0
    for i in range(len(firsts)):
        if firsts[i] != i:
            repeats += 1
            size += characters(kinds, starts[i], stops[i])
    return repeats, size
