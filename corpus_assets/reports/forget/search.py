"""Finds the documents that a request names, and marks them.

It goes through the holdings three times: for the documents that match, for the other forms that
cleaning gave those, and for their copies. With no request, it finds what is left of earlier ones.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import orjson
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.asking.cache import answers_with
from corpus_assets.forgetting.likeness import sketches_of
from corpus_assets.forgetting.marks import LEAST_SIMILARITY, SIMILARITY, Mark, Marks, Request
from corpus_assets.forgetting.quotations import Quotations
from corpus_assets.pipeline.project import Project
from corpus_assets.reports.finished_build import FinishedBuild
from corpus_assets.reports.forget.holdings import Holding, Holdings
from corpus_assets.reports.queries.sql import TABLE, Query
from corpus_assets.reports.queries.table import scan_build
from corpus_assets.reports.why.fates import ORIGIN, Wanted
from corpus_assets.schemas.documents import origins
from corpus_assets.store.fingerprint import fingerprint

SHOWN = 5  # texts of documents that match, and as many of copies


class Asked(NamedTuple):
    """A document that meets any of these is forgotten."""

    texts: Sequence[str] = ()
    ids: Sequence[str] = ()
    where: str | None = None

    @property
    def tag(self) -> str:
        return fingerprint(list(self.texts), list(self.ids), self.where)[:6]


@dataclass
class Found:
    source: str | None
    doc_id: str
    origin: str
    copy: bool  # else it meets the request itself
    current: bool  # else only earlier builds had it
    text: str | None = None  # of the first few, to show


@dataclass
class Findings:
    request: Request | None  # None where it adds nothing to the list
    marks: Marks  # with it
    documents: list[Found] = field(default_factory=list)
    quotations: Quotations = field(default_factory=Quotations)
    orphans: set[int] = field(default_factory=set)  # documents of which only answers are left
    unmet: list[str] = field(default_factory=list)  # the texts and ids that name nothing


def search(project: Project, holdings: Holdings, asked: Asked) -> Findings:
    found = Findings(None, project.forgotten)
    named = np.array(sorted(_named(project, holdings, asked, found)), np.uint64)
    new: dict[tuple[int, int], Mark] = {}
    for holding in holdings if len(named) else ():
        rows = holding.rows.filter(np.isin(holding.rows["as_read"], named))
        for mark, sketch in zip(_marks(rows), sketches_of(rows), strict=True):
            new.setdefault(mark[:2], mark._replace(sketch=sketch.tobytes()))
    similarity = min(SIMILARITY, max(project.recipe.threshold or SIMILARITY, LEAST_SIMILARITY))
    request = Request(asked.tag, f"{datetime.now(UTC):%F}", similarity, tuple(new.values()))
    sought = Marks((*project.forgotten.requests, request))
    places: dict[tuple[str, int], list[Found]] = {}
    counts = Counter[bool]()
    for holding in holdings if len(sought.hashes) else ():
        hashes = (holding.rows[name].to_numpy() for name in ("hash", "as_read"))
        rows = holding.rows.filter(sought.holds(holding.rows, *hashes))
        found.quotations.add(rows["text"])
        for mark, each in zip(_marks(rows), _described(rows, holding, named), strict=True):
            new.setdefault(mark[:2], mark)
            alike = places.setdefault((each.origin, mark.as_read), [])
            if not any(each.source in (None, other.source) for other in alike):
                counts[each.copy] += 1
                each.text = each.text if counts[each.copy] <= SHOWN else None
                alike.append(each)
                found.documents.append(each)
    found.documents.sort(key=lambda each: (each.copy, not each.current))
    before = [mark for each in project.forgotten.requests for mark in each.marks]
    recorded, sketched = {m[:2] for m in before}, {m[:2] for m in before if m.sketch}
    if added := [
        m
        for key, m in sorted(new.items())
        if key not in recorded or (m.sketch and key not in sketched)
    ]:
        found.request = request._replace(marks=tuple(added))
        found.marks = Marks((*project.forgotten.requests, found.request))
    return found


def _marks(rows: pa.Table) -> Iterator[Mark]:
    columns = rows["hash"], rows["as_read"], pc.binary_length(rows["text"])
    return map(Mark, *(column.to_pylist() for column in columns))


def _described(rows: pa.Table, holding: Holding, named: np.ndarray) -> Iterator[Found]:
    columns = rows["doc_id"], origins(rows["file"], rows["record"]), rows["text"]
    is_copy = (~np.isin(rows["as_read"], named)).tolist()
    for doc_id, origin, text, copy in zip(*(c.to_pylist() for c in columns), is_copy, strict=True):
        yield Found(holding.source, doc_id, origin, copy, holding.is_current, text)


def _named(project: Project, holdings: Holdings, asked: Asked, found: Findings) -> set[int]:
    """Return the hashes, as read, of the documents that meet the request. Note the rest of it."""
    selected = _selected(project, asked.where) if asked.where else {}
    quoting = answers_with(project.data, asked.texts)
    found.orphans = set[int]().union(*quoting)
    by_text: list[set[int]] = [set() for _ in asked.texts]
    named: set[int] = set()
    by_id: list[dict[int, set[int]]] = [{} for _ in asked.ids]
    for holding in holdings if any(asked) else ():
        columns = ["file", "record", "doc_id", "text", "meta", "as_read"]
        rows = _without_column_names(pl.DataFrame(holding.rows.select(columns)))
        if found.orphans:
            found.orphans.difference_update(rows["as_read"])
        for text, hashes in zip(asked.texts, by_text, strict=True):
            escaped = orjson.dumps(text).decode()[1:-1]  # kept columns are stored as JSON
            is_met = Wanted.of_text(text).test | pl.col("meta").str.contains_any([text, escaped])
            hashes.update(rows.filter(is_met)["as_read"])
        own = selected.get(holding.source or "", []) if holding.is_current else []
        named.update(rows.filter(ORIGIN.is_in(own))["as_read"])
        for doc_id, ranked in zip(asked.ids, by_id, strict=True):
            for rank, test in _id_tests(doc_id, holding.is_current):
                if len(met := rows.filter(test)["as_read"]):
                    ranked.setdefault(rank, set()).update(met)
    finds = [*(a | (b & found.orphans) for a, b in zip(by_text, quoting, strict=True)), *by_id]
    given = [*asked.texts, *asked.ids]
    found.unmet = [each for each, some in zip(given, finds, strict=True) if not some]
    named.update(*by_text)
    # Once a row is forgotten, its id is not to fall to a lower rank when the command is run again.
    is_repeat = any(each.tag == asked.tag for each in project.forgotten.requests)
    return named.union(
        *(ranked.get(0 if is_repeat else min(ranked), ()) for ranked in by_id if ranked)
    )


def _without_column_names(rows: pl.DataFrame) -> pl.DataFrame:
    """Every row has these in its `meta`, and they are no part of any document."""
    first = rows["meta"].drop_nulls().head(1).to_list()
    try:
        names = list(orjson.loads(first[0]).keys())
    except (IndexError, ValueError, AttributeError):  # a pack gives the values alone
        return rows
    spelt = "|".join(pl.escape_regex(orjson.dumps(name).decode()) for name in names) or '""'
    # Other strings are matched whole, so that no name is seen within one.
    pattern = rf'(?:{spelt})\s*:|("(?:[^"\\]|\\.)*")'
    return rows.with_columns(pl.col("meta").str.replace_all(pattern, "${1}"))


def _id_tests(doc_id: str, is_current: bool) -> Iterator[tuple[int, pl.Expr]]:
    """Yield what an id may mean, by rank. Only the best that any document meets counts.

    The id of a source's own, or a file's name, stands for every version of the document. A line of
    a file may have held another one in an earlier build.
    """
    is_named = Wanted.of_id(doc_id).test
    is_stable = (pl.col("doc_id") == pl.lit(doc_id)) & (
        (pl.col("record") == 0) | (pl.col("doc_id") != ORIGIN)
    )
    yield 0, is_named if is_current else is_stable
    yield 1, is_named
    yield 2, Wanted.of_file(doc_id).test


def _selected(project: Project, where: str) -> dict[str, list[str]]:
    """Return the origins of the last build's rows that meet a condition, by source."""
    build = FinishedBuild(project)
    query = Query(scan_build(build), f"SELECT source, origin FROM {TABLE} WHERE {where}")
    selected: dict[str, list[str]] = {}
    for batch in query.batches():
        for source, origin in batch.iter_rows():
            selected.setdefault(source, []).append(origin)
    for part in build.parts:  # a step may have redacted a file's name
        own = pl.Series(selected.get(part.source, ()), dtype=pl.String)
        for name, was in part.renames(own.str.replace(r":\d+$", "")).items():
            selected[part.source] += [
                was + each[len(name) :] for each in own if each.startswith(name)
            ]
    return selected
