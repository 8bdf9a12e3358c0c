"""Documents made of runs of consecutive rows, for poetry that is stored a line a row.

A group belongs to the piece in which it begins, which reads on to the group's end. So the runs do
not depend on where the file is cut. Memory follows the largest group.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.packs.chance import draw, name_key
from corpus_assets.schemas.documents import TEXT
from corpus_assets.sources.local.pieces import joined
from corpus_assets.sources.pieces import PIECE_BYTES, Piece, Rows
from corpus_assets.sources.rows.cells import as_text
from corpus_assets.sources.views import View

VERSION = 2


class RunRule(NamedTuple):
    text: str  # the column whose values are joined; a run has its first row's values in the others
    group: str
    fewest: int
    most: int
    seed: int


@dataclass(frozen=True)
class Runs(View):
    rule: RunRule
    before: Piece | None
    after: tuple[Piece, ...]

    def identity(self) -> object:
        around = [piece and piece.identity() for piece in (self.before, *self.after)]
        return [VERSION, self.piece.identity(), self.rule, around]

    @property
    def count(self) -> None:
        return None

    def cut(self) -> list[Piece]:
        return [self]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        return joined(self._runs(columns), PIECE_BYTES // 4)

    def _runs(self, columns: Sequence[str]) -> Iterator[Rows]:
        group = self.rule.group
        wanted = list(dict.fromkeys([*columns, self.rule.text, group]))
        earlier = None
        for key, _ in _stretches(self.before, [group], group) if self.before else ():
            earlier = earlier if key is None else key
        key, held = earlier, list[Rows]()
        for new, rows in _stretches(self.piece, wanted, group):
            if new is None:
                yield rows
                continue
            if new != key and held:
                yield self._cut_up(held, str(key))
            if new != key:
                key, held, earlier = new, [], None
            if earlier is None:
                held.append(rows)
        if held:
            later = (each for piece in self.after for each in _stretches(piece, wanted, group))
            same = itertools.takewhile(lambda each: each[0] in (key, None), later)
            yield self._cut_up([*held, *(rows for new, rows in same if new == key)], str(key))

    def _cut_up(self, batches: list[Rows], key: str) -> Rows:
        rule = self.rule
        table = pa.concat_tables([rows.table for rows in batches], promote_options="permissive")
        keys = np.arange(len(table), dtype=np.uint64) + np.uint64(name_key(key) >> 1)
        choices = np.uint64(rule.most - rule.fewest + 1)
        ends = np.cumsum((draw(keys, rule.seed, "runs") % choices).astype(np.int64) + rule.fewest)
        offsets = np.concatenate([[0], ends[ends < len(table)], [len(table)]])
        stripped = pc.utf8_trim_whitespace(pc.fill_null(as_text(table[rule.text]), ""))
        lines = pa.LargeListArray.from_arrays(offsets, stripped)
        texts = pc.binary_join(lines, pa.scalar("\n", TEXT))
        firsts = offsets[:-1]
        runs = table.take(firsts).set_column(table.column_names.index(rule.text), rule.text, texts)
        files = pa.concat_arrays([rows.files for rows in batches]).take(firsts)
        return Rows(runs, files, np.concatenate([rows.records for rows in batches])[firsts])


def _stretches(piece: Piece, columns: list[str], group: str) -> Iterator[tuple[str | None, Rows]]:
    """Rows of one group each, with the group; and with None, those that could not be read."""
    for rows in piece.rows(columns):
        if rows.rejects:
            yield None, Rows(rows.table[:0], rows.files[:0], rows.records[:0], rows.rejects)
        groups = pc.run_end_encode(pc.fill_null(as_text(rows.table[group]), ""))
        start = 0
        for key, stop in zip(groups.values.to_pylist(), groups.run_ends.to_pylist(), strict=True):
            yield (
                key,
                Rows(rows.table[start:stop], rows.files[start:stop], rows.records[start:stop]),
            )
            start = stop


def runs_of(pieces: Sequence[Piece], rule: RunRule, prefix: str) -> list[Piece]:
    """`pieces` are those of one file, in its order."""
    return [
        Runs(
            prefix + p.name,
            p.slot,
            p.reach,
            p,
            rule,
            pieces[n - 1] if n else None,
            tuple(pieces[n + 1 :]),
        )
        for n, p in enumerate(pieces)
    ]
