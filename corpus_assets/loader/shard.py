"""One shard as numbered rows, whatever its format. Files are opened when they are first needed.

Where a pack has no rows, each document is one. With a source, only its stretches are seen: laid
end to end again for `concat`, and moved to the front of their own rows for `best_fit`.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.formats.format import FORMATS, Entry, Manifest
from corpus_assets.formats.growth import current_folder
from corpus_assets.schemas.shards import Counts
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import Ids, Mask

T = TypeVar("T")


class Places(NamedTuple):
    """Stretches: where each starts and ends among the rows, and where it starts in the file."""

    starts: Counts
    ends: Counts
    stored: Counts


class ShardRows:
    def __init__(self, folder: Path, entry: Entry, manifest: Manifest, source: str | None) -> None:
        self._folder, self._entry, self._manifest, self._source = folder, entry, manifest, source
        self._format = FORMATS[manifest["format"]]
        self._seq_len: int | None = manifest["seq_len"]

    def count(self) -> int:
        if not self._seq_len:
            return len(self._places.starts)
        if self._source is not None:
            return -(-int(self._places.ends.max(initial=0)) // self._seq_len)
        counted = self._read(self._format.count_rows)
        return counted or len(self._ids) // self._seq_len

    def ids(self, row: int) -> Ids:
        return self._row_of(self._ids, row, self._manifest["tokenizer"]["pad_id"])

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

    def _read(self, read: Callable[[Path, Entry, Manifest], T]) -> T:
        try:
            return read(current_folder(self._folder, self._manifest), self._entry, self._manifest)
        except (FileNotFoundError, ValueError, EOFError) as error:
            raise DataError(
                f"A file of the shard {self._folder / self._entry['tokens']} is missing or cut "
                f'short ({error}). "corpus verify" says which. Copy or build the pack again.'
            ) from error

    def _spans(self, columns: list[str]) -> pa.Table:
        return self._read(lambda folder, entry, _: read_table(folder / entry["spans"], columns))

    @cached_property
    def _ids(self) -> Ids:
        return self._read(self._format.read)

    @cached_property
    def _mask(self) -> Mask | None:
        return self._read(self._format.read_mask)

    @cached_property
    def _source_lengths(self) -> Counts | None:
        lengths = self._read(self._format.read_source_lengths)
        if lengths is None or self._source is None:
            return lengths
        sources = self._spans(["source"])["source"]
        return lengths[np.flatnonzero(pc.equal(sources, self._source).to_numpy())]

    @cached_property
    def _places(self) -> Places:
        columns = ["start", "length"] + ["source"] * (self._source is not None)
        spans = self._spans(columns)
        if self._source is not None:
            spans = spans.filter(pc.equal(spans["source"], self._source))
        starts = stored = spans["start"].to_numpy()
        lengths = spans["length"].to_numpy()
        if self._source is not None and self._seq_len:
            starts = np.cumsum(lengths) - lengths
            if self._manifest["packing"] == "best_fit":
                _, firsts, rows = np.unique(stored // self._seq_len, True, True)
                starts += rows * self._seq_len - starts[firsts][rows]
        return Places(starts, starts + lengths, stored)

    def close(self) -> None:
        """Let go of the mapped files, each of which takes a descriptor."""
        for name in ("_ids", "_mask"):
            vars(self).pop(name, None)
