"""A shard's plan: which stretches of which encodings lie where in it. It holds no ids."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from corpus_assets.packing.best_fit import best_fit
from corpus_assets.packs.chance import Keys, draw, scramble
from corpus_assets.packs.spans import HASHES
from corpus_assets.recipe.sections.pack import Layout
from corpus_assets.store.spill import Rows, join_rows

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


def deal(
    blocks: Iterable[Rows], total: int, shards: int, seq_len: int | None, least: int
) -> Iterator[tuple[int, Rows]]:
    """Cut a split's sequences, of `total` tokens, into shards of about equal size.

    Each stretch of them comes with its shard. A split of few rows gets fewer shards, since each
    shard pads a row of its own. No shard has under `least` tokens, unless the whole split has.
    """
    shards = min(shards, max(1, total // max(seq_len or 1, least)))
    edges = deque(-(-total * shard // shards) for shard in range(1, shards))
    shard = dealt = seen = 0
    for rows in blocks:
        ends, start = seen + np.cumsum(rows["length"], dtype=np.int64), 0
        seen = int(ends[-1])
        while edges and edges[0] <= seen:
            last = int(np.searchsorted(ends, edges.popleft()))
            # A long document may leave too little on one side of a cut, which is then not made.
            if min(ends[last] - dealt, total - ends[last]) >= least:
                if start <= last:
                    yield shard, rows[start : last + 1]
                shard, start, dealt = shard + 1, last + 1, int(ends[last])
        if start < len(rows):
            yield shard, rows[start:]


def lay_out(blocks: Iterable[Rows], layout: Layout, seed: int | None) -> tuple[Stretches, int]:
    """A shard's plan and size, from its candidates. With a `seed`, fitted rows are shuffled."""
    fits = layout.seq_len and layout.packing == "best_fit"
    whole, draws = [], []
    for rows in blocks:
        whole.append(stretches := np.zeros(len(rows), STRETCH))
        for name in ("part", "sequence", "length", "epoch", *HASHES):
            stretches[name] = rows[name]
        if fits and seed is not None:
            draws.append(draw(rows["key"] + rows["epoch"], seed, "rows"))
    stretches = join_rows(whole, STRETCH)
    del whole
    if layout.seq_len and fits:
        return fit_rows(stretches, layout.seq_len, np.concatenate(draws) if draws else None)
    return stretches, end_to_end(stretches, layout.seq_len)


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
    stretches, rows = stretches.take(order), rows[order]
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
