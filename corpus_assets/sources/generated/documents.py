"""Turns a model's answers into a part of a source, as any other rows are turned.

A document has its parent's file, record, id and group, and its parent's hash as read. By those it
follows the parent into a split, and is found when the parent is.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.schemas.answers import ANSWERS_FILE, REFUSED
from corpus_assets.schemas.documents import DOCUMENTS_FILE, origins, write_dropped
from corpus_assets.schemas.hashes import AS_READ_FILE
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.sources.generated.columns import (
    Row,
    as_rows,
    as_table,
    hashes_as_read,
    with_answer,
)
from corpus_assets.sources.pieces import Piece, Reject, Rows
from corpus_assets.sources.stage import read_in_parts
from corpus_assets.store.results import Stats


@dataclass(frozen=True)
class _Answered(Piece):
    parents: pa.Table
    values: list[Row]
    rejects: list[Reject]

    def identity(self) -> object:
        return self.values

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        files, records = self.parents["file"].combine_chunks(), self.parents["record"].to_numpy()
        yield Rows(as_table(self.values, columns), files, records, self.rejects)


def write_generated(
    options: RowOptions,
    keeps_refusals: bool,
    pool: Path,
    scores: Mapping[str, Path],
    answers: Path,
    out: Path,
) -> Stats:
    parents, said, rejects = read_table(pool / DOCUMENTS_FILE), {}, []
    names = parents.select(["file", "record", "doc_id"]).to_pylist()
    for each in read_table(answers / ANSWERS_FILE).to_pylist():
        if not each["reason"] or (keeps_refusals and each["reason"] == REFUSED and each["answer"]):
            said[each["row"]] = each["answer"]
        else:
            name, fate = names[each["row"]], (each["reason"], each["detail"])
            rejects.append(Reject(name["file"], name["record"], *fate, name))
    rows = list(map(with_answer, as_rows(parents, list(said), scores), said.values()))
    piece = _Answered("", 0, 1, parents.take(pa.array(list(said), pa.int64())), rows, rejects)
    ((documents, dropped, stats),) = read_in_parts(piece, options, sys.maxsize)
    places = pc.index_in(*(origins(t["file"], t["record"]) for t in (documents, parents)))
    at = documents.schema.get_field_index("group")
    documents = documents.set_column(at, "group", parents["group"].take(places))
    write_table(documents, out / DOCUMENTS_FILE)
    write_dropped([dropped], out)
    np.save(out / AS_READ_FILE, hashes_as_read(pool, parents)[places.to_numpy()])
    return stats
