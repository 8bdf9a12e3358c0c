"""Hold-out by hash, so that adding data moves nothing that is already there."""

from collections.abc import Mapping

import numpy as np
import numpy.typing as npt

from corpus_assets.chance import Keys, fraction


def assign_splits(keys: Keys, holdout: Mapping[str, float], seed: int) -> npt.NDArray[np.int8]:
    """0 for train, then the held-out splits in their order."""
    edges = np.cumsum(list(holdout.values()))
    band = np.searchsorted(edges, fraction(keys, seed, "split"), side="right")
    return ((band + 1) % (len(edges) + 1)).astype(np.int8)
