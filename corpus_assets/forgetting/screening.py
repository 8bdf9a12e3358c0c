"""Moves forgotten documents from a part to its ledger, without their text.

A piece is screened before it is stored. So the parts of a source, and all that follows from them,
are the same whether a document was forgotten before the first build or after it.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.cleaning.stage import MEASURES_FILE
from corpus_assets.forgetting.marks import Marks
from corpus_assets.schemas.documents import (
    DOCUMENTS,
    DOCUMENTS_FILE,
    DROPPED,
    DROPPED_FILE,
    TEXT,
    origins,
    text_bytes,
    write_dropped,
)
from corpus_assets.schemas.hashes import AS_READ_FILE, hash_documents
from corpus_assets.schemas.tables import fill_table, read_table, write_table
from corpus_assets.sources.stage import first_bad_rows
from corpus_assets.store.bucket_store import refer
from corpus_assets.store.results import Result, Stats, Work, is_sound
from corpus_assets.text.buffers import Flags
from corpus_assets.wording import FORGOTTEN

VERSION = 1
SEEN_LATE = (
    "Some documents proved to be copies of forgotten ones only once they were cleaned. They are in "
    'no new pack, but the store holds them as they were read. "corpus forget" removes them.'
)


def read_screened(read: Work, marks: Marks, earlier: Result | None, out: Path) -> Stats:
    """Store a piece. `earlier` is the same piece from before the last requests, if it is stored."""
    if earlier is not None and is_sound(earlier):
        folder, stats = earlier.folder, earlier.stats
    else:
        earlier, folder, stats = None, out, read(out)
    parts = {}
    for section, part in stats["parts"].items():
        changed = _screen(folder / section, marks, out / section, is_read=True)
        parts[section] = part | changed
        if earlier and not changed:
            for name in (name for name in earlier.sizes if name.startswith(f"{section}/")):
                refer(folder / name, out / name)
    return stats | {"parts": parts}


def screen_cleaned(pool: Path, stats: Stats, marks: Marks, out: Path) -> Stats:
    """Store a part of a pool again, if it holds a copy that its steps laid bare."""
    if not (changed := _screen(pool, marks, out, is_read=False)):
        return {}
    if (pool / MEASURES_FILE).exists():
        refer(pool / MEASURES_FILE, out / MEASURES_FILE)
    return stats | changed | {"warnings": [*stats.get("warnings", ()), SEEN_LATE]}


def dropped_with_text(dropped: pa.Table) -> tuple[Flags, pa.Table]:
    """Find the rows of a ledger that have a text, and give those as documents."""
    has_text = np.array(dropped["text"].is_valid())
    rows = dropped.filter(has_text)
    return has_text, fill_table(
        DOCUMENTS, {n: rows[n] for n in ("file", "record", "doc_id", "text")}
    )


def _screen(folder: Path, marks: Marks, out: Path, is_read: bool) -> Stats:
    """Write the part if any row has to go, and return the counts that change."""
    documents, has_ledger = read_table(folder / DOCUMENTS_FILE), (folder / DROPPED_FILE).exists()
    dropped = read_table(folder / DROPPED_FILE) if has_ledger else DROPPED.empty_table()
    goes = marks.holds(documents, hash_documents(documents)[:, 0])
    is_quoted, quoted = dropped_with_text(dropped)
    is_quoted[is_quoted.copy()] = marks.holds(quoted, hash_documents(quoted)[:, 0])
    if not (goes.any() or is_quoted.any()):
        return {}
    entries = [
        dropped.filter(~is_quoted),
        *map(_entries, (documents.filter(goes), dropped.filter(is_quoted))),
    ]
    dropped = pa.concat_tables(entries).sort_by([("file", "ascending"), ("record", "ascending")])
    out.mkdir(exist_ok=True)
    write_table(documents := documents.filter(~goes), out / DOCUMENTS_FILE)
    if not is_read:
        np.save(out / AS_READ_FILE, np.load(folder / AS_READ_FILE)[~goes])
    return {
        "documents": len(documents),
        "bytes": text_bytes(documents),
        "dropped": write_dropped([dropped], out),
        **({"bad_rows": first_bad_rows(dropped)} if is_read else {}),
    }


def _entries(rows: pa.Table) -> pa.Table:
    """Name each row, by its origin where its id is its text."""
    place, ids = {name: rows[name] for name in ("file", "record")}, rows["doc_id"]
    ids = pc.if_else(pc.equal(ids, rows["text"]), origins(**place), ids)
    reasons = pa.repeat(pa.scalar(FORGOTTEN, TEXT), len(rows))
    return fill_table(DROPPED, {**place, "doc_id": ids, "reason": reasons})
