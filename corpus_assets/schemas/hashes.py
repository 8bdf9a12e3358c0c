"""The hash that stands for a document's content: copies are found and splits are drawn by it."""

import json
from functools import partial

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpus_assets.schemas.chats import substance
from corpus_assets.schemas.documents import SEGMENT, TEXT
from corpus_assets.text.buffers import string_buffers

# In a pool whose steps edited a document: the first half of each one's hash before they did.
AS_READ_FILE = "as-read.npy"


def hash_strings(strings: pa.Array | pa.ChunkedArray) -> npt.NDArray[np.uint64]:
    """Each string's 128-bit XXH3, as a row of two numbers."""
    data, offsets = string_buffers(strings)
    view, edges = data.data, offsets.tolist()
    slices = map(view.__getitem__, map(slice, edges, edges[1:]))
    digests = b"".join(map(xxhash.xxh3_128_digest, slices))
    return np.frombuffer(digests, ">u8").astype(np.uint64).reshape(-1, 2)


def hash_documents(documents: pa.Table) -> npt.NDArray[np.uint64]:
    """Hash each text; for chats and pairs, all that each segment says, and the tools."""
    segments = documents["segments"].combine_chunks()
    if segments.null_count == len(segments):
        return hash_strings(documents["text"])
    columns = {field.name: segments.values.field(field.name) for field in SEGMENT}
    columns["extra"] = without_metadata(columns["extra"])
    fields = _spelled_out(list(columns.values()))
    turns = pc.binary_join(pa.LargeListArray.from_arrays(segments.offsets, fields), _NOTHING)
    whole = _spelled_out([turns, documents["tools"].combine_chunks()])
    return hash_strings(pc.if_else(segments.is_valid(), whole, documents["text"]))


def without_metadata(extras: pa.Array) -> pa.Array:
    if extras.null_count == len(extras):
        return extras
    kept = (extra and substance(json.loads(extra)) for extra in extras.to_pylist())
    compact = partial(json.dumps, ensure_ascii=False, separators=(",", ":"))
    return pa.array([compact(each) if each else None for each in kept], TEXT)


_NOTHING = pa.scalar("", TEXT)


def _spelled_out(fields: list[pa.Array]) -> pa.Array:
    """Joined after their lengths, so that no text can pass for the border between two."""
    filled = [pc.fill_null(field, "") for field in fields]
    lengths = [pc.binary_length(field).cast(TEXT) for field in filled]
    return pc.binary_join_element_wise(*lengths, *filled, pa.scalar("\x1f", TEXT))
