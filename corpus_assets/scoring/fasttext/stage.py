"""Makes a model ready once, and scores each part of a pool with the result.

The modules with kernels are imported by the tasks, so that a build with nothing to do is spared
the import of numba.
"""

import os
import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.errors import RecipeError
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.scores import Scores, write_scores
from corpus_assets.schemas.tables import read_table
from corpus_assets.scoring.fasttext.locate import HubFile, LocalModel
from corpus_assets.store.results import Part, Stats

VERSION = 2
QUANTIZED_FILE = "model.ftz"
LABELS_SHOWN = 12


def prepare(source: LocalModel | HubFile, label: str | None, out: Path) -> Stats:
    from corpus_assets.scoring.fasttext.folding import fold
    from corpus_assets.text.fasttext.model_file import Dense, read_model

    path = source.fetch()
    model = read_model(path, source.name)
    if label is None or label not in model.labels:
        raise _wrong_label(source.name, label, model.labels)
    if isinstance(model.inputs, Dense):
        fold(model, model.labels.index(label), out)
    else:
        if isinstance(model.outputs, Dense):
            list(model.outputs.blocks())  # which checks them
        shutil.copyfile(path, out / QUANTIZED_FILE)
    source.require_unchanged()
    return {"label": label, "labels": len(model.labels), "words": model.features.words}


def _wrong_label(name: str, label: str | None, labels: list[str]) -> RecipeError:
    more = f" and {len(labels) - LABELS_SHOWN:,} more" if labels[LABELS_SHOWN:] else ""
    known = f"Its labels are {', '.join(labels[:LABELS_SHOWN])}{more}."
    if label is None:
        return RecipeError(f'Add "label", to say what {name} should score. {known}', "fasttext")
    prefixed = f"__label__{label}"
    hint = f' Did you mean "{prefixed}"?' if prefixed in labels else ""
    return RecipeError(f'{name} has no label "{label}". {known}{hint}', "label")


def score_part(scorer: Part, pool: Path, out: Path) -> Stats:
    texts = read_table(pool / DOCUMENTS_FILE, ["text"])["text"]
    if digest := scorer.hash_of(QUANTIZED_FILE):
        model = _load(scorer.folder / QUANTIZED_FILE, digest)
        scores = _ask_library(model, scorer.stats["label"], texts)
    else:
        from corpus_assets.scoring.fasttext.folding import FoldedModel

        scores = FoldedModel(scorer.folder).score(texts)
    stats = write_scores(scores, out)
    warning = "The model knows no word of some documents, so they have no score."
    return stats | {"warnings": [warning]} if stats["unscored"] else stats


@lru_cache(maxsize=2)
def _load(path: Path, digest: str) -> Any:
    import fasttext

    return fasttext.load_model(os.fspath(path))


def _ask_library(model: Any, label: str, texts: pa.ChunkedArray) -> Scores:
    scores = np.full(len(texts), np.nan)
    for row, text in enumerate(texts.to_pylist()):
        labels, chances = model.predict(text.replace("\n", " "), -1, on_unicode_error="replace")
        if labels:  # a tree of labels leaves out those that are all but impossible
            scores[row] = chances[labels.index(label)] if label in labels else 0
    return scores
