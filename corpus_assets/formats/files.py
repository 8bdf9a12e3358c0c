"""The file operations that formats share. Each streams, so none holds a shard in memory."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.packs.arrays import little
from corpus_assets.packs.files import Files
from corpus_assets.packs.manifest import Entry
from corpus_assets.schemas.shards import Block


def write_blocks(
    blocks: Iterable[Block],
    path: Path,
    header: bytes = b"",
    mask_path: Path | None = None,
    mask_header: bytes = b"",
) -> None:
    """Bare little-endian ids after a header, and likewise the mask where it has a path."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("wb"))
        file.write(header)
        if masks := mask_path and stack.enter_context(mask_path.open("wb")):
            masks.write(mask_header)
        for block in blocks:
            file.write(block.ids.astype(little(block.ids.dtype), copy=False).data)
            if masks and block.mask is not None:
                masks.write(block.mask.data)


def write_tables(tables: Iterable[pa.Table], path: Path, **options: Any) -> None:
    """One Parquet file of one or more tables, with bytes that depend on their rows alone."""
    options = {
        "compression": "zstd",
        "compression_level": 1,
        "use_dictionary": ["source"],
        "write_statistics": False,
    } | options
    with ExitStack() as stack:
        writer = None
        for table in tables:
            writer = writer or stack.enter_context(pq.ParquetWriter(path, table.schema, **options))
            writer.write_table(table.combine_chunks())


def join_shards(files: Files, entries: list[Entry], split: str, suffix: str) -> Entry:
    """Write a split's unpadded shards as one file, with spans that count through it."""
    joined = {"tokens": split + suffix, "spans": f"{split}.spans.parquet"}
    with (files.folder / joined["tokens"]).open("wb") as target:
        for entry in entries:
            with files.path(entry["tokens"]).open("rb") as source:
                shutil.copyfileobj(source, target, 1 << 22)
    write_tables(_shifted_spans(files, entries), files.folder / joined["spans"])
    return joined


def _shifted_spans(files: Files, entries: list[Entry]) -> Iterator[pa.Table]:
    end = 0
    for entry in entries:
        shift = end
        with pq.ParquetFile(files.path(entry["spans"])) as file:
            for group in range(file.num_row_groups):
                spans = file.read_row_group(group, use_threads=False)
                end += pc.sum(spans["length"]).as_py()
                yield spans.set_column(0, "start", pc.add(spans["start"], shift))
