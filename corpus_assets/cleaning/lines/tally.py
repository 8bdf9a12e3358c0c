"""Counts the distinct pages that have each line, and finds the first of them.

A page is a text, so copies are one page. Tallies add up in any grouping to the same result, and a
line takes at most `min_documents` entries of one, however many documents have it.
"""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.cleaning.lines.keys import Lines
from corpus_assets.schemas.hashes import hash_strings
from corpus_assets.text.buffers import Numbers

Column = npt.NDArray[np.uint64]
Table = npt.NDArray[np.uint64]
"""Each column lies along the second axis, so that a stored one can be searched where it is."""

# A tally has all of these columns. Pages have the middle three, and verdicts the first three:
# there, PAGE is the one that keeps the line.
HIGH, LOW, PAGE, FILE, RECORD, TIMES = range(6)
_LAST = np.iinfo(np.uint64).max


def pages_of(documents: pa.Table) -> tuple[Table, pa.Array]:
    """Each document's page, file and record; and the names of the files, in their order."""
    names = documents["file"].unique().sort()
    files = pc.index_in(documents["file"], names).to_numpy()
    columns = hash_strings(documents["text"])[:, 0], files, documents["record"].to_numpy()
    return np.stack(columns, dtype=np.uint64, casting="unsafe"), names


def entries_of(lines: Lines, pages: Table) -> Table:
    once = np.ones(len(lines), np.uint64)
    return np.vstack([lines["high"], lines["low"], pages.take(lines["row"], axis=1), once])


def added_up(high: Column, low: Column, rows: Numbers, pages: Table, min_documents: int) -> Table:
    """The entries of the tally of some lines. Most stand only once, and need no adding up."""
    order = np.argsort(high)
    entries = np.empty((TIMES + 1, len(order)), np.uint64)
    high.take(order, out=entries[HIGH], mode="clip")  # any other mode makes a copy
    low.take(order, out=entries[LOW], mode="clip")
    pages.take(rows[order], axis=1, out=entries[PAGE:TIMES], mode="clip")
    entries[TIMES] = 1
    stays = ~stand_again(entries[HIGH])
    shared = np.flatnonzero(~stays)
    added = Tally.of(entries.take(shared, axis=1)).entries(min_documents)
    # They take the first places of those that they stand for.
    places = shared[np.searchsorted(entries[HIGH][shared], added[HIGH]) + _nth(added[HIGH])]
    stays[places] = True
    for column, values in zip(entries, added, strict=True):
        column[places] = values
    return entries.compress(stays, axis=1)


def stand_again(ordered: Column) -> npt.NDArray[np.bool_]:
    """Which values equal a neighbour."""
    again = ~_differs(ordered)
    again[:-1] |= again[1:]
    return again


@dataclass(frozen=True)
class Tally:
    firsts: Table  # an entry for each line, in order of key: its first page, and all its times
    others: Numbers  # rising: for each further page of a line, that line's place in `firsts`
    other_pages: npt.NDArray[np.uint64]
    places: Numbers  # for each entry that was added up, its line's place in `firsts`

    @classmethod
    def of(cls, entries: Table) -> "Tally":
        order = np.argsort(entries[HIGH], kind="stable")  # which merges runs that are in order
        high, low = entries[HIGH][order], entries[LOW][order]
        if (_differs(low) & ~_differs(high)).any():  # rare, and sorting by both halves is slow
            order = np.lexsort((entries[LOW], entries[HIGH]))
            high, low = entries[HIGH][order], entries[LOW][order]
        is_new = _differs(high) | _differs(low)
        starts, line = np.flatnonzero(is_new), np.cumsum(is_new) - 1
        page, file, record, times = (column[order] for column in entries[PAGE:])

        firsts = np.empty((len(entries), len(starts)), np.uint64)
        firsts[HIGH], firsts[LOW] = high[starts], low[starts]
        firsts[TIMES] = np.add.reduceat(times, starts)
        is_first = np.ones(len(line), bool)
        for column, values in ((FILE, file), (RECORD, record), (PAGE, page)):
            firsts[column] = np.minimum.reduceat(np.where(is_first, values, _LAST), starts)
            is_first &= values == firsts[column][line]

        rest = np.flatnonzero(page != firsts[PAGE][line])
        numbered = pa.array(page[rest]).dictionary_encode()
        pages, ranks = numbered.dictionary.to_numpy(), numbered.indices.to_numpy()
        pairs = np.sort(line[rest] * len(pages) + ranks)  # far faster than sorting by two columns
        others, ranks = np.divmod(pairs[_differs(pairs)], len(pages))
        places = np.empty_like(line)
        places[order] = line
        return cls(firsts, others, pages[ranks], places)

    def entries(self, min_documents: int) -> Table:
        """In order of key. Further pages come after every file, and count no times."""
        needed = _nth(self.others) < min_documents - 1
        lines = self.others[needed]
        further = self.firsts[:, lines]
        further[PAGE], further[FILE], further[TIMES] = self.other_pages[needed], _LAST, 0
        return np.ascontiguousarray(np.insert(self.firsts, lines + 1, further, axis=1))

    def is_repeated(self, min_documents: int) -> npt.NDArray[np.bool_]:
        return np.bincount(self.others, minlength=self.firsts.shape[1]) >= min_documents - 1


def _nth(ordered: npt.NDArray[np.integer]) -> Numbers:
    """For each value, how many equal ones come before it."""
    places = np.arange(len(ordered))
    return places - np.maximum.accumulate(places * _differs(ordered))


def _differs(values: npt.NDArray[np.integer]) -> npt.NDArray[np.bool_]:
    """From the value before."""
    differs = np.ones(len(values), bool)
    differs[1:] = values[1:] != values[:-1]
    return differs
