"""A source's parts, one at a time: the rows that a build would take, read no sooner than needed.

A build reads all that a `limit` takes, and then cuts. Here each stratum goes on for as long as it
is short of its share. A share only ever grows, so nothing that was handed out is taken back.
"""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from corpus_assets.recipe.sections.limit import Limit
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.sources.limit import trimming
from corpus_assets.sources.limit.choice import even_shares
from corpus_assets.sources.pieces import Piece, Rows
from corpus_assets.store.results import Stats

NO_LIMIT = Limit(1 << 62, "docs")

Stored = tuple[Path, Stats]
"""A part's folder, which lasts until the next part is asked for, and its counts."""


@dataclass(frozen=True)
class Reading:
    options: RowOptions
    limit: Limit
    seed: int
    part_bytes: int
    scratch: Path


def read_parts(orders: Sequence[Iterator[Piece]], how: Reading) -> Iterator[Stored]:
    strata = [_Stratum(order, how, how.scratch / str(n)) for n, order in enumerate(orders)]
    while True:
        shares = even_shares(how.limit.amount, [each.size for each in strata])
        behind = [pair for pair in zip(strata, shares, strict=True) if pair[0].taken < pair[1]]
        if not behind:
            return
        for stratum, share in behind:
            yield from stratum.advance(share)


@dataclass(frozen=True)
class _NextBatch(Piece):
    """Gives one more batch of a long piece each time that it is read."""

    piece: Piece
    begun: list[Iterator[Rows]] = field(default_factory=list)

    def identity(self) -> object:
        return self.piece.identity()

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        if not self.begun:
            self.begun.append(self.piece.rows(columns))
        return islice(self.begun[0], 1)


class _Stratum:
    """It holds one stretch on disk: a short piece, or a batch of a long one."""

    def __init__(self, order: Iterator[Piece], how: Reading, folder: Path) -> None:
        self._how, self._folder = how, folder
        self._stretches = self._read(order)
        self._held: tuple[Stats, int | None] | None = None  # with the seed that cuts it
        self._before = self._rows = 0  # the amount before that stretch, and its rows handed out
        self.taken = 0
        self.size: int | None = None  # known once it has ended

    def _read(self, order: Iterator[Piece]) -> Iterator[tuple[Stats, int | None]]:
        for piece in order:
            if not piece.is_long:
                yield self._store(piece), self._how.seed
                continue
            batches = _NextBatch(piece.name, piece.slot, piece.reach, piece)
            while len((stats := self._store(batches))["marks"]) > 1:
                yield stats, None

    def _store(self, piece: Piece) -> Stats:
        out = _emptied(self._folder)
        return trimming.read_piece(piece, self._how.options, self._how.part_bytes, None, out)

    def advance(self, share: int) -> Iterator[Stored]:
        """Hand out what is left of one stretch, as far as the share reaches."""
        if self._held is None:
            self._held, self._before, self._rows = next(self._stretches, None), self.taken, 0
        if self._held is None:
            self.size = self.taken
            return
        (stats, seed), unit = self._held, self._how.limit.unit
        whole = trimming.found_in(stats, unit).amount
        amount = min(share - self._before, whole)
        start, stop = self._rows, trimming.rows_for(stats, Limit(amount, unit))
        self.taken, self._rows = self._before + amount, stop
        if amount == whole:
            self._held = None
        for section, part in stats["parts"].items():
            folder, first, last = self._folder / section, max(start, 0), min(stop, part["read"])
            if (first, last) == (0, part["read"]):
                yield folder, part
            elif first < last:
                out = _emptied(self._folder / "cut")
                yield out, trimming.trim_part(folder, part, last, seed, out, skip=first)
            start, stop = start - part["read"], stop - part["read"]


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder
