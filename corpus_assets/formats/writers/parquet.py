"""`parquet`: a table for Hugging Face `datasets`, with lists of int32.

A row has `input_ids`; `seq_lengths`, the lengths of its stretches; and `loss_mask` where there is
one. With a mask or a `seq_len` it also has `labels`, which is what trainers read. A pair has only
`input_ids` for its source and `labels` for its target.

TRL needs a row to end where its stretches do. So padding is not stored, and reading puts it back.
Parquet cannot be mapped, so reading holds a shard's ids in memory.
"""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.formats.files import write_tables
from corpus_assets.formats.format import NO_LOSS, Entry, Manifest, first_split
from corpus_assets.formats.tables import TableFormat
from corpus_assets.schemas.shards import Block, Counts, Shard, by_source
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import Ids, Mask
from corpus_assets.schemas.verdicts import TRAIN
from corpus_assets.wording import REBASE

_SEQ_LEN = b"seq_len"  # in a file's metadata, where its rows are stored without their padding
_TRAINING = """\
# For TRL's SFTTrainer: SFTConfig(max_length=None, packing=False), with or without padding_free.
# For the Trainer of transformers: DataCollatorWithFlattening"""
_WITH_LABELS = """, or DataCollatorForSeq2Seq to pad.
# Its DataCollatorForLanguageModeling would replace the labels."""


