"""Decides a batch of families, in one greedy pass in order of precedence.

A document is compared only with documents that were kept and share a bucket with it, and is dropped
only where the exact Jaccard similarity of their shingles reaches the threshold. So a chain of
look-alikes does not collapse, and a million variants of a page cost one comparison each.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.dedup.conclusion import twinned
from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.near.bands import Bands, agreeing, bands_for, bucket_keys
from corpus_assets.dedup.near.families import FETCHED_FILE, MEMBERS_FILE, SHINGLES_FILE
from corpus_assets.dedup.near.links import Parents
from corpus_assets.dedup.settled import Splits
from corpus_assets.dedup.shingles import SKETCH_BYTES
from corpus_assets.packs.chance import Keys, scramble
from corpus_assets.schemas.documents import DROPPED_FILE
from corpus_assets.schemas.tables import write_table
from corpus_assets.schemas.tokens import map_array
from corpus_assets.schemas.verdicts import LEAK, NEAR
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Bytes, Flags, Numbers
from corpus_assets.text.kernel import kernel, subkernel

Fetched = Mapping[tuple[str, str], Path]
"""By source and part, the folder with its members' shingles."""

MAX_SEEN = 64  # of the kept documents in one bucket, the latest
MAX_COMPARED = 32  # of those seen in all buckets, the likest by their sketches
NONE = -1


def verify(
    corpus: Corpus,
    gathered: Path,
    fetched: Fetched,
    batch: slice,
    threshold: float,
    drop_leaks: bool,
    out: Path,
) -> Stats:
    members, bands = map_array(gathered / MEMBERS_FILE)[batch], bands_for(threshold)
    documents, deduplicated = members["document"].copy(), members["deduplicated"].copy()
    standing = deduplicated, members["is_judged"].copy(), members["is_anchor"].copy()
    splits = members["split"].copy() if drop_leaks else np.zeros(len(members), np.int8)
    # One family can be of any size, so its shingles are mapped rather than held.
    with tempfile.TemporaryFile(dir=out) as scratch:
        shingles, ranges, sketches = _collect(
            corpus, fetched, documents, members["fetched"], scratch
        )
        buckets = _buckets(sketches, members["family"], bands)
        twins, similarities = _find_twins(
            shingles, ranges, sketches, buckets, splits, *standing, bands.agreement, threshold
        )
    dropped = pa.concat_tables(
        twinned(documents[chosen], reason, documents[twins[chosen]], similarities[chosen])
        for reason, flags in ((NEAR, deduplicated), (LEAK, ~deduplicated))
        for chosen in [flags & (twins != NONE)]
    )
    write_table(dropped, out / DROPPED_FILE)
    return {"members": len(members)}


def _buckets(sketches: Bytes, families: Parents, bands: Bands) -> npt.NDArray[np.int32]:
    """Each family has its own, so that no verdict depends on what else is in the batch."""
    family_keys = scramble(families.astype(np.uint64))
    buckets = np.empty((len(sketches), bands.number), np.int32)
    for band in range(bands.number):
        keys = bucket_keys(sketches[:, bands.band(band)].T) ^ family_keys
        buckets[:, band] = np.unique(keys, return_inverse=True)[1]
    return buckets


def _collect(
    corpus: Corpus, fetched: Fetched, documents: Numbers, places: Numbers, scratch: IO[bytes]
) -> tuple[Keys, Numbers, Bytes]:
    """The documents' shingles in one array, each one's start and stop there, and its sketch."""
    ranges = np.empty((len(documents), 2), np.int64)
    sketches, size = np.empty((len(documents), SKETCH_BYTES), np.uint8), 0
    for part, chosen, _ in corpus.by_part(documents):
        folder = fetched[part.source, part.name]
        own = map_array(folder / FETCHED_FILE).take(places[chosen])
        starts, lengths, sketches[chosen] = own["start"], own["length"], own["sketch"]
        stops = np.cumsum(lengths)
        taken = np.repeat(starts - (stops - lengths), lengths) + np.arange(stops[-1])
        scratch.write(map_array(folder / SHINGLES_FILE)[taken].data)
        ranges[chosen] = size + np.column_stack([stops - lengths, stops])
        size += stops[-1]
    scratch.write(bytes(8))  # an empty file cannot be mapped
    scratch.flush()
    return np.asarray(np.memmap(scratch, np.uint64, "r")), ranges, sketches


@subkernel
def _jaccard(one: Keys, other: Keys) -> float:
    i = j = shared = np.uint64(0)
    while i < np.uint64(len(one)) and j < np.uint64(len(other)):
        left, right = one[i], other[j]
        shared += np.uint64(left == right)
        i += np.uint64(left <= right)
        j += np.uint64(left >= right)
    return int(shared) / max(len(one) + len(other) - int(shared), 1)


@kernel
def _find_twins(
    shingles: Keys,
    ranges: Numbers,
    sketches: Bytes,
    buckets: npt.NDArray[np.int32],
    splits: Splits,
    deduplicated: Flags,
    is_judged: Flags,
    is_anchor: Flags,
    agreement: int,
    threshold: float,
) -> tuple[Numbers, npt.NDArray[np.float64]]:
    count, bands = buckets.shape
    twins, similarities = np.full(count, NONE), np.zeros(count)
    # The kept members of each bucket, as a list that leads from the latest to the earliest.
    latest = np.full((count, bands), NONE, np.int32)
    earlier = np.empty((count, bands), np.int32)
    seen_by = np.full(count, NONE)
    candidates, scores = np.empty(bands * MAX_SEEN, np.int64), np.empty(bands * MAX_SEEN, np.int64)
    for member in range(count):
        found = 0
        for band in range(bands if is_judged[member] else 0):
            other = latest[buckets[member, band], band]
            for _ in range(MAX_SEEN):
                if other == NONE:
                    break
                counts = deduplicated[member] or splits[other] != splits[member]
                if counts and seen_by[other] != member:
                    seen_by[other] = member
                    candidates[found], scores[found] = other, agreeing(sketches, member, other)
                    found += scores[found] >= agreement
                other = earlier[other, band]
        own = shingles[ranges[member, 0] : ranges[member, 1]]
        for _ in range(min(found, MAX_COMPARED)):
            best = scores[:found].argmax()
            other, scores[best] = candidates[best], NONE
            similarity = _jaccard(own, shingles[ranges[other, 0] : ranges[other, 1]])
            if similarity >= threshold:
                twins[member], similarities[member] = other, similarity
                break
        if twins[member] == NONE or is_anchor[member]:
            for band in range(bands):
                earlier[member, band] = latest[buckets[member, band], band]
                latest[buckets[member, band], band] = member
    return twins, similarities
