"""A shard as packing hands it to a format, and the spans that say what lies where in it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.schemas.tokens import Ids, Mask, Vocabulary

SPANS = pa.schema(
    [
        ("start", pa.int64()),  # in the shard's ids, counted flat
        ("length", pa.int64()),
        ("source", pa.string()),
        ("doc_id", pa.string()),
        ("origin", pa.string()),
        ("offset", pa.int64()),  # of the stretch in its document
        ("epoch", pa.int32()),
    ]
)


@dataclass(frozen=True)
class Shard:
    """The format provides the array to fill, so ids go straight into a mapped output file."""

    stem: str  # "train/00000"
    size: int  # ids, padding included
    seq_len: int | None  # None where the ids are flat
    vocabulary: Vocabulary
    spans: pa.Table
    fill_ids: Callable[[Ids], None]
    fill_mask: Callable[[Mask], None] | None  # None where loss applies everywhere
    source_lengths: npt.NDArray[np.int64] | None = None  # of pairs: one for each span
