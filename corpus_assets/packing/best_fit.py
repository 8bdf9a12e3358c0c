"""Best-fit decreasing: each item, longest first, goes to the fullest row that has room for it.

A row that takes an item stays the best fit for items of that length until it is too full. So
items are placed a length at a time and rows are taken in bulk: after one sort, the work follows
the number of distinct lengths and of distinct gaps, and is never more than one step an item.
"""

from bisect import bisect_left, insort

import numpy as np
import numpy.typing as npt


class _Rows:
    """The rows so far, by the room that each has left."""

    def __init__(self, seq_len: int) -> None:
        self._seq_len, self._count = seq_len, 0
        self._rooms: list[int] = []  # the keys of `_rows`, rising
        self._rows: dict[int, list[int]] = {}

    def take(self, length: int, items: int) -> tuple[list[int], int]:
        """The best rows for `items` items of one length, and the room in each. It may be fewer
        than they need."""
        at = bisect_left(self._rooms, length)
        room = self._rooms[at] if at < len(self._rooms) else self._seq_len
        wanted = max(1, items // (room // length))
        if room == self._seq_len:
            self._count += wanted
            return list(range(self._count - wanted, self._count)), room
        rows = self._rows[room]
        taken = rows[-wanted:]
        del rows[-wanted:]
        if not rows:
            del self._rows[room], self._rooms[at]
        return taken, room

    def put_back(self, rows: list[int], room: int) -> None:
        if room in self._rows:
            self._rows[room] += rows
        elif room:
            self._rows[room] = rows
            insort(self._rooms, room)


def best_fit(lengths: npt.NDArray[np.int32], seq_len: int) -> npt.NDArray[np.int64]:
    """Each item's row, numbered from 0. Every length is from 1 to `seq_len`."""
    order = np.argsort(-lengths, kind="stable")
    values, counts = np.unique(lengths, return_counts=True)
    rows = _Rows(seq_len)
    visited: list[int] = []
    placed: list[int] = []  # how many items each visit left in its row
    for length, items in zip(values[::-1].tolist(), counts[::-1].tolist(), strict=True):
        while items:
            taken, room = rows.take(length, items)
            each = min(items, room // length)
            items -= each * len(taken)
            visited += taken
            placed += [each] * len(taken)
            rows.put_back(taken, room - each * length)
    found = np.empty(len(lengths), np.int64)
    found[order] = np.repeat(visited, placed)
    return found
