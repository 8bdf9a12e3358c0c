"""The tasks that read a source's pieces: all of them, or as many as a `limit` takes.

Every shard's plan makes the same choice and asks for the same tasks, which the engine runs once.
"""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import orjson

from corpus_assets.forgetting import screening
from corpus_assets.forgetting.marks import Marks
from corpus_assets.pipeline.partitions import Planning, Task
from corpus_assets.pipeline.project import Project
from corpus_assets.recipe.sections.limit import Limit, Unit
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.sources import stage
from corpus_assets.sources.limit import trimming
from corpus_assets.sources.limit.choice import choose
from corpus_assets.sources.pieces import Piece
from corpus_assets.store.atomic import write_file
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Result, Work

STAGE = "source"


class Placed(NamedTuple):
    """A part, with the piece that it is of and its number there, which decide its shard."""

    piece: Piece
    number: int
    part: Part


class PieceTasks:
    def __init__(self, project: Project, options: RowOptions, forgotten: Marks) -> None:
        self._project, self._options, self.forgotten = project, options, forgotten
        self.settings = {"version": [stage.VERSION, trimming.VERSION], **options.settings()}
        self._keys: dict[str, str] = {}

    def whole(self, pieces: Sequence[Piece]) -> Planning[list[Placed]]:
        results = yield [self._task(piece, None) for piece in pieces]
        return [each for pair in zip(pieces, results, strict=True) for each in _parts(*pair)]

    def limited(
        self, orders: Sequence[Iterator[Piece]], limit: Limit
    ) -> Planning[tuple[list[Placed], int]]:
        """The parts, and their amount: less than the limit where the source has no more."""
        results: dict[str, Result] = {}
        choosing = choose(orders, limit)
        try:
            asks = next(choosing)
            while True:
                read = yield [
                    self._task(piece, None if enough is None else Limit(enough, limit.unit))
                    for piece, enough in asks
                ]
                results.update(zip((ask.piece.name for ask in asks), read, strict=True))
                asks = choosing.send([trimming.found_in(each.stats, limit.unit) for each in read])
        except StopIteration as end:
            taken: list[tuple[Piece, int]] = end.value
        kept: list[Placed] = []
        to_trim: list[tuple[Placed, Task]] = []
        for piece, amount in taken:
            left = trimming.rows_for(results[piece.name].stats, Limit(amount, limit.unit))
            for placed in _parts(piece, results[piece.name]):
                if (rows := placed.part.stats["read"]) <= left:
                    kept.append(placed)
                elif left > 0:
                    to_trim.append((placed, self._trim(placed, left)))
                left -= rows
        trimmed = yield [task for _, task in to_trim]
        for (placed, _), result in zip(to_trim, trimmed, strict=True):
            kept.append(placed._replace(part=Part(placed.part.name, result)))
        return kept, sum(amount for _, amount in taken)

    def stored(self, piece: Piece, unit: Unit) -> int | None:
        """How much a piece holds, where it was read to its end before."""
        result = self._project.data.store.find(self._task(piece, None).key)
        return trimming.found_in(result.stats, unit).amount if result else None

    def _trim(self, placed: Placed, count: int) -> Task:
        part, seed = placed.part, None if placed.piece.is_long else self._project.recipe.seed
        key = fingerprint(trimming.VERSION, part.digest, count, seed)
        work = partial(trimming.trim_part, part.folder, part.stats, count, seed)
        return Task(f"{STAGE}/{key}", work, f"the start of {part.name}")

    def _task(self, piece: Piece, enough: Limit | None) -> Task:
        # Known by what it holds, not by the pattern that found it: a wider glob rereads nothing.
        size = self._project.piece_bytes
        if piece.name not in self._keys:
            self._keys[piece.name] = fingerprint(self.settings, piece.identity(), size)
        whole = self._keys[piece.name]
        if piece.is_long:
            enough = self._sufficient(whole, enough)
        work: Work = partial(trimming.read_piece, piece, self._options, size, enough)
        key, *before = _keys(whole, enough, self.forgotten)
        if self.forgotten:
            earlier = None if self._found([key]) else self._found(before)
            work = partial(screening.read_screened, work, self.forgotten, earlier)
        return Task(key, work, piece.name)

    def _found(self, keys: list[str]) -> Result | None:
        return next(filter(None, map(self._project.data.store.find, keys)), None)

    def _sufficient(self, whole: str, enough: Limit | None) -> Limit | None:
        """Where to stop: where an earlier reading did, if that is stored and went far enough.

        What is taken is the same either way. The note of earlier stops only saves reading again.
        """
        data = self._project.data
        note = data.cache / "remote" / f"stops-{whole}.json"
        stops = _noted(note)
        if enough is None and not stops:
            return None
        for stop in (None, *stops):
            if stored := self._found(_keys(whole, stop, self.forgotten)):
                found = trimming.found_in(stored.stats, enough.unit if enough else "docs")
                if found.ended or (enough and found.amount >= enough.amount):
                    return stop
        if enough is not None and enough not in stops:
            with contextlib.suppress(OSError):
                write_file(note, orjson.dumps([list(stop) for stop in (*stops, enough)]))
        return enough


def _noted(note: Path) -> list[Limit]:
    try:
        return [Limit(*stop) for stop in orjson.loads(note.read_bytes())]
    except (OSError, ValueError, TypeError):
        return []


def _keys(whole: str, stop: Limit | None, forgotten: Marks) -> list[str]:
    """Name a piece's result, and then those that it had before the last requests to forget."""
    read = whole if stop is None else fingerprint(whole, stop)
    return [
        f"{STAGE}/{fingerprint(screening.VERSION, read, digest) if digest else read}"
        for digest in forgotten.digests
    ]


def _parts(piece: Piece, result: Result) -> Iterator[Placed]:
    for number, section in enumerate(result.stats["parts"]):
        name = f"{piece.name}+{section}" if number else piece.name
        yield Placed(piece, number, Part(name, result, section))
