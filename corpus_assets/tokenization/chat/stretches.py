"""Encodes texts that are given in stretches, and tells which ids belong to which stretch.

The ids are always those of the whole text. Stretches lie by turns outside and inside an answer, and
a token that straddles two belongs to the answer, as in transformers. tokenizers 1.0 gives no
offsets, so the stretches are encoded too, and the two encodings are lined up.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from corpus_assets.packs.arrays import Ids
from corpus_assets.tokenization.encoder import Encoder


def encode_stretches(encoder: Encoder, texts: Sequence[Sequence[str]]) -> list[Ids]:
    """The ids of each stretch of each text, in one list."""
    wholes = each_of(encoder, ["".join(stretches) for stretches in texts])
    if all(len(stretches) == 1 for stretches in texts):
        return wholes
    found = []
    apart = iter(each_of(encoder, list(itertools.chain.from_iterable(texts))))
    for stretches, whole in zip(texts, wholes, strict=True):
        edges = _by_widths(encoder, whole, list(itertools.islice(apart, len(stretches))))
        if edges is None:
            edges = _by_prefixes(
                whole, each_of(encoder, list(itertools.accumulate(stretches[:-1])))
            )
        rising = itertools.accumulate([0, *edges, len(whole)], max)
        found += [whole[start:stop] for start, stop in itertools.pairwise(rising)]
    return found


def each_of(encoder: Encoder, texts: list[str]) -> list[Ids]:
    ids, lengths = encoder.encode(texts)
    return [ids[a:b] for a, b in itertools.pairwise([0, *np.cumsum(lengths).tolist()])]


def starts_with(ids: Ids, head: Ids) -> bool:
    return np.array_equal(ids[: len(head)], head)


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
