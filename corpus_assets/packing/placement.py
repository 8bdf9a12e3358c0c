"""A shard's plan: which stretches of which encodings lie where in it. It holds no ids."""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

STRETCH = np.dtype(
    [
        ("part", "<i4"),  # an index into all sources' parts
        ("sequence", "<i4"),  # a row of that part's index
        ("offset", "<i4"),  # of the stretch in its sequence
        ("length", "<i4"),
        ("start", "<i8"),  # in the shard's ids, counted flat
        ("epoch", "<i4"),
    ]
)

Stretches = npt.NDArray[Any]


def plan_file(split: str, shard: int) -> str:
    return f"{split}/{shard:05}.npy"


def write_plan(folder: Path, split: str, shard: int, stretches: Stretches) -> None:
    (folder / split).mkdir(exist_ok=True)
    np.save(folder / plan_file(split, shard), stretches)


def concat(stretches: Stretches, seq_len: int) -> int:
    """Lay stretches end to end. Returns the shard's size: whole rows, the last one padded."""
    ends = np.cumsum(stretches["length"], dtype=np.int64)
    stretches["start"] = ends - stretches["length"]
    return -(-int(ends[-1]) // seq_len) * seq_len
