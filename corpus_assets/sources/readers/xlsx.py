"""A workbook: each sheet is a table, as CSV is. A cell is text, or null where it is empty.

Among documents, a workbook that has no column of text is one document itself.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from corpus_assets.extras import require_extra
from corpus_assets.sources.crawl import pages
from corpus_assets.sources.documents import parsing, reading
from corpus_assets.sources.documents.document import NoDocument
from corpus_assets.sources.io import numbered
from corpus_assets.sources.io.csv_dialect import HEAD_RECORDS
from corpus_assets.sources.io.tabular import bounded, rows_of
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import Claim, Cut, Reader, ReadOptions, Request
from corpus_assets.sources.rows import cells

Sheet = list[list[str]]


class Xlsx(Reader):
    extensions = (".xlsx", ".xlsm", ".xls", ".ods")
    binary = True
    is_document = True

    def confidence(self, head: bytes) -> int:
        return 2 * reading.is_office(head, b"xl")

    def claim(self, extension: str, head: bytes, options: ReadOptions) -> Claim:
        """Leave alone the CSV that many programs export under a workbook's name."""
        is_binary = not head or b"\0" in head or extension != ".xls"
        return super().claim(extension * is_binary, head, options)

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        require_extra("documents", request.file)
        try:
            sheets = parsing.parsed("workbook", parsing.content_of(stream))
            if not (sheets := {n: rows for n, rows in sheets.items() if any(map(any, rows))}):
                raise NoDocument("no_text", "its sheets are empty")
        except NoDocument as why:
            yield request.only([reading.rejected(request, 0, why)])
            return
        wanted = [c for c in request.columns if c != cells.WHOLE_ROW and not request.may_lack(c)]
        headers = {name: _header(rows, wanted) for name, rows in sheets.items()}
        if not any(headers.values()):
            if request.selection.is_lenient and wanted == ["text"]:
                text = "\n\n".join(f"# {name}\n\n{_written(rows)}" for name, rows in sheets.items())
                yield from pages.as_rows([pages.Capture(0, text)], request, reading.COLUMNS)
                return
            head = next(iter(sheets.values()))[:HEAD_RECORDS]
            names = list(filter(None, max(head, key=lambda row: sum(map(bool, row)))))
            raise request.lacks(next(c for c in wanted if not cells.first_step(c, names)), names)
        for name, rows in sheets.items():
            own = replace(request, file=f"{request.file}/{name}") if len(sheets) > 1 else request
            if header := headers[name]:
                yield from _table(rows, *header, own)
            else:
                yield own.only([Reject(own.file, 0, "file.unsupported", "it has other columns")])


def _header(rows: Sheet, wanted: list[str]) -> tuple[int, list[str]] | None:
    """Return how many rows come before the data, and the names of the columns."""
    if numbered.are_places(wanted, _head(rows)):
        return 0, numbered.place_names(len(rows[0]))
    for number, row in enumerate(rows[:HEAD_RECORDS], 1):
        names = [cell.strip() for cell in row]
        if any(names) and all(cells.first_step(column, names) for column in wanted):
            return number, names
    return None


def _head(rows: Sheet) -> Sheet:
    return [[cell.strip() for cell in row] for row in islice(filter(any, rows), HEAD_RECORDS)]


def _table(rows: Sheet, start: int, names: list[str], request: Request) -> Iterator[Rows]:
    filled = [at for at in range(start, len(rows)) if any(rows[at])]
    if not start and numbered.begins_with_names(_head(rows)):
        yield request.only([Reject(request.file, filled.pop(0) + 1, *numbered.LOOKS_LIKE_A_HEADER)])
    columns = {
        name: cells.text_array([rows[at][names.index(name)] or None for at in filled])
        for name in filter(None, names)
    }
    yield from bounded(rows_of(pa.record_batch(columns), np.array(filled, np.int64) + 1, request))


def _written(rows: Sheet) -> str:
    used = [at for at, column in enumerate(zip(*rows, strict=True)) if any(column)]
    lines = (" | ".join(" ".join(row[at].split()) for at in used) for row in rows if any(row))
    return "\n".join(line.rstrip(" |") for line in lines)
