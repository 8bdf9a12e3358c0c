"""From the batches of a format that has a schema to rows."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.schemas.documents import TEXT
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import Request
from corpus_assets.sources.rows import cells

FIRST_ROWS = 4
MOST_ROWS = 1 << 15
MOST_BYTES = 8 << 20  # in a batch of several rows, however short the rows before them were
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())


def stored_paths(schema: pa.Schema, request: Request) -> list[list[str]]:
    """For each column in use, the names that lead to it as far as the schema tells."""
    paths = []
    for column in request.columns:
        if column == cells.WHOLE_ROW:
            paths += [[name] for name in schema.names]
            continue
        if request.may_lack(column) and cells.first_step(column, schema.names) is None:
            continue
        names: list[str] = []
        kind, rest = pa.struct(schema), column
        while rest and pa.types.is_struct(kind):
            if (step := cells.first_step(rest, kind.names)) is None:
                raise request.lacks(column, [".".join([*names, name]) for name in kind.names])
            names.append(step[0])
            kind, rest = kind.field(kind.names.index(step[0])).type, step[1]
        paths.append(names)
    return paths


def rows_of(batch: pa.RecordBatch, records: npt.NDArray[np.int64], request: Request) -> Rows:
    """A row whose text is not UTF-8 is rejected, and the others are read."""
    try:
        return request.rows(_selected(batch, request), records, [])
    except (pa.ArrowInvalid, UnicodeDecodeError):
        batch.validate()
    sound: list[int] = []
    rejects = []
    for row, record in enumerate(records.tolist()):
        try:
            _selected(batch.take([row]), request)
            sound.append(row)
        except (pa.ArrowInvalid, UnicodeDecodeError):
            rejects.append(Reject(request.file, record, "bad_row.encoding", "it is not UTF-8"))
    kept = np.array(sound, np.int64)
    return request.rows(_selected(batch.take(kept), request), records[kept], rejects)


def next_batch_size(last: Rows, request: Request) -> int:
    """A file's own sizes count a repeated value once, so batches start small and tell the rest."""
    count = len(last.records) + len(last.rejects)
    fits = count * request.batch_bytes // max(last.table.nbytes, 1) // 2
    return max(min(fits, 16 * count, MOST_ROWS), 1)


def bounded(rows: Rows) -> Iterator[Rows]:
    """The rows, halved until no batch is over `MOST_BYTES`."""
    if len(rows.records) < 2 or rows.table.nbytes <= MOST_BYTES:
        yield rows
        return
    half = len(rows.records) // 2
    for some, is_late in ((slice(half), False), (slice(half, None), True)):
        rejects = [r for r in rows.rejects if (r.record > rows.records[half]) == is_late]
        yield from bounded(Rows(rows.table[some], rows.files[some], rows.records[some], rejects))


def _selected(batch: pa.RecordBatch, request: Request) -> pa.Table:
    columns = {}
    for path in request.columns:
        if (column := cells.select(batch, path)) is None:
            if not request.may_lack(path):
                raise request.lacks(path, batch.schema.names)
            column = pa.nulls(len(batch), TEXT)
        column.validate(full=True)
        column = cells.plain(column)
        columns[path] = column.cast(TEXT) if column.type in (*_BYTES, pa.string_view()) else column
    return pa.table(columns)


@contextmanager
def reporting_damage(request: Request, format: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        if type(error) not in (pa.ArrowInvalid, OSError) or getattr(error, "errno", None):
            raise
        raise request.damaged(f"{format}: {str(error).strip()}") from None
