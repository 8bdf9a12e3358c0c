"""Counts words: as `str.split` finds them, or as the quality rules do for a named language."""

import numpy as np
import pyarrow as pa

from corpus_assets.text.buffers import Bytes, Numbers, Offsets, string_buffers
from corpus_assets.text.characters import SPACE, character_classes, point_at
from corpus_assets.text.habits import habits_of
from corpus_assets.text.kernel import kernel
from corpus_assets.text.quality_words import tally_words
from corpus_assets.text.scan import scan
from corpus_assets.text.unspaced import classes_for


def count_words(texts: pa.Array, language: str | None = None) -> Numbers:
    """White space alone divides English, and text whose language is not named."""
    if habits := habits_of(language):
        return _count_by_habits(*string_buffers(texts), classes_for(habits), habits)
    return _count_spaced(*string_buffers(texts), character_classes())


@kernel
def _count_by_habits(data: Bytes, offsets: Offsets, classes: Bytes, habits: int) -> Numbers:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(counts)):
        text, kinds = scan(data[offsets[row] : offsets[row + 1]], classes)
        counts[row] = tally_words(text, kinds, habits)[1]
    return counts


@kernel
def _count_spaced(data: Bytes, offsets: Offsets, classes: Bytes) -> Numbers:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(counts)):
        at, words, after_space = offsets[row], 0, True
        while at < offsets[row + 1]:
            point, at = point_at(data, at)
            is_space = classes[point] & SPACE != 0
            words += after_space & (not is_space)
            after_space = is_space
        counts[row] = words
    return counts
