"""Turns a shard's plan into a shard, reading each stretch straight into its place in a block.

Memory is one block, and about 80 bytes for each stretch of the plan. Long stretches cost one
read each; many short ones are picked from a mapped encoding in one step.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.packing.placement import Stretches, count_within, groups
from corpus_assets.packing.texts import gather_texts
from corpus_assets.packs.arrays import Counts
from corpus_assets.packs.spans import HASHES, SPANS
from corpus_assets.schemas.fields import Fields
from corpus_assets.schemas.shards import Block, NewShard
from corpus_assets.schemas.tokens import IDS_FILE, MASK_FILE, Vocabulary, map_array, read_index

BLOCK_IDS = 1 << 23
SPANS_AT_ONCE = 1 << 18
MAPPED_INDEXES = 8192  # at once; a process may map some 65,000 files
SHORT = 160  # ids; under this, indexing each id is cheaper than a read for each stretch
MANY = 128  # stretches; under this, mapping a file costs more than it saves


@dataclass(frozen=True)
class Encodings:
    """What a pack's shards are gathered from. Plans number the parts in this order."""

    sources: list[str]  # of each part
    encodings: list[Path]
    pools: list[Path]  # only for a pack of texts
    vocabulary: Vocabulary
    masked: bool
    fields: dict[str, Fields]  # of each source
    columns: dict[str, Any]  # of a pack of texts


def gather(
    stem: str, stretches: Stretches, size: int, seq_len: int | None, stock: Encodings, scratch: Path
) -> NewShard:
    gatherer = _Gatherer(stretches, size, seq_len, stock)

    def texts() -> Iterator[pa.Table]:
        parts = list(zip(stock.sources, stock.encodings, stock.pools, strict=True))
        has_segments = not all(each.is_plain for each in stock.fields.values())
        return gather_texts(stretches, parts, has_segments, scratch)

    return NewShard(
        stem=stem,
        size=size,
        seq_len=seq_len,
        vocabulary=stock.vocabulary,
        masked=stock.masked,
        lengths=gatherer.lengths,
        source_lengths=gatherer.source_lengths,
        blocks=gatherer.blocks,
        spans=gatherer.spans,
        texts=texts,
        fields=stock.fields,
        columns=stock.columns,
    )


def block_edges(
    starts: Counts, ends: Counts, size: int, seq_len: int | None
) -> Iterator[tuple[int, int]]:
    """Cut a shard with these stretches into blocks of whole rows, or else of whole documents."""
    start = 0
    while start < size:
        if seq_len:
            stop = min(start + max(1, BLOCK_IDS // seq_len) * seq_len, size)
        else:
            stop = int(ends[np.searchsorted(starts, start + BLOCK_IDS) - 1])
        yield start, stop
        start = stop


class _Gatherer:
    def __init__(
        self, stretches: Stretches, size: int, seq_len: int | None, stock: Encodings
    ) -> None:
        self._stretches, self._size, self._seq_len, self._stock = stretches, size, seq_len, stock
        self.lengths = stretches["length"].astype(np.int64)
        has_pairs = all(each.is_parallel for each in stock.fields.values())
        self.source_lengths = np.zeros_like(self.lengths) if has_pairs else None
        self._starts = stretches["start"].astype(np.int64)
        self._ends = self._starts + self.lengths
        self._firsts = stretches["offset"].astype(np.int64)  # in each stretch's encoding
        self._encoded: dict[int, int] = {}  # how many ids each part has
        self._index = lru_cache(MAPPED_INDEXES)(read_index)
        for part, at in groups(stretches["part"]):
            index, sequences = self._index(stock.encodings[part]), stretches["sequence"][at]
            lengths = index["length"].to_numpy()
            self._firsts[at] += (np.cumsum(lengths) - lengths)[sequences]
            self._encoded[part] = int(lengths.sum())
            if self.source_lengths is not None:
                self.source_lengths[at] = index["source_length"].to_numpy()[sequences]

    def spans(self) -> Iterator[pa.Table]:
        for first in range(0, len(self._stretches), SPANS_AT_ONCE):
            stretches = self._stretches[first : first + SPANS_AT_ONCE]
            tables, places = [], []
            for part, at in groups(stretches["part"]):
                index = self._index(self._stock.encodings[part])
                names = index.select(["doc_id", "origin"]).take(stretches["sequence"][at])
                source = pa.repeat(self._stock.sources[part], len(at))
                tables.append(names.append_column("source", source))
                places.append(at)
            names = pa.concat_tables(tables).take(np.argsort(np.concatenate(places)))
            columns = {name: names[name] for name in names.column_names}
            columns |= {name: stretches[name] for name in ("start", "length", "offset", "epoch")}
            hashes, as_read = (stretches[name].copy() for name in HASHES)
            columns |= {"hash": hashes, "hash_as_read": pa.array(as_read, mask=as_read == hashes)}
            yield pa.table({name: columns[name] for name in SPANS.names}).cast(SPANS)

    def blocks(self) -> Iterator[Block]:
        for start, stop in block_edges(self._starts, self._ends, self._size, self._seq_len):
            yield self._block(start, stop)

    def _block(self, start: int, stop: int) -> Block:
        inside = slice(
            np.searchsorted(self._ends, start, side="right"), np.searchsorted(self._starts, stop)
        )
        starts = np.maximum(self._starts[inside], start)
        firsts = self._firsts[inside] + starts - self._starts[inside]
        lengths = np.minimum(self._ends[inside], stop) - starts
        starts -= start
        vocabulary = self._stock.vocabulary
        ids = np.full(stop - start, vocabulary.pad_id, vocabulary.dtype)
        mask = np.zeros(stop - start, np.uint8) if self._stock.masked else None
        for part, at in groups(self._stretches["part"][inside]):
            folder, places = self._stock.encodings[part], (firsts[at], starts[at], lengths[at])
            _copy(folder / IDS_FILE, self._encoded[part], *places, ids)
            if mask is not None and (folder / MASK_FILE).exists():
                _copy(folder / MASK_FILE, self._encoded[part], *places, mask)
            elif mask is not None:
                for place, length in zip(starts[at].tolist(), lengths[at].tolist(), strict=True):
                    mask[place : place + length] = 1
        sides = None if self.source_lengths is None else self.source_lengths[inside]
        return Block(ids, mask, starts, lengths, sides)


def _copy(
    path: Path, count: int, firsts: Counts, starts: Counts, lengths: Counts, out: npt.NDArray[Any]
) -> None:
    """Copy stretches of a stored array of `count` values, of the type of `out`, into `out`."""
    if len(lengths) >= MANY and lengths.mean() < SHORT:
        within = count_within(lengths)
        values = map_array(path)[np.repeat(firsts, lengths) + within]
        out[np.repeat(starts, lengths) + within] = values
        return
    width, target = out.itemsize, out.data.cast("B")
    with path.open("rb", buffering=0) as file:
        descriptor = file.fileno()
        header = os.fstat(descriptor).st_size - count * width
        offsets = (header + firsts * width).tolist()
        places = (starts * width).tolist(), ((starts + lengths) * width).tolist()
        read = sum(
            os.preadv(descriptor, [target[start:stop]], offset)
            for offset, start, stop in zip(offsets, *places, strict=True)
        )
    if read != lengths.sum() * width:
        raise DataError(f"{path} was cut short while it was being read. Build again.")
