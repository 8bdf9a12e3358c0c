"""From rows as they were read to documents, and to ledger entries for the rest."""

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.recipe.rows import RowOptions
from corpus_assets.schemas.documents import DOCUMENTS, DROPPED, TEXT, is_blank, origins
from corpus_assets.schemas.tables import fill_table
from corpus_assets.sources.pieces import Reject, Rows


def columns_in_use(options: RowOptions) -> list[str]:
    named = (options.text, options.id, options.group, options.path)
    return list(dict.fromkeys(column for column in named if column is not None))


def to_documents(rows: Rows, options: RowOptions) -> tuple[pa.Table, list[pa.Table]]:
    """The documents, and tables of what was dropped."""
    records = pa.array(rows.records)
    origin = origins(rows.files, records)
    columns = {
        "file": rows.files,
        "record": records,
        "doc_id": pc.coalesce(rows.table[options.id], origin) if options.id else origin,
        "text": rows.table[options.text],
    }
    for name, column in (("group", options.group), ("path", options.path)):
        if column is not None:
            columns[name] = rows.table[column]
    documents = fill_table(DOCUMENTS, columns)
    dropped = [_rejected(rows.rejects)] if rows.rejects else []
    blank = is_blank(documents["text"])
    if pc.any(blank).as_py():
        empty = documents.filter(blank)
        reason = pa.repeat(pa.scalar("empty", TEXT), len(empty))
        named = {name: empty[name] for name in ("file", "record", "doc_id")}
        dropped.append(fill_table(DROPPED, {**named, "reason": reason}))
        documents = documents.filter(pc.invert(blank))
    return documents, dropped


def _rejected(rejects: list[Reject]) -> pa.Table:
    file = pa.array([reject.file for reject in rejects], TEXT)
    record = pa.array([reject.record for reject in rejects], pa.int64())
    columns = {
        "file": file,
        "record": record,
        "doc_id": origins(file, record),
        "reason": [reject.reason for reject in rejects],
        "detail": [reject.detail for reject in rejects],
    }
    return fill_table(DROPPED, columns)
