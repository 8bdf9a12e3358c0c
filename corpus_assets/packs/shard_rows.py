"""One shard as numbered rows, whatever its format. Files are opened when they are first needed.

Where a pack has no rows, each document is one. With a source, only its stretches are seen: laid
end to end again for `concat`, and moved to the front of their own rows for `best_fit`.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from .arrays import Counts, Ids, Mask
from .pack import Shard


class Places(NamedTuple):
    """Stretches: where each starts and ends among the rows, and where it starts in the file."""

    starts: Counts
    ends: Counts
    stored: Counts


class ShardRows:
    def __init__(self, shard: Shard, source: str | None) -> None:
        self._shard, self._manifest, self._source = shard, shard.pack.manifest, source
        self._seq_len = self._manifest.seq_len

    def count(self) -> int:
        if self._source is None:
            return self._shard.count_rows()
        if not self._seq_len:
            return len(self._places.starts)
        return -(-int(self._places.ends.max(initial=0)) // self._seq_len)

    def ids(self, row: int) -> Ids:
        return self._row_of(self._ids, row, self._manifest.tokenizer.pad_id)

    def mask(self, row: int) -> Mask:
        if self._mask is not None:
            return self._row_of(self._mask, row, 0)
        start, stop = self._extent(row)
        mask = np.zeros(stop - start, np.uint8)
        mask[: self.boundaries(row)[-1]] = 1
        return mask

    def boundaries(self, row: int) -> Counts:
        return np.append(0, self._within(row).ends)

    def source_length(self, row: int) -> int | None:
        return None if self._source_lengths is None else int(self._source_lengths[row])

    def _extent(self, row: int) -> tuple[int, int]:
        if self._seq_len:
            return row * self._seq_len, (row + 1) * self._seq_len
        return int(self._places.starts[row]), int(self._places.ends[row])

    def _within(self, row: int) -> Places:
        """The parts of stretches that lie in a row, counted from its start."""
        start, stop = self._extent(row)
        starts, ends, stored = self._places
        inside = slice(np.searchsorted(ends, start, side="right"), np.searchsorted(starts, stop))
        clipped = np.maximum(starts[inside], start)
        skipped = clipped - starts[inside]
        return Places(
            clipped - start, np.minimum(ends[inside], stop) - start, stored[inside] + skipped
        )

    def _row_of(self, values: npt.NDArray[Any], row: int, padding: int) -> npt.NDArray[Any]:
        if self._source is None or not self._seq_len:
            return values[slice(*self._extent(row))]
        out = np.full(self._seq_len, padding, values.dtype)
        for start, end, stored in zip(*self._within(row), strict=True):
            out[start:end] = values[stored : stored + end - start]
        return out

    @cached_property
    def _ids(self) -> Ids:
        return self._shard.ids()

    @cached_property
    def _mask(self) -> Mask | None:
        return self._shard.mask()

    @cached_property
    def _own(self) -> Counts | slice:
        """The spans that are of the source."""
        if self._source is None:
            return slice(None)
        import pyarrow.compute as pc  # slow to import, and most trainers name no source

        return np.flatnonzero(pc.equal(self._shard.spans("source")[0], self._source).to_numpy())

    @cached_property
    def _source_lengths(self) -> Counts | None:
        lengths = self._shard.source_lengths()
        return None if lengths is None else lengths[self._own]

    @cached_property
    def _places(self) -> Places:
        stored, lengths = (
            each.to_numpy()[self._own] for each in self._shard.spans("start", "length")
        )
        starts = stored
        if self._source is not None and self._seq_len:
            starts = np.cumsum(lengths) - lengths
            if self._manifest.packing == "best_fit":
                _, firsts, rows = np.unique(stored // self._seq_len, True, True)
                starts += rows * self._seq_len - starts[firsts][rows]
        return Places(starts, starts + lengths, stored)

    def close(self) -> None:
        """Let go of the mapped files, each of which takes a descriptor."""
        for name in ("_ids", "_mask"):
            vars(self).pop(name, None)