class ParquetFormat(TableFormat):
    version = 4
    rows = True
    masks = True
    pairs = True

    def copies(self, masked: bool, seq_len: int | None) -> int:
        return 2 if masked or seq_len else 1

    def write(self, shard: Shard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.parquet"}
        tables = (_table(block, shard.seq_len) for block in shard.blocks())
        # Splitting the bytes of ids sets their zeros apart, so they compress faster.
        has_labels = shard.source_lengths is not None or shard.masked or shard.seq_len
        split = ["input_ids", "labels"] if has_labels else ["input_ids"]
        encodings = {f"{name}.list.element": "BYTE_STREAM_SPLIT" for name in split}
        write_tables(
            tables,
            folder / entry["tokens"],
            use_dictionary=False,
            column_encoding=encodings,
            write_batch_size=1 << 16,
        )
        return entry

    def join(self, folder: Path, split: str, manifest: Manifest) -> list[Entry]:
        """Refuse new shards that `datasets` could not load together with the old ones."""
        entries = super().join(folder, split, manifest)
        ends = first_split(manifest)[1][0], entries[0], entries[-1]
        first, *others = (pq.read_schema(folder / entry["tokens"]) for entry in ends)
        if any(
            (each.names, _row_length(each)) != (first.names, _row_length(first)) for each in others
        ):
            raise DataError(
                "Nothing was appended, since the pack's old shards have padding, or other columns "
                f"than the new ones. You must {REBASE}",
                "append",
            )
        return entries

    def read(self, folder: Path, entry: Entry, manifest: Manifest) -> Ids:
        found = []
        with pq.ParquetFile(folder / entry["tokens"]) as file:
            names = ["input_ids", "labels"] if _holds_pairs(file.schema_arrow) else ["input_ids"]
            for group in range(file.num_row_groups):
                table = file.read_row_group(group, names, use_threads=False)
                ids = _flat_ids(table, manifest["tokenizer"]["pad_id"])
                found.append(ids.astype(manifest["dtype"]))
        return np.concatenate(found)

    def read_mask(self, folder: Path, entry: Entry, manifest: Manifest) -> Mask | None:
        path = folder / entry["tokens"]
        if "loss_mask" not in pq.read_schema(path).names:
            return None
        return _padded(read_table(path, ["loss_mask"]), 0).view(np.uint8)

    def read_source_lengths(self, folder: Path, entry: Entry, manifest: Manifest) -> Counts | None:
        with pq.ParquetFile(folder / entry["tokens"]) as file:
            if not _holds_pairs(file.schema_arrow):
                return None
            batches = file.iter_batches(columns=["input_ids"], use_threads=False)
            lengths = [batch["input_ids"].value_lengths().to_numpy() for batch in batches]
        return np.concatenate(lengths).astype(np.int64)

    def read_labels(self, folder: Path, entry: Entry) -> npt.NDArray[np.int32] | None:
        path = folder / entry["tokens"]
        if not _labels_documents(pq.read_schema(path)):
            return None
        return _padded(read_table(path, ["labels"]), NO_LOSS)

    def format_version(self, folder: Path, manifest: Manifest) -> int:
        schema = pq.read_schema(folder / first_split(manifest)[1][0]["tokens"])
        return 3 if _row_length(schema) else 2 if _labels_documents(schema) else 1

    def usage(self, manifest: Manifest) -> str:
        sources = manifest["recipe"]["sources"]
        if any("parallel" in sources[name] for name in by_source(manifest["splits"][TRAIN])):
            return super().usage(manifest)
        ending = _WITH_LABELS if manifest["format_version"] > 1 else "."
        return f"{super().usage(manifest)}\n\n{_TRAINING}{ending}"


def _row_length(schema: pa.Schema) -> int:
    """Return the length to which a file's rows must be padded, or 0 where they are whole."""
    return int((schema.metadata or {}).get(_SEQ_LEN, 0))


def _padded(table: pa.Table, padding: int) -> npt.NDArray[Any]:
    """Flatten a table's one column of lists, with the padding that its rows are stored without."""
    chunks = table.column(0).chunks
    values: npt.NDArray[Any] = np.concatenate([chunk.flatten().to_numpy() for chunk in chunks])
    seq_len = _row_length(table.schema)
    if not seq_len or len(values) == seq_len * len(table):
        return values
    sizes = np.concatenate([chunk.value_lengths().to_numpy() for chunk in chunks])
    padded = np.full(seq_len * len(table), padding, values.dtype)
    padded[~_in_second(sizes, seq_len - sizes)] = values
    return padded


def _holds_pairs(schema: pa.Schema) -> bool:
    return "seq_lengths" not in schema.names


def _labels_documents(schema: pa.Schema) -> bool:
    return "labels" in schema.names and not _holds_pairs(schema)


def _table(block: Block, seq_len: int | None) -> pa.Table:
    ids = block.ids.astype(np.int32)
    if block.source_lengths is not None:
        sources, targets = block.source_lengths, block.lengths - block.source_lengths
        is_target = _in_second(sources, targets)
        sides = _lists(ids[~is_target], sources), _lists(ids[is_target], targets)
        return pa.table(sides, ["input_ids", "labels"])
    sizes = np.full(len(ids) // seq_len, seq_len) if seq_len else block.lengths
    starts, seq_lengths = _stretches(block, sizes)
    columns = {"input_ids": ids}
    if block.mask is not None:
        columns["loss_mask"] = block.mask.view(np.int8)
    if block.mask is not None or seq_len:
        columns["labels"] = ids.copy() if block.mask is None else np.where(block.mask, ids, NO_LOSS)
        columns["labels"][starts] = NO_LOSS  # nothing before a document can predict its first token
    if block.lengths.sum() < len(ids):
        gaps = np.append(block.starts[1:], len(ids)) - block.starts - block.lengths
        is_text = ~_in_second(block.lengths, gaps)
        columns = {name: values[is_text] for name, values in columns.items()}
        sizes = np.add.reduceat(seq_lengths.values.to_numpy(), seq_lengths.offsets.to_numpy()[:-1])
    table = pa.table({name: _lists(values, sizes) for name, values in columns.items()})
    table = table.add_column(1, "seq_lengths", seq_lengths)
    return table.replace_schema_metadata({_SEQ_LEN: str(seq_len)}) if seq_len else table


def _stretches(block: Block, sizes: Counts) -> tuple[Counts, pa.Array]:
    """Where they start, and each row's lengths. One that runs over a row's end is cut there."""
    row_starts = np.cumsum(sizes) - sizes
    starts = np.union1d(block.starts, row_starts)
    stretch_ends = (block.starts + block.lengths)[
        np.searchsorted(block.starts, starts, "right") - 1
    ]
    rows = np.searchsorted(row_starts, starts, "right") - 1
    lengths = np.minimum(stretch_ends, (row_starts + sizes)[rows]) - starts
    return starts, _lists(lengths.astype(np.int32), np.bincount(rows))


def _lists(values: npt.NDArray[Any], sizes: Counts) -> pa.Array:
    offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, values)


def _in_second(firsts: Counts, seconds: Counts) -> npt.NDArray[np.bool_]:
    """For runs of two kinds that take turns, with these lengths: which ids are of the second."""
    kinds = np.tile([False, True], len(firsts))
    return np.repeat(kinds, np.column_stack([firsts, seconds]).reshape(-1))


def _flat_ids(table: pa.Table, pad_id: int) -> npt.NDArray[Any]:
    if table.num_columns == 1:
        return _padded(table, pad_id)
    sides = [column.combine_chunks() for column in table.columns]
    values: list[npt.NDArray[Any]] = [side.flatten().to_numpy() for side in sides]
    is_target = _in_second(*(side.value_lengths().to_numpy() for side in sides))
    ids = np.empty(len(is_target), np.int32)
    ids[~is_target], ids[is_target] = values
    return ids
