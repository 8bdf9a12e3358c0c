"""`parquet`: a table for Hugging Face `datasets`, with lists of int32.

A row has `input_ids`; `seq_lengths`, the lengths of its stretches; and `loss_mask` where there is
one. With a mask or a `seq_len` it also has `labels`, which is what trainers read. A pair has only
`input_ids` for its source and `labels` for its target.

TRL needs a row to end where its stretches do. So padding is not stored, and reading puts it back.
"""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.formats.files import write_tables
from corpus_assets.formats.tables import TableFormat
from corpus_assets.packs.arrays import NO_LOSS, Counts, in_second
from corpus_assets.packs.layouts import Parquet
from corpus_assets.packs.manifest import TRAIN, Entry, Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.schemas.shards import Block, NewShard
from corpus_assets.wording import REBASE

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

    def write(self, shard: NewShard, folder: Path) -> Entry:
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

    def join(self, pack: Pack, split: str) -> list[Entry]:
        """Refuse new shards that `datasets` could not load together with the old ones."""
        shards = pack.shards(split)
        schemas = (pq.read_schema(each.path) for each in (pack.shards()[0], shards[0], shards[-1]))
        if len({(*each.names, Parquet.row_length(each)) for each in schemas}) > 1:
            raise DataError(
                "Nothing was appended, since the pack's old shards have padding, or other columns "
                f"than the new ones. You must {REBASE}",
                "append",
            )
        return super().join(pack, split)

    def format_version(self, pack: Pack) -> int:
        schema = pq.read_schema(pack.shards()[0].path)
        labels_documents = "labels" in schema.names and not Parquet.holds_pairs(schema)
        return 3 if Parquet.row_length(schema) else 2 if labels_documents else 1

    def usage(self, manifest: Manifest) -> str:
        pairs = set(manifest.recipe.sources_with("parallel"))
        if pairs & manifest.splits[TRAIN].by_source("tokens").keys():
            return super().usage(manifest)
        ending = _WITH_LABELS if manifest.format_version > 1 else "."
        return f"{super().usage(manifest)}\n\n{_TRAINING}{ending}"


def _table(block: Block, seq_len: int | None) -> pa.Table:
    ids = block.ids.astype(np.int32)
    if block.source_lengths is not None:
        sources, targets = block.source_lengths, block.lengths - block.source_lengths
        is_target = in_second(sources, targets)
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
        is_text = ~in_second(block.lengths, gaps)
        columns = {name: values[is_text] for name, values in columns.items()}
        sizes = np.add.reduceat(seq_lengths.values.to_numpy(), seq_lengths.offsets.to_numpy()[:-1])
    table = pa.table({name: _lists(values, sizes) for name, values in columns.items()})
    table = table.add_column(1, "seq_lengths", seq_lengths)
    return table.replace_schema_metadata({Parquet.SEQ_LEN: str(seq_len)}) if seq_len else table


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
