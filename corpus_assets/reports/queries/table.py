"""The table `documents`: a row for each row that the last build read.

It is stored nowhere. A scan puts it together one part at a time, and only the columns asked for.
"""

import atexit
import logging
import threading
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from corpus_assets.errors import DataError
from corpus_assets.pipeline.project import open_project
from corpus_assets.recipe.loading import AnyRecipe
from corpus_assets.reports.finished_build import FinishedBuild, Lineage
from corpus_assets.schemas.documents import DOCUMENTS_FILE, DROPPED_FILE, origins
from corpus_assets.schemas.prompts import field_texts
from corpus_assets.schemas.scores import read_scores, scores_key
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import UNENCODED_FILE, read_index
from corpus_assets.schemas.verdicts import NO_SPLIT
from corpus_assets.store.results import Part
from corpus_assets.wording import KEPT

COLUMNS: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(("source", "doc_id", "origin", "fate", "split", "text"), pl.String),
    "tokens": pl.Int64,
    "meta": pl.String,
}

QUIET_SECONDS = 0.1

log = logging.getLogger(__name__)
_scans: WeakSet[Any] = WeakSet()
_exiting = threading.Event()


@atexit.register
def _end_scans() -> None:
    """After a LIMIT, a thread of polars reads on. Python would abort if it exited under that."""
    _exiting.set()
    last_read = time.monotonic()
    while _scans and time.monotonic() - last_read < QUIET_SECONDS:
        time.sleep(QUIET_SECONDS / 10)
        if any(scan.gi_running for scan in _scans):
            last_read = time.monotonic()


def documents(recipe: AnyRecipe = None, data: str | Path = "data") -> pl.LazyFrame:
    """Every row that the recipe's last build read, with its fate and scores. Nothing is redacted.

    Raises `DataError` where there is no such build.
    """
    return scan_build(FinishedBuild(open_project(recipe, data)))


def scan_build(build: FinishedBuild) -> pl.LazyFrame:
    for key in _unfinished(build):
        log.warning("The last build did not finish %s, so its column has gaps. Build again.", key)
    schema = _schema(build)

    def start(*asked: Any) -> Iterator[pl.DataFrame]:
        _scans.add(scan := _scan(build, list(schema), *asked))
        return scan

    return register_io_source(start, schema=schema)


def _schema(build: FinishedBuild) -> dict[str, type[pl.DataType]]:
    fields = (name for own in build.prompt_fields.values() for name in own)
    return COLUMNS | dict.fromkeys(fields, pl.String) | dict.fromkeys(build.scorers, pl.Float64)


def _unfinished(build: FinishedBuild) -> list[str]:
    keys = []
    for part in build.parts:
        if part.tokens is None:
            keys.append(f"tokens/{part.source}")
        scores = (scores_key(part.source, n) for n in build.scorers if n not in part.scores)
        keys += [key for key in scores if key in build.record.assets]
    return list(dict.fromkeys(keys))


def _scan(
    build: FinishedBuild,
    everything: list[str],
    columns: list[str] | None,
    predicate: pl.Expr | None,
    limit: int | None,
    batch_size: int | None,
) -> Iterator[pl.DataFrame]:
    """A part in which no row meets the predicate costs only the columns that it tests."""
    wanted = everything if columns is None else columns
    tested = [] if predicate is None else predicate.meta.root_names()
    first = list(dict.fromkeys(tested)) or ["source"]
    for part in build.parts:
        if limit == 0 or _exiting.is_set():
            return
        rows = _PartRows(build, part)
        frame = pl.DataFrame([rows.column(name)[:limit] for name in first])
        limit = None if limit is None else limit - len(frame)
        if predicate is not None and frame.filter(predicate).is_empty():
            continue
        frame = frame.hstack([rows.column(n)[: len(frame)] for n in wanted if n not in first])
        yield (frame if predicate is None else frame.filter(predicate)).select(wanted)


