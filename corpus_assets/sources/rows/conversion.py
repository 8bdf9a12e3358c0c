"""From rows as they were read to documents, and to ledger entries for the rest."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.schemas.documents import (
    DOCUMENTS,
    DROPPED,
    MAX_DOCUMENT_BYTES,
    TEXT,
    is_blank,
    origins,
)
from corpus_assets.schemas.prompts import TIE, is_tie
from corpus_assets.schemas.tables import fill_table
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import TOO_LARGE
from corpus_assets.sources.rows import cells
from corpus_assets.sources.rows.content import content_columns, read_content
from corpus_assets.sources.rows.prompts import as_label
from corpus_assets.sources.rows.side_columns import side_columns
from corpus_assets.sources.rows.templates import Faults

Mask = npt.NDArray[np.bool_]


@dataclass
class Converted:
    documents: pa.Table
    dropped: list[pa.Table]
    warnings: list[str] = field(default_factory=list)


def named_columns(options: RowOptions) -> dict[str, str]:
    """The columns to read, each with the first option that names it. The content's come first."""
    named = list(content_columns(options).items())
    named += [(getattr(options, key), key) for key in ("id", "group", "path")]
    named += [(name, "where") for name in options.tested]
    named += [(cells.WHOLE_ROW if _is_wild(name) else name, "keep") for name in options.keep]
    named += [(name, "messages") for name in side_columns(options)]
    columns: dict[str, str] = {}
    for column, option in named:
        if column is not None:
            columns.setdefault(column, option)
    return columns


def convert(rows: Rows, options: RowOptions) -> Converted:
    dropped = [_rejected(rows.rejects, options)] if rows.rejects else []
    if options.where and len(rows.records):
        rows = _apply_where(rows, options, dropped)
    if not len(rows.records):
        return Converted(DOCUMENTS.empty_table(), dropped)
    content = read_content(rows, options)
    columns = _names(rows, options) | content.columns
    for name, column in (("group", options.group), ("path", options.path)):
        if column is not None:
            columns[name] = _unless_blank(cells.as_text(rows.table[column]))
    if options.keep:
        columns["meta"] = _meta(rows.table, options)
    documents = fill_table(DOCUMENTS, columns)
    texts, faults = content.columns["text"], content.faults
    if options.chosen and options.is_trained_on:
        faults = dict.fromkeys(np.flatnonzero(is_tie(documents)).tolist(), (TIE, None)) | faults
    for row in pc.indices_nonzero(pc.greater(pc.binary_length(texts), MAX_DOCUMENT_BYTES)):
        faults[row.as_py()] = TOO_LARGE
    keeps = ~is_blank(texts).to_numpy(zero_copy_only=False)
    keeps[list(faults)] = False
    if not keeps.all():
        said = texts if options.fields.names else None  # one field may still hold words
        dropped.append(_dropped(documents, ~keeps, "empty", faults, said))
        documents = documents.filter(keeps)
    return Converted(documents, dropped, content.warnings)


def _unless_blank(texts: pa.Array) -> pa.Array:
    """CSV has no null, and rows that lack a group must not all fall into one."""
    return pc.if_else(is_blank(texts), pa.scalar(None, TEXT), texts)


def _names(rows: Rows, options: RowOptions) -> dict[str, pa.Array]:
    records = pa.array(rows.records)
    doc_id = origins(rows.files, records)
    if options.id:
        doc_id = pc.coalesce(_unless_blank(cells.as_text(rows.table[options.id])), doc_id)
    return {"file": rows.files, "record": records, "doc_id": doc_id}


def _apply_where(rows: Rows, options: RowOptions, dropped: list[pa.Table]) -> Rows:
    from corpus_assets.sources.rows.where import admitted  # imports polars

    assert options.where is not None
    passes, causes = admitted(rows.table, options.where)
    if passes.all():
        return rows
    faults: Faults = {row: ("bad_row.where", cause) for row, cause in causes.items()}
    # The text is kept for `corpus why`, where it is a column: a function never sees these rows.
    plain = options.fields.is_plain and options.text in rows.table.column_names
    said = cells.as_text(rows.table[options.text]) if plain else None
    dropped.append(_dropped(pa.table(_names(rows, options)), ~passes, "where", faults, said))
    table, files = rows.table.filter(passes), rows.files.filter(passes)
    return replace(rows, table=table, files=files, records=rows.records[passes])


def _dropped(
    names: pa.Table,
    which: Mask,
    reason: str,
    faults: Faults,
    texts: pa.Array | None,
) -> pa.Table:
    """Ledger entries for some rows: with `reason`, unless `faults` has one of their own."""
    columns = {name: names[name].filter(which) for name in ("file", "record", "doc_id")}
    columns["reason"] = pa.repeat(pa.scalar(reason, TEXT), int(which.sum()))
    if faults:
        entries = [faults.get(row, (reason, None)) for row in np.flatnonzero(which).tolist()]
        columns["reason"], columns["detail"] = map(cells.text_array, zip(*entries, strict=True))
    if texts is not None:
        columns["text"] = texts.filter(which)
    return fill_table(DROPPED, columns)


def _rejected(rejects: list[Reject], options: RowOptions) -> pa.Table:
    file = pa.array([reject.file for reject in rejects], TEXT)
    record = pa.array([reject.record for reject in rejects], pa.int64())
    named = pa.array([reject.known.get(options.id or "") for reject in rejects], TEXT)
    columns = {
        "file": file,
        "record": record,
        "doc_id": pc.coalesce(named, origins(file, record)),
        "reason": [reject.reason for reject in rejects],
        "detail": [reject.detail for reject in rejects],
    }
    return fill_table(DROPPED, columns)


def _is_wild(name: str) -> bool:
    return name == cells.WHOLE_ROW or name.endswith(".*")


def _meta(table: pa.Table, options: RowOptions) -> pa.Array:
    used = {name.strip().casefold() for name in content_columns(options)}
    kept: list[dict[str, Any]] = [{} for _ in range(table.num_rows)]
    for name in options.keep:
        if not _is_wild(name):
            for meta, value in zip(kept, cells.as_values(table[name]), strict=True):
                meta[name] = value
            continue
        inside = name[:-2]
        for meta, row in zip(kept, cells.as_values(table[cells.WHOLE_ROW]), strict=True):
            if inside and isinstance(own := cells.unpack(cells.reach(row, inside)), dict):
                meta.update(own)
            else:
                meta.update({k: v for k, v in row.items() if k.strip().casefold() not in used})
    if label := options.label:  # TRL reads "label", and would take the text "false" for true
        for meta in kept:
            if not isinstance(meta[label], str) or (value := as_label(meta[label])) is None:
                value = meta[label]
            meta["label"] = value
    return pa.array(list(map(cells.to_json, kept)), TEXT)
