"""Parquet, cut at row groups. Only the columns in use are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.schemas.documents import TEXT
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.reader import Cut, Reader, Request
from corpus_assets.store.fingerprint import hash_file


class Parquet(Reader):
    extensions = (".parquet", ".pq")

    def confidence(self, head: bytes) -> int:
        return 2 * head.startswith(b"PAR1\x15")

    def cut(self, path: Path, request: Request) -> list[Cut]:
        with _reporting_damage(request):
            metadata = pq.read_metadata(path)
        length, digest = path.stat().st_size, hash_file(path)
        cuts: list[Cut] = []
        groups: list[int] = []
        size, rows, first = 0, 0, 1
        for index in range(metadata.num_row_groups):
            groups.append(index)
            size += metadata.row_group(index).total_byte_size
            rows += metadata.row_group(index).num_rows
            if size >= request.batch_bytes or index == metadata.num_row_groups - 1:
                cuts.append(Cut(0, length, digest, size, first, groups))
                groups, size, first = [], 0, rows + 1
        return cuts

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        with _reporting_damage(request):
            file = pq.ParquetFile(stream, buffer_size=1 << 20)
            groups = range(file.num_row_groups) if cut.groups is None else cut.groups
            rows = sum(file.metadata.row_group(index).num_rows for index in groups)
            record = cut.first_record
            for batch in file.iter_batches(
                batch_size=min(max(rows * request.batch_bytes // max(cut.size, 1) // 2, 1), 8192),
                row_groups=list(groups),
                columns=list(request.columns),
                use_threads=False,
            ):
                present = file.schema_arrow.names
                columns = {name: _column(batch, name, present, request) for name in request.columns}
                yield request.rows(pa.table(columns), range(record, record + len(batch)), [])
                record += len(batch)


def _column(batch: pa.RecordBatch, name: str, present: list[str], request: Request) -> pa.Array:
    top, *inside = [name] if name in batch.schema.names else name.split(".")
    try:
        column = pc.struct_field(batch[top], inside) if inside else batch[top]
    except (KeyError, pa.ArrowException):
        raise request.lacks(name, present) from None
    try:
        column = column.cast(TEXT)
        column.validate(full=True)
    except pa.ArrowException:
        raise DataError(
            f'Column "{name}" of {request.file} ({column.type}) does not hold UTF-8 text. '
            "Name a column that does."
        ) from None
    return column


@contextmanager
def _reporting_damage(request: Request) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise DataError(
            f"{request.file} is cut off or damaged (Parquet: {error}). Fetch it again."
        ) from None


PLUGIN = Parquet()
