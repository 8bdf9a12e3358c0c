"""The tasks that find each part's cuts, in the order in which they run.

Parts are taken in bundles of a bounded number of lines. Each bundle writes its tally once, in order
of key. Each range of keys reads its stretch of every tally, and writes its verdicts in order of
bundle. Each bundle then reads its stretch of those. Only the names of files meet in one task.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.cleaning.lines.cuts import cuts_of, lines_to_cut, sieve_of
from corpus_assets.cleaning.lines.keys import lines_of
from corpus_assets.cleaning.lines.tally import (
    HIGH,
    LOW,
    PAGE,
    TIMES,
    Table,
    Tally,
    added_up,
    pages_of,
    stand_again,
)
from corpus_assets.cleaning.redaction.redact import for_display
from corpus_assets.schemas.documents import DOCUMENTS_FILE, TEXT
from corpus_assets.schemas.lines import CUTS_FILE
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.store.results import Stats
from corpus_assets.wording import visible

COMMONEST = 20
SHOWN_CHARACTERS = 200
CONTEXT_BYTES = 20_000  # redacted with a line, which may be from the middle of a private key

_LINES, _PAGES, _NAMES = "lines.npy", "pages.npy", "names.parquet"
_TABLE, _EDGES = "table.npy", "edges.npy"


def key_part(part: Path, fold_digits: bool, out: Path) -> Stats:
    documents = read_table(part / DOCUMENTS_FILE, ["file", "record", "text"])
    lines, (pages, names) = lines_of(documents["text"], fold_digits), pages_of(documents)
    np.save(out / _LINES, lines)
    np.save(out / _PAGES, pages)
    write_table(pa.table({"file": names}), out / _NAMES)
    return {"lines": len(lines)}


def rank_files(keyed: Sequence[Path], out: Path) -> Stats:
    """Each part's files get their places among all the files of the source."""
    names = [read_table(folder / _NAMES)["file"].combine_chunks() for folder in keyed]
    ranks = pc.rank(pa.chunked_array(names, TEXT), tiebreaker="dense").to_numpy()
    _write_stretches(ranks[None], np.cumsum([0, *map(len, names)]), out)
    return {}


def tally_bundle(keyed: dict[int, Path], ranks: Path, min_documents: int, out: Path) -> Stats:
    """`keyed` is by each part's number in the source."""

    lines = [np.load(folder / _LINES, mmap_mode="r") for folder in keyed.values()]
    pages = [np.load(folder / _PAGES) for folder in keyed.values()]
    for number, (_, files, _) in zip(keyed, pages, strict=True):
        files[:] = _stretch(ranks, number)[0][files]
    high, low = (np.concatenate([each[half] for each in lines]) for half in ("high", "low"))
    firsts = np.cumsum([0, *(each.shape[1] for each in pages[:-1])])
    rows = np.concatenate([each["row"] + first for each, first in zip(lines, firsts, strict=True)])
    tally = added_up(high, low, rows, np.hstack(pages), min_documents)
    np.save(out / _TABLE, tally)
    return {"entries": tally.shape[1]}


