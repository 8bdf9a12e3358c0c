"""Encodes texts that are given in stretches, and tells which ids belong to which stretch.

The ids are those of the whole text, except around a token that would straddle two stretches: there
each is encoded apart. tokenizers 1.0 gives no offsets, so this costs two encodings.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from corpus_assets.schemas.tokens import Ids
from corpus_assets.tokenization.encoder import Encoder


def encode_stretches(encoder: Encoder, texts: Sequence[Sequence[str]]) -> list[Ids]:
    """The ids of each stretch of each text, in one list."""
    wholes = _each(encoder, ["".join(stretches) for stretches in texts])
    if all(len(stretches) == 1 for stretches in texts):
        return wholes
    found = []
    if encoder.can_cut:
        apart = iter(_each(encoder, list(itertools.chain.from_iterable(texts))))
        for stretches, whole in zip(texts, wholes, strict=True):
            found += _aligned(encoder, whole, list(itertools.islice(apart, len(stretches))))
    else:
        for stretches, whole in zip(texts, wholes, strict=True):
            found += _by_prefixes(whole, _each(encoder, list(itertools.accumulate(stretches[:-1]))))
    return found


def _each(encoder: Encoder, texts: list[str]) -> list[Ids]:
    ids, lengths = encoder.encode(texts)
    return [ids[a:b] for a, b in itertools.pairwise([0, *np.cumsum(lengths).tolist()])]


def _aligned(encoder: Encoder, whole: Ids, apart: list[Ids]) -> list[Ids]:
    """Take from `whole` each stretch that starts and stops between two of its tokens."""
    if np.array_equal(np.concatenate(apart), whole):
        return apart
    places = np.cumsum(np.append(0, encoder.widths[whole]))
    edges = np.cumsum([0, *(encoder.widths[ids].sum() for ids in apart)])
    if places[-1] != edges[-1]:
        return apart
    at = np.searchsorted(places, edges)
    is_clean = places[at] == edges
    return [
        whole[at[n] : at[n + 1]] if is_clean[n] and is_clean[n + 1] else ids
        for n, ids in enumerate(apart)
    ]


def _by_prefixes(whole: Ids, prefixes: list[Ids]) -> list[Ids]:
    """For a tokenizer that would put a space before each stretch, so that none can stand apart.

    A token that straddles two counts toward the later one.
    """
    edges = [0]
    for prefix in prefixes:
        shared = min(len(prefix), len(whole))
        differing = np.flatnonzero(prefix[:shared] != whole[:shared])
        edges.append(max(edges[-1], int(differing[0]) if len(differing) else shared))
    return [whole[a:b] for a, b in itertools.pairwise([*edges, len(whole)])]
