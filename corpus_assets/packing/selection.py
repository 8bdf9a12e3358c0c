"""Which sequences a source gives to a split, how often, and in what order they all come.

Every choice is a draw on the sequence's own key. A budget takes sequences in one fixed order, so
a smaller budget is a subset of a larger one.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from corpus_assets.chance import draw

CANDIDATE = np.dtype(
    [
        ("key", "<u8"),
        ("document", "<u4"),  # as the verdicts number it
        ("rank", "<u4"),
        ("split", "i1"),
        ("part", "<i4"),
        ("sequence", "<i4"),
        ("length", "<i4"),
        ("bytes", "<u4"),  # of text
    ]
)

Candidates = npt.NDArray[Any]
Numbers = npt.NDArray[np.uint32]
"""Indexes into the candidates."""


class Chosen(NamedTuple):
    numbers: Numbers
    epochs: npt.NDArray[np.uint16]


def epochs_of(candidates: Candidates, usable: Numbers, tokens: int, seed: int) -> Iterator[Numbers]:
    """All of `usable` as often as fits in `tokens`, then the fewest sequences that reach it."""
    if not tokens:
        return
    lengths = candidates["length"][usable]
    whole, rest = divmod(tokens, int(lengths.sum(dtype=np.int64)))
    for _ in range(whole):
        yield usable
    if rest:
        order = np.argsort(draw(candidates["key"][usable], seed, "budget"), kind="stable")
        reached = np.searchsorted(np.cumsum(lengths[order], dtype=np.int64), rest)
        yield usable[np.sort(order[: reached + 1])]


def interleave(candidates: Candidates, sources: list[list[Numbers]], seed: int) -> Chosen:
    """Shuffle each epoch of each source, and spread each source evenly over the whole.

    So any stretch has the stated mixture to within a few documents, which a plain shuffle gives
    only on average, and a source's epoch ends before its next begins.
    """
    count = sum(len(epoch) for epochs in sources for epoch in epochs)
    chosen = Chosen(np.empty(count, np.uint32), np.empty(count, np.uint16))
    progress = np.empty(count, np.float64)  # through its source, at the middle of each sequence
    stop = 0
    for epochs in filter(None, sources):
        first, tokens = stop, 0
        for epoch, numbers in enumerate(epochs):
            draws = draw(candidates["key"][numbers], seed, f"shuffle {epoch}")
            at = slice(stop, stop := stop + len(numbers))
            chosen.numbers[at], chosen.epochs[at] = numbers[np.argsort(draws, kind="stable")], epoch
            lengths = candidates["length"][chosen.numbers[at]]
            progress[at] = tokens + np.cumsum(lengths, dtype=np.int64) - lengths / 2
            tokens += int(lengths.sum(dtype=np.int64))
        progress[first:stop] /= tokens
    order = np.argsort(progress, kind="stable")
    del progress
    return Chosen(chosen.numbers[order], chosen.epochs[order])


def in_order(candidates: Candidates, sources: list[list[Numbers]]) -> Chosen:
    """Epoch by epoch, in the order of sources, files and records."""
    numbers = [np.empty(0, np.uint32)]
    epochs = [np.empty(0, np.uint16)]
    for epoch in range(max(map(len, sources))):
        each = np.concatenate([source[epoch] for source in sources if epoch < len(source)])
        numbers.append(each[np.argsort(candidates["rank"][each], kind="stable")])
        epochs.append(np.full(len(each), epoch, np.uint16))
    return Chosen(np.concatenate(numbers), np.concatenate(epochs))
