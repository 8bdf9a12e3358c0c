"""`why`: what became of documents in the last build.

A search reads one column of every stored part, on a few threads: ids, or text as it was read and
as it was cleaned. Only the parts with a match are looked at further.
"""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from corpus_assets.cleaning.redaction.redact import for_display
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.reports.finished_build import FinishedBuild, Lineage
from corpus_assets.reports.why.places import InPack, Sought, locate
from corpus_assets.schemas.documents import DOCUMENTS_FILE, DROPPED_FILE
from corpus_assets.schemas.earlier import BARRED_FILE
from corpus_assets.schemas.lines import CUTS_FILE
from corpus_assets.schemas.prompts import fields_of
from corpus_assets.schemas.scores import members_file, read_scores, scores_key
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import UNENCODED_FILE, map_array, read_index
from corpus_assets.schemas.verdicts import CONTENTS_FILE, NO_SPLIT
from corpus_assets.store.results import Part
from corpus_assets.wording import KEPT

THREADS = 4

_LINE = re.compile(rb"\S[^\n]*")
_KEY = ["read_from", "record"]
ORIGIN = pl.when(pl.col("record") == 0).then("file").otherwise(pl.format("{}:{}", "file", "record"))


@dataclass(frozen=True)
class Wanted:
    test: pl.Expr
    column: str

    @classmethod
    def of_text(cls, text: str) -> "Wanted":
        return cls(pl.col("text").str.contains(pl.lit(text), literal=True), "text")

    @classmethod
    def of_id(cls, doc_id: str) -> "Wanted":
        """An id or an origin, as `trace` gives them. A passage's leads to its whole document."""
        test = (pl.col("doc_id") == pl.lit(doc_id)) | (pl.lit(doc_id) == ORIGIN)
        return cls(test, "doc_id")

    @classmethod
    def of_file(cls, name: str) -> "Wanted":
        """Match the documents of a file, whose folders may be left out."""
        file = pl.col("file")
        return cls((file == pl.lit(name)) | file.str.ends_with(f"/{name}"), "doc_id")


@dataclass
class Fate:
    source: str
    doc_id: str
    origin: str
    fate: str = KEPT  # or its reason in the ledger
    value: float | None = None
    threshold: float | None = None
    detail: str | None = None
    kept_instead: dict[str, str] | None = None
    similarity: float | None = None
    split: str | None = None
    packs: dict[str, InPack] | None = None
    scores: dict[str, float | None] | None = None
    slices: list[str] | None = None  # of those that stand in a mix
    bytes_cut: int | None = None  # by `repeated_lines`


@dataclass
class Match:
    fate: Fate
    order: tuple[int, str, int]  # its source's number, file and record
    copies: list[tuple[Part, str, int]] = field(default_factory=list)  # its text's file and row
    document: int = -1  # as the verdicts number it
    twin: int | None = None
    sequences: dict[str, int] = field(default_factory=dict)  # origin and length of each
    passage_stops: dict[str, int] = field(default_factory=dict)  # in its cleaned text, in bytes
    cuts: list[tuple[Part, int, list[list[int]]]] = field(default_factory=list)  # a row's stretches

    def cut_lines(self) -> Iterator[tuple[bytes, int, int]]:
        """Each line that `repeated_lines` cut, as a text and a stretch of it."""
        for part, row, stretches in self.cuts:
            text = read_table(part.folder / DOCUMENTS_FILE, ["text"])["text"][row].as_py().encode()
            for start, stop in stretches:
                for line in _LINE.finditer(text, start, stop):
                    yield text, *line.span()

    def passage_with(self, wanted: str, cleaned: str) -> str | None:
        """The origin of the passage in which `wanted` begins."""
        at = cleaned.encode().find(wanted.encode())
        return next((origin for origin, stop in self.passage_stops.items() if 0 <= at < stop), None)

    def fields(self) -> dict[str, str]:
        """Its prompt and answers, if it has any, as they were last stored."""
        for part, file, row in self.copies:
            if file == DOCUMENTS_FILE:
                segments = read_table(part.folder / file, ["segments"])["segments"]
                return fields_of(segments[row].as_py())
        return {}

    def texts(self) -> Iterator[str]:
        """As it was last seen, then as it was read."""
        for part, file, row in self.copies:
            if text := read_table(part.folder / file, ["text"])["text"][row].as_py():
                yield text


