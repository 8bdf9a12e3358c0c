"""A pool's documents as rows again, for prompts, conditions and templates."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError, suggest
from corpus_assets.packs.chance import Keys
from corpus_assets.schemas.hashes import AS_READ_FILE, hash_documents
from corpus_assets.schemas.messages import row_of
from corpus_assets.schemas.prompts import holds_prompts
from corpus_assets.schemas.scores import read_scores
from corpus_assets.sources.pieces import IfPresent
from corpus_assets.sources.rows import cells
from corpus_assets.sources.rows.kept_columns import restored_column

Row = dict[str, Any]


def as_rows(documents: pa.Table, chosen: list[int], scores: Mapping[str, Path]) -> list[Row]:
    """Give each chosen document's kept columns, scores, `text`, `doc_id` and `path`.

    A chat also has `messages`, and a document with a prompt has the keys that it was made with.
    A kept column `text` becomes `parent_text`.
    """
    numbers = {name: read_scores(folder) for name, folder in scores.items()}
    own = documents.select(["meta", "doc_id", "path", "segments", "tools", "given", "text"])
    rows, has_prompts = [], holds_prompts(documents)
    for at, each in zip(chosen, own.take(pa.array(chosen, pa.int64())).to_pylist(), strict=True):
        row = {"doc_id": each["doc_id"]} | ({"path": each["path"]} if each["path"] else {})
        row |= cells.from_json(each["meta"] or "{}")
        row |= {"parent_text": row["text"]} if "text" in row else {}
        row |= {name: None if np.isnan(s[at]) else float(s[at]) for name, s in numbers.items()}
        row |= row_of(each, has_prompts) if each["segments"] else {}
        rows.append(row | {"text": each["text"]})
    return rows


def with_answer(row: Row, answer: str | None = None) -> Row:
    """Add the column `answer`. A kept column of that name becomes `parent_answer`."""
    return row | ({"parent_answer": row["answer"]} if "answer" in row else {}) | {"answer": answer}


def require_columns(rows: list[Row], named: Mapping[str, str]) -> None:
    """Stop unless some row has each column, which is given with the option that names it."""
    for name, option in named.items() if rows else ():
        is_optional = isinstance(name, IfPresent) or name == cells.WHOLE_ROW
        if not is_optional and not any(cells.first_step(name, row) for row in rows):
            raise DataError(
                f'"{name}" is neither a score nor a kept column of the documents that the model is '
                f'asked about. Add it to their "scores" or "keep". {suggest(name, rows[0])}',
                option,
            )


def as_table(rows: list[Row], names: Iterable[str], where: str | None = None) -> pa.Table:
    def column(name: str) -> pa.Array:
        path = "" if name == cells.WHOLE_ROW else name
        return restored_column([cells.reach(row, path) for row in rows], where)

    return pa.table({name: column(name) for name in names})


def hashes_as_read(pool: Path, documents: pa.Table) -> Keys:
    noted = pool / AS_READ_FILE
    hashes: Keys = np.load(noted) if noted.exists() else hash_documents(documents)[:, 0]
    return hashes
