"""The source stage: reads one piece, and stores its documents as parts of some MB each.

Memory follows the size of a part, however long the piece.
"""

from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from corpus_assets.recipe.rows import RowOptions
from corpus_assets.schemas.documents import (
    DOCUMENTS,
    DOCUMENTS_FILE,
    text_bytes,
    write_dropped,
)
from corpus_assets.schemas.tables import write_table
from corpus_assets.sources.conversion import columns_in_use, to_documents
from corpus_assets.sources.pieces import Piece
from corpus_assets.store.results import Stats

VERSION = 1
BAD_ROWS_SHOWN = 3
ROW_BYTES = 16  # what a row weighs besides its text, so that a part of empty rows ends too


@dataclass
class _Part:
    documents: list[pa.Table] = field(default_factory=list)
    dropped: list[pa.Table] = field(default_factory=list)
    bad_rows: list[str] = field(default_factory=list)
    read: int = 0
    bytes: int = 0

    def write(self, folder: Path) -> Stats:
        folder.mkdir()
        documents = pa.concat_tables([DOCUMENTS.empty_table(), *self.documents])
        write_table(documents, folder / DOCUMENTS_FILE)
        return {
            "read": self.read,
            "documents": documents.num_rows,
            "bytes": self.bytes,
            "dropped": write_dropped(self.dropped, folder),
            "bad_rows": self.bad_rows[:BAD_ROWS_SHOWN],
        }


def store_piece(piece: Piece, options: RowOptions, part_bytes: int, out: Path) -> Stats:
    parts: dict[str, Stats] = {}
    part = _Part()
    for rows in piece.rows(columns_in_use(options)):
        documents, dropped = to_documents(rows, options)
        size = text_bytes(documents)
        if part.read and part.bytes + size + ROW_BYTES * part.read > part_bytes * 3 // 2:
            parts[f"{len(parts):06}"] = part.write(out / f"{len(parts):06}")
            part = _Part()
        part.documents.append(documents)
        part.dropped += dropped
        part.read += len(rows.records) + len(rows.rejects)
        part.bytes += size
        part.bad_rows += [
            f"{reject.file}{f':{reject.record}' if reject.record else ''}: {reject.detail}"
            for reject in rows.rejects
            if reject.reason.startswith("bad_row.")
        ]
    parts[f"{len(parts):06}"] = part.write(out / f"{len(parts):06}")
    return {"parts": parts}
