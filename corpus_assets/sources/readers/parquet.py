"""Parquet, cut at row groups. Only the columns in use are read."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow.parquet as pq

from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.reader import Cut, Reader, Request
from corpus_assets.sources.streams import seekable
from corpus_assets.sources.tabular import (
    FIRST_ROWS,
    next_batch_size,
    reporting_damage,
    rows_of,
    stored_paths,
)
from corpus_assets.store.fingerprint import hash_file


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


class Parquet(Reader):
    extensions = (".parquet", ".pq")
    binary = True

    def confidence(self, head: bytes) -> int:
        return 2 * head.startswith(b"PAR1\x15")

    def cut(self, path: Path, request: Request) -> list[Cut]:
        with path.open("rb") as file, reporting_damage(request, "Parquet"):
            metadata = pq.read_metadata(file)
        return cut_groups(metadata, request.batch_bytes, path.stat().st_size, hash_file(path))

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        with seekable(stream) as source, reporting_damage(request, "Parquet"):
            # What is read ahead of a page is fetched in vain where a limit stops there.
            ahead = min(max(cut.stop // 256, 1 << 14), 1 << 20)
            file = pq.ParquetFile(
                source, buffer_size=ahead, pre_buffer=False, page_checksum_verification=True
            )
            paths = dict.fromkeys(map(".".join, stored_paths(file.schema_arrow, request)))
            record = cut.first_record
            groups = range(file.num_row_groups) if cut.groups is None else cut.groups
            for batch in file.iter_batches(
                FIRST_ROWS, list(groups), list(paths), use_threads=False
            ):
                rows = rows_of(batch, np.arange(record, record + len(batch)), request)
                file.reader.set_batch_size(next_batch_size(rows, request))
                yield rows
                record += len(batch)


PLUGIN = Parquet()
