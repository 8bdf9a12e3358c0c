"""`parquet`: a table for Hugging Face `datasets`, with lists of int32.

A row has `input_ids`; `seq_lengths`, the lengths of its stretches, which padding follows; and
`loss_mask` where there is one. A pair has `input_ids` for its source and `labels` for its target.
Parquet cannot be mapped, so reading holds a shard's ids in memory.
"""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.formats.files import write_tables
from corpus_assets.formats.format import Entry, Manifest
from corpus_assets.formats.tables import TableFormat
from corpus_assets.schemas.shards import Block, Counts, Shard
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import Ids, Mask


class Parquet(TableFormat):
    version = 2
    rows = True
    masks = True
    pairs = True

    def write(self, shard: Shard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.parquet"}
        tables = (_table(block, shard.seq_len) for block in shard.blocks())
        # Splitting the bytes of ids sets their zeros apart, so they compress faster.
        split = ["input_ids"] if shard.source_lengths is None else ["input_ids", "labels"]
        encodings = {f"{name}.list.element": "BYTE_STREAM_SPLIT" for name in split}
        write_tables(
            tables,
            folder / entry["tokens"],
            use_dictionary=False,
            column_encoding=encodings,
            write_batch_size=1 << 16,
        )
        return entry

    def read(self, folder: Path, entry: Entry, manifest: Manifest) -> Ids:
        found = []
        with pq.ParquetFile(folder / entry["tokens"]) as file:
            names = [name for name in ("input_ids", "labels") if name in file.schema_arrow.names]
            for group in range(file.num_row_groups):
                table = file.read_row_group(group, names, use_threads=False)
                found.append(_flat_ids(table).astype(manifest["dtype"]))
        return np.concatenate(found)

    def read_mask(self, folder: Path, entry: Entry, manifest: Manifest) -> Mask | None:
        path = folder / entry["tokens"]
        if "loss_mask" not in pq.read_schema(path).names:
            return None
        masks = read_table(path, ["loss_mask"])["loss_mask"].chunks
        return np.concatenate([chunk.flatten().to_numpy() for chunk in masks]).view(np.uint8)

    def read_source_lengths(self, folder: Path, entry: Entry, manifest: Manifest) -> Counts | None:
        with pq.ParquetFile(folder / entry["tokens"]) as file:
            if "labels" not in file.schema_arrow.names:
                return None
            batches = file.iter_batches(columns=["input_ids"], use_threads=False)
            lengths = [batch["input_ids"].value_lengths().to_numpy() for batch in batches]
        return np.concatenate(lengths).astype(np.int64)


def _table(block: Block, seq_len: int | None) -> pa.Table:
    ids = block.ids.astype(np.int32)
    if block.source_lengths is not None:
        sources, targets = block.source_lengths, block.lengths - block.source_lengths
        is_target = _is_target(sources, targets)
        sides = _lists(ids[~is_target], sources), _lists(ids[is_target], targets)
        return pa.table(sides, ["input_ids", "labels"])
    sizes = np.full(len(ids) // seq_len, seq_len) if seq_len else block.lengths
    columns = {"input_ids": _lists(ids, sizes), "seq_lengths": _seq_lengths(block, sizes)}
    if block.mask is not None:
        columns["loss_mask"] = _lists(block.mask.view(np.int8), sizes)
    return pa.table(columns)


def _seq_lengths(block: Block, sizes: Counts) -> pa.Array:
    """A stretch that runs over a row's end counts in each row for the part that lies there."""
    row_starts = np.cumsum(sizes) - sizes
    starts = np.union1d(block.starts, row_starts)
    stretch_ends = (block.starts + block.lengths)[
        np.searchsorted(block.starts, starts, "right") - 1
    ]
    rows = np.searchsorted(row_starts, starts, "right") - 1
    lengths = np.minimum(stretch_ends, (row_starts + sizes)[rows]) - starts
    return _lists(lengths.astype(np.int32), np.bincount(rows))


def _lists(values: npt.NDArray[Any], sizes: Counts) -> pa.Array:
    offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, values)


def _is_target(sources: Counts, targets: Counts) -> npt.NDArray[np.bool_]:
    sides = np.tile([False, True], len(sources))
    return np.repeat(sides, np.column_stack([sources, targets]).reshape(-1))


def _flat_ids(table: pa.Table) -> npt.NDArray[Any]:
    sides = [column.combine_chunks() for column in table.columns]
    values: list[npt.NDArray[Any]] = [side.flatten().to_numpy() for side in sides]
    if len(sides) == 1:
        return values[0]
    is_target = _is_target(*(side.value_lengths().to_numpy() for side in sides))
    ids = np.empty(len(is_target), np.int32)
    ids[~is_target], ids[is_target] = values
    return ids


PLUGIN = Parquet()
