"""Families: the documents that links connect. No twin is sought outside a document's family.

So families are verified apart from each other, in batches of bounded size. Text is read again only
for the parts that hold a member, once, and not at all where a part's members are as before.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import xxhash

from corpus_assets.dedup.corpus import BLOCK, Corpus
from corpus_assets.dedup.near.anchors import standing_of
from corpus_assets.dedup.near.links import LINKS_FILE, flatten, join
from corpus_assets.dedup.precedence import Ranks
from corpus_assets.dedup.shingles import SKETCH_BYTES, shingle_sets
from corpus_assets.dedup.signatures import SKETCHES_FILE
from corpus_assets.packs.chance import Keys
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import map_array
from corpus_assets.schemas.verdicts import CONTENTS_FILE, Verdicts
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Bytes, Offsets

MEMBERS_FILE = "members.npy"  # family by family, each in order of precedence
ROWS_FILE = "rows.npy"  # the members' rows in their parts, part by part
SHINGLES_FILE, FETCHED_FILE = "shingles.npy", "fetched.npy"

BATCH_BYTES = 64_000_000
# A batch opens nearly every part, so it grows with their number, up to what a task may hold.
PARTS_OF_A_BATCH, MAX_BATCH_GROWTH = 500, 8
MEMBER_BYTES = 500  # what a member costs beside its text: its sketch and buckets

MEMBER = np.dtype(
    [
        ("document", "<i8"),
        ("family", "<u4"),
        ("fetched", "<u4"),  # its place among its part's members
        ("split", "i1"),
        ("deduplicated", "?"),  # these three as in `anchors.STANDING`
        ("is_judged", "?"),
        ("is_anchor", "?"),
    ]
)
FETCHED = np.dtype([("start", "<i8"), ("length", "<i8"), ("sketch", np.uint8, SKETCH_BYTES)])


def gather(corpus: Corpus, draft: Path, searched: Sequence[Path], out: Path) -> Stats:
    """Its stats give the batches as ranges of members, and the rows to fetch from each part."""
    verdicts = Verdicts(draft).rows
    documents, keys = _members(corpus, verdicts["rank"], searched)
    standing = standing_of(corpus, draft, documents)
    keys |= standing["place"]
    firsts = np.cumsum([0, *(part.documents for part in corpus.parts)]).astype(np.uint32)
    edges, fetches = np.searchsorted(documents, firsts), []
    all_rows = documents - np.repeat(firsts[:-1], np.diff(edges))
    for part, start, stop in zip(corpus.parts, edges.tolist(), edges[1:].tolist(), strict=False):
        if start < stop:
            digest = xxhash.xxh3_128_hexdigest(all_rows[start:stop].astype(np.int64).tobytes())
            fetches.append([part.source, part.name, start, stop, digest])
    np.save(out / ROWS_FILE, all_rows)
    del all_rows

    order = np.argsort(keys)
    sizes = map_array(draft / CONTENTS_FILE)["bytes"]
    members = np.lib.format.open_memmap(out / MEMBERS_FILE, "w+", MEMBER, order.shape)
    batches: dict[int, int] = {}
    filled, family, room = 0, -1, _batch_bytes(len(corpus.parts))
    for start in range(0, len(order), BLOCK):
        places, block = order[start : start + BLOCK], members[start : start + BLOCK]
        block["document"] = own = documents[places]
        block["family"] = keys[places] >> np.uint64(32)
        block["fetched"] = places - edges[np.searchsorted(firsts, own, "right") - 1]
        block["split"] = verdicts["split"][own]
        for flag in ("deduplicated", "is_judged", "is_anchor"):
            block[flag] = standing[flag][places]
        # A batch opens with the first family that begins after so many more bytes.
        ends = filled + np.cumsum(sizes[own] + MEMBER_BYTES, dtype=np.int64)
        opens = np.flatnonzero(np.diff(block["family"].astype(np.int64), prepend=family))
        for number, at in zip(*np.unique(ends[opens] // room, return_index=True), strict=True):
            batches.setdefault(number, start + int(opens[at]))
        filled, family = int(ends[-1]), int(block["family"][-1])
    return {"batches": list(pairwise([*batches.values(), len(order)])), "fetches": fetches}


def _batch_bytes(parts: int) -> int:
    return BATCH_BYTES * min(max(parts // PARTS_OF_A_BATCH, 1), MAX_BATCH_GROWTH)


def _members(corpus: Corpus, ranks: Ranks, searched: Sequence[Path]) -> tuple[Ranks, Keys]:
    """The documents that have a family, and for each its family in the high half of a key."""
    parents = np.arange(len(corpus), dtype=np.uint32)
    for folder in searched:
        join(np.load(folder / LINKS_FILE), parents)
    flatten(parents)
    is_member = parents != np.arange(len(corpus), dtype=np.uint32)
    is_member[parents[is_member]] = True
    documents = np.arange(len(corpus), dtype=np.uint32)[is_member[ranks]]
    keys = parents[ranks[documents]].astype(np.uint64)
    del parents
    keys <<= np.uint64(32)
    return documents, keys


def fetch(pool: Path, signed: Path, gathered: Path, wanted: slice, out: Path) -> Stats:
    """Store the shingles and sketches of one part's members."""
    rows = map_array(gathered / ROWS_FILE)[wanted]
    documents = read_table(pool / DOCUMENTS_FILE, ["text", "segments"]).take(rows)
    write_fetched(*shingle_sets(documents), map_array(signed / SKETCHES_FILE)[:, rows], out)
    return {"members": len(rows)}


def write_fetched(shingles: Keys, offsets: Offsets, sketches: Bytes, out: Path) -> None:
    """A member's sketch lies in one place here, since each batch reads few from many parts."""
    fetched = np.empty(sketches.shape[1], FETCHED)
    fetched["start"], fetched["length"] = offsets[:-1], np.diff(offsets)
    fetched["sketch"] = sketches.T
    np.save(out / SHINGLES_FILE, shingles)
    np.save(out / FETCHED_FILE, fetched)
