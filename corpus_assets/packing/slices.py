"""Which of a source's documents a slice takes. Ranking needs about 50 bytes a document."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from corpus_assets.errors import DataError
from corpus_assets.packs.chance import Keys, draw
from corpus_assets.recipe.sections.slices import SliceOptions
from corpus_assets.schemas.scores import FAILS_WHERE, JUDGED, JUDGED_FILE, PASSES, UNSCORED
from corpus_assets.schemas.tokens import map_array
from corpus_assets.schemas.verdicts import Verdicts
from corpus_assets.store.results import Part, Stats
from corpus_assets.text.buffers import Flags, Numbers


class JudgedSlice(NamedTuple):
    options: SliceOptions
    parts: list[Part]  # with the names of its source's


class Members(NamedTuple):
    source: str
    documents: Numbers  # rising: places among those given, or from `select` the verdicts' ranks
    left_out: dict[str, int]
    about: Stats  # for the manifest


def cut(options: SliceOptions, judged: npt.NDArray[Any], keys: Keys, seed: int) -> Members:
    """Ties go by a draw that no slice has a say in, so ranges that meet share no document."""
    taken = np.flatnonzero(judged["fault"] == PASSES)
    passed, lowest, highest = len(taken), None, None
    if options.by:
        first, last = (
            math.floor(Fraction(str(n)) * passed + Fraction(1, 2)) for n in options.ranks
        )
        order = np.lexsort((draw(keys[taken], seed, "ties"), -judged["value"][taken]))
        taken = taken[order[first:last]]
        if len(taken):
            highest, lowest = judged["value"][taken[[0, -1]]].tolist()
        taken.sort()
    counts = np.bincount(judged["fault"], minlength=UNSCORED + 1).tolist()
    left_out = {
        "where": counts[FAILS_WHERE],
        "unscored": counts[UNSCORED],
        "top": passed - len(taken),
    }
    about = options.model_dump(mode="json", include={"by", "top", "where"})
    about |= {"lowest": lowest, "highest": highest, "documents": len(taken)}
    return Members(options.source, taken, left_out, about)


def read_judged(parts: list[Part]) -> npt.NDArray[Any]:
    return np.concatenate(
        [np.empty(0, JUDGED), *(map_array(p.folder / JUDGED_FILE) for p in parts)]
    )


def select(given: JudgedSlice, verdicts: Verdicts, trains: Flags, seed: int) -> Members:
    """`trains` says, by rank, which documents are in the train split and have ids."""
    rows = np.concatenate([verdicts.of_part(given.options.source, p.name) for p in given.parts])
    eligible = trains[rows["rank"]]
    rows = rows[eligible]
    found = cut(given.options, read_judged(given.parts)[eligible], rows["key"], seed)
    return found._replace(documents=np.sort(rows["rank"][found.documents]).astype(np.int64))


def require_usable(slices: Mapping[str, Members], mix: Mapping[str, float]) -> None:
    """A slice with a share of 0 trains on nothing, so it may be empty or overlap."""
    used = {name: members for name, members in slices.items() if mix[name]}
    for name, (source, documents, left_out, about) in used.items():
        if not len(documents):
            raise DataError(
                f'Slice "{name}" is empty. Of the {sum(left_out.values()):,} training documents of '
                f'"{source}", {left_out["where"]:,} fail its "where", {left_out["unscored"]:,} '
                f'have no score or number, and {left_out["top"]:,} are outside its "top". Widen '
                'it, raise its source\'s "limit" if it has one, or take it out of the mix.',
                "mix",
            )
        if mix.get(source):
            raise DataError(
                f'Slice "{name}" stands beside its own source "{source}", so its '
                f"{about['documents']:,} documents would be taken twice. Replace the source by a "
                'slice of the rest. To repeat a slice, raise its share and "max_epochs".',
                "mix",
            )
    for (first, a), (second, b) in combinations(used.items(), 2):
        if shared := len(np.intersect1d(a.documents, b.documents, assume_unique=True)):
            raise DataError(
                f'Slices "{first}" and "{second}" overlap in {shared:,} documents, which would be '
                'taken twice. Make them meet, as "top: 10%" and "top: [10%, 40%]" do.',
                "mix",
            )


def slice_warnings(
    judged: Mapping[str, JudgedSlice], slices: Mapping[str, Members]
) -> Iterator[str]:
    for name, (_, parts) in judged.items():
        if faulty := [part.stats for part in parts if part.stats["faults"]]:
            yield (
                f'Slice "{name}" leaves out {sum(each["faults"] for each in faulty):,} documents '
                f"whose columns do not suit it. In the first, {faulty[0]['first_fault']}."
            )
        if unscored := slices[name].left_out["unscored"]:
            yield f'Slice "{name}" leaves out {unscored:,} documents that have no score or number.'
        lowest, highest = (slices[name].about[end] for end in ("lowest", "highest"))
        if lowest is not None and lowest == highest and len(slices[name].documents) > 1:
            yield (
                f'Every document of slice "{name}" has the same score, {lowest:g}, so chance '
                "may have chosen them."
            )
