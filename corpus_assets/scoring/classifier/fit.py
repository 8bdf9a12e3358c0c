"""Fits the classifier to its examples, and measures it on those that were set aside."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.scorers import FEWEST_EXAMPLES
from corpus_assets.schemas.documents import TEXT
from corpus_assets.scoring.classifier.examples import read_examples
from corpus_assets.scoring.classifier.features import feature_values, features, log_odds
from corpus_assets.scoring.classifier.model import (
    BUCKETS,
    FOLDS,
    MODEL_FILE,
    Model,
    encode,
    quantized,
    store_model,
)
from corpus_assets.scoring.classifier.windows import WINDOW_BYTES
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Flags

TESTED_ONE_IN = 5
CLOSENESS = 4.0  # scikit-learn's C: the inverse of the penalty on the weights


def train_classifier(drawn: list[Path], options: dict[str, Any], out: Path) -> Stats:
    examples = read_examples(drawn)
    is_good = pc.is_in(examples["source"], pa.array(options["good"], TEXT)).to_numpy()
    sides = {"good": is_good, "bad": ~is_good}
    is_tested = np.zeros(len(examples), bool)
    for side, rows in sides.items():
        _require_enough(side, options[side], int(rows.sum()))
        is_tested[rows] = _set_aside(examples["document"].to_numpy()[rows])
    trained, tested = (examples["text"].filter(pa.array(rows)) for rows in (~is_tested, is_tested))
    del examples
    model = fit(trained, is_good[~is_tested])
    measured = {
        "trained": {side: int((rows & ~is_tested).sum()) for side, rows in sides.items()},
        "tested": {side: int((rows & is_tested).sum()) for side, rows in sides.items()},
        **measure(model, tested, is_good[is_tested]),
    }
    return store_model(encode(model, options, measured), MODEL_FILE, options, out)


def fit(texts: pa.Array, is_good: Flags) -> Model:
    folds = features(texts)[2]
    weights, biases = np.zeros((FOLDS, BUCKETS)), [0.0] * FOLDS
    for fold in range(FOLDS):
        others = folds != fold
        for side, rows in (("good", is_good), ("bad", ~is_good)):
            if not (rows & others).any():
                raise DataError(
                    f'The examples of "{side}" are too few, or too much alike, to train on. '
                    "Add documents with other words."
                )
        weights[fold], biases[fold] = _regress(texts.filter(pa.array(others)), is_good[others])
    return quantized(weights, biases)


def as_matrix(texts: pa.Array) -> Any:
    from scipy.sparse import csr_matrix  # it takes a second to load, which only training pays

    buckets, starts, _ = features(texts)
    counts = np.diff(starts)
    values = np.repeat(feature_values(counts), counts)
    return csr_matrix((values, buckets, starts), shape=(len(counts), BUCKETS))


def _regress(texts: pa.Array, is_good: Flags) -> tuple[np.ndarray, float]:
    """Logistic regression in which the two sides weigh the same.

    LIBLINEAR's dual solver runs on one thread and uses no BLAS, so each run gives the same bytes.
    """
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(
        C=CLOSENESS,
        solver="liblinear",
        dual=True,
        class_weight="balanced",
        max_iter=1000,
        random_state=0,
    ).fit(as_matrix(texts), is_good)
    return fitted.coef_[0], float(fitted.intercept_[0])


def measure(model: Model, texts: pa.Array, is_good: Flags) -> dict[str, float]:
    """Accuracy is the mean of the two sides', so that guessing gives a half."""
    from sklearn.metrics import balanced_accuracy_score, roc_auc_score

    odds = log_odds(texts, model)
    return {
        "accuracy": round(float(balanced_accuracy_score(is_good, odds > 0)), 4),
        "auc": round(float(roc_auc_score(is_good, odds)), 4),
    }


def _set_aside(documents: np.ndarray) -> Flags:
    """Whole documents, unless there are so few that only their windows can be divided."""
    distinct, numbers = np.unique(documents, return_inverse=True)
    if len(distinct) < FEWEST_EXAMPLES:
        numbers = np.arange(len(documents))
    is_tested: Flags = numbers % TESTED_ONE_IN == 0
    return is_tested


def _require_enough(side: str, sources: list[str], count: int) -> None:
    if count < FEWEST_EXAMPLES:
        raise DataError(
            f'Too few examples of "{side}" to train on: {count} from {", ".join(sources)}, and it '
            f"takes {FEWEST_EXAMPLES}. An example is a document, or up to {WINDOW_BYTES:,} bytes "
            "of a longer one. Text that is dropped, held out or a duplicate gives none. Add "
            'documents, or raise a "limit" or "sample_bytes" that keeps them out.'
        )