def find_id(build: FinishedBuild, doc_id: str, source: str | None = None) -> list[Match]:
    matches = find(build, Wanted.of_id(doc_id), source)
    if not matches and (passage := re.fullmatch(r"(.+)#\d+", doc_id, re.DOTALL)):
        whole = find(build, Wanted.of_id(passage[1]), source)
        return [m for m in whole if any(origin != m.fate.origin for origin in m.sequences)]
    return matches or find(build, Wanted.of_file(doc_id), source)


def find(build: FinishedBuild, query: Wanted, source: str | None = None) -> list[Match]:
    """Every document that the query meets, in order of source, file and record."""
    parts = [part for part in build.parts if source in (None, part.source)]
    build.dropped_verdicts  # noqa: B018 - read once, before the threads ask for it
    with ThreadPoolExecutor(THREADS) as threads:
        found = threads.map(partial(_matches_in, build, query), parts)
        matches = sorted((match for each in found for match in each), key=lambda m: m.order)
    # A detail may quote its row, unless it is the id of a benchmark item.
    quoting = [
        m.fate for m in matches if m.fate.detail and not m.fate.fate.startswith("contaminated.")
    ]
    for fate, detail in zip(quoting, for_display([str(f.detail) for f in quoting]), strict=True):
        fate.detail = detail
    twinned = [(match, match.twin) for match in matches if match.twin is not None]
    twins = build.pooled([twin for _, twin in twinned], ["doc_id"])
    for (match, _), twin in zip(twinned, twins, strict=True):
        match.fate.kept_instead = twin
    kept = [match for match in matches if match.fate.fate == KEPT]
    grows = any(pack.manifest.growth for pack in build.packs.values())
    hashes = map_array(build.dedup.folder / CONTENTS_FILE)["hash"] if grows else None
    wanted = [
        Sought(
            *(m.fate.source, str(m.fate.split), m.fate.origin, m.sequences, m.fate.slices or []),
            None if hashes is None else int(hashes[m.document]),
        )
        for m in kept
    ]
    places = {name: locate(pack, wanted) for name, pack in build.packs.items()}
    for name, each in places.items():
        if (mix := build.outputs.one(f"mix/{name}")).hash_of(BARRED_FILE):
            is_barred = np.isin([m.document for m in kept], map_array(mix.folder / BARRED_FILE))
            for number in np.flatnonzero(is_barred).tolist():
                if each[number].left_out in ("budget", "waiting"):
                    each[number] = InPack([], "after")
    for number, match in enumerate(kept):
        match.fate.packs = {name: each[number] for name, each in places.items()}
    return matches


