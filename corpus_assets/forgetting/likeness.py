"""Tells near copies by their sketches alone, since the text that they copy is gone.

The words are those that `dedup` compares, but it does not matter who says them: a chat that comes
back as plain text is a copy.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.dedup import shingles
from corpus_assets.dedup.near.bands import bands_for, bucket_keys
from corpus_assets.packing.placement import count_within
from corpus_assets.packs.chance import Keys
from corpus_assets.schemas.documents import DOCUMENTS, SEGMENT, TEXT, join_segments
from corpus_assets.schemas.hashes import hash_strings
from corpus_assets.schemas.tables import fill_table
from corpus_assets.text.buffers import Bytes, Flags, Offsets

WIDEST_BAND = 4  # narrower than for `dedup`, since here a miss costs more than a comparison


def sketches_of(documents: pa.Table) -> Bytes:
    """A text too short for a shingle resembles those that differ in case and punctuation alone."""
    texts = _compared(documents)
    is_short = pc.less(pc.binary_length(texts), 256)
    bare = pc.replace_substring_regex(
        pc.utf8_lower(pc.if_else(is_short, texts, "")), r"[\s\pP]", ""
    )
    identities = pc.if_else(pc.equal(bare, ""), documents["text"].combine_chunks(), bare)
    return shingles.sketch(_plain(texts), hash_strings(identities)[:, 0].copy())


def shingles_of(texts: pa.Array) -> tuple[Keys, Offsets]:
    return shingles.shingle(_plain(texts))


def resembling(sketches: Bytes, known: Bytes, similarity: float) -> Flags:
    """Flag the sketches that agree with a known one as far as a pair at `similarity` may."""
    bands, found = bands_for(similarity), np.zeros(len(sketches), bool)
    width = min(bands.width, WIDEST_BAND)
    for start in range(0, shingles.SKETCH_BYTES - width + 1, width):
        theirs, ours = (bucket_keys(each[:, start : start + width].T) for each in (known, sketches))
        order = np.argsort(theirs)
        first, stop = (np.searchsorted(theirs[order], ours, side) for side in ("left", "right"))
        counts = np.where(found, 0, stop - first)
        rows = np.repeat(np.arange(len(ours)), counts)
        others = order[first[rows] + count_within(counts)]
        found[rows[(sketches[rows] == known[others]).sum(axis=1) >= bands.agreement]] = True
    return found


def _plain(texts: pa.Array) -> pa.Table:
    return fill_table(DOCUMENTS, {"text": texts})


def _compared(documents: pa.Table) -> pa.Array:
    """Return each text without system turns and tools, which many chats share."""
    texts, segments = (documents[name].combine_chunks() for name in ("text", "segments"))
    if segments.null_count == len(segments):
        return texts
    turns = {field.name: segments.values.field(field.name) for field in SEGMENT}
    is_shared = pc.is_in(turns["role"], pa.array(shingles.UNCOMPARED_ROLES, TEXT))
    turns["text"] = pc.if_else(is_shared, "", turns["text"])
    said = pa.StructArray.from_arrays(list(turns.values()), fields=list(SEGMENT))
    lists = pa.LargeListArray.from_arrays(segments.offsets, said)
    return pc.if_else(segments.is_valid(), join_segments(lists, pa.nulls(len(lists), TEXT)), texts)
