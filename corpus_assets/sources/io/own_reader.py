"""`read: {call: "module:function"}`: the user's own reader, which yields a dict for each row."""

import json
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout
from typing import Any, BinaryIO

from corpus_assets.errors import CorpusError, DataError
from corpus_assets.sources.io.json_records import Records
from corpus_assets.sources.io.tabular import MOST_ROWS
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.reader import Request
from corpus_assets.sources.rows import cells

FORMAT = "call"


def read(stream: BinaryIO, request: Request) -> Iterator[Rows]:
    """Rows are written as JSON at once, so a function may change and yield one dict again."""
    found, records = request.function, Records(request, at_start=True)
    assert found is not None
    rows, number = None, 0
    while True:
        batch: list[tuple[int, bytes]] = []
        size = 0
        # Standard output is kept for `--json`.
        with redirect_stdout(sys.stderr), found.running() as function:
            rows = rows or _written(function, stream, found.reference)
            while size < request.batch_bytes // 4 + 1 and len(batch) < MOST_ROWS:
                try:
                    if (row := next(rows, None)) is None:
                        break
                except (Exception, SystemExit) as error:
                    cause = error if isinstance(error, CorpusError) else found.failure(error)
                    place = f"{request.file}, row {number + 1:,}"
                    raise DataError(f"{place}: {cause}", found.option) from error
                number, size = number + 1, size + len(row)
                batch.append((number, row))
        if not batch:
            break
        parsed = records.parse((e for e in batch if len(e[1]) <= request.record_bytes), False)
        parsed.rejects.extend(
            request.too_large(n) for n, r in batch if len(r) > request.record_bytes
        )
        yield parsed
    records.require_columns()


def _written(function: Callable[..., Any], stream: BinaryIO, name: str) -> Iterator[bytes]:
    given = function(stream)
    if given is None or isinstance(given, Mapping | str | bytes):
        raise DataError(f'"{name}" returned {type(given).__name__}. It must yield a dict a row.')
    for row in given:
        if not isinstance(row, Mapping):
            raise DataError(f'"{name}" gave {type(row).__name__}. It must yield a dict a row.')
        written = cells.to_json(dict(row))
        if endless := {str(k): v for k, v in row.items() if isinstance(v, float) and math.isinf(v)}:
            written = json.dumps(cells.from_json(written) | endless).encode()
        yield written
