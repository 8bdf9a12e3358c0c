"""Which of a recipe's documents an earlier pack holds, and in which split."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.packs.chance import Keys
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import map_array
from corpus_assets.schemas.verdicts import NO_SPLIT
from corpus_assets.store.results import Part

HELD_FILE = "held.npy"  # a split for each document, as the verdicts number them
KNOWN_FILE = "known.parquet"  # `hash` and `split` of all that it and the packs before it hold
ABSENT_FILE = "absent.npy"  # the hashes of its documents that are not among the recipe's
GROUPS_FILE = "groups.parquet"  # `hash` and `split` of each group, where there are any
RECOVERED_FILE = "recovered.parquet"  # what is known of the texts that were decoded from a shard
PASSAGES_FILE = "passages.npy"  # of a growing pack, which may hold only some of a document's
BARRED_FILE = "barred.npy"  # of a mix: the numbers of the documents that `after` keeps out of it

PASSAGE = np.dtype([("document", "<u4"), ("passage", "<u4")])  # both counted from 0

OWN = "own"  # the part that is about a growing pack's own last version
OTHER_SPLIT = -2  # one that this recipe lacks


def by_split(rows: pa.Table) -> dict[str, Keys]:
    """Divide the column `hash` by the column `split`."""
    splits = rows["split"].unique().to_pylist()
    return {name: rows.filter(pc.field("split") == name)["hash"].to_numpy() for name in splits}


def read_groups(folder: Path) -> dict[str, Keys]:
    return by_split(read_table(path)) if (path := folder / GROUPS_FILE).exists() else {}


class Held(NamedTuple):
    folder: Path
    splits: list[str]
    is_own: bool
    used: list[str]  # the splits that bind a document of the recipe

    @classmethod
    def of(cls, part: Part) -> "Held":
        return cls(part.folder, part.stats["splits"], part.name == OWN, part.stats["used"])

    def flags(self) -> npt.NDArray[np.bool_]:
        return np.asarray(map_array(self.folder / HELD_FILE) != NO_SPLIT)

    def numbered_as(self, names: list[str]) -> npt.NDArray[np.int8]:
        """Each document's split as an index into `names`."""
        numbers = [names.index(each) if each in names else OTHER_SPLIT for each in self.splits]
        return np.array([*numbers, NO_SPLIT], np.int8).take(map_array(self.folder / HELD_FILE))


class Recovered(NamedTuple):
    """Some texts of an earlier pack, their split there, and the matches of that pack."""

    part: Part
    split: str
    held: Held
