"""Finds held-out text among the documents that a pack trains on."""

from collections.abc import Sequence

import numpy as np

from corpus_assets.dedup.earlier import hashes_as_read
from corpus_assets.packs.arrays import Ids
from corpus_assets.packs.chance import Keys, scramble
from corpus_assets.packs.pack import Shard
from corpus_assets.packs.spans import HASHES

PROBE = 32  # tokens; a power of two
MARGIN = 2  # tokens at each end of a text, which are encoded otherwise inside a longer one
QUOTED = 0.9  # of the probes of a text, since the end of a row may cut one
BLOCK_IDS = 1 << 20
SIEVE_BITS = 24


def count_trained(held: Sequence[Shard], trained: Sequence[Shard]) -> int:
    """Count the held-out documents that are also trained on, as they were read or as cleaned."""
    hashes = np.unique(np.hstack([_hashes(shard) for shard in held]), axis=1)
    is_trained = np.zeros(hashes.shape[1], bool)
    for shard in trained:
        is_trained |= np.isin(hashes, _hashes(shard)).any(0)
    return int(is_trained.sum())


def _hashes(shard: Shard) -> Keys:
    spans = shard.spans(*HASHES)
    return np.stack([spans["hash"].to_numpy(), hashes_as_read(spans)])


def find_quoted(documents: Sequence[Ids], trained: Sequence[Shard]) -> list[int]:
    """List the documents that stand all but whole in these shards, as inside a longer one."""
    probes = {}
    for number, ids in enumerate(documents):
        if len(hashes := _window_hashes(ids[MARGIN:-MARGIN])):
            probes[number] = np.append(hashes[::PROBE], hashes[-1])
    wanted = np.unique(np.concatenate([np.empty(0, np.uint64), *probes.values()]))
    is_found, sieve = np.zeros(len(wanted), bool), np.zeros(1 << SIEVE_BITS, bool)
    sieve[wanted >> np.uint64(64 - SIEVE_BITS)] = True
    for ids in (shard.ids() for shard in trained):
        for start in range(0, len(ids), BLOCK_IDS):
            hashes = _window_hashes(ids[start : start + BLOCK_IDS + PROBE - 1])
            hashes = hashes[sieve[hashes >> np.uint64(64 - SIEVE_BITS)]]
            at = np.searchsorted(wanted, hashes).clip(max=len(wanted) - 1)
            is_found[at[wanted[at] == hashes]] = True
    shares = {n: is_found[np.searchsorted(wanted, own)].mean() for n, own in probes.items()}
    return [number for number, share in shares.items() if share >= QUOTED]


def _window_hashes(ids: Ids) -> Keys:
    """Hash each run of `PROBE` ids, by joining the hashes of runs half as long."""
    hashes, width = ids.astype(np.uint64) + np.uint64(1), 1
    while width < PROBE:
        hashes, width = scramble(hashes[:-width]) + hashes[width:] * np.uint64(3), width * 2
    return scramble(hashes)
