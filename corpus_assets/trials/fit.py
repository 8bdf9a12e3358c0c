"""Predicts each held-out source's loss from the shares of a mixture.

A loss is fitted as `floor + exp(linear function of the shares)`, the log-linear law of published
work on mixtures. That law cannot follow the steep gain from a source's first few per cent, nor a
loss that rises again, so richer forms also take the shares' logarithms or products.

For a given floor, a form is a ridge regression on `log(loss - floor)`, whose error on a left-out
run has a closed form. Each source gets the form, floor and penalty for which that error is least.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float64]
Form = Callable[[Floats], Floats]

DEPTHS = np.geomspace(0.003, 300, 48)  # of the floor under the least loss, in spans of the losses
PENALTIES = (1e-8, 1e-3, 1e-2, 1e-1, 1.0)
SIMPLER = 0.9  # a later form must cut the error to this, since some will by chance
MOST_PRODUCTS = 8  # of sources; more have too many pairs
FOLDS = 12


def _with_logs(offset: float, shares: Floats) -> Floats:
    return np.hstack([shares, np.log(shares + offset) / -np.log(offset)])


def _with_products(shares: Floats) -> Floats:
    count = shares.shape[1]
    first, second = np.triu_indices(count) if count <= MOST_PRODUCTS else np.diag_indices(count)
    return np.hstack([shares, shares[:, first] * shares[:, second]])


FORMS: tuple[Form, ...] = (
    np.asarray,
    *(partial(_with_logs, offset) for offset in (0.1, 0.01, 0.001)),
    _with_products,
)


@dataclass(frozen=True)
class Law:
    form: Form
    floor: float
    intercept: float
    slopes: Floats

    def __call__(self, shares: Floats) -> Floats:
        return self.floor + _exp(self.intercept + self.form(shares) @ self.slopes)


def fit(shares: Floats, losses: Floats) -> list[Law]:
    """Fit a law to each column of `losses`. Both have a row for each run."""
    floors = losses.min(0)[:, None] - np.maximum(np.ptp(losses, axis=0), 1e-9)[:, None] * DEPTHS
    logs = np.log(losses.T[:, :, None] - floors[:, None, :])  # by source, run and floor
    means = logs.mean(1, keepdims=True)
    best: dict[int, tuple[float, Law]] = {}
    for form in FORMS:
        centre = (features := form(shares)).mean(0)
        u, sizes, v = np.linalg.svd(features - centre, full_matrices=False)
        along, tried = u.T @ (logs - means), []
        for penalty in PENALTIES:
            kept = sizes**2 / (sizes**2 + penalty)
            leverage = np.minimum(1 / len(shares) + u**2 @ kept, 1 - 1e-9)
            residuals = logs - means - (u * kept) @ along
            unseen = floors[:, None, :] + _exp(logs - residuals / (1 - leverage)[:, None])
            tried.append(((unseen - losses.T[:, :, None]) ** 2).mean(1))
        choices = list(product(PENALTIES, range(len(DEPTHS))))
        for source, errors in enumerate(np.hstack(tried)):
            if source not in best or errors.min() < SIMPLER * best[source][0]:
                penalty, depth = choices[errors.argmin()]
                slopes = v.T @ (sizes / (sizes**2 + penalty) * along[source, :, depth])
                intercept = means[source, 0, depth] - centre @ slopes
                best[source] = errors.min(), Law(form, floors[source, depth], intercept, slopes)
    return [law for _, law in best.values()]


def predict(laws: list[Law], shares: Floats) -> Floats:
    return np.column_stack([law(shares) for law in laws])


def predict_unseen(shares: Floats, losses: Floats) -> Floats:
    """Predict each run's losses by a fit that neither saw it, nor chose its form by it."""
    folds, predicted = np.arange(len(shares)) % FOLDS, np.empty_like(losses)
    for is_unseen in (folds == fold for fold in set(folds)):
        predicted[is_unseen] = predict(
            fit(shares[~is_unseen], losses[~is_unseen]), shares[is_unseen]
        )
    return predicted


def rank_correlation(first: Floats, second: Floats) -> float:
    """Return Spearman's, or 0 where one side is all alike."""

    def ranks(values: Floats) -> Floats:
        _, places, counts = np.unique(values.round(12), return_inverse=True, return_counts=True)
        return np.asarray((np.cumsum(counts) - (counts + len(values)) / 2)[places])

    a, b = ranks(first), ranks(second)
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) or 1))


def _exp(values: Floats) -> Floats:
    return np.exp(np.minimum(values, 50))
