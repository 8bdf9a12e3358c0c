"""Which sequences a source gives to a split, how often, and in what order they all come.

Every choice is a draw on the sequence's own key. A budget takes sequences in one fixed order, so
a smaller budget is a subset of a larger one.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import zip_longest
from pathlib import Path

import numpy as np

from corpus_assets.packing.candidates import CANDIDATE, Stock
from corpus_assets.packs.chance import draw
from corpus_assets.store.spill import Rows, Spill, buckets_for, sorted_by

Epochs = list[Stock]


def epochs_of(usable: Stock, tokens: int, last: Stock, seed: int, scratch: Path) -> Epochs:
    """All of `usable` as often as fits in `tokens`, then in `last` the fewest that reach it."""
    if not tokens:
        return []
    whole, rest = divmod(tokens, usable.tokens)
    for rows in _drawn(usable, seed, "budget", scratch) if rest else ():
        ends = np.cumsum(rows["length"], dtype=np.int64)
        last.add(rows[: np.searchsorted(ends, rest - last.tokens) + 1])
        if last.tokens >= rest:
            break
    return [usable] * whole + [last] * bool(rest)


def multiple_of(usable: Stock, times: Fraction, last: Stock, seed: int, scratch: Path) -> Epochs:
    """Take all of `usable` so many whole `times`, and in `last` the rest, counted in documents."""
    if not (times and usable.documents):
        return []
    whole, rest = divmod(max(int(times * usable.documents + Fraction(1, 2)), 1), usable.documents)
    for rows in _drawn(usable, seed, "budget", scratch) if rest else ():
        last.add(rows[: rest - last.documents])
        if last.documents == rest:
            break
    return [usable] * whole + [last] * bool(rest)


def interleave(sources: list[Epochs], seed: int, scratch: Path) -> Iterator[Rows]:
    """Shuffle each epoch of each source, and spread each source evenly over the whole.

    So any stretch has the stated mixture to within a few documents, which a plain shuffle gives
    only on average, and a source's epoch ends before its next begins.
    """
    streams = [_shuffled(epochs, seed, scratch) for epochs in sources if epochs]
    if len(streams) == 1:
        return streams[0]
    count = sum(epoch.documents for epochs in sources for epoch in epochs)
    blocks = (rows for stream in streams for rows in stream)
    return _ordered(((rows, rows["order"].view(np.float64)) for rows in blocks), count, scratch)


def in_order(sources: list[Epochs], ranks: int, scratch: Path) -> Iterator[Rows]:
    """Epoch by epoch, in the order of sources, files and records."""

    def ranked(stocks: list[Stock], epoch: int) -> Iterator[tuple[Rows, Rows]]:
        for rows in (rows for stock in stocks for rows in stock.blocks()):
            rows["order"] = rows["rank"].astype(np.uint64) << 32 | rows["sequence"].astype(
                np.uint64
            )
            rows["epoch"] = epoch
            yield rows, rows["rank"] / ranks

    for epoch, each in enumerate(zip_longest(*sources)):
        stocks = [stock for stock in each if stock]
        yield from _ordered(ranked(stocks, epoch), sum(s.documents for s in stocks), scratch)


def _drawn(stock: Stock, seed: int, purpose: str, scratch: Path) -> Iterator[Rows]:
    def with_draws() -> Iterator[Rows]:
        for rows in stock.blocks():
            rows["order"] = draw(rows["key"], seed, purpose)
            yield rows

    return sorted_by(with_draws(), CANDIDATE, "order", stock.documents, scratch)


def _shuffled(epochs: Epochs, seed: int, scratch: Path) -> Iterator[Rows]:
    """Each `order` is the bits of a float: the progress through the source, at its middle."""
    total, done = sum(epoch.tokens for epoch in epochs), 0
    for number, epoch in enumerate(epochs):
        for rows in _drawn(epoch, seed, f"shuffle {number}", scratch):
            ends = done + np.cumsum(rows["length"], dtype=np.int64)
            rows["order"] = ((ends - rows["length"] / 2) / total).view(np.uint64)
            rows["epoch"], done = number, int(ends[-1])
            yield rows


def _ordered(blocks: Iterable[tuple[Rows, Rows]], count: int, scratch: Path) -> Iterator[Rows]:
    """By `order`. Each block comes with numbers from 0 up to 1 that rise with that."""
    buckets = buckets_for(count, CANDIDATE)
    with Spill(CANDIDATE, scratch) as spill:
        for rows, fractions in blocks:
            spill.deal(rows, np.minimum(fractions * buckets, buckets - 1))
        for rows in filter(len, map(spill.read, range(buckets))):
            yield rows.take(np.argsort(rows["order"], kind="stable"))
