"""A shard's plan: which stretches of which encodings lie where in it. It holds no ids."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from corpus_assets.chance import Keys, scramble
from corpus_assets.packing.best_fit import best_fit

STRETCH = np.dtype(
    [
        ("part", "<i4"),  # an index into all sources' parts
        ("sequence", "<i4"),  # a row of that part's index
        ("offset", "<i4"),  # of the stretch in its sequence
        ("length", "<i4"),
        ("start", "<i8"),  # in the shard's ids, counted flat
        ("epoch", "<i4"),
        ("hash", "<u8"),  # of its document, as in the spans
        ("hash_as_read", "<u8"),
    ]
)

Stretches = npt.NDArray[Any]


def plan_file(split: str, shard: int) -> str:
    return f"{split}/{shard:05}.npy"


def write_plan(folder: Path, split: str, shard: int, stretches: Stretches) -> None:
    (folder / split).mkdir(exist_ok=True)
    np.save(folder / plan_file(split, shard), stretches)


def deal(lengths: npt.NDArray[Any], shards: int, seq_len: int | None, least: int) -> list[slice]:
    """Cut a split's sequences into shards of about equal size. Some may be empty.

    A split of few rows gets fewer shards, since each shard pads a row of its own. No shard has
    under `least` tokens, unless the whole split has.
    """
    if not len(lengths):
        return []
    ends = np.cumsum(lengths, dtype=np.int64)
    total = int(ends[-1])
    shards = min(shards, max(1, total // max(seq_len or 1, least)))
    edges = [-(-total * shard // shards) for shard in range(1, shards)]
    stops, dealt = [0], 0
    for last in np.searchsorted(ends, edges).tolist():
        # A long document may leave too little on one side of a cut, which is then not made.
        if min(ends[last] - dealt, total - ends[last]) >= least:
            stops.append(last + 1)
            dealt = int(ends[last])
    return list(map(slice, stops, [*stops[1:], len(lengths)]))


def end_to_end(stretches: Stretches, seq_len: int | None) -> int:
    """Lay stretches end to end. Returns the shard's size: with rows, the last one is padded."""
    ends = np.cumsum(stretches["length"], dtype=np.int64)
    stretches["start"] = ends - stretches["length"]
    return -(-int(ends[-1]) // seq_len) * seq_len if seq_len else int(ends[-1])


def fit_rows(whole: Stretches, seq_len: int, shuffle: Keys | None) -> tuple[Stretches, int]:
    """Fit sequences into rows, cutting only those that are longer than one.

    `shuffle` has a draw for each sequence; without it, rows follow their first sequences' order.
    Returns the stretches in order of place, and the shard's size.
    """
    cuts = -(-whole["length"] // seq_len)
    stretches = np.repeat(whole, cuts)
    cut = count_within(cuts)
    stretches["offset"] = cut * seq_len
    stretches["length"] = np.minimum(stretches["length"] - stretches["offset"], seq_len)
    rows = best_fit(stretches["length"], seq_len)

    _, first = np.unique(rows, return_index=True)
    draws = first.astype(np.uint64)
    if shuffle is not None:
        draws = scramble(np.repeat(shuffle, cuts)[first] + cut[first].astype(np.uint64))
    rows = np.argsort(np.argsort(draws, kind="stable"))[rows]

    order = np.argsort(rows, kind="stable")
    stretches, rows = stretches[order], rows[order]
    before = np.cumsum(stretches["length"], dtype=np.int64) - stretches["length"]
    stretches["start"] = rows * seq_len + before - before[np.searchsorted(rows, rows)]
    return stretches, len(first) * seq_len


def count_within(sizes: npt.NDArray[Any]) -> npt.NDArray[np.int64]:
    """0, 1, 2 and so on, starting again for each group of the given sizes."""
    ends = np.cumsum(sizes, dtype=np.int64)
    counts = np.arange(sizes.sum(), dtype=np.int64)
    counts -= np.repeat(ends - sizes, sizes)
    return counts


def groups(values: npt.NDArray[Any]) -> Iterator[tuple[int, npt.NDArray[np.intp]]]:
    """Each distinct value, rising, with the places where it is."""
    order = np.argsort(values, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(values[order])) + 1):
        if len(places):
            yield int(values[places[0]]), places