def _matches_in(build: FinishedBuild, query: Wanted, part: Lineage) -> list[Match]:
    def frame(each: Part, file: str, *columns: str) -> pl.DataFrame:
        """With `read_from`: the file's name as it was read, before any step redacted it."""
        rows = pl.DataFrame(read_table(each.folder / file, ["file", "record", *columns]))
        return rows.with_columns(read_from=pl.col("file").replace(part.renames(rows["file"])))

    stored = [
        (each, file)
        for each in part.stages
        for file in (DOCUMENTS_FILE, DROPPED_FILE)
        if each.hash_of(file)
    ]
    distinct = {each.hash_of(file): (each, file) for each, file in stored}.values()
    hits = pl.concat(frame(*each, query.column).filter(query.test)[_KEY] for each in distinct)
    if hits.is_empty():
        return []
    matches: dict[tuple[str, int], Match] = {}
    pooled: dict[int, Match] = {}
    cuts: dict[tuple[str, int], list[tuple[Part, int, list[list[int]]]]] = {}
    for each, file in stored:  # each later copy of a document overrules the one before
        verdict = ("reason", "value", "threshold", "detail") if file == DROPPED_FILE else ()
        lost = [np.load(cut.folder / CUTS_FILE) for stage, cut in part.cuts if stage is each]
        rows = frame(each, file, "doc_id", *verdict).with_row_index("row")
        for row in rows.join(hits, _KEY, "semi").with_columns(origin=ORIGIN).to_dicts():
            key = row["read_from"], row["record"]
            fate = Fate(part.source, row["doc_id"], row["origin"], *map(row.__getitem__, verdict))
            earlier = matches[key].copies if key in matches else []
            copies = [(each, file, row["row"]), *earlier]
            matches[key] = Match(fate, (build.sources.index(part.source), *key), copies)
            for table in lost if file == DOCUMENTS_FILE else ():
                first, stop = np.searchsorted(table[0], [row["row"], row["row"] + 1])
                if stretches := table[1:, first:stop].T.tolist():
                    cuts.setdefault(key, []).append((each, row["row"], stretches))
            if each is part.pool and file == DOCUMENTS_FILE:
                pooled[row["row"]] = matches[key]
    for key, own in cuts.items():
        matches[key].cuts = own
        matches[key].fate.bytes_cut = sum(b - a for _, _, stretches in own for a, b in stretches)
    _add_verdicts(build, part, pooled)
    _add_scores(build, part, pooled)
    _add_encodings(part, {row: m for row, m in pooled.items() if m.fate.fate == KEPT})
    return list(matches.values())


def _add_verdicts(build: FinishedBuild, part: Lineage, pooled: dict[int, Match]) -> None:
    dropped = build.dropped_verdicts
    numbers = dropped["document"].to_numpy()
    for row, match in pooled.items():
        match.document = document = part.first + row
        fate = match.fate
        if (split := build.verdicts.rows[document]["split"]) != NO_SPLIT:
            fate.split = build.verdicts.splits[split]
            continue
        (verdict,) = dropped.slice(int(np.searchsorted(numbers, document)), 1).to_pylist()
        fate.fate, fate.detail = verdict["reason"], verdict["detail"]
        fate.similarity, match.twin = verdict["similarity"], verdict["twin"]


def _add_scores(build: FinishedBuild, part: Lineage, pooled: dict[int, Match]) -> None:
    for key in build.outputs.partitions:
        stage, _, rest = key.partition("/")
        if key.startswith(scores_key(part.source, "")):
            for own in (each for each in build.parts_of(key) if each.name == part.pool.name):
                scores = read_scores(own.folder)
                for row, match in pooled.items():
                    score = None if np.isnan(scores[row]) else float(scores[row])
                    match.fate.scores = {**(match.fate.scores or {}), rest.partition("/")[2]: score}
        elif stage == "mix":
            mix = build.outputs.one(key)
            for name, entry in mix.stats["splits"][TRAIN]["sources"].items():
                if entry.get("source") == part.source:
                    members = map_array(mix.folder / members_file(name))
                    ranks = build.verdicts.rows["rank"][part.first + np.array(list(pooled), int)]
                    for match, is_in in zip(pooled.values(), np.isin(ranks, members), strict=True):
                        found = [*(match.fate.slices or ()), *[name] * bool(is_in)]
                        match.fate.slices = list(dict.fromkeys(found))


def _add_encodings(part: Lineage, kept: dict[int, Match]) -> None:
    if part.tokens is None or not kept:
        return
    if part.tokens.hash_of(UNENCODED_FILE):
        for failed in read_table(part.tokens.folder / UNENCODED_FILE).to_pylist():
            if match := kept.get(failed["row"]):
                match.fate.fate, match.fate.detail = failed["reason"], failed["detail"]
                match.fate.split = None
    index = read_index(part.tokens.folder).select(["row", "origin", "length", "text_stop"])
    for each in index.filter(np.isin(index["row"].to_numpy(), list(kept))).to_pylist():
        kept[each["row"]].sequences[each["origin"]] = each["length"]
        if each["text_stop"] is not None:
            kept[each["row"]].passage_stops[each["origin"]] = each["text_stop"]
