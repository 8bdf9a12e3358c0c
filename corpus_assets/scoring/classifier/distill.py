"""Fits the classifier to a model's ratings, and measures how well the two agree.

A regression shrinks towards the mean, so that few documents would reach a high rating. Its output
is therefore cut into bands, each as common as one of the ratings was. See `score.on_scale`.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.scorers import FEWEST_EXAMPLES
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.hashes import hash_strings
from corpus_assets.schemas.scores import Scores
from corpus_assets.schemas.tables import add_counts, read_table, write_table
from corpus_assets.scoring.classifier.examples import EXAMPLES_FILE
from corpus_assets.scoring.classifier.features import features
from corpus_assets.scoring.classifier.fit import (
    CLOSENESS,
    TESTED_ONE_IN,
    as_matrix,
)
from corpus_assets.scoring.classifier.model import (
    BUCKETS,
    FOLDS,
    MODEL_FILE,
    Bands,
    Model,
    encode,
    quantized,
    store_model,
)
from corpus_assets.scoring.classifier.score import bands_of, outputs
from corpus_assets.scoring.classifier.windows import cut_windows
from corpus_assets.scoring.ratings import read_ratings
from corpus_assets.store.results import Stats

EXAMPLE_CHARACTERS = 32_000


def write_rated(pattern: str | None, pool: Path, answers: Path, out: Path) -> Stats:
    rows, ratings, lacking = read_ratings(answers, pattern)
    is_rated = ~np.isnan(ratings)
    texts = read_table(pool / DOCUMENTS_FILE, ["text"])["text"].take(rows[is_rated])
    starts = pc.utf8_slice_codeunits(texts, 0, EXAMPLE_CHARACTERS)
    columns = {
        "key": hash_strings(starts)[:, 0].copy(),
        "rating": ratings[is_rated],
        "text": starts,
    }
    write_table(pa.table(columns), out / EXAMPLES_FILE)
    return {"unrated": lacking}


def distill(rated: list[Path], unrated: list[Stats], options: dict[str, Any], out: Path) -> Stats:
    tables = [read_table(folder / EXAMPLES_FILE) for folder in rated]
    lacking = add_counts(unrated)
    if (count := sum(map(len, tables))) < FEWEST_EXAMPLES:
        rest = "".join(f" {n:,} have none: {why}." for why, n in lacking.items())
        raise DataError(
            f"The model rated {count} training documents, and it takes {FEWEST_EXAMPLES} to learn "
            f'from.{rest} "corpus preview" shows its answers. Mend the prompt, or add documents.',
            "distill",
        )
    examples = pa.concat_tables(tables).sort_by([("key", "ascending"), ("rating", "ascending")])
    is_tested = np.arange(count) % TESTED_ONE_IN == 0
    texts, ratings = examples["text"].filter(~is_tested), examples["rating"].to_numpy()[~is_tested]
    if ratings.min() == ratings.max():
        raise DataError(
            f"The model rated all {len(ratings):,} training documents as {ratings[0]:g}, which "
            'teaches nothing. "corpus preview" shows its answers. Mend "prompt" or "pattern".',
            "distill",
        )
    model = _fit(texts, ratings)
    bands = _bands(outputs(texts, model), ratings)
    tested = examples.filter(is_tested)
    measured = {
        "trained": len(ratings),
        "tested": len(tested),
        "unrated": lacking,
        **_agreement(outputs(tested["text"], model), tested["rating"].to_numpy(), bands),
    }
    content = encode(model._replace(bands=bands), options, measured)
    return store_model(content, MODEL_FILE, options, out)


def _fit(texts: pa.ChunkedArray, ratings: Scores) -> Model:
    """Fit a ridge regression for each fold. A document's windows share its weight."""
    from sklearn.svm import LinearSVR

    windows = cut_windows(texts)
    matrix, folds = as_matrix(windows.texts), features(windows.texts)[2]
    targets = ((ratings - ratings.mean()) / ratings.std())[windows.rows]
    shares = 1 / np.bincount(windows.rows)[windows.rows]
    weights, biases = np.zeros((FOLDS, BUCKETS)), [0.0] * FOLDS
    for fold in range(FOLDS):
        if (others := folds != fold).any():
            fitted = LinearSVR(
                C=CLOSENESS, loss="squared_epsilon_insensitive", dual=True, random_state=0
            ).fit(matrix[others], targets[others], shares[others])
            weights[fold], biases[fold] = fitted.coef_, float(fitted.intercept_[0])
    return quantized(weights, biases)


def _bands(predicted: Scores, ratings: Scores) -> Bands:
    levels, counts = np.unique(ratings, return_counts=True)
    rising, ends = np.sort(predicted), np.cumsum(counts)[:-1]
    spread = float(np.ptp(rising)) or 1.0  # room to rank documents beyond any that were seen
    inner = (rising[ends - 1] + rising[ends]) / 2
    return Bands(levels.tolist(), np.r_[rising[0] - spread, inner, rising[-1] + spread].tolist())


def _agreement(predicted: Scores, ratings: Scores, bands: Bands) -> dict[str, float]:
    from scipy.stats import spearmanr

    misses = np.abs(np.array(bands.ratings)[bands_of(predicted, bands)] - ratings)
    varies = np.ptp(predicted) and np.ptp(ratings)
    return {
        "correlation": round(float(spearmanr(predicted, ratings)[0]), 4) if varies else 0.0,
        "same": round(float((misses == 0).mean()), 4),
        "error": round(math.fsum(misses) / len(misses), 4),
    }
