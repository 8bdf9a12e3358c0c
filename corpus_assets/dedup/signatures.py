"""The signatures stage: a few fixed-width columns that stand for each document of a part."""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import string_buffers

VERSION = 1
SIGNATURES_FILE = "signatures.parquet"


def hash_strings(strings: pa.Array | pa.ChunkedArray) -> npt.NDArray[np.uint64]:
    """Each string's 128-bit XXH3, as a row of two numbers."""
    data, offsets = string_buffers(strings)
    view, edges = data.data, offsets.tolist()
    slices = map(view.__getitem__, map(slice, edges, edges[1:]))
    digests = b"".join(map(xxhash.xxh3_128_digest, slices))
    return np.frombuffer(digests, ">u8").astype(np.uint64).reshape(-1, 2)


def sign_part(pool: Path, out: Path) -> Stats:
    documents = read_table(pool / DOCUMENTS_FILE, ["file", "record", "text", "group"])
    text = hash_strings(documents["text"])
    # A document is held out by its group where it has one, and else by its text.
    split_key = text[:, 0].copy()
    grouped = documents["group"].is_valid().to_numpy()
    split_key[grouped] = hash_strings(documents["group"].drop_null())[:, 0]
    signatures = {
        "file": documents["file"],
        "record": documents["record"],
        "bytes": pc.binary_length(documents["text"]),
        "hash_high": text[:, 0].copy(),
        "hash_low": text[:, 1].copy(),
        "split_key": split_key,
    }
    write_table(pa.table(signatures), out / SIGNATURES_FILE)
    return {"documents": documents.num_rows}
