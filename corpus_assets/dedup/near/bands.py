"""Bands of a sketch: documents that agree in a whole band share a bucket, and are candidates."""

import math
from typing import NamedTuple

import numpy as np

from corpus_assets.dedup.shingles import SKETCH_BYTES
from corpus_assets.packs.chance import Keys, scramble
from corpus_assets.text.buffers import Bytes
from corpus_assets.text.kernel import subkernel

RECALL = 0.99  # of pairs right at the threshold, the share that must meet in some bucket
MARGIN = 3.5  # standard deviations by which such a pair's sketches may understate its similarity


class Bands(NamedTuple):
    number: int
    width: int  # in bytes of the sketch
    agreement: int  # candidates whose sketches agree in fewer bytes are not compared

    def band(self, index: int) -> slice:
        return slice(index * self.width, (index + 1) * self.width)


def bands_for(threshold: float) -> Bands:
    """The widest bands, and so the fewest candidates, that still reach `RECALL`."""
    width = max(
        width
        for width in range(1, SKETCH_BYTES + 1)
        if 1 - (1 - threshold**width) ** (SKETCH_BYTES // width) >= RECALL
    )
    deviation = math.sqrt(SKETCH_BYTES * threshold * (1 - threshold))
    return Bands(SKETCH_BYTES // width, width, int(SKETCH_BYTES * threshold - MARGIN * deviation))


def bucket_keys(band: Bytes) -> Keys:
    """A hash of each column of `band`."""
    keys = np.zeros(band.shape[1], np.uint64)
    for start in range(0, len(band), 8):
        eight = np.zeros((band.shape[1], 8), np.uint8)
        for place, row in enumerate(band[start : start + 8]):
            eight[:, place] = row
        keys = scramble(keys ^ eight.view("<u8")[:, 0])
    return keys


@subkernel
def agreeing(sketches: Bytes, one: int, other: int) -> int:
    count = np.uint8(0)
    for k in range(SKETCH_BYTES):
        count = np.uint8(count + (sketches[one, k] == sketches[other, k]))
    return int(count)
