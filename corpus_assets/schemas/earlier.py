"""Which of a recipe's documents an earlier pack holds, and in which split."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from corpus_assets.schemas.tokens import map_array
from corpus_assets.schemas.verdicts import NO_SPLIT
from corpus_assets.store.results import Part

HELD_FILE = "held.npy"  # a split for each document, as the verdicts number them
KNOWN_FILE = "known.parquet"  # `hash` and `split` of all that it and the packs before it hold
PASSAGES_FILE = "passages.npy"  # of a growing pack, which may hold only some of a document's
BARRED_FILE = "barred.npy"  # of a mix: the numbers of the documents that `after` keeps out of it

PASSAGE = np.dtype([("document", "<u4"), ("passage", "<u4")])  # both counted from 0

OWN = "own"  # the part that is about a growing pack's own last version
OTHER_SPLIT = -2  # one that this recipe lacks


class Held(NamedTuple):
    folder: Path
    splits: list[str]
    is_own: bool

    @classmethod
    def of(cls, part: Part) -> "Held":
        return cls(part.folder, part.stats["splits"], part.name == OWN)

    def flags(self) -> npt.NDArray[np.bool_]:
        return np.asarray(map_array(self.folder / HELD_FILE) != NO_SPLIT)

    def numbered_as(self, names: list[str]) -> npt.NDArray[np.int8]:
        """Each document's split as an index into `names`."""
        numbers = [names.index(each) if each in names else OTHER_SPLIT for each in self.splits]
        return np.array([*numbers, NO_SPLIT], np.int8).take(map_array(self.folder / HELD_FILE))
