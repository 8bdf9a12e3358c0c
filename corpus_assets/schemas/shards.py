"""A shard as packing hands it to a format, and the spans that say what lies where in it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.schemas.tokens import Ids, Mask, Vocabulary

SPANS = pa.schema(
    [
        ("start", pa.int64()),  # in the shard's ids, counted flat; rising
        ("length", pa.int64()),
        ("source", pa.string()),
        ("doc_id", pa.string()),
        ("origin", pa.string()),
        ("offset", pa.int64()),  # of the stretch in its document
        ("epoch", pa.int32()),
        ("hash", pa.uint64()),  # of its whole document, as cleaned
        ("hash_as_read", pa.uint64()),  # null where no step edited the document
    ]
)

HASHES = ["hash", "hash_as_read"]  # packs from before these columns lack them

Counts = npt.NDArray[np.int64]


@dataclass(frozen=True)
class Block:
    """Some millions of a shard's ids: whole rows, or whole documents where there are no rows."""

    ids: Ids
    mask: Mask | None
    starts: Counts  # of each stretch, in this block
    lengths: Counts
    source_lengths: Counts | None  # of pairs: how much of each is its source side


@dataclass(frozen=True)
class Shard:
    """Its content comes in order and a block at a time, so its size does not decide memory."""

    stem: str  # "train/00000"
    size: int  # ids, padding included
    seq_len: int | None  # None where the ids are flat
    vocabulary: Vocabulary
    masked: bool
    lengths: Counts  # one for each span
    source_lengths: Counts | None  # of pairs: one for each span
    blocks: Callable[[], Iterator[Block]]
    spans: Callable[[], Iterator[pa.Table]]
    texts: Callable[[], Iterator[pa.Table]]  # one row for each span


def by_source(split: dict[str, Any]) -> dict[str, dict[str, int]]:
    """A split's `tokens` and `documents` in a manifest, with each slice's under its source."""
    totals: dict[str, dict[str, int]] = {}
    for name, entry in split["sources"].items():
        total = totals.setdefault(entry.get("source", name), {"tokens": 0, "documents": 0})
        for key in total:
            total[key] += entry[key]
    return totals
