"""Hold-out by hash, so that adding data moves nothing that is already there."""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from corpus_assets.chance import Keys, draw, fraction
from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.signatures import NO_GROUP
from corpus_assets.dedup.sized import draw_sized
from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.dedup import DedupOptions
from corpus_assets.schemas.verdicts import NO_SPLIT, TRAIN
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Flags

Splits = npt.NDArray[np.int8]

FAR_OFF = 2  # a share this many times too large or too small is worth a warning,
ENOUGH_DOCUMENTS = 50  # unless it is of so few documents that chance explains it


def split_names(corpus: Corpus, options: DedupOptions) -> list[str]:
    ready = (source.into for source in corpus.sources.values() if source.into is not None)
    return list(dict.fromkeys([TRAIN, *options.holdout, *ready]))


def assign_splits(
    corpus: Corpus, originals: Flags, kept: Flags, options: DedupOptions, seed: int, scratch: Path
) -> Splits:
    """Each document's index into `split_names`.

    `originals` are neither contaminated nor a copy of an earlier one. Those and the copies that
    are no duplicates are `kept`.
    """
    names = split_names(corpus, options)
    drawn_by = {"source": "as_read", "cleaned": "cleaned"}[options.split_by]
    shares = options.held_shares
    edges = np.cumsum(list(shares.values()))
    numbers = np.array([*map(names.index, shares), names.index(TRAIN)], np.int8)
    splits, units = np.empty(len(corpus), np.int8), np.empty(len(corpus), np.uint64)
    is_drawn, has_group = np.ones(len(corpus), bool), np.empty(len(corpus), bool)
    for span, table in corpus.tables("group", drawn_by):
        groups, texts = (column.to_numpy() for column in table.columns)
        has_group[span] = groups != NO_GROUP
        keys = units[span] = np.where(has_group[span], groups, texts)
        splits[span] = numbers[np.searchsorted(edges, fraction(keys, seed, "split"), "right")]
    for source, span in corpus.source_spans():
        if (into := corpus.sources[source].into) is not None:
            splits[span], has_group[span], is_drawn[span] = names.index(into), False, False
    if corpus.earlier:
        settled = _settled(corpus, names, units, is_drawn)
        is_drawn &= settled == NO_SPLIT
        np.copyto(splits, settled, where=settled != NO_SPLIT)
    if counts := {names.index(name): count for name, count in options.held_groups.items()}:
        _draw_groups(splits, units * has_group, is_drawn, originals, counts, seed)
    if sizes := {names.index(name): size for name, size in options.held_sizes.items()}:
        draw_sized(corpus, splits, units, is_drawn, kept, sizes, seed, scratch)
    return splits


def _settled(corpus: Corpus, names: list[str], units: Keys, is_drawn: Flags) -> Splits:
    """The split that earlier packs gave each document, or else the rest of its group."""
    settled = np.full(len(corpus), NO_SPLIT, np.int8)
    for held in corpus.earlier:
        if not held.is_own:  # where they disagree, a document that was trained on stays in train
            splits = held.numbered_as(names)
            np.copyto(settled, splits, where=is_drawn & (splits >= 0) & (settled != 0))
    for held in corpus.earlier:
        if held.is_own:
            splits = held.numbered_as(names)
            np.copyto(settled, splits, where=is_drawn & (splits >= 0))
    for number in range(len(names)):
        taken = units[settled == number]
        taken.sort()
        for _, span in corpus.blocks() if len(taken) else ():
            undecided = span.start + np.flatnonzero(is_drawn[span] & (settled[span] == NO_SPLIT))
            nearest = taken.take(np.searchsorted(taken, units[undecided]), mode="clip")
            settled[undecided[nearest == units[undecided]]] = number
    return settled


def _draw_groups(
    splits: Splits,
    groups: Keys,
    is_drawn: Flags,
    originals: Flags,
    counts: dict[int, int],
    seed: int,
) -> None:
    has_group = groups != NO_GROUP
    lacking = {
        number: max(count - len(np.unique(groups[has_group & (splits == number)])), 0)
        for number, count in counts.items()
    }
    training = (splits == 0) & originals
    # A group of nothing but copies would leave its split empty.
    is_free = training & has_group & is_drawn
    free = np.unique(groups[is_free])
    if wanted := sum(lacking.values()):
        _require_groups(wanted, len(free), (training & ~is_free).any())
    free = free[np.argsort(draw(free, seed, "groups"))]
    for number, count in lacking.items():
        splits[np.isin(groups, free[:count])] = number
        free = free[count:]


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


def divided_groups(corpus: Corpus, splits: Splits) -> list[str]:
    """A warning where earlier packs put documents that now share a group into different splits."""
    if not corpus.earlier:
        return []
    found: dict[int, list[Keys]] = {}
    for (part, span), (_, table) in zip(corpus.spans(), corpus.tables("group"), strict=True):
        groups = table["group"].to_numpy()
        counts = (groups != NO_GROUP) & (splits[span] != NO_SPLIT)
        for split in np.unique(splits[span][counts]).tolist():
            if corpus.sources[part.source].into is None:
                own = groups[counts & (splits[span] == split)]
                found.setdefault(split, []).append(np.unique(own))
    each = [np.empty(0, np.uint64), *(np.unique(np.concatenate(own)) for own in found.values())]
    divided = int((np.unique(np.concatenate(each), return_counts=True)[1] > 1).sum())
    return [
        f"Groups that lie in more than one split: {divided:,}. An earlier pack, made with other "
        "groups or none, placed their documents, and those keep their splits. Held-out losses may "
        "be too low."
    ] * bool(divided)


def _is_far_off(got: int, expected: float) -> bool:
    fewer, more = sorted([got, expected])
    return more >= ENOUGH_DOCUMENTS and more > FAR_OFF * fewer
