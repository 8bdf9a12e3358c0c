"""Counts words as `str.split` finds them."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.text.buffers import Bytes, Offsets, string_buffers
from corpus_assets.text.characters import SPACE, character_classes, point_at
from corpus_assets.text.kernel import kernel


def count_spaced_words(texts: pa.Array) -> npt.NDArray[np.int64]:
    return _count(*string_buffers(texts), character_classes())


@kernel
def _count(data: Bytes, offsets: Offsets, classes: Bytes) -> npt.NDArray[np.int64]:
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
