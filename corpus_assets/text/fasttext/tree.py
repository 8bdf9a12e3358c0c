"""Finds the likeliest labels by a model with a tree of labels, such as lid.176.

Every sum is taken in fastText's order and precision, so the probabilities are fastText's own.
"""

import math

import numpy as np
import pyarrow as pa

from corpus_assets.text.buffers import Numbers, string_buffers
from corpus_assets.text.fasttext.features import Floats, index_words, sum_rows
from corpus_assets.text.fasttext.model_file import FLOOR, Loss, ModelFile
from corpus_assets.text.kernel import inlined, kernel


class TreeModel:
    """Holds all of a model's rows in memory, so it is for small ones."""

    def __init__(self, model: ModelFile) -> None:
        assert model.loss is Loss.HIERARCHICAL
        self._words = model.features, model.dictionary, index_words(model.dictionary, model.starts)
        self._kept, self._forks = model.kept_buckets(), np.array(model.forks(), np.int64)
        self._inputs = np.concatenate(list(model.inputs.blocks()))
        self._outputs = np.concatenate(list(model.outputs.blocks()))

    def likeliest(self, texts: pa.Array, count: int) -> tuple[Numbers, Floats]:
        """Return a row of labels for each text, the likeliest first, and their probabilities.

        Where fewer are at all likely, the row ends with -1.
        """
        totals = np.zeros((len(texts), self._inputs.shape[1]), np.float32)
        data, offsets = string_buffers(texts)
        rows = sum_rows(data, offsets, *self._words, self._kept, self._inputs, totals)
        totals *= (1 / np.maximum(rows, 1)).astype(np.float32)[:, None]
        labels = np.full((len(texts), count), -1)
        chances = np.full(labels.shape, -np.inf, np.float32)
        _descend(totals, self._outputs, self._forks, labels, chances)
        return labels, chances


@inlined
def _log(chance: np.float32) -> np.float32:
    return np.float32(math.log(np.float64(chance) + FLOOR))


@kernel
def _descend(means: Floats, outputs: Floats, forks: Numbers, labels: Numbers, best: Floats) -> None:
    """Go down the tree, left first, and pass over each branch that is already too unlikely."""
    leaves, one = len(forks) + 1, np.float32(1)
    nodes, scores = np.empty(leaves, np.int64), np.empty(leaves, np.float32)  # a stack
    for text in range(len(means)):
        nodes[0], scores[0], waiting = 2 * leaves - 2, 0, 1
        while waiting:
            waiting -= 1
            node, score, place = nodes[waiting], scores[waiting], best.shape[1] - 1
            if score < _log(np.float32(0)) or score < best[text, place]:
                continue
            if node < leaves:
                while place and best[text, place - 1] < score:
                    best[text, place] = best[text, place - 1]
                    labels[text, place] = labels[text, place - 1]
                    place -= 1
                best[text, place], labels[text, place] = score, node
                continue
            logit = np.float32(0)
            for column in range(means.shape[1]):
                logit += outputs[node - leaves, column] * means[text, column]
            right = one / (one + np.exp(-logit))
            nodes[waiting + 1], nodes[waiting] = forks[node - leaves]
            scores[waiting + 1], scores[waiting] = score + _log(one - right), score + _log(right)
            waiting += 2
    np.exp(best, best)
