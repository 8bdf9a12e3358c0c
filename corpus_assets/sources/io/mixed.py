"""In a folder of documents, a file that cannot be read is a row of the ledger, and stops nothing.

A folder, a glob or an archive is such a one if it has a PDF, an office file, a book, a notebook or
mail. Among a dataset's files the same fault stops the build, since it means that data is missing.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from corpus_assets.errors import DataError
from corpus_assets.sources.io.names import extension_of
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import READERS, MissingColumn, Refused, Request

UNSUPPORTED = "file.unsupported"
_OF_ANY_DRIVE = ("text", "csv", "tsv", "json", "jsonl")  # the formats that need not be data
_OF_DATASETS = (".jsonl", ".ndjson")


@dataclass(frozen=True)
class Excuse(Reject):
    """A file that is passed over, with the error that it would be among a dataset's files."""

    error: DataError | None = None


def excuse(file: str, error: DataError) -> Excuse:
    if isinstance(error, MissingColumn):
        return Excuse(file, 0, UNSUPPORTED, f'it has no column "{error.column}"', error=error)
    assert isinstance(error, Refused)
    said = re.search(r" ((?:is|looks) .*?)(?:\. |\.?$)", str(error).removeprefix(file))
    detail = f"it {said[1]}" if said else "it holds no rows"
    return Excuse(file, 0, error.reason, detail, error=error if error.stops else None)


def excusing(batches: Iterator[Rows], format: str, request: Request) -> Iterator[Rows]:
    """Yield a file's rows or, if it turns out to have no text, one entry for all of it."""
    is_casual = format in _OF_ANY_DRIVE and extension_of(request.file) not in _OF_DATASETS
    held: list[Rows] = []
    try:
        for rows in batches:
            held.append(rows)
            if not is_casual or rows.table[0].null_count < len(rows.table):
                break
        else:
            bad = [r for rows in held for r in rows.rejects if r.reason.startswith("bad_row.")]
            if bad and request.selection.is_mixed:
                held = [request.only([Reject(request.file, 0, UNSUPPORTED, bad[0].detail)])]
    except (Refused, MissingColumn) as error:
        if isinstance(error, MissingColumn):
            is_excused = is_casual and format != "text"
        else:
            is_own = str(error).startswith(f"{request.file} ")  # and not that of a member
            is_excused = is_own and (is_casual or format not in READERS)
        if not is_excused:
            raise
        held = [request.only([excuse(request.file, error)])]
    yield from held
    yield from batches
