"""A shard as packing hands it to a format's writer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from corpus_assets.packs.arrays import Counts, Ids, Mask
from corpus_assets.schemas.fields import Fields
from corpus_assets.schemas.tokens import Vocabulary


@dataclass(frozen=True)
class Block:
    """Some millions of a shard's ids: whole rows, or whole documents where there are no rows."""

    ids: Ids
    mask: Mask | None
    starts: Counts  # of each stretch, in this block
    lengths: Counts
    source_lengths: Counts | None  # of pairs: how much of each is its source side


@dataclass(frozen=True)
class NewShard:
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
    fields: Mapping[str, Fields]  # of each source
    columns: dict[str, Any]  # of a pack of texts, with their types; none where they are the usual