def judge_range(
    tallies: Sequence[Path], number: int, ranges: int, min_documents: int, out: Path
) -> Stats:
    def within(folder: Path) -> Table:
        tally = np.load(folder / _TABLE, mmap_mode="r")
        start, stop = (
            np.searchsorted(tally[HIGH], np.uint64((n << 64) // ranges)) if n < ranges else None
            for n in (number, number + 1)
        )
        return np.asarray(tally[:, start:stop])

    # Only a line with several entries can be repeated, so the others are never copied.
    highs = [np.array(within(folder)[HIGH]) for folder in tallies]
    high = np.concatenate(highs)
    order, is_shared = np.argsort(high, kind="stable"), np.empty(len(high), bool)
    is_shared[order] = stand_again(high[order])
    chosen = np.split(is_shared, np.cumsum(list(map(len, highs[:-1])), dtype=int))
    stretches = [within(each)[:, own] for each, own in zip(tallies, chosen, strict=True)]
    edges = np.cumsum([0, *(each.shape[1] for each in stretches)])
    entries = np.ascontiguousarray(np.hstack(stretches))
    del stretches, highs, high, order
    tally = Tally.of(entries)
    is_repeated = tally.is_repeated(min_documents)
    asked = np.flatnonzero(is_repeated[tally.places] & (entries[TIMES] > 0))
    verdicts = tally.firsts[: PAGE + 1].take(tally.places[asked], axis=1)
    _write_stretches(verdicts, np.searchsorted(asked, edges), out)
    repeated = tally.firsts[:, is_repeated]
    commonest = repeated[:, np.argsort(~repeated[TIMES], kind="stable")[:COMMONEST]]
    return {"repeated": repeated.shape[1], "commonest": commonest[[TIMES, HIGH, LOW]].T.tolist()}


def cut_bundle(
    keyed: dict[str, Path], judged: Sequence[Path], number: int, sought: list[list[int]], out: Path
) -> Stats:
    """Writes a section for each part that loses something, named as in `keyed`.

    It also says where it first cut each line whose key is `sought`.
    """
    verdicts = np.hstack([_stretch(folder, number) for folder in judged])
    sieve, sections, found = sieve_of(verdicts), {}, {}
    for section, folder in keyed.items():
        lines = lines_to_cut(np.load(folder / _LINES), np.load(folder / _PAGES), verdicts, sieve)
        if not len(lines):
            continue
        row, start, stop = cuts = cuts_of(lines)
        (out / section).mkdir()
        np.save(out / section / CUTS_FILE, cuts)
        counts = len(lines), 1 + int(np.count_nonzero(np.diff(row))), int((stop - start).sum())
        sections[section] = dict(zip(("lines", "documents", "bytes"), counts, strict=True))
        for rank, (high, low) in enumerate(sought):
            if str(rank) not in found:
                for line in lines[(lines["high"] == high) & (lines["low"] == low)][:1]:
                    found[str(rank)] = [section, *(int(line[n]) for n in ("row", "start", "stop"))]
    return {"parts": sections, "found": found}


def quote_lines(totals: Stats, places: list[tuple[int, Path, list[int]]], out: Path) -> Stats:
    """`totals`, with the commonest lines as they may be shown. Each comes with its times."""
    times: list[int] = []
    pieces: list[str] = []
    for part in dict.fromkeys(part for _, part, _ in places):
        texts = read_table(part / DOCUMENTS_FILE, ["text"])["text"]
        for count, _, (row, start, stop) in (each for each in places if each[1] == part):
            times.append(count)
            pieces += _with_context(texts[row].as_py().encode(), start, stop)
    redacted = for_display(pieces)
    lines = map(_shortened, redacted[::2], redacted[1::2])
    commonest: list[dict[str, Any]] = [
        {"line": line, "times": count} for line, count in zip(lines, times, strict=True)
    ]
    return {**totals, "commonest": sorted(commonest, key=lambda e: (-e["times"], e["line"]))}


def shown_line(text: bytes, start: int, stop: int) -> str:
    """A line of a text: shortened, and without personal data, secrets or control characters."""
    return _shortened(*for_display(_with_context(text, start, stop)))


def _with_context(text: bytes, start: int, stop: int) -> list[str]:
    stop = min(stop, start + CONTEXT_BYTES)
    pieces = text[start:stop], text[max(start - CONTEXT_BYTES, 0) : stop + CONTEXT_BYTES]
    return [each.decode(errors="ignore").strip() for each in pieces]


def _shortened(line: str, context: str) -> str:
    if line[:SHOWN_CHARACTERS] not in context:
        return "(redacted)"
    return visible(line[:SHOWN_CHARACTERS]) + "…" * (len(line) > SHOWN_CHARACTERS)


def _write_stretches(table: Table, edges: Any, out: Path) -> None:
    np.save(out / _TABLE, np.ascontiguousarray(table))
    np.save(out / _EDGES, edges)


def _stretch(folder: Path, number: int) -> Table:
    start, stop = np.load(folder / _EDGES, mmap_mode="r")[number : number + 2]
    return np.array(np.load(folder / _TABLE, mmap_mode="r")[:, start:stop])
