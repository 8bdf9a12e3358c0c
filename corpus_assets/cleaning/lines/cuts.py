"""From the verdicts on lines to the stretches of bytes that go, and the texts without them."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.cleaning.lines.keys import Lines, lines_of
from corpus_assets.cleaning.lines.tally import HIGH, LOW, PAGE, Table, Tally, entries_of, pages_of
from corpus_assets.text.buffers import Flags, Numbers, string_buffers, strings_from

Cuts = npt.NDArray[np.int64]
"""Three columns, in the order of the text: a row, and a start and a stop in its bytes."""


_SIEVE_SHIFT = np.uint64(64 - 21)


def sieve_of(verdicts: Table) -> Flags:
    """By the first bits of a key, whether it may have a verdict. It spares most lines a search."""
    sieve = np.zeros(1 << 64 - int(_SIEVE_SHIFT), bool)
    sieve[verdicts[HIGH] >> _SIEVE_SHIFT] = True
    return sieve


def lines_to_cut(lines: Lines, pages: Table, verdicts: Table, sieve: Flags | None = None) -> Lines:
    """Those that are repeated, and that another page keeps. `verdicts` are in order of key."""
    if not verdicts.shape[1]:
        return lines[:0]
    last = verdicts.shape[1] - 1
    if sieve is not None:
        lines = lines.compress(sieve[lines["high"] >> _SIEVE_SHIFT])
    high, low = lines["high"], lines["low"]
    at = np.minimum(np.searchsorted(verdicts[HIGH], high), last)
    while (beside := (verdicts[HIGH][at] == high) & (verdicts[LOW][at] < low) & (at < last)).any():
        at += beside
    is_repeated = (verdicts[HIGH][at] == high) & (verdicts[LOW][at] == low)
    return lines.compress(is_repeated & (verdicts[PAGE][at] != pages[0][lines["row"]]))


def cuts_of(lines: Lines) -> Cuts:
    """A line goes with its line break. Where a text ends without one, it still does afterwards."""
    row, start, stop = (lines[name].astype(np.int64) for name in ("row", "start", "stop"))
    adjoins = np.zeros(len(lines) + 1, bool)
    adjoins[1:-1] = (row[1:] == row[:-1]) & (start[1:] == stop[:-1])
    first, last = ~adjoins[:-1], ~adjoins[1:]
    before = lines["break_before"][first] * lines["is_open"][last]
    return np.stack([row[first], start[first] - before, stop[last]])


def cuts_among(documents: pa.Table, min_documents: int, fold_digits: bool) -> Cuts:
    """For documents that are all in memory."""
    lines, (pages, _) = lines_of(documents["text"], fold_digits), pages_of(documents)
    tally = Tally.of(entries_of(lines, pages))
    return cuts_of(lines_to_cut(lines, pages, tally.firsts[:, tally.is_repeated(min_documents)]))


def without(cuts: Cuts, texts: pa.Array) -> pa.Array:
    data, offsets = string_buffers(texts)
    row, start, stop = cuts
    inner = np.stack([start, stop], axis=1) + offsets[row, None]
    edges = np.concatenate([offsets[:1], inner.ravel(), offsets[-1:]])
    # Stretches that stay and stretches that go alternate, so every second one is taken.
    kept, _ = string_buffers(strings_from(data, edges).take(np.arange(0, len(edges) - 1, 2)))
    gone: Numbers = np.bincount(row, stop - start, len(texts)).astype(np.int64)
    return strings_from(kept, np.append(0, np.cumsum(np.diff(offsets) - gone)))
