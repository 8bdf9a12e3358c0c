"""An encoding: a part's ids, flat, with an optional loss mask and an index of its sequences.

A document gives one sequence, several where it is cut into passages, or none where it is dropped
while it is encoded. All three files are uncompressed, so that packing can map them.
"""

import io
import math
import mmap
import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.packs.arrays import Counts, Ids, Mask
from corpus_assets.schemas.documents import TEXT

IDS_FILE = "ids.npy"
MASK_FILE = "mask.npy"  # uint8, 1 where loss applies; without the file it applies everywhere
INDEX_FILE = "index.arrow"
UNENCODED_FILE = "unencoded.parquet"  # only where there are any
PREFERENCES_FILE = "preferences.npy"  # likewise

# By how many tokens the chosen answer is the longer one, and a hash of each field.
PREFERENCE = np.dtype(
    [("row", "<i8"), ("lead", "<i8"), ("prompt", "<u8"), ("chosen", "<u8"), ("rejected", "<u8")]
)

INDEX = pa.schema(
    [
        ("row", pa.int64()),  # of the document, in the pool's part; never falling
        ("length", pa.int64()),  # bos and eos counted
        ("source_length", pa.int64()),  # a pair's ids are its source side, then its target
        ("text_start", pa.int64()),  # a passage's place in its document's text, in bytes
        ("text_stop", pa.int64()),
        ("doc_id", TEXT),
        ("origin", TEXT),
    ]
)

UNENCODED = pa.schema([("row", pa.int64()), ("reason", TEXT), ("detail", TEXT)])


@dataclass(frozen=True)
class Vocabulary:
    """What the later stages know of a tokenizer."""

    vocab_size: int
    bos_id: int | None
    eos_id: int
    pad_id: int

    @property
    def dtype(self) -> str:
        return "uint16" if self.vocab_size <= 1 << 16 else "uint32"


def write_encoding(folder: Path, ids: Ids, index: pa.Table, mask: Mask | None = None) -> None:
    np.save(folder / IDS_FILE, ids)
    if mask is not None:
        np.save(folder / MASK_FILE, mask)
    with pa.ipc.new_file(str(folder / INDEX_FILE), INDEX) as writer:
        writer.write_table(index.combine_chunks())


def read_index(folder: Path) -> pa.Table:
    with pa.memory_map(os.fspath(folder / INDEX_FILE)) as file:
        return pa.ipc.open_file(file).read_all()


def loss_lengths(folder: Path, index: pa.Table) -> Counts:
    """Count the tokens with loss in each sequence of an encoding. A pair's source has none."""
    lengths: Counts = index["length"].to_numpy()
    if not ((folder / MASK_FILE).exists() and len(lengths)):
        return np.asarray(lengths - index["source_length"].fill_null(0).to_numpy())
    mask = map_array(folder / MASK_FILE)
    return np.add.reduceat(mask, np.cumsum(lengths) - lengths, dtype=np.int32).astype(np.int64)


def map_array(path: Path) -> npt.NDArray[Any]:
    """A stored array, read-only. A search maps each part many times, so headers are parsed once."""
    with path.open("rb", buffering=0) as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    start = 10 + int.from_bytes(mapped[8:10], "little")
    shape, is_fortran, dtype = _header(mapped[8:start])
    values = np.frombuffer(mapped, dtype, math.prod(shape), start)
    return values.reshape(shape, order="F" if is_fortran else "C")


@lru_cache(maxsize=1 << 15)
def _header(text: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    return np.lib.format.read_array_header_1_0(io.BytesIO(text))
