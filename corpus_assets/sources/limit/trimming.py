"""Reading a piece only as far as a `limit` needs, and cutting a stored part down to it.

A piece is stored as it was read, with a mark after each batch, and the limit is applied to what was
stored. So a change of `limit` reads no whole piece twice.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.packs.chance import name_key
from corpus_assets.recipe.sections.limit import Limit, Unit
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.schemas.documents import (
    DOCUMENTS_FILE,
    DROPPED,
    DROPPED_FILE,
    origins,
    text_bytes,
    write_dropped,
)
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.sources.limit.choice import Found
from corpus_assets.sources.pieces import Piece, Rows
from corpus_assets.sources.rows.content import content_columns
from corpus_assets.sources.stage import first_bad_rows, store_piece
from corpus_assets.store.results import Stats

VERSION = 1


@dataclass(frozen=True)
class _Measured(Piece):
    piece: Piece
    text_columns: Collection[str]
    enough: Limit | None
    marks: list[tuple[int, int]] = field(default_factory=lambda: [(0, 0)])  # rows and bytes so far

    def identity(self) -> object:
        return self.piece.identity()

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        for rows in self.piece.rows(columns):
            count, size = self.marks[-1]
            count += len(rows.records) + len(rows.rejects)
            size += sum(_weight(rows.table[name]) for name in self.text_columns)
            self.marks.append((count, size))
            yield rows
            if self.is_enough:
                return

    @property
    def is_enough(self) -> bool:
        limit = self.enough
        return limit is not None and self.marks[-1][limit.unit == "bytes"] >= limit.amount


def _weight(column: pa.ChunkedArray) -> int:
    """Bytes of the strings in a column, at any depth."""

    def weigh(array: pa.Array) -> int:
        if isinstance(array, pa.ExtensionArray):
            return weigh(array.storage)
        if isinstance(array, pa.StructArray):
            return sum(map(weigh, array.flatten()))
        if pa.types.is_list(array.type) or pa.types.is_large_list(array.type):  # not a map
            return weigh(array.flatten())
        if isinstance(array, pa.DictionaryArray):
            return weigh(array.dictionary_decode())
        if isinstance(array, pa.StringArray | pa.LargeStringArray):
            return int(pc.sum(pc.binary_length(array)).as_py() or 0)
        return int(array.nbytes)

    return sum(map(weigh, column.chunks))


def read_piece(
    piece: Piece, options: RowOptions, part_bytes: int, enough: Limit | None, out: Path
) -> Stats:
    """`store_piece`, stopping after the batch that reaches `enough`."""
    measured = _Measured(
        piece.name, piece.slot, piece.reach, piece, content_columns(options), enough
    )
    stats = store_piece(measured, options, part_bytes, out)
    ended = not measured.is_enough or measured.marks[-1][0] == piece.count
    return {**stats, "marks": measured.marks, "ended": ended}


def found_in(stats: Stats, unit: Unit) -> Found:
    return Found(stats["marks"][-1][unit == "bytes"], stats["ended"])


def rows_for(stats: Stats, taken: Limit) -> int:
    """How many of a stored piece's rows make up an amount. Bytes are met to within a batch."""
    counts, sizes = zip(*stats["marks"], strict=True)
    if taken.unit == "docs":
        return taken.amount
    if stats["ended"] and taken.amount >= sizes[-1]:
        return int(counts[-1])
    after = int(np.searchsorted(sizes, taken.amount))
    share = (taken.amount - sizes[after - 1]) / (sizes[after] - sizes[after - 1])
    return int(counts[after - 1] + np.ceil(share * (counts[after] - counts[after - 1])))


def trim_part(
    folder: Path, stats: Stats, count: int, seed: int | None, out: Path, skip: int = 0
) -> Stats:
    """Keep `count` of a part's rows, read or dropped: a seeded choice, or else the first.

    The first `skip` of those are left out again.
    """
    documents = read_table(folder / DOCUMENTS_FILE)
    has_dropped = (folder / DROPPED_FILE).exists()
    dropped = read_table(folder / DROPPED_FILE) if has_dropped else DROPPED.empty_table()
    places = pa.concat_tables(table.select(["file", "record"]) for table in (documents, dropped))
    if seed is None:
        order = pc.sort_indices(places, [("file", "ascending"), ("record", "ascending")]).to_numpy()
    else:
        names = origins(places["file"], places["record"]).to_pylist()
        keys = np.array([name_key(f"{seed}:limit:{name}") for name in names], np.uint64)
        order = np.argsort(keys, kind="stable")
    taken = np.zeros(len(places), bool)
    taken[order[skip:count]] = True
    dropped = dropped.filter(taken[len(documents) :])
    documents = documents.filter(taken[: len(documents)])
    write_table(documents, out / DOCUMENTS_FILE)
    if partly := stats.get("partly_scanned"):
        kept = set(origins(documents["file"], documents["record"]).to_pylist())
        stats = {**stats, "partly_scanned": [origin for origin in partly if origin in kept]}
    return {
        **stats,
        "read": count - skip,
        "documents": len(documents),
        "bytes": text_bytes(documents),
        "dropped": write_dropped([dropped], out),
        "bad_rows": first_bad_rows(dropped),
    }
