"""Checks that the chats in a growing pack's old shards still give the ids and the mask there.

The hash of a chat leaves out what does not make it another chat, such as a turn's weight. So each
is compared by a sum over its tokens, which is the same however a format cuts or turns it.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.dedup.earlier import Index
from corpus_assets.errors import DataError
from corpus_assets.packing.placement import count_within
from corpus_assets.packs.arrays import Counts, Ids, Mask
from corpus_assets.packs.chance import Keys, scramble
from corpus_assets.packs.pack import Shard
from corpus_assets.packs.spans import PLACES
from corpus_assets.pipeline.partitions import Planning, Task
from corpus_assets.schemas.earlier import Held
from corpus_assets.schemas.tokens import IDS_FILE, MASK_FILE, map_array, read_index
from corpus_assets.schemas.verdicts import CONTENTS_FILE, Verdicts
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Stats
from corpus_assets.wording import cannot_grow, counted

VERSION = 1
SUMS_FILE = "sums.npy"
TOKENS_AT_ONCE = 1 << 22


def require_same_chats(
    shards: list[Shard], own: Part, dedup: Part, tokens: dict[str, list[Part]]
) -> Planning[None]:
    """`tokens` has the encodings of the sources that hold chats."""
    tasks = []
    for shard in shards:
        key = fingerprint(VERSION, shard.hashes, list(tokens))
        tasks.append(Task(f"checks/{key}", partial(_sum_shard, shard, list(tokens))))
    summed = yield tasks
    encoded = [[name, part.name, part.digest] for name, parts in tokens.items() for part in parts]
    key = fingerprint(VERSION, [each.key for each in summed], own.digest, dedup.digest, encoded)
    work = partial(_compare, [each.folder for each in summed], Held.of(own), dedup.folder, tokens)
    (compared,) = yield [Task(f"checks/{key}", work, "the check of the old chats")]
    if count := compared.stats["changed"]:
        cause = f"{counted(count, 'chat')} that it holds would now give other ids or another mask"
        raise DataError(cannot_grow(cause + compared.stats["example"]), "append")


def _sums(ids: Ids, mask: Mask | None, starts: Counts, lengths: Counts, offsets: Counts) -> Keys:
    """Sum each stretch's ids, and the places in its document on which there is no loss."""
    sums = np.empty(len(starts), np.uint64)
    blocks = np.unique((np.cumsum(lengths) - lengths) // TOKENS_AT_ONCE, return_index=True)[1]
    for own in np.split(np.arange(len(starts)), blocks[1:]) if len(starts) else ():
        sizes, within = lengths[own], count_within(lengths[own])
        places = np.repeat(starts[own], sizes) + within
        terms = scramble(ids[places].astype(np.uint64) + np.uint64(1))
        if mask is not None:
            bare = mask[places] == 0
            terms[bare] += scramble(
                ~(np.repeat(offsets[own], sizes) + within)[bare].view(np.uint64)
            )
        sums[own] = np.add.reduceat(terms, np.cumsum(sizes) - sizes)
    return sums


def _sum_shard(shard: Shard, sources: list[str], out: Path) -> Stats:
    spans = shard.spans(*PLACES, "hash")
    spans = spans.filter(pc.is_in(spans["source"], pa.array(sources)))
    spans = spans.sort_by([(key, "ascending") for key in ("source", "origin", "offset")])
    starts, lengths, offsets = (spans[name].to_numpy() for name in ("start", "length", "offset"))
    firsts = np.flatnonzero(offsets == 0)
    sums = np.add.reduceat(_sums(shard.ids(), shard.mask(), starts, lengths, offsets), firsts)
    np.save(out / SUMS_FILE, sums ^ spans["hash"].to_numpy()[firsts])
    return {}


def _compare(
    summed: list[Path], own: Held, dedup: Path, tokens: dict[str, list[Part]], out: Path
) -> Stats:
    old = Index(np.concatenate([np.load(folder / SUMS_FILE) for folder in summed]))
    verdicts, is_packed = Verdicts(dedup), own.flags()
    hashes, changed, example = map_array(dedup / CONTENTS_FILE)["hash"], 0, ""
    for source, part in ((source, part) for source, parts in tokens.items() for part in parts):
        span, index = verdicts.span(source, part.name), read_index(part.folder)
        documents, lengths = span.start + index["row"].to_numpy(), index["length"].to_numpy()
        at = np.flatnonzero(is_packed[documents])
        mask = map_array(part.folder / MASK_FILE) if part.hash_of(MASK_FILE) else None
        stretches = (np.cumsum(lengths) - lengths)[at], lengths[at], np.zeros_like(at)
        sums = _sums(map_array(part.folder / IDS_FILE), mask, *stretches)
        differing = at[~old.holds(sums ^ hashes[documents[at]])]
        changed += len(differing) + int(is_packed[span].sum()) - len(at)  # those have no ids now
        if len(differing) and not example:
            example = f', such as {index["origin"][differing[0]]} of source "{source}"'
    return {"changed": changed, "example": example}
