"""Fixed-width rows dealt into buckets on disk, for tasks that see more rows than they may hold.

Each row is written once and read back with its bucket, so sorting by buckets takes linear time.
"""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import numpy.typing as npt

Rows = npt.NDArray[Any]

BUCKET_BYTES = 1 << 24  # what a bucket of a sort should come to
BUFFER_BYTES = 1 << 26
MAX_BUCKETS = 1 << 16


def buckets_for(rows: int, dtype: npt.DTypeLike) -> int:
    return min(rows * np.dtype(dtype).itemsize // BUCKET_BYTES + 1, MAX_BUCKETS)


def range_of(hashes: npt.NDArray[np.uint64], ranges: int) -> npt.NDArray[np.uint64]:
    """Which of so many equal ranges each lies in. Only the upper 32 bits have a say."""
    return (hashes >> np.uint64(32)) * np.uint64(ranges) >> np.uint64(32)


def join_rows(blocks: Iterable[Rows], dtype: npt.DTypeLike) -> Rows:
    """As bytes, since numpy would copy a structure field by field."""
    whole = np.concatenate([np.empty(0, np.uint8), *(block.view(np.uint8) for block in blocks)])
    return whole.view(dtype)


class Spill:
    """A bucket gives its rows in the order in which they came. A few rows never reach the disk."""

    def __init__(self, dtype: npt.DTypeLike, folder: Path) -> None:
        self.dtype, self._folder = np.dtype(dtype), folder
        self._file: IO[bytes] | None = None
        self._held: dict[int, list[Rows]] = {}
        self._held_bytes = 0
        self._written: list[tuple[int, npt.NDArray[np.int64]]] = []  # offset, and buckets' edges

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held = {}
        if self._file:
            self._file.close()

    def add(self, rows: Rows, bucket: int) -> None:
        if len(rows):
            self._held.setdefault(bucket, []).append(rows)
            self._held_bytes += rows.nbytes
        if self._held_bytes > BUFFER_BYTES:
            self._flush()

    def deal(self, rows: Rows, buckets: npt.NDArray[Any]) -> None:
        """Give it many rows at a time: each call costs a step for each bucket."""
        buckets = buckets.astype(np.uint16)
        counts = np.bincount(buckets)
        rows, stops = rows.take(np.argsort(buckets, kind="stable")), np.cumsum(counts)
        for bucket in np.flatnonzero(counts).tolist():
            self.add(rows[stops[bucket] - counts[bucket] : stops[bucket]], bucket)

    def blocks(self, bucket: int) -> Iterator[Rows]:
        """What it has now. Other buckets may be added to meanwhile."""
        held = list(self._held.get(bucket, ()))
        for offset, edges in list(self._written):
            if bucket + 1 < len(edges) and (size := int(edges[bucket + 1] - edges[bucket])):
                assert self._file
                self._file.seek(offset + int(edges[bucket]))
                yield np.frombuffer(self._file.read(size), self.dtype)
        if held:
            yield join_rows(held, self.dtype)

    def read(self, bucket: int) -> Rows:
        return join_rows(self.blocks(bucket), self.dtype)

    def _flush(self) -> None:
        self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        offset, sizes = self._file.seek(0, 2), np.zeros(max(self._held) + 2, np.int64)
        for bucket, blocks in sorted(self._held.items()):
            sizes[bucket + 1] = sum(self._file.write(each.view(np.uint8).data) for each in blocks)
        self._written.append((offset, np.cumsum(sizes)))
        self._held, self._held_bytes = {}, 0


def gathered(blocks: Iterable[Rows], dtype: npt.DTypeLike) -> Iterator[Rows]:
    """The same rows, in blocks of a bucket's size or more."""
    waiting, size = [], 0
    for block in blocks:
        waiting.append(block)
        if (size := size + block.nbytes) >= BUCKET_BYTES:
            yield join_rows(waiting, dtype)
            waiting, size = [], 0
    if size:
        yield join_rows(waiting, dtype)


def by_hash(
    blocks: Iterable[Rows], dtype: npt.DTypeLike, field: str, count: int, folder: Path
) -> Iterator[Rows]:
    """About `count` rows, range by range of a field whose 64 bits are evenly spread."""
    ranges = buckets_for(count, dtype)
    with Spill(dtype, folder) as spill:
        for block in gathered(blocks, dtype):
            spill.deal(block, range_of(block[field], ranges))
        yield from filter(len, map(spill.read, range(ranges)))


def sorted_by(
    blocks: Iterable[Rows], dtype: npt.DTypeLike, field: str, count: int, folder: Path
) -> Iterator[Rows]:
    """The same, in order. Equal rows stay as they came, and in one block."""
    for rows in by_hash(blocks, dtype, field, count, folder):
        yield rows.take(np.argsort(rows[field], kind="stable"))
