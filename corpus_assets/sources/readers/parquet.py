"""Parquet, cut at row groups. Only the columns in use are read."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.sources.io.streams import seekable
from corpus_assets.sources.io.tabular import (
    FIRST_ROWS,
    MOST_BYTES,
    bounded,
    next_batch_size,
    reporting_damage,
    rows_of,
    stored_paths,
)
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.reader import Cut, Reader, Request
from corpus_assets.store.fingerprint import hash_file

STEP_ROWS = 512  # most writers put more in a page, which is loaded whole


def cut_groups(metadata: pq.FileMetaData, batch_bytes: int, length: int, digest: str) -> list[Cut]:
    cuts: list[Cut] = []
    groups: list[int] = []
    size, rows, first = 0, 0, 1
    for index in range(metadata.num_row_groups):
        groups.append(index)
        size += metadata.row_group(index).total_byte_size
        rows += metadata.row_group(index).num_rows
        if size >= batch_bytes or index == metadata.num_row_groups - 1:
            cuts.append(Cut(0, length, digest, size, first, groups, rows))
            groups, size, rows, first = [], 0, 0, first + rows
    return cuts


def _require_single(file: BinaryIO, metadata: pq.FileMetaData, request: Request) -> None:
    """Refuse files that were joined, whose last footer would be held against the first's pages."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    stored = sum(g.column(n).total_compressed_size for g in groups for n in range(g.num_columns))
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        has_room = (
            len(content) > stored + metadata.serialized_size + 12
        )  # its two marks and a length
        if has_room and content.find(b"PAR1PAR1\x15") >= 0:
            raise DataError(
                f"{request.file} is several Parquet files that were joined. Keep them apart, and "
                'name them all in "files".'
            )


class Parquet(Reader):
    extensions = (".parquet", ".pq")
    binary = True

    def confidence(self, head: bytes) -> int:
        return 2 * head.startswith(b"PAR1\x15")

    def cut(self, path: Path, request: Request) -> list[Cut]:
        with path.open("rb") as file, reporting_damage(request, "Parquet"):
            metadata = pq.read_metadata(file)
            _require_single(file, metadata, request)
        return cut_groups(metadata, request.batch_bytes, path.stat().st_size, hash_file(path))

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        with seekable(stream) as source, reporting_damage(request, "Parquet"):
            # What is read ahead of a page is fetched in vain where a limit stops there.
            ahead = min(max(cut.stop // 256, 1 << 14), 1 << 20)
            file = pq.ParquetFile(
                source, buffer_size=ahead, pre_buffer=False, page_checksum_verification=True
            )
            paths = dict.fromkeys(map(".".join, stored_paths(file.schema_arrow, request)))
            groups = range(file.num_row_groups) if cut.groups is None else cut.groups
            batches = _Batches(file, list(groups), list(paths))
            record, count = cut.first_record, FIRST_ROWS
            while (batch := batches.take(count)) is not None:
                rows = rows_of(batch, np.arange(record, record + len(batch)), request)
                record, count = record + len(batch), next_batch_size(rows, request)
                yield from bounded(rows)


class _Batches:
    """Arrow reads a count of rows, whatever their size. So a batch is read in small steps."""

    def __init__(self, file: pq.ParquetFile, groups: list[int], columns: list[str]) -> None:
        self._reader = file.reader
        self._steps = file.iter_batches(FIRST_ROWS, groups, columns, use_threads=False)
        stored = map(file.metadata.row_group, groups)
        widest = max((g.total_byte_size // max(g.num_rows, 1) for g in stored), default=0)
        self._longest_step = max(MOST_BYTES // max(widest, 1), 1)
        self._step = STEP_ROWS

    def take(self, count: int) -> pa.RecordBatch | None:
        """Fewer rows where they come to `MOST_BYTES`, and None at the end."""
        held, size = [], 0
        while count > 0 and size < MOST_BYTES:
            self._reader.set_batch_size(min(count, self._step, self._longest_step))
            if (step := next(self._steps, None)) is None:
                break
            held.append(step)
            count, size = count - len(step), size + step.get_total_buffer_size()
            for column in step.columns:
                if pa.types.is_dictionary(column.type):  # each step comes with a copy of it
                    size -= column.dictionary.get_total_buffer_size()
                    self._step = max(self._step, len(column.dictionary))
        return pa.concat_batches(held) if held[1:] else next(iter(held), None)
