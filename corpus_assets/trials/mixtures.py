"""Mixtures within each source's limit: a spread of them to train on, and the best by a fit."""

from collections.abc import Callable, Mapping

import numpy as np

from corpus_assets.packs.arrays import Counts
from corpus_assets.packs.chance import fraction, name_key
from corpus_assets.trials.fit import Floats

STARTS = 4


def spread(run: int, seed: int, limits: Mapping[str, int], tokens: int) -> dict[str, int]:
    """Draw one run's tokens of each source. It does not depend on how many runs there are."""
    keys = np.array([name_key(name) for name in limits], np.uint64)
    weights = -np.log1p(-fraction(keys, seed, f"mixture {run}"))  # all mixtures are as likely
    return divided(dict(zip(limits, weights.tolist(), strict=True)), limits, tokens)


def divided(weights: Mapping[str, float], limits: Mapping[str, int], total: int) -> dict[str, int]:
    """Divide `total` by weight. What is over a source's limit goes to the others."""
    counts = _divided(np.array([weights[n] for n in limits]), np.array([*limits.values()]), total)
    return dict(zip(limits, counts.tolist(), strict=True))


def _divided(weights: Floats, limits: Counts, total: int) -> Counts:
    assert limits.sum() >= total
    exact, is_full = np.zeros(len(limits)), np.zeros(len(limits), bool)
    while not is_full.all():
        free = np.where(is_full, 0, weights + 1e-15)
        exact = np.where(is_full, limits, free / free.sum() * (total - limits[is_full].sum()))
        if not (exact > limits).any():
            break
        is_full |= exact > limits
    counts: Counts = np.minimum(exact, limits).astype(np.int64)
    while counts.sum() < total:
        counts[np.where(counts < limits, exact - counts, -np.inf).argmax()] += 1
    return counts


def best(loss: Callable[[Floats], Floats], tried: Floats, limits: Counts, total: int) -> Counts:
    """Find the counts that add up to `total` and whose shares have the least `loss`.

    From the best few of the mixtures `tried`, it moves ever smaller amounts between two sources.
    """
    ones = np.eye(len(limits), dtype=np.int64)
    moves = (ones[:, None] - ones).reshape(-1, len(limits))  # the first is to stay
    starts = np.array([_divided(shares, limits, total) for shares in tried])
    ends = []
    for counts in starts[np.argsort(loss(starts / total), kind="stable")[:STARTS]]:
        step = max(total // 4, 1)
        while step:
            near = counts + step * moves
            near = near[((near >= 0) & (near <= limits)).all(1)]
            losses = loss(near / total)
            if losses.min() < losses[0] - 1e-12:
                counts = near[losses.argmin()]
            else:
                step //= 2
        ends.append(counts)
    return np.asarray(ends[loss(np.array(ends) / total).argmin()])
