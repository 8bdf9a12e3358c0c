"""Finds the documents that have the same hash: one sort for each range of hashes."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.precedence import Ranks
from corpus_assets.packs.chance import Keys
from corpus_assets.store.spill import Rows, by_hash
from corpus_assets.text.buffers import Numbers

HASHED = np.dtype([("high", "<u8"), ("low", "<u8"), ("place", "<u4"), ("document", "<u4")])


class Copies(NamedTuple):
    """Every document that repeats an earlier one."""

    documents: Numbers
    originals: Numbers  # the earliest with the same hash
    counts: Numbers  # 1 for the first copy of a text, 2 for the next


def copies_in(corpus: Corpus, places: Ranks, keys: Keys, scratch: Path) -> Iterator[Copies]:
    """Some at a time. Before it gives any, `keys` has the low half of each document's hash."""

    def hashed() -> Iterator[Rows]:
        for span, table in corpus.tables("hash_high", "hash_low"):
            rows = np.empty(len(table), HASHED)
            rows["high"], rows["low"] = (column.to_numpy() for column in table.columns)
            rows["place"], rows["document"] = places[span], np.arange(span.start, span.stop)
            keys[span] = rows["low"]
            yield rows

    for rows in by_hash(hashed(), HASHED, "high", len(corpus), scratch):
        found = find_copies(rows["high"], rows["low"], rows["place"])
        yield Copies(
            rows["document"][found.documents], rows["document"][found.originals], found.counts
        )


def find_copies(high: Keys, low: Keys, places: Ranks) -> Copies:
    ascending = np.sort(high)
    repeated = np.unique(ascending[1:][ascending[1:] == ascending[:-1]])
    del ascending
    if not len(repeated):
        return Copies(*np.empty((3, 0), np.int64))
    # The few that share half a hash are all that need the slower sort by three keys.
    nearest = np.searchsorted(repeated, high).clip(max=len(repeated) - 1)
    suspects = np.flatnonzero(repeated[nearest] == high)
    suspects = suspects[np.lexsort((places[suspects], low[suspects], high[suspects]))]
    high, low = high[suspects], low[suspects]
    is_copy = np.concatenate([[False], (high[1:] == high[:-1]) & (low[1:] == low[:-1])])
    at = np.arange(len(suspects))
    first = np.maximum.accumulate(np.where(is_copy, 0, at))
    return Copies(suspects[is_copy], suspects[first[is_copy]], (at - first)[is_copy])
