"""The search for candidates: links documents that share a bucket and have like sketches.

A task takes a band, or several of a small corpus. It writes the band's keys out by hash range once,
and sorts each range. The documents that share a bucket then go the same way with their sketches. It
looks back over a fixed number of a bucket's documents, so its time is linear in all it is given.
Links only gather documents into families; whether any two are duplicates is verified later.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt

from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.near.bands import Bands, agreeing, bucket_keys
from corpus_assets.dedup.shingles import SKETCH_BYTES
from corpus_assets.dedup.signatures import SKETCHES_FILE
from corpus_assets.packs.chance import Keys
from corpus_assets.schemas.tokens import map_array
from corpus_assets.schemas.verdicts import NO_SPLIT, Verdicts
from corpus_assets.store.results import Stats
from corpus_assets.store.spill import Rows, by_hash
from corpus_assets.text.buffers import Bytes, Flags, Numbers
from corpus_assets.text.kernel import kernel, subkernel

LINKS_FILE = "links.npy"  # two rows of ranks

KEYS_OF_A_TASK = 1_000_000  # below this, a task takes several bands
SKETCHED_AT_ONCE = 1 << 16
MAPPED_AT_ONCE = 128  # each takes a descriptor
LOOK_BACK = 32

# An entry is a bucket's hash with a rank in its low bits, so that one plain sort orders by both.
ENTRY = np.dtype([("entry", "<u8")])
MEMBER = np.dtype([("entry", "<u8"), ("sketch", np.uint8, SKETCH_BYTES)])

Parents = npt.NDArray[np.uint32]


def searches(documents: int, bands: Bands) -> list[range]:
    """Cut by the number of documents alone, so that no result depends on workers or shards."""
    step = max(KEYS_OF_A_TASK // max(documents, 1), 1)
    return [range(bands.number)[first : first + step] for first in range(0, bands.number, step)]


def link(corpus: Corpus, draft: Path, bands: Bands, search: range, out: Path) -> Stats:
    """`draft` holds the verdicts so far: what they drop takes no part."""
    verdicts, parents = Verdicts(draft).rows, np.arange(len(corpus), dtype=np.uint32)
    rank_mask = np.uint64((1 << len(corpus).bit_length()) - 1)
    for band in map(bands.band, search):
        is_member = np.zeros(len(corpus), bool)
        entries = _entries(corpus, verdicts, band, rank_mask)
        for rows in by_hash(entries, ENTRY, "entry", len(corpus), out):
            ascending = np.sort(rows["entry"])
            opens = np.append(_opens(ascending, rank_mask), True)
            is_member[ascending[~(opens[:-1] & opens[1:])] & rank_mask] = True
        members = _members(corpus, verdicts, is_member, band, rank_mask)
        for rows in by_hash(members, MEMBER, "entry", int(is_member.sum()), out):
            rows = rows.take(np.argsort(rows["entry"]))
            ranks, opens = (
                (rows["entry"] & rank_mask).astype(np.int64),
                _opens(rows["entry"], rank_mask),
            )
            _link(ranks, opens, rows["sketch"].copy(), bands.agreement, parents)
    linked = parents != np.arange(len(corpus), dtype=np.uint32)
    links = np.stack([np.flatnonzero(linked).astype(np.uint32), parents[linked]])
    np.save(out / LINKS_FILE, links)
    return {"links": links.shape[1]}


def _stretches(corpus: Corpus) -> Iterator[tuple[slice, list[Bytes]]]:
    """The parts' mapped sketches, as many together as make numpy's calls worth their cost."""
    start, sketches = 0, []
    for part, span in corpus.spans():
        sketches.append(map_array(part.folder / SKETCHES_FILE))
        if span.stop - start >= SKETCHED_AT_ONCE or len(sketches) == MAPPED_AT_ONCE:
            yield slice(start, span.stop), sketches
            start, sketches = span.stop, []
    if sketches:
        yield slice(start, len(corpus)), sketches


def _entries(corpus: Corpus, verdicts: Rows, band: slice, rank_mask: np.uint64) -> Iterator[Rows]:
    for span, sketches in _stretches(corpus):
        keys, rows = bucket_keys(np.hstack([each[band] for each in sketches])), verdicts[span]
        yield ((keys & ~rank_mask) | rows["rank"]).compress(rows["split"] != NO_SPLIT).view(ENTRY)


def _members(
    corpus: Corpus, verdicts: Rows, is_member: Flags, band: slice, rank_mask: np.uint64
) -> Iterator[Rows]:
    for part, span in corpus.spans():
        ranks = verdicts["rank"][span]
        if len(rows := np.flatnonzero(is_member[ranks])):
            sketches = map_array(part.folder / SKETCHES_FILE).take(rows, axis=1)
            members = np.empty(len(rows), MEMBER)
            members["entry"] = (bucket_keys(sketches[band]) & ~rank_mask) | ranks[rows]
            members["sketch"] = sketches.T
            yield members


def _opens(ascending: Keys, rank_mask: np.uint64) -> Flags:
    """Which entries are the first of their bucket."""
    return np.append(True, (ascending[1:] ^ ascending[:-1]) > rank_mask)


@subkernel
def _root(parents: Parents, member: int) -> int:
    at = np.int64(member)
    while parents[at] != at:
        parents[at] = parents[parents[at]]
        at = np.int64(parents[at])
    return int(at)


@kernel
def _link(
    members: Numbers, opens: Flags, sketches: Bytes, agreement: int, parents: Parents
) -> None:
    first = 0
    for at in range(len(members)):
        if opens[at]:
            first = at
        own = _root(parents, members[at])
        for before in range(max(first, at - LOOK_BACK), at):
            other = _root(parents, members[before])
            if other != own and agreeing(sketches, at, before) >= agreement:
                parents[max(own, other)] = min(own, other)
                own = min(own, other)


@kernel
def join(links: Parents, parents: Parents) -> None:
    """Join linked members in a forest where each tree's root is its smallest member."""
    for at in range(links.shape[1]):
        one, other = _root(parents, links[0, at]), _root(parents, links[1, at])
        parents[max(one, other)] = min(one, other)


@kernel
def flatten(parents: Parents) -> None:
    """Point each member straight at its root."""
    for member in range(len(parents)):
        parents[member] = parents[parents[member]]
