"""Encodes texts that are given in stretches, and tells which ids belong to which stretch.

The ids are always those of the whole text. Stretches lie by turns outside and inside an answer, and
a token that straddles two belongs to the answer, as in transformers. tokenizers 1.0 gives no
offsets, so an edge is counted from the control token before it. Where none is near, the stretches
are encoded too, and the two encodings are lined up.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from corpus_assets.packs.arrays import Ids
from corpus_assets.tokenization.encoder import Encoder

_LONGEST_TAIL = 200  # characters from a control token to the end of its stretch


def encode_stretches(encoder: Encoder, texts: Sequence[Sequence[str]]) -> list[Ids]:
    """The ids of each stretch of each text, in one list."""
    wholes = each_of(encoder, ["".join(stretches) for stretches in texts])
    if all(len(stretches) == 1 for stretches in texts):
        return wholes
    ids_of = lru_cache(1024)(lambda tail: encoder.encode([tail])[0].tolist())
    known = [_by_controls(encoder, *each, ids_of) for each in zip(wholes, texts, strict=True)]
    others = (stretches for stretches, edges in zip(texts, known, strict=True) if edges is None)
    found, apart = [], iter(each_of(encoder, list(itertools.chain.from_iterable(others))))
    for stretches, whole, edges in zip(texts, wholes, known, strict=True):
        if edges is None:
            edges = _by_widths(encoder, whole, list(itertools.islice(apart, len(stretches))))
        if edges is None:
            prefixes = list(itertools.accumulate(stretches[:-1]))
            edges = _by_prefixes(whole, each_of(encoder, prefixes))
        rising = itertools.accumulate([0, *edges, len(whole)], max)
        found += [whole[start:stop] for start, stop in itertools.pairwise(rising)]
    return found


def each_of(encoder: Encoder, texts: list[str]) -> list[Ids]:
    ids, lengths = encoder.encode(texts)
    return [ids[a:b] for a, b in itertools.pairwise([0, *np.cumsum(lengths).tolist()])]


def starts_with(ids: Ids, head: Ids) -> bool:
    return np.array_equal(ids[: len(head)], head)


def _by_controls(
    encoder: Encoder, whole: Ids, stretches: Sequence[str], ids_of: Callable[[str], list[int]]
) -> list[int] | None:
    """Find where each stretch but the last ends. None unless a token ends just there."""
    controls, edges, passed = np.flatnonzero(encoder.is_control[whole]).tolist(), [], 0
    counts = [stretch.count(encoder.mark) for stretch in stretches]
    if sum(counts) != len(controls):  # as where the text has an unknown token
        return None
    for stretch, count in zip(stretches[:-1], counts, strict=False):
        if (start := stretch.rfind(encoder.mark, -_LONGEST_TAIL)) < 0:
            return None
        tail, at = ids_of(stretch[start:]), controls[(passed := passed + count) - 1]
        if whole[at : at + len(tail)].tolist() != tail:
            return None
        edges.append(at + len(tail))
    return edges


def _by_widths(encoder: Encoder, whole: Ids, apart: list[Ids]) -> list[int] | None:
    """Where each stretch but the last ends. None where the two encodings spell different texts."""
    if np.array_equal(np.concatenate(apart), whole):
        return list(itertools.accumulate(map(len, apart[:-1])))
    places = np.cumsum(np.append(0, encoder.widths[whole]))
    edges = np.cumsum([encoder.widths[ids].sum() for ids in apart])
    if not encoder.can_cut or places[-1] != edges[-1]:
        return None
    at = np.searchsorted(places, edges[:-1])
    at[::2] -= places[at[::2]] != edges[:-1:2]
    return list(at.tolist())


def _by_prefixes(whole: Ids, prefixes: list[Ids]) -> list[int]:
    """For a tokenizer that adds or strips white space at a stretch's ends."""
    edges = []
    for prefix in prefixes:
        shared = min(len(prefix), len(whole))
        differing = np.flatnonzero(prefix[:shared] != whole[:shared])
        edges.append(int(differing[0]) if len(differing) else shared)
    return edges
