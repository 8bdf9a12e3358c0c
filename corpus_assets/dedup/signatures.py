"""The signatures stage: a few fixed-width columns that stand for each document of a part."""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpus_assets.schemas.documents import DOCUMENTS_FILE, SEGMENT, TEXT
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import string_buffers

VERSION = 3
SIGNATURES_FILE = "signatures.parquet"
SKETCHES_FILE = "sketches.npy"  # a column for each document, so that a band is read in one go
MATCHES_FILE = "matches.parquet"  # only where a document is contaminated
NO_GROUP = 0


def hash_strings(strings: pa.Array | pa.ChunkedArray) -> npt.NDArray[np.uint64]:
    """Each string's 128-bit XXH3, as a row of two numbers."""
    data, offsets = string_buffers(strings)
    view, edges = data.data, offsets.tolist()
    slices = map(view.__getitem__, map(slice, edges, edges[1:]))
    digests = b"".join(map(xxhash.xxh3_128_digest, slices))
    return np.frombuffer(digests, ">u8").astype(np.uint64).reshape(-1, 2)


def hash_documents(documents: pa.Table) -> npt.NDArray[np.uint64]:
    """A hash of the text; for chats and pairs, of every field of every segment, and the tools."""
    segments = documents["segments"].combine_chunks()
    if segments.null_count == len(segments):
        return hash_strings(documents["text"])
    fields = _spelled_out([segments.values.field(field.name) for field in SEGMENT])
    turns = pc.binary_join(pa.LargeListArray.from_arrays(segments.offsets, fields), _NOTHING)
    whole = _spelled_out([turns, documents["tools"].combine_chunks()])
    return hash_strings(pc.if_else(segments.is_valid(), whole, documents["text"]))


_NOTHING = pa.scalar("", TEXT)


def _spelled_out(fields: list[pa.Array]) -> pa.Array:
    """Joined after their lengths, so that no text can pass for the border between two."""
    filled = [pc.fill_null(field, "") for field in fields]
    lengths = [pc.binary_length(field).cast(TEXT) for field in filled]
    return pc.binary_join_element_wise(*lengths, *filled, pa.scalar("\x1f", TEXT))


def sign_part(sketched: bool, benchmarks: Path | None, pool: Path, out: Path) -> Stats:
    columns = ["file", "record", "text", "segments", "tools", "group"]
    documents = read_table(pool / DOCUMENTS_FILE, columns)
    hashes = hash_documents(documents)
    groups = np.full(documents.num_rows, NO_GROUP, np.uint64)
    grouped = documents["group"].is_valid().to_numpy()
    groups[grouped] = hash_strings(documents["group"].drop_null())[:, 0]
    signatures = {
        "file": documents["file"],
        "record": documents["record"],
        "bytes": pc.binary_length(documents["text"]),
        "hash_high": hashes[:, 0].copy(),
        "hash_low": hashes[:, 1].copy(),
        "group": groups,
    }
    write_table(pa.table(signatures), out / SIGNATURES_FILE)
    # Imported here, so that a recipe with neither does not wait for numba.
    if sketched:
        from corpus_assets.dedup.shingles import sketch

        sketches = sketch(documents, hashes[:, 1].copy())
        np.save(out / SKETCHES_FILE, np.ascontiguousarray(sketches.T))
    if benchmarks is not None:
        from corpus_assets.dedup.contamination import find_items

        if len(matches := find_items(documents["text"], benchmarks)):
            write_table(matches, out / MATCHES_FILE)
    return {"documents": documents.num_rows}
