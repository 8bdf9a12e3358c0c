"""Permutations that are computed place by place, and the fetching of shards in their order."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Self

import numpy as np

from .arrays import Counts
from .cache import Cache
from .chance import Keys, draw
from .errors import DataError
from .pack import Pack
from .remote import RemotePath, remote

_ROUNDS = 6
BLOCKS, MAX_BLOCK = 32, 8  # a block is at most this part of the shards, and this many


def shuffled(places: Keys, count: int, seed: int, epoch: object) -> Keys:
    """What lies at these places of one permutation of `range(count)`.

    A Feistel network permutes the numbers up to a power of four. Where it leads out of the range,
    it is followed on until it comes back.
    """
    half = np.uint64(max(1, ((count - 1).bit_length() + 1) // 2))
    low = (np.uint64(1) << half) - np.uint64(1)
    values, outside = places.copy(), np.arange(len(places))
    while len(outside):
        left, right = values[outside] >> half, values[outside] & low
        for turn in range(_ROUNDS):
            left, right = right, left ^ (draw(right, seed, f"order {epoch} {turn}") & low)
        values[outside] = left << half | right
        outside = outside[values[outside] >= count]
    return values


def _block_size(shards: int) -> int:
    return min(max(shards // BLOCKS, 1), MAX_BLOCK)


class Blocks:
    """One epoch's order of the shards that hold the rows from `low` to `high`.

    The first block is one shard, so that reading can begin as soon as that is there.
    """

    def __init__(self, starts: Counts, low: int, high: int, seed: int, epoch: int) -> None:
        sizes = np.diff(starts)
        own = np.flatnonzero((starts[:-1] >= low) & (starts[:-1] < high) & (sizes > 0))
        self._shards = own[np.argsort(draw(own.astype(np.uint64), seed, f"shards {epoch}"))]
        self._firsts, self._seed, self._epoch = starts[self._shards], seed, epoch
        self._places = np.append(0, np.cumsum(sizes[self._shards]))  # where each shard begins
        self._cuts = [0, *range(1, len(own), _block_size(len(own))), len(own)]
        self._edges = self._places[self._cuts]

    def rows_at(self, places: Keys) -> Keys:
        mixed = places.astype(np.int64)
        blocks = np.searchsorted(self._edges, mixed, "right") - 1
        for block in np.unique(blocks).tolist():
            (start, stop), at = self._edges[block : block + 2].tolist(), blocks == block
            within = shuffled(
                places[at] - start, stop - start, self._seed, f"{self._epoch}.{block}"
            )
            mixed[at] = start + within
        shards = np.searchsorted(self._places, mixed, "right") - 1
        return np.asarray(self._firsts[shards] + mixed - self._places[shards], np.uint64)

    def around(self, place: int) -> tuple[list[int], range]:
        """Give the shards of the block at a place, and its places."""
        block = int(np.searchsorted(self._edges, place, "right")) - 1
        first, last = list(pairwise(self._cuts))[block]
        return self._shards[first:last].tolist(), range(*self._edges[block : block + 2].tolist())


class Feed:
    """Fetches the shards of a split in the background, for whichever process will read them."""

    def __init__(self, shards: Sequence[list[RemotePath]], cache: Cache) -> None:
        self._shards, self._cache = shards, cache
        self._sizes = [sum(path.file.size for path in own if path.file) for own in shards]
        self._block = sum(sorted(self._sizes)[-_block_size(len(shards)) :])
        self.holds_two_blocks = 2 * self._block <= cache.size
        # A mapped file takes room until it is closed, even once the cache has let go of it.
        share = cache.size // 3 // max(self._sizes, default=1)
        self.most_open = len(shards) if sum(self._sizes) <= cache.size else share
        self.most_open = max(self.most_open, _block_size(len(shards)))

    @classmethod
    def of(cls, pack: Pack, split: str) -> Self | None:
        if not (folder := remote(pack.folder)):
            return None
        shards = [[folder / name for name in each.entry.values()] for each in pack.shards(split)]
        return cls(shards, folder.cache or Cache.of())

    def require_room(self, in_blocks: bool) -> None:
        if (needed := self._block if in_blocks else sum(self._sizes)) > self._cache.size:
            cause, other = "This order reads whole shards", 'build the pack with more "shards"'
            if not in_blocks:
                cause = "This state was saved on a local copy, and draws on all shards at once"
                other = "start a new order"
            raise DataError(
                f"{cause}, so it needs a cache of {needed:,} bytes, and this one holds "
                f"{self._cache.size:,}. Raise cache_size, or {other}."
            )

    def fetch(self, shards: list[int]) -> None:
        def fetch(path: RemotePath) -> None:
            with suppress(DataError, OSError):  # it is raised where the shard is read
                path.hold()

        for path in (path for shard in shards for path in self._shards[shard]):
            if path.file and not self._cache.has(path.file.digest):
                threading.Thread(target=fetch, args=(path,), daemon=True).start()
