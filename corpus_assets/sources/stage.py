"""The source stage: reads one piece, and stores its documents as parts of some MB each.

Memory follows the size of a part, however long the piece.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.schemas.documents import (
    DOCUMENTS,
    DOCUMENTS_FILE,
    DROPPED,
    origins,
    text_bytes,
    write_dropped,
)
from corpus_assets.schemas.tables import count_values, write_table
from corpus_assets.sources.io.mixed import UNSUPPORTED
from corpus_assets.sources.pieces import Piece, Rows
from corpus_assets.sources.reader import ENCODING_HINT, MissingColumn, missing_column
from corpus_assets.sources.rows.conversion import convert, named_columns
from corpus_assets.sources.splits import Sighting
from corpus_assets.store.results import Stats

VERSION = 10
BAD_ROWS_SHOWN = 3
WARNINGS_SHOWN = 3
ROW_BYTES = 16  # what a row weighs besides its text, so that a part of empty rows ends too


def first_bad_rows(dropped: pa.Table) -> list[str]:
    """The place and the cause of the first few rows that could not be read."""
    bad = dropped.select(["file", "record", "reason", "detail"])
    bad = bad.filter(pc.starts_with(bad["reason"], "bad_row."))
    bad = bad.sort_by([("file", "ascending"), ("record", "ascending")])[:BAD_ROWS_SHOWN]
    places = origins(bad["file"], bad["record"]).to_pylist()
    return [f"{at}: {why}" for at, why in zip(places, bad["detail"].to_pylist(), strict=True)]


class ReadPart(NamedTuple):
    documents: pa.Table
    dropped: pa.Table
    stats: Stats


@dataclass
class _Part:
    documents: list[pa.Table] = field(default_factory=list)
    dropped: list[pa.Table] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    partly_scanned: list[str] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    read: int = 0
    weight: int = 0

    def close(self) -> ReadPart:
        documents = pa.concat_tables([DOCUMENTS.empty_table(), *self.documents])
        dropped = pa.concat_tables([DROPPED.empty_table(), *self.dropped])
        warnings = list(
            dict.fromkeys([*self.warnings, *_of_encoding(dropped), *self._of_documents(dropped)])
        )
        stats = {
            "read": self.read,
            "documents": documents.num_rows,
            "bytes": text_bytes(documents),
            "dropped": count_values(dropped["reason"]),
            "bad_rows": first_bad_rows(dropped),
            **({"warnings": warnings[:WARNINGS_SHOWN]} if warnings else {}),
            **({"partly_scanned": self.partly_scanned} if self.partly_scanned else {}),
            **({"sightings": list(map(list, self.sightings))} if self.sightings else {}),
        }
        return ReadPart(documents, dropped, stats)

    def _of_documents(self, dropped: pa.Table) -> Iterator[str]:
        if self.partly_scanned:
            yield "Some documents are partly scanned, and lack those pages. The report names them."
        if pc.any(pc.equal(dropped["reason"], UNSUPPORTED)).as_py():
            yield f"Files that cannot be read are in the ledger as {UNSUPPORTED}."


def _of_encoding(dropped: pa.Table) -> list[str]:
    """A mostly ASCII file stays under `max_bad_rows`, and loses every row with an accent."""
    if not pc.any(pc.equal(dropped["reason"], "bad_row.encoding")).as_py():
        return []
    return [f"Rows that are not UTF-8 were set aside as bad_row.encoding. {ENCODING_HINT}."]


def _read(piece: Piece, options: RowOptions) -> Iterator[Rows]:
    columns = named_columns(options)
    try:
        yield from piece.rows(list(columns))
    except MissingColumn as error:
        raise missing_column(
            error.file, error.column, error.present, columns.get(error.column)
        ) from None


def store_piece(piece: Piece, options: RowOptions, part_bytes: int, out: Path) -> Stats:
    parts: dict[str, Stats] = {}
    for part in read_in_parts(piece, options, part_bytes):
        (folder := out / f"{len(parts):06}").mkdir()
        write_table(part.documents, folder / DOCUMENTS_FILE)
        write_dropped([part.dropped], folder)
        parts[folder.name] = part.stats
    return {"parts": parts}


def read_in_parts(piece: Piece, options: RowOptions, part_bytes: int) -> Iterator[ReadPart]:
    part = _Part()
    for rows in _read(piece, options):
        converted = convert(rows, options)
        documents, dropped = converted.documents, converted.dropped
        read = len(rows.records) + len(rows.rejects)
        carried = sum(
            pc.sum(pc.binary_length(documents[c])).as_py() or 0 for c in ("meta", "tools", "given")
        )
        weight = sum(map(text_bytes, [documents, *dropped])) + carried + ROW_BYTES * read
        if part.read and part.weight + weight > part_bytes * 3 // 2:
            yield part.close()
            part = _Part()
        part.documents.append(documents)
        part.dropped += dropped
        part.partly_scanned += rows.partly_scanned
        part.sightings += rows.sightings
        part.read += read
        part.weight += weight
        part.warnings += converted.warnings
    yield part.close()
