"""The arrays that a pack is read as."""

from typing import Any

import numpy as np
import numpy.typing as npt

Ids = npt.NDArray[np.unsignedinteger[Any]]
Mask = npt.NDArray[np.uint8]
Labels = npt.NDArray[np.int32]
Counts = npt.NDArray[np.int64]

NO_LOSS = -100  # the label that torch's cross entropy ignores


def little(dtype: npt.DTypeLike) -> np.dtype[Any]:
    return np.dtype(dtype).newbyteorder("<")


def in_second(firsts: Counts, seconds: Counts) -> npt.NDArray[np.bool_]:
    """Flag the items of the second kind, where runs of two kinds with these lengths take turns."""
    kinds = np.tile([False, True], len(firsts))
    return np.repeat(kinds, np.column_stack([firsts, seconds]).reshape(-1))
