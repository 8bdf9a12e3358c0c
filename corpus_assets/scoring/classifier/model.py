"""A trained classifier as one JSON file, which is the same in the store and beside the recipe."""

import base64
import json
import math
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import xxhash

from corpus_assets.errors import DataError
from corpus_assets.schemas.tokens import map_array
from corpus_assets.store.results import Part, Stats

VERSION = 1  # of sampling, fitting and scoring
FORMAT_VERSION = 1
MODEL_FILE = "scorer.json"
WEIGHTS_FILE = "weights.npy"  # the same weights, for workers to map

BUCKET_BITS = 19
BUCKETS = 1 << BUCKET_BITS
FOLDS = 3
LEAST_AUC = 0.6
LEAST_CORRELATION = 0.2

Weights = npt.NDArray[np.int16]

_AGAIN = "delete it to train anew, which changes every score"


class Bands(NamedTuple):
    """An output from `edges[i]` to `edges[i + 1]` stands for `ratings[i]`."""

    ratings: list[float]
    edges: list[float]


class Model(NamedTuple):
    """Each text falls in a fold, and is judged by weights that were fitted to the other folds.

    The `bad` sources are as a rule the ones that get scored. With one set of weights, the documents
    that happened to be sampled would score lower than the rest, and be missing from the top.
    """

    weights: Weights  # by fold and bucket, in units of `scale`
    scale: float
    biases: list[float]  # by fold
    bands: Bands | None = None  # where it learned from a model's ratings


def quantized(weights: npt.NDArray[np.float64], biases: list[float]) -> Model:
    scale = float(np.abs(weights).max()) / np.iinfo(np.int16).max or 1.0
    rounded = np.rint(weights / scale).astype("<i2")
    rounded.flags.writeable = False  # as when mapped, so that one compiled kernel serves both
    return Model(rounded, scale, biases)


def encode(model: Model, options: dict[str, Any], measured: dict[str, Any]) -> bytes:
    saved = {"format_version": FORMAT_VERSION, "options": options, "measured": measured}
    saved |= {"scale": model.scale, "biases": model.biases}
    saved |= {"bands": list(model.bands)} if model.bands else {}
    saved["weights"] = base64.b64encode(model.weights.tobytes()).decode()
    return _as_json({"checksum": _checksum(saved), **saved})


def store_model(content: bytes, name: str, options: dict[str, Any], out: Path) -> Stats:
    """The result is the same whether the content is fresh from training or from a frozen file."""
    saved = _decode(content, name)
    if changes := [
        f'"{key}" was {json.dumps(saved["options"].get(key))} and is now {json.dumps(value)}'
        for key, value in options.items()
        if saved["options"].get(key) != value
    ]:
        raise DataError(
            f"{name} was frozen with other options: {'; '.join(changes)}. "
            f"Put them back, or {_AGAIN}."
        )
    (out / MODEL_FILE).write_bytes(_as_json(saved))
    weights = np.frombuffer(base64.b64decode(saved["weights"]), "<i2")
    np.save(out / WEIGHTS_FILE, weights.reshape(FOLDS, BUCKETS))
    stats: Stats = {
        key: saved[key] for key in ("scale", "biases", "measured", "bands") if key in saved
    }
    stats["unicode"] = unicodedata.unidata_version  # decides what a word is, and so the scores
    return stats | {"warnings": _warnings(saved["measured"])}


def stored_model(scorer: Part) -> Model:
    weights = map_array(scorer.folder / WEIGHTS_FILE)
    bands = scorer.stats.get("bands")
    return Model(weights, scorer.stats["scale"], scorer.stats["biases"], bands and Bands(*bands))


def _as_json(saved: dict[str, Any]) -> bytes:
    return json.dumps(saved, indent=1, sort_keys=True).encode() + b"\n"


def _checksum(saved: dict[str, Any]) -> str:
    """Of the values, so that a formatter or git's line endings do the file no harm."""
    return xxhash.xxh3_128_hexdigest(_as_json({**saved, "checksum": None}))


def _decode(content: bytes, name: str) -> dict[str, Any]:
    try:
        saved: dict[str, Any] = json.loads(content)
        if saved["format_version"] > FORMAT_VERSION:
            raise DataError(f"{name} is from a newer release. Upgrade, or {_AGAIN}.")
        if saved["checksum"] != _checksum(saved):
            cause = "its content does not match its checksum"
        elif len(base64.b64decode(saved["weights"])) != 2 * FOLDS * BUCKETS:
            cause = "it has the wrong number of weights"
        else:
            return saved
    except ValueError:
        cause = "it is not whole JSON"
    except (KeyError, TypeError):
        cause = "it lacks the fields of one"
    raise DataError(
        f"{name} is damaged, or is not a frozen scorer: {cause}. Restore it, or {_AGAIN}."
    )


def _warnings(measured: dict[str, Any]) -> list[str]:
    """Near chance is under `LEAST_AUC`, or within two standard errors of a guess's AUC."""
    if "correlation" in measured:
        if measured["correlation"] >= max(LEAST_CORRELATION, 2 / math.sqrt(measured["tested"])):
            return []
        return [
            "It agrees with the model little better than chance, so its scores may be noise. Raise "
            '"distill", or ask about something that shows in a text\'s words.'
        ]
    good, bad = measured["tested"]["good"], measured["tested"]["bad"]
    error = math.sqrt((good + bad + 1) / (12 * good * bad))
    if measured["auc"] >= max(LEAST_AUC, 0.5 + 2 * error):
        return []
    return [
        f"It tells good from bad little better than chance: its AUC is {measured['auc']:.2f} on "
        f"{good + bad:,} examples that it did not train on, and guessing gives 0.5. Its scores may "
        'be noise. Give it more text, or "good" and "bad" sources that differ more.'
    ]
