"""Folds an unquantized model for one label, and scores with the result.

fastText averages a text's rows, and multiplies that by its output weights. Both steps are linear,
so the multiplying is done once, for each row. For two labels that leaves one number of each row.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.lib.format import write_array_header_1_0

from corpus_assets.schemas.scores import Scores
from corpus_assets.schemas.tokens import map_array
from corpus_assets.text.buffers import string_buffers
from corpus_assets.text.fasttext.features import (
    ALL_BUCKETS,
    Features,
    Floats,
    index_words,
    sum_rows,
)
from corpus_assets.text.fasttext.model_file import FLOOR, Dense, Loss, ModelFile

SETTINGS_FILE = "model.json"
DICTIONARY_FILE, SLOTS_FILE = "dictionary.npy", "slots.npy"
FOLDED_FILE = "folded.npy"  # only where it is narrower than the model's own rows
ROWS_FILE, WEIGHTS_FILE = "rows.npy", "weights.npy"  # the model's own, only where they are needed

STEPPED = (Loss.ONE_VS_ALL, Loss.NEGATIVE_SAMPLING)  # their sigmoid is a table
STEPS_IN_ONE, LAST_STEP = 32, 8
NEAR_A_STEP = 1 / 32  # as a share of a step: far more than float32 sums are off by
BATCH_VALUES = 1 << 21


def fold(model: ModelFile, label: int, out: Path) -> None:
    assert isinstance(model.inputs, Dense)
    inputs, weights = model.inputs, _weights(model, label)
    is_folded = len(weights) <= inputs.columns
    if is_folded:
        folded = (block @ weights.T for block in inputs.blocks())
        _write_rows(folded, (inputs.rows, len(weights)), out / FOLDED_FILE)
    if not is_folded or model.loss in STEPPED:
        _write_rows(inputs.blocks(), (inputs.rows, inputs.columns), out / ROWS_FILE)
        np.save(out / WEIGHTS_FILE, weights)
    np.save(out / DICTIONARY_FILE, model.dictionary)
    np.save(out / SLOTS_FILE, index_words(model.dictionary, model.starts))
    (out / SETTINGS_FILE).write_text(json.dumps({"loss": model.loss, "features": model.features}))


def _write_rows(blocks: Iterable[Floats], shape: tuple[int, int], path: Path) -> None:
    with path.open("wb") as file:
        write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for block in blocks:
            file.write(block.astype("<f4").tobytes())


def _weights(model: ModelFile, label: int) -> Floats:
    """A row for each logit that the label's probability depends on."""
    outputs = np.concatenate(list(model.outputs.blocks())).astype(np.float64)
    if model.loss in STEPPED:
        return outputs[[label]]
    if model.loss is Loss.SOFTMAX:
        return np.asarray(np.delete(outputs, label, axis=0) - outputs[label])
    turns = [sign * outputs[fork] for fork, sign in _way_to(label, model.forks())]
    return np.reshape(turns, (-1, outputs.shape[1]))


def _way_to(label: int, forks: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The forks above a label in the tree, with -1 for a left turn and 1 for a right."""
    way, node = [], label
    for fork, children in enumerate(forks):
        if node in children:
            way.append((fork, -1 if node == children[0] else 1))
            node = len(forks) + 1 + fork
    return way


class FoldedModel:
    """Its files are mapped, so the workers of a machine share one copy."""

    def __init__(self, folder: Path) -> None:
        settings = json.loads((folder / SETTINGS_FILE).read_text())
        self._loss, self._features = Loss(settings["loss"]), Features(*settings["features"])
        self._arrays = {path.name: map_array(path) for path in folder.glob("*.npy")}
        wide = self._arrays.get(WEIGHTS_FILE)
        self._widest = max(self._arrays[FOLDED_FILE].shape[1:] if wide is None else wide.shape) or 1

    def score(self, texts: pa.Array) -> Scores:
        step = max(1, BATCH_VALUES // self._widest)
        batches = (self._score(texts[at : at + step]) for at in range(0, len(texts), step))
        return np.concatenate([np.empty(0), *batches])

    def _score(self, texts: pa.Array) -> Scores:
        if FOLDED_FILE in self._arrays:
            logits, known = self._means(texts, FOLDED_FILE, np.float64)
        else:
            means, known = self._means(texts, ROWS_FILE, np.float32)
            logits = np.einsum("tc,lc->tl", means, self._arrays[WEIGHTS_FILE])
        with np.errstate(over="ignore"):
            if self._loss is Loss.SOFTMAX:
                scores = 1 / (1 + np.exp(logits).sum(axis=1)) + FLOOR
            elif self._loss is Loss.HIERARCHICAL:
                scores = (1 / (1 + np.exp(-logits)) + FLOOR).prod(axis=1)
            else:
                scores = self._stepped(texts, logits[:, 0]) + FLOOR
        return np.where(known, scores, np.nan)

    def _means(self, texts: pa.Array, file: str, kind: type) -> tuple[Floats, Floats]:
        """The mean of each text's rows, and whether it has any."""
        arrays = self._arrays
        totals: Floats = np.zeros((len(texts), arrays[file].shape[1]), kind)
        data, offsets = string_buffers(texts)
        words = (self._features, arrays[DICTIONARY_FILE], arrays[SLOTS_FILE])
        counts = sum_rows(data, offsets, *words, ALL_BUCKETS, arrays[file], totals)
        return totals * (1 / np.maximum(counts, 1)).astype(kind)[:, None], counts > 0

    def _stepped(self, texts: pa.Array, logits: Floats) -> Floats:
        """Where rounding could decide the step, a logit is worked out just as fastText does."""
        steps = logits * STEPS_IN_ONE
        is_near = (np.abs(steps - steps.round()) < NEAR_A_STEP) & (np.abs(logits) < LAST_STEP + 1)
        rounded = logits.astype(np.float32)
        if is_near.any():
            means, _ = self._means(texts.filter(pa.array(is_near)), ROWS_FILE, np.float32)
            products = means * self._arrays[WEIGHTS_FILE].astype(np.float32)
            rounded[is_near] = products.cumsum(axis=1)[:, -1]
        lower = np.floor((rounded + np.float32(LAST_STEP)) * STEPS_IN_ONE).astype(np.float64)
        scores = 1 / (1 + np.exp(LAST_STEP - lower / STEPS_IN_ONE))
        return np.select([rounded < -LAST_STEP, rounded > LAST_STEP], [0.0, 1.0], scores)
