"""How one score is spread over some documents, and what documents at several ranks look like.

The histogram and the ranks come from a bounded, even sample. The counts and both ends are exact.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from corpus_assets.cleaning.redaction.redact import for_display
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.recipe.sections.where import parse_condition
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.scores import SCORES_FILE, Scores, members_file, read_scores
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import map_array
from corpus_assets.schemas.verdicts import Verdicts
from corpus_assets.store.results import Part, is_sound
from corpus_assets.wording import counted, number, percent, shorten

SAMPLED = 200_000
SAMPLE_CHARACTERS = 400
REDACTED_CHARACTERS = 16_000  # far past what is shown, so that no secret is cut before it is seen
RANKS = (0.1, 0.25, 0.5, 0.75)  # from the top, besides the two ends

_PLACE = np.dtype([("score", "<f8"), ("part", "<u4"), ("row", "<u4"), ("rank", "<u4")])


class ScoredPart(NamedTuple):
    pool: Part
    scores: Part
    verdicts: npt.NDArray[Any] | None = None  # where given, only training documents count


class SliceRange(NamedTuple):
    """The scores that a slice spans."""

    name: str
    lowest: float
    highest: float


class RankedExample(NamedTuple):
    rank: str
    score: float
    keeps: str  # what a cut-off at its score keeps
    doc_id: str
    text: str  # its opening, redacted


@dataclass(frozen=True)
class Distribution:
    parts: Sequence[ScoredPart]
    places: npt.NDArray[Any]  # the highest score first
    scored: int
    unscored: int

    @property
    def values(self) -> Scores:
        return self.places["score"]

    def samples(self, bands: Iterable[SliceRange] = ()) -> list[RankedExample]:
        """Pick one document for the score at each rank, and at each slice's lower cut-off."""
        count = len(self.places)
        # Each stands for all that tie with it, since no cut-off can part them.
        lasts = (self._last_of(self.values[math.ceil(rank * count) - 1]) for rank in RANKS)
        labels = {at: _top((at + 1) / count) for at in lasts}
        labels |= {count - 1: "lowest", self._last_of(self.values[0]): "highest"}
        for band in bands:
            if 0 <= (at := self._last_of(band.lowest)) < count - 1:
                labels[at] = f"{labels.get(at) or _top((at + 1) / count)}, cut-off of {band.name}"
        chosen = sorted(labels)
        found = dict(self._documents(chosen))
        chosen = [at for at in chosen if at in found]
        shown = for_display([each[:REDACTED_CHARACTERS] for at in chosen for each in found[at]])
        return [
            RankedExample(
                labels[at],
                float(self.values[at]),
                self._keeps(at),
                doc_id,
                shorten(text, SAMPLE_CHARACTERS, 8),
            )
            for at, doc_id, text in zip(chosen, shown[::2], shown[1::2], strict=True)
        ]

    def _last_of(self, score: float) -> int:
        return int((self.values >= score).sum()) - 1

    def _keeps(self, at: int) -> str:
        share, about = (at + 1) / len(self.places), "about " * (len(self.places) != self.scored)
        kept = counted(round(share * self.scored), "document")
        return f"this or more keeps {about}{kept}, {percent(share, 1)}"

    def bands(self, mix: Part, source: str, scorer: str) -> Iterator[SliceRange]:
        """Yield the range of each slice that ranks this source by this score, or tests it."""
        for name, entry in mix.stats["splits"].get(TRAIN, {}).get("sources", {}).items():
            if entry.get("source") != source:
                continue
            about, file = entry["slice"], members_file(name)
            if about["by"] == scorer and about["lowest"] is not None:
                yield SliceRange(name, about["lowest"], about["highest"])
            elif about["where"] and _is_sound(mix, file):
                tested = parse_condition(about["where"]).meta.root_names()
                own = self.values[np.isin(self.places["rank"], map_array(mix.folder / file))]
                if scorer in tested and len(own):
                    yield SliceRange(name, float(own[-1]), float(own[0]))

    def _documents(self, chosen: list[int]) -> Iterator[tuple[int, tuple[str, str]]]:
        for part in np.unique(self.places["part"][chosen]).tolist():
            if _is_sound(pool := self.parts[part].pool, DOCUMENTS_FILE):
                rows = read_table(pool.folder / DOCUMENTS_FILE, ["doc_id", "text"])
                for at in chosen:
                    if self.places["part"][at] == part:
                        (row,) = rows.slice(int(self.places["row"][at]), 1).to_pylist()
                        yield at, (row["doc_id"], row["text"].strip("\n"))


def distribution_of(parts: Sequence[ScoredPart]) -> Distribution:
    """A damaged part is left out until it is mended."""
    stride = -(-sum(part.scores.stats["documents"] for part in parts) // SAMPLED) or 1
    sampled, ends, scored, unscored = [np.empty(0, _PLACE)], [], 0, 0
    for index, part in enumerate(parts):
        if not _is_sound(part.scores, SCORES_FILE):
            continue
        scores = read_scores(part.scores.folder)
        judged = part.verdicts
        rows = np.arange(len(scores)) if judged is None else np.flatnonzero(judged["split"] == 0)
        known = rows[~np.isnan(scores[rows])]
        places = np.empty(len(known), _PLACE)
        places["score"], places["part"], places["row"] = scores[known], index, known
        places["rank"] = 0 if judged is None else judged["rank"][known]
        sampled.append(places[-scored % stride :: stride].copy())
        if len(known) and stride > 1:
            ends.append(places[[places["score"].argmin(), places["score"].argmax()]])
        scored, unscored = scored + len(known), unscored + len(rows) - len(known)
    if ends:
        sampled.append(np.sort(np.concatenate(ends))[[0, -1]])
    places = np.concatenate(sampled)
    return Distribution(
        parts, places[np.argsort(-places["score"], kind="stable")], scored, unscored
    )


def of_training(
    source: str, pools: Iterable[Part], scores: Iterable[Part], verdicts: Verdicts
) -> Distribution:
    """Over a source's kept training documents, which are those that slices rank."""
    named = {part.name: part for part in scores}
    parts = [
        ScoredPart(pool, named[pool.name], verdicts.of_part(source, pool.name))
        for pool in pools
        if pool.name in named
    ]
    return distribution_of(parts)


def as_score(value: float) -> str:
    return number(value, 4)


def _top(share: float) -> str:
    return f"top {percent(share, 1).replace('.0%', '%')}"


def _is_sound(part: Part, file: str) -> bool:
    return is_sound(part.result, [f"{part.section}/{file}".lstrip("/")])
