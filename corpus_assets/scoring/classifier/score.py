"""Scores documents with a trained classifier."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.scores import Scores, write_scores
from corpus_assets.schemas.tables import read_table
from corpus_assets.scoring.classifier.features import log_odds
from corpus_assets.scoring.classifier.model import Bands, Model, stored_model
from corpus_assets.scoring.classifier.windows import cut_windows
from corpus_assets.store.results import Part, Stats
from corpus_assets.text.buffers import Numbers


def score_part(scorer: Part, pool: Path, out: Path) -> Stats:
    texts = read_table(pool / DOCUMENTS_FILE, ["text"])["text"]
    model = stored_model(scorer)
    if model.bands:
        return write_scores(on_scale(outputs(texts, model), model.bands), out)
    return write_scores(probabilities(texts, model), out)


def outputs(texts: pa.Array | pa.ChunkedArray, model: Model) -> Scores:
    """Return the mean of each text's windows."""
    windows = cut_windows(texts)
    sums = np.bincount(windows.rows, log_odds(windows.texts, model))
    return sums / np.bincount(windows.rows)


def bands_of(found: Scores, bands: Bands) -> Numbers:
    return np.searchsorted(bands.edges[1:-1], found, "right")


def on_scale(found: Scores, bands: Bands) -> Scores:
    """Return the rating that the model is likely to give, plus under half a step to rank by.

    So `>= 3` selects about as many documents as the model would, and `top` meets few ties.
    """
    at, ratings, edges = bands_of(found, bands), np.array(bands.ratings), np.array(bands.edges)
    within = (found - edges[at]) / np.maximum(np.diff(edges)[at], np.finfo(float).eps)
    scores: Scores = ratings[at] + within.clip(0, 1) * 0.49 * min(np.diff(ratings).min(), 1)
    return scores


def probabilities(texts: pa.Array | pa.ChunkedArray, model: Model) -> Scores:
    """That each text is good, from the mean of its windows' log odds."""
    scores: Scores = np.exp(-np.logaddexp(0, -outputs(texts, model)))
    return scores
