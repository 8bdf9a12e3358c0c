"""Pieces that show another piece: as one of a stratum, or only some of its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from corpus_assets.schemas.documents import TEXT
from corpus_assets.sources.pieces import Piece, Rows

SUBSET = "subset"


@dataclass(frozen=True)
class View(Piece):
    piece: Piece

    def identity(self) -> object:
        return self.piece.identity()

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        return self.piece.rows(columns)

    @property
    def size(self) -> int:
        return self.piece.size

    @property
    def download(self) -> int:
        return self.piece.download

    @property
    def count(self) -> int | None:
        return self.piece.count

    @property
    def file_names(self) -> Sequence[str]:
        return self.piece.file_names

    @property
    def stratum(self) -> str:
        return self.piece.stratum

    @property
    def is_long(self) -> bool:
        return self.piece.is_long

    def cut(self) -> list[Piece]:
        prefix = self.name.removesuffix(self.piece.name)
        return [
            replace(self, name=prefix + cut.name, slot=cut.slot, reach=cut.reach, piece=cut)
            for cut in self.piece.cut()
        ]


def renamed(piece: Piece, prefix: str) -> Piece:
    return View(prefix + piece.name, piece.slot, piece.reach, piece)


@dataclass(frozen=True)
class InStratum(View):
    label: str
    as_column: bool  # whether rows have the label in a column, `subset`

    @classmethod
    def of(cls, piece: Piece, label: str, as_column: bool) -> Piece:
        name = f"{label}: {piece.name}" if label else piece.name
        return cls(name, piece.slot, piece.reach, piece, label, as_column)

    @property
    def stratum(self) -> str:
        return self.label

    def identity(self) -> object:
        return [self.piece.identity(), self.label] if self.as_column else self.piece.identity()

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        if not (self.as_column and SUBSET in columns):
            yield from self.piece.rows(columns)
            return
        for rows in self.piece.rows([column for column in columns if column != SUBSET]):
            labels = pa.repeat(pa.scalar(self.label, TEXT), len(rows.records))
            yield replace(rows, table=rows.table.append_column(SUBSET, labels))


@dataclass(frozen=True)
class Slice(View):
    """Some of the rows of a piece of one file. Rows that cannot be read count too."""

    start: int
    stop: int

    def identity(self) -> object:
        return [self.piece.identity(), self.start, self.stop]

    @property
    def count(self) -> int:
        return self.stop - self.start

    def cut(self) -> list[Piece]:
        return [self]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        seen = 0
        for rows in self.piece.rows(columns):
            good = len(rows.records)
            records = np.concatenate([rows.records, [reject.record for reject in rows.rejects]])
            places = seen + np.argsort(np.argsort(records, kind="stable"))
            inside = (places >= self.start) & (places < self.stop)
            if inside.any():
                yield replace(
                    rows,
                    table=rows.table.filter(inside[:good]),
                    files=rows.files.filter(inside[:good]),
                    records=rows.records[inside[:good]],
                    rejects=[
                        r for r, kept in zip(rows.rejects, inside[good:], strict=True) if kept
                    ],
                )
            if (seen := seen + len(records)) >= self.stop:
                return
