"""Hold-out by hash, so that adding data moves nothing that is already there."""

from typing import Any

import numpy as np
import numpy.typing as npt

from corpus_assets.chance import Keys, draw, fraction
from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.signatures import NO_GROUP
from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.dedup import DedupOptions
from corpus_assets.schemas.verdicts import TRAIN
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Flags

Splits = npt.NDArray[np.int8]

FAR_OFF = 2  # a share this many times too large or too small is worth a warning,
ENOUGH_DOCUMENTS = 50  # unless it is of so few documents that chance explains it


def split_names(corpus: Corpus, options: DedupOptions) -> list[str]:
    ready = (source.into for source in corpus.sources.values() if source.into is not None)
    return list(dict.fromkeys([TRAIN, *options.holdout, *ready]))


def drawn_by(corpus: Corpus, options: DedupOptions) -> list[Keys]:
    """Each document's group, and the hash that stands for it where it has none."""
    text = {"source": "as_read", "cleaned": "cleaned"}[options.split_by]
    return corpus.columns(group=np.uint64, **{text: np.uint64})


def assign_splits(corpus: Corpus, originals: Flags, options: DedupOptions, seed: int) -> Splits:
    """Each document's index into `split_names`, before splits of a stated size are drawn.

    `originals` are neither contaminated nor a copy of an earlier one.
    """
    names = split_names(corpus, options)
    groups, texts = drawn_by(corpus, options)
    shares = options.held_shares
    edges = np.cumsum(list(shares.values()))
    numbers = np.array([*map(names.index, shares), names.index(TRAIN)], np.int8)
    splits = np.empty(len(corpus), np.int8)
    for part, span in corpus.spans():
        if (into := corpus.sources[part.source].into) is not None:
            splits[span], groups[span] = names.index(into), NO_GROUP
        else:
            keys = np.where(groups[span] == NO_GROUP, texts[span], groups[span])
            splits[span] = numbers[np.searchsorted(edges, fraction(keys, seed, "split"), "right")]
    if counts := options.held_groups:
        training = (splits == names.index(TRAIN)) & originals
        # A group of nothing but copies would leave its split empty.
        free = np.unique(groups[training & (groups != NO_GROUP)])
        _require_groups(sum(counts.values()), len(free), (groups[training] == NO_GROUP).any())
        free = free[np.argsort(draw(free, seed, "groups"))]
        for split, count in counts.items():
            splits[np.isin(groups, free[:count])] = names.index(split)
            free = free[count:]
    return splits


def _require_groups(wanted: int, present: int, has_ungrouped: Any) -> None:
    if not present:
        raise DataError(
            '"holdout" counts groups, but no document that could be held out has one. Name the '
            'column with "group:" in a source, or hold out a share such as 1%.',
            "holdout",
        )
    if wanted > present or (wanted == present and not has_ungrouped):
        raise DataError(
            f'"holdout" asks for {wanted:,} groups, and the sources have {present:,} in all, '
            "which leaves none to train on. Hold out fewer, or choose a finer group.",
            "holdout",
        )


def real_shares(sources: Stats, names: list[str]) -> Stats:
    """The share of the kept documents, and of their bytes, that each split got."""
    totals = {
        unit: [sum(s["splits"].get(n, {}).get(unit, 0) for s in sources.values()) for n in names]
        for unit in ("documents", "bytes")
    }
    return {
        name: {unit: counts[number] / max(sum(counts), 1) for unit, counts in totals.items()}
        for number, name in enumerate(names)
    }


def split_warnings(corpus: Corpus, sources: Stats, options: DedupOptions) -> list[str]:
    def count(split: str, among: list[str]) -> int:
        return sum(sources[name]["splits"].get(split, {}).get("documents", 0) for name in among)

    names = split_names(corpus, options)
    drawn = [name for name, source in corpus.sources.items() if source.into is None]
    total = sum(count(split, drawn) for split in names)
    warnings = []
    for split in names:
        share, got = options.held_shares.get(split), count(split, drawn)
        if not count(split, list(sources)):
            if share and total:
                cause = (
                    f"none of the {total:,} documents, or of their groups, fell into its "
                    f'{share * 100:g}%. Raise that under "holdout", or count groups: "2 groups".'
                )
            else:
                cause = 'no kept document goes there. See "holdout" and each source\'s "into".'
            warnings.append(f'Split "{split}" is empty: {cause}')
        elif share and _is_far_off(got, share * total):
            warnings.append(
                f'Split "{split}" got {got / total:.2%} of the documents where "holdout" asks '
                f"for {share * 100:g}%, since groups are uneven and each stays whole. "
                'Another "seed" draws other groups.'
            )
    return warnings


def _is_far_off(got: int, expected: float) -> bool:
    fewer, more = sorted([got, expected])
    return more >= ENOUGH_DOCUMENTS and more > FAR_OFF * fewer
