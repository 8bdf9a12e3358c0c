"""Reads the layout of a `.bin` or `.ftz` file, and checks that its sizes agree.

fastText's own loader checks none of them: on a cut file it hangs, crashes or scores with zeros.
"""

import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from corpus_assets.errors import DataError
from corpus_assets.text.buffers import Bytes, Offsets
from corpus_assets.text.fasttext.features import (
    ALL_BUCKETS,
    ENTRY_TAIL,
    Buckets,
    Features,
    find_entries,
)

MAGIC = struct.pack("<i", 793712314)
VERSIONS = (11, 12)
SUPERVISED = 3
CENTROIDS = 256
BLOCK_BYTES = 8 << 20
FLOOR = 1e-5  # fastText adds it to each probability

Matrix = npt.NDArray[np.float32]


class Loss(IntEnum):
    HIERARCHICAL = 1
    NEGATIVE_SAMPLING = 2
    SOFTMAX = 3
    ONE_VS_ALL = 4


@dataclass(frozen=True)
class Dense:
    """A matrix that stays in its file."""

    path: Path
    name: str
    start: int
    rows: int
    columns: int

    def blocks(self) -> Iterator[Matrix]:
        step = max(1, BLOCK_BYTES // (4 * self.columns))
        with self.path.open("rb") as file:
            file.seek(self.start)
            for row in range(0, self.rows, step):
                block = np.fromfile(file, "<f4", min(step, self.rows - row) * self.columns)
                _require_finite(block, self.name)
                yield block.reshape(-1, self.columns)


@dataclass(frozen=True)
class Quantized:
    """A matrix whose rows are made of pieces, each of which is one of its column's centroids."""

    codes: Bytes  # for each row and piece
    centroids: list[Matrix]  # for each piece
    norms: "Quantized | None"

    def blocks(self) -> Iterator[Matrix]:
        rows = np.hstack([each[self.codes[:, at]] for at, each in enumerate(self.centroids)])
        yield rows * next(self.norms.blocks()) if self.norms else rows


@dataclass(frozen=True)
class ModelFile:
    features: Features
    loss: Loss
    labels: list[str]
    label_counts: list[int]
    dictionary: Bytes  # the words and then the labels, as the file has them
    starts: Offsets  # of each of those
    inputs: Dense | Quantized  # a row for each word and bucket
    outputs: Dense | Quantized
    pruned: Buckets | None  # pairs of a bucket and its row, where only some have one

    def kept_buckets(self) -> Buckets:
        """Return each bucket's row among those of the buckets, or -1 where it was pruned."""
        if self.pruned is None:
            return ALL_BUCKETS
        kept = np.full(self.features.buckets, -1, np.int32)
        kept[self.pruned[:, 0]] = self.pruned[:, 1]
        return kept

    def forks(self) -> list[tuple[int, int]]:
        """Return the left and right child of each fork of the labels' Huffman tree, root last.

        Forks are numbered after the labels, which come commonest first. Of a label and a fork
        that weigh the same, the fork goes first.
        """
        leaves, waiting = list(enumerate(self.label_counts)), list[tuple[int, int]]()

        def lightest() -> tuple[int, int]:
            is_leaf = leaves and (not waiting or leaves[-1][1] < waiting[0][1])
            return leaves.pop() if is_leaf else waiting.pop(0)

        forks = []
        for number in range(len(self.labels), 2 * len(self.labels) - 1):
            (left, weight), (right, other_weight) = lightest(), lightest()
            forks.append((left, right))
            waiting.append((number, weight + other_weight))
        return forks


def _damaged(name: str, how: str) -> DataError:
    return DataError(f"{name} is damaged: {how}. Fetch or save the model again.", "fasttext")


def _require_finite(weights: Matrix, name: str) -> None:
    if not np.isfinite(weights).all():
        raise _damaged(name, "some of its weights are not numbers")


class _Cursor:
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name, self.at = path, name, len(MAGIC)
        with path.open("rb") as file:
            self.data = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), "u1")

    def require(self, holds: object, what: str) -> None:
        if not holds:
            raise _damaged(self.name, f"the sizes in its {what} do not agree")

    def take(self, size: int) -> Bytes:
        if not 0 <= size <= len(self.data) - self.at:
            raise _damaged(self.name, f"it is cut short, at {len(self.data):,} bytes")
        self.at += size
        return self.data[self.at - size : self.at]

    def read(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack("<" + layout, self.take(struct.calcsize("<" + layout)).tobytes())

    def matrix(self, is_quantized: bool, rows: int, columns: int) -> Dense | Quantized:
        if not is_quantized:
            self.require(self.read("qq") == (rows, columns), "weights")
            dense = Dense(self.path, self.name, self.at, rows, columns)
            self.take(4 * rows * columns)
            return dense
        has_norms, *shape, codes = self.read("?qqi")
        self.require(shape == [rows, columns], "weights")
        taken, centroids = self.take(codes), self._centroids(columns)
        self.require(codes == rows * len(centroids), "weights")
        norms = Quantized(self.take(rows)[:, None], self._centroids(1), None) if has_norms else None
        return Quantized(taken.reshape(rows, len(centroids)), centroids, norms)

    def _centroids(self, columns: int) -> list[Matrix]:
        width, codes, each, last = self.read("4i")
        is_whole = width == columns == (codes - 1) * each + last
        self.require(is_whole and codes > 0 and 0 < last <= each, "weights")
        values = self.take(4 * CENTROIDS * width).view("<f4")
        _require_finite(values, self.name)
        pieces = np.split(values, CENTROIDS * each * np.arange(1, codes))
        return [piece.reshape(CENTROIDS, -1) for piece in pieces]


def read_model(path: Path, name: str) -> ModelFile:
    """`name` is what errors call it."""
    _require_magic(path, name)
    file = _Cursor(path, name)
    version, width, _, _, _, _, run, loss, kind, buckets, shortest, longest, _, _ = file.read(
        "13id"
    )
    if version not in VERSIONS:
        message = f"{name} has version {version} of fastText's format. Only 11 and 12 can be read."
        raise DataError(message, "fasttext")
    if kind in (1, 2):
        raise DataError(
            f"{name} holds word vectors, and has no labels to score by. Name a classifier, as "
            '"fasttext supervised" trains.',
            "fasttext",
        )
    longest = longest if version > 11 else 0  # the older classifiers did not use subwords
    entries, words, labels, _, kept = file.read("3iqq")
    file.require(kind == SUPERVISED and loss in list(Loss) and width > 0, "header")
    file.require(buckets > 0 or (buckets == 0 and run <= 1 and longest <= 0), "header")
    file.require(words >= 0 and labels > 0 and entries == words + labels, "header")

    starts = find_entries(file.data[file.at :], entries)
    dictionary = file.take(int(starts[-1]))
    file.require(len(dictionary) < 2**32, "dictionary")
    is_label = dictionary[starts[1:] - 1]
    file.require(np.array_equal(is_label, np.arange(entries) >= words), "dictionary")
    of_labels = [dictionary[starts[i] : starts[i + 1]].tobytes() for i in range(words, entries)]
    counts = [struct.unpack("<xqx", entry[-ENTRY_TAIL:])[0] for entry in of_labels]
    file.require(all(0 <= count < 10**15 for count in counts), "dictionary")
    pairs = file.take(8 * max(kept, 0)).view("<i4").reshape(-1, 2)
    file.require(((pairs[:, 1] >= 0) & (pairs[:, 1] < kept)).all(), "dictionary")

    (is_quantized,) = file.read("?")
    file.require(is_quantized or kept < 0, "dictionary")
    inputs = file.matrix(is_quantized, words + (buckets if kept < 0 else kept), width)
    outputs = file.matrix(file.read("?")[0] and is_quantized, labels, width)
    if extra := len(file.data) - file.at:
        raise _damaged(name, f"{extra:,} bytes follow its end")
    names = [entry[:-ENTRY_TAIL].decode(errors="replace") for entry in of_labels]
    features = Features(words, buckets, run, shortest, longest)
    pruned = None if kept < 0 else pairs
    return ModelFile(
        features, Loss(loss), names, counts, dictionary, starts[:-1], inputs, outputs, pruned
    )


def _require_magic(path: Path, name: str) -> None:
    with path.open("rb") as file:
        opening = file.read(32)
    if opening.startswith(b"version https://git-lfs"):
        message = f'{name} is only a Git LFS pointer. Fetch the model with "git lfs pull".'
        raise DataError(message, "fasttext")
    if not opening.startswith(MAGIC):
        message = f"{name} is not a fastText model. Name a .bin or .ftz file, not compressed."
        raise DataError(message, "fasttext")
