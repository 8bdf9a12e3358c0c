"""Widens the search for near-duplicates to all that earlier packs hold.

Such a document is an anchor: others are compared with it even where it is dropped here, or is not
among the inputs at all. The latter are recovered from their pack, and numbered after the rest.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from corpus_assets.dedup.corpus import Corpus, SignedPart
from corpus_assets.dedup.precedence import by_tiers, precedence
from corpus_assets.dedup.settled import HELD_OUT, PACKED, TRAINED, settle
from corpus_assets.recipe.sections.source import SplitOptions
from corpus_assets.schemas.earlier import ABSENT_FILE, OTHER_SPLIT, RECOVERED_FILE, Recovered
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import map_array
from corpus_assets.schemas.verdicts import (
    CONTENT,
    CONTENTS_FILE,
    NO_SPLIT,
    VERDICT,
    Verdicts,
    write_verdicts,
)
from corpus_assets.store.results import Stats
from corpus_assets.store.spill import Rows

OUTSIDE = "(after)"  # stands for a source, which can have no such name
STANDING_FILE = "standing.npy"
STANDING = np.dtype(
    [
        ("place", "<u4"),  # in order of precedence
        ("deduplicated", "?"),  # else it is dropped only as a leak
        ("is_judged", "?"),  # else it is never dropped as a near-duplicate
        ("is_anchor", "?"),
    ]
)


def widened(corpus: Corpus, recovered: list[Recovered]) -> Corpus:
    more = (SignedPart(OUTSIDE, p.name, p.folder, p.stats["documents"]) for p, _, _ in recovered)
    parts = [*corpus.parts, *more]
    return replace(corpus, sources=corpus.sources | {OUTSIDE: SplitOptions()}, parts=parts)


def anchor(corpus: Corpus, recovered: list[Recovered], draft: Path, out: Path) -> Stats:
    """Write the verdicts of `draft` for the widened corpus, and how each document stands."""
    verdicts, whole, count = Verdicts(draft), widened(corpus, recovered), len(corpus)
    names, settled = verdicts.splits, settle(corpus, verdicts.splits)
    assert settled is not None
    rows, contents = np.zeros(len(whole), VERDICT), np.zeros(len(whole), CONTENT)
    rows[:count], contents[:count] = verdicts.rows, map_array(draft / CONTENTS_FILE)
    rows["rank"][count:] = np.arange(count, len(whole))
    is_kept = verdicts.rows["split"] != NO_SPLIT
    np.copyto(rows["split"][:count], settled.elsewhere, where=~is_kept)

    tiers, start = np.empty(len(whole), np.uint8), count
    tiers[:count] = settled.tiers
    tiers[:count][~is_kept] = np.where(settled.elsewhere[~is_kept], HELD_OUT, TRAINED)
    for part, split, held in recovered:
        table = read_table(part.folder / RECOVERED_FILE, ["hash", "bytes"])
        span, start = slice(start, start + len(table)), start + len(table)
        is_absent = np.isin(table["hash"].to_numpy(), map_array(held.folder / ABSENT_FILE))
        number = names.index(split) if split in names else OTHER_SPLIT
        rows["split"][span] = np.where(is_absent, number, NO_SPLIT)
        contents["bytes"][span], tiers[span] = table["bytes"], HELD_OUT if number else TRAINED

    standing = np.zeros(len(whole), STANDING)
    places = np.append(precedence(corpus, verdicts.rows["rank"]), rows["rank"][count:])
    is_missing = np.append(~is_kept, np.ones(len(whole) - count, bool))
    standing["place"] = by_tiers(places, 2 * tiers + is_missing)  # a tier keeps what is here
    standing["is_anchor"] = tiers <= HELD_OUT
    standing["deduplicated"][:count] = corpus.deduplicated()
    standing["is_judged"][:count] = is_kept & (settled.tiers != PACKED)
    np.save(out / STANDING_FILE, standing)
    np.save(out / CONTENTS_FILE, contents)
    write_verdicts(out, rows, names, [(p.source, p.name, p.documents) for p in whole.parts])
    return {}


def standing_of(corpus: Corpus, draft: Path, documents: Rows) -> Rows:
    """Say how these documents stand. `draft` is the result of `anchor`, if there is one."""
    if corpus.earlier:
        return map_array(draft / STANDING_FILE)[documents]
    standing = np.zeros(len(documents), STANDING)
    standing["place"] = precedence(corpus, Verdicts(draft).rows["rank"])[documents]
    standing["deduplicated"], standing["is_judged"] = corpus.deduplicated()[documents], True
    return standing
