"""Hold-out by hash, so that adding data moves nothing that is already there."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.parents import follow_parents
from corpus_assets.dedup.settled import Settled, Splits
from corpus_assets.dedup.signatures import NO_GROUP, SIGNATURES_FILE
from corpus_assets.dedup.sized import draw_sized
from corpus_assets.dedup.ties import Ties, units_of
from corpus_assets.errors import DataError
from corpus_assets.packs.chance import Keys, draw, fraction
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.recipe.sections.dedup import DedupOptions
from corpus_assets.schemas.earlier import GROUPS_FILE, read_groups
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.schemas.verdicts import NO_SPLIT
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Flags

FAR_OFF = 2  # a share this many times too large or too small is worth a warning,
ENOUGH_DOCUMENTS = 50  # unless it is of so few documents that chance explains it


def split_names(corpus: Corpus, options: DedupOptions) -> list[str]:
    ready = (source.into for source in corpus.sources.values() if source.into is not None)
    kept = (name for each in corpus.earlier for name in each.used)
    return list(dict.fromkeys([TRAIN, *options.holdout, *ready, *kept]))


def assign_splits(
    corpus: Corpus,
    settled: Settled | None,
    originals: Flags,
    kept: Flags,
    options: DedupOptions,
    seed: int,
    scratch: Path,
) -> Splits:
    """Each document's index into `split_names`.

    `originals` are neither contaminated nor a copy of an earlier one. Those and the copies that
    are no duplicates are `kept`.
    """
    names = split_names(corpus, options)
    shares = options.held_shares
    edges = np.cumsum(list(shares.values()))
    numbers = np.array([*map(names.index, shares), names.index(TRAIN)], np.int8)
    units, has_group = units_of(corpus, Ties(corpus))
    splits, is_drawn = np.empty(len(corpus), np.int8), np.ones(len(corpus), bool)
    for _, span in corpus.blocks():
        drawn = fraction(units[span], seed, "split")
        splits[span] = numbers[np.searchsorted(edges, drawn, "right")]
    for source, span in corpus.source_spans():
        has_group[span] &= source in corpus.drawn
    if settled:
        is_drawn = settled.splits == NO_SPLIT
        np.copyto(splits, settled.splits, where=~is_drawn)
    if counts := {names.index(name): count for name, count in options.held_groups.items()}:
        _draw_groups(splits, units * has_group, is_drawn, originals, counts, seed)
    if sizes := {names.index(name): size for name, size in options.held_sizes.items()}:
        draw_sized(corpus, splits, units, is_drawn, kept, sizes, seed, scratch)
    follow_parents(corpus, splits, is_drawn)
    return splits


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
    drawn = corpus.drawn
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


def write_groups(corpus: Corpus, splits: Splits, names: list[str], out: Path) -> None:
    """List the split of each group, for later phases whose inputs lack its documents.

    A generated document stands for its parent, which a later phase must leave in its split.
    """
    found = [each for held in corpus.earlier for each in read_groups(held.folder).items()]
    for span, table in corpus.tables("group"):
        groups = table["group"].to_numpy()
        counts = (groups != NO_GROUP) & (splits[span] != NO_SPLIT)
        for number in np.unique(splits[span][counts]).tolist():
            found.append((names[number], np.unique(groups[counts & (splits[span] == number)])))
    for part, span in corpus.spans():
        if part.source in corpus.parents:
            parents = read_table(part.folder / SIGNATURES_FILE, ["as_read"])["as_read"].to_numpy()
            found += [
                (names[n], parents[splits[span] == n]) for n in set(splits[span]) - {NO_SPLIT}
            ]
    tables, (groups, tied) = [], Ties(corpus).pairs.T
    for split in sorted({name for name, _ in found}):
        keys = np.concatenate([each for name, each in found if name == split])
        keys = np.union1d(keys, tied[np.isin(groups, keys)])
        tables.append(pa.table({"hash": keys, "split": pa.repeat(split, len(keys))}))
    if tables:
        write_table(pa.concat_tables(tables), out / GROUPS_FILE)


def _is_far_off(got: int, expected: float) -> bool:
    fewer, more = sorted([got, expected])
    return more >= ENOUGH_DOCUMENTS and more > FAR_OFF * fewer