class _PartRows:
    """One part's rows: those of its pool, and then those that each stage dropped."""

    def __init__(self, build: FinishedBuild, part: Lineage) -> None:
        self._build, self._part = build, part
        self._pooled: int = part.pool.stats["documents"]
        self._size = self._pooled + sum(sum(s.stats["dropped"].values()) for s in part.stages)
        self._fields = set(build.prompt_fields.get(part.source, ())) - set(build.scorers)
        self._dropping = [n for n, stage in enumerate(part.stages) if stage.hash_of(DROPPED_FILE)]

    def column(self, name: str) -> pl.Series:
        try:
            pieces = [self._of_pool(name), *(self._of_dropped(n, name) for n in self._dropping)]
        except (OSError, ValueError, pl.exceptions.PolarsError) as error:
            raise self._damaged(str(error)) from error
        kind = _schema(self._build)[name]
        column = pl.concat([piece.cast(kind).alias(name) for piece in pieces])
        if len(column) != self._size:
            raise self._damaged(f"it has {len(column):,} rows of {self._size:,}")
        return column

    def _damaged(self, cause: str) -> DataError:
        return DataError(
            f'A stored part of source "{self._part.source}" is gone or damaged ({cause}). '
            '"corpus build --force" makes it again.'
        )

    def _of_pool(self, name: str) -> pl.Series:
        part = self._part
        if name == "source":
            return pl.repeat(part.source, self._pooled, eager=True)
        if name in ("doc_id", "origin", "text", "meta", *self._fields):
            return _stored(part.pool, DOCUMENTS_FILE, name)
        if name == "fate":
            return self._fates
        if name == "split":
            splits = pl.Series(self._build.verdicts.splits).gather(np.maximum(self._splits, 0))
            return splits.set(self._fates != KEPT, None)
        if name == "tokens" and part.tokens:
            index = read_index(part.tokens.folder)
            rows, lengths = index["row"].to_numpy(), index["length"].to_numpy()
            tokens = pl.Series(np.bincount(rows, lengths, self._pooled))
            return tokens.set(pl.Series(np.bincount(rows, minlength=self._pooled) == 0), None)
        if name in part.scores:
            return pl.Series(np.array(read_scores(part.scores[name].folder)), nan_to_null=True)
        return pl.repeat(None, self._pooled, eager=True)

    @cached_property
    def _splits(self) -> np.ndarray:
        return self._build.verdicts.of_part(self._part.source, self._part.pool.name)["split"]

    @cached_property
    def _fates(self) -> pl.Series:
        """A duplicate that could not be encoded either is a duplicate, as in the ledger."""
        part, fates = self._part, pl.repeat(KEPT, self._pooled, dtype=pl.String, eager=True)
        if part.tokens and part.tokens.hash_of(UNENCODED_FILE):
            failed = read_table(part.tokens.folder / UNENCODED_FILE, ["row", "reason"])
            fates = fates.scatter(failed["row"].to_numpy(), pl.Series(failed["reason"]))
        if len(rows := np.flatnonzero(self._splits == NO_SPLIT)):
            verdicts = self._build.dropped_verdicts
            start = int(np.searchsorted(verdicts["document"].to_numpy(), part.first))
            fates = fates.scatter(rows, pl.Series(verdicts["reason"].slice(start, len(rows))))
        return fates

    def _of_dropped(self, number: int, name: str) -> pl.Series:
        """Cleaning stores few of the texts that it drops. The stage before it has them all."""
        stage = self._part.stages[number]
        count = sum(stage.stats["dropped"].values())
        if name == "source":
            return pl.repeat(self._part.source, count, eager=True)
        if name in ("doc_id", "origin", "fate"):
            return _stored(stage, DROPPED_FILE, "reason" if name == "fate" else name)
        if name == "text":
            own = _stored(stage, DROPPED_FILE, name)
            return own.zip_with(own.is_not_null(), self._given(number, name)) if number else own
        if name in ("meta", *self._fields) and number:
            return self._given(number, name)
        return pl.repeat(None, count, eager=True)

    def _given(self, number: int, name: str) -> pl.Series:
        """A column of the rows that a stage dropped, as that stage was given them."""

        def keyed(path: Path) -> pl.DataFrame:
            rows = pl.DataFrame(read_table(path, ["file", "record"]))
            return rows.with_columns(pl.col("file").replace(self._part.renames(rows["file"])))

        before, stage = self._part.stages[number - 1 : number + 1]
        dropped = keyed(stage.folder / DROPPED_FILE)
        given = keyed(before.folder / DOCUMENTS_FILE)
        given = given.with_columns(_stored(before, DOCUMENTS_FILE, name).alias(name))
        return dropped.join(given, ["file", "record"], "left", maintain_order="left")[name]


def _stored(part: Part, file: str, name: str) -> pl.Series:
    if name not in COLUMNS and name != "reason":
        return pl.Series(field_texts(read_table(part.folder / file, ["segments"]), name))
    if name != "origin":
        return pl.Series(read_table(part.folder / file, [name])[name])
    places: pa.Table = read_table(part.folder / file, ["file", "record"])
    return pl.Series(origins(places["file"], places["record"]))
