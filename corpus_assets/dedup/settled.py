"""The splits that are not drawn: those that `into` names, and those that earlier packs gave.

A document can be bound to a split, and its group can be claimed for one. Where the two lie on
opposite sides of the line between trained and held-out text, the document is a leak.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.ties import Ties, units_of
from corpus_assets.packs.chance import Keys
from corpus_assets.schemas.earlier import read_groups
from corpus_assets.schemas.verdicts import NO_SPLIT
from corpus_assets.text.buffers import Flags

Splits = npt.NDArray[np.int8]
Tiers = npt.NDArray[np.uint8]

# Among duplicates, the lowest tier keeps its copy.
PACKED, TRAINED, HELD_OUT, NEW = map(np.uint8, range(4))


class Settled(NamedTuple):
    splits: Splits  # NO_SPLIT where a draw decides
    is_leak: Flags
    elsewhere: Splits  # as the folders under `after` have it; train, if any of them trained on it
    tiers: Tiers


def settle(corpus: Corpus, names: list[str]) -> Settled | None:
    """Give None where every document is drawn."""
    if not corpus.earlier and all(source.into is None for source in corpus.sources.values()):
        return None
    into, own, held = np.full((3, len(corpus)), NO_SPLIT, np.int8)
    trained = np.zeros(len(corpus), bool)
    for source, span in corpus.source_spans():
        if (name := corpus.sources[source].into) is not None:
            into[span] = names.index(name)
    for each in corpus.earlier:
        splits = each.numbered_as(names)
        if each.is_own:
            np.copyto(own, splits, where=splits >= 0)
        else:
            trained |= splits == 0
            np.copyto(held, splits, where=splits > 0)
    elsewhere = np.where(trained, np.int8(0), held)

    units, has_group = units_of(corpus, ties := Ties(corpus))
    (texts,) = corpus.columns(as_read=np.uint64)
    claimed = np.full(len(corpus), NO_SPLIT, np.int8)
    for number, keys in _claims(corpus, names, units, elsewhere, own, into, has_group):
        claimed[_among(corpus, units, ties.units(keys)) & (claimed == NO_SPLIT)] = number

    splits = _first(own, into, held, elsewhere, claimed)
    is_leak = (claimed != NO_SPLIT) & ((splits == 0) != (claimed == 0))
    is_leak |= ((splits == 0) & (held > 0)) | ((splits > 0) & trained)
    is_leak[ties.bridges] |= own[ties.bridges] == NO_SPLIT
    # Two sources may clean one text differently, so that no search for copies would join them.
    is_exam = _among(corpus, texts, texts[(into > 0) & ~is_leak])
    is_leak |= is_exam & (splits <= 0) & (own == NO_SPLIT)

    tiers = np.where(is_leak | (elsewhere == NO_SPLIT), NEW, np.where(trained, TRAINED, HELD_OUT))
    tiers[own != NO_SPLIT] = PACKED
    return Settled(splits, is_leak, elsewhere, tiers)


def _claims(
    corpus: Corpus,
    names: list[str],
    units: Keys,
    elsewhere: Splits,
    own: Splits,
    into: Splits,
    has_group: Flags,
) -> Iterator[tuple[int, Keys]]:
    """Yield splits with the units that they claim. The first claim on a unit holds."""
    listed = [read_groups(each.folder) for each in corpus.earlier]
    for number, name in enumerate(names):
        yield from ((number, groups[name]) for groups in listed if name in groups)
    for splits in (elsewhere, own):
        yield from ((number, units[splits == number]) for number in range(len(names)))
    for number in reversed(range(len(names))):
        yield number, units[(into == number) & has_group]


def _among(corpus: Corpus, keys: Keys, wanted: Keys) -> Flags:
    found, wanted = np.zeros(len(keys), bool), np.sort(wanted)
    for _, span in corpus.blocks() if len(wanted) else ():
        found[span] = wanted.take(np.searchsorted(wanted, keys[span]), mode="clip") == keys[span]
    return found


def _first(*choices: Splits) -> Splits:
    splits = choices[0].copy()
    for choice in choices[1:]:
        np.copyto(splits, choice, where=splits == NO_SPLIT)
    return splits
