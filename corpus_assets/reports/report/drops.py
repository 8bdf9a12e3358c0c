"""What each rule did to a source: its count, what it measured, and examples.

Counts are exact. Measurements and examples come from a bounded, seeded choice of parts.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.cleaning.stage import AGAIN, MEASURES_FILE
from corpus_assets.cleaning.step import STEPS, About
from corpus_assets.packs.chance import name_key
from corpus_assets.reports.excerpts import (
    SHOWN_COLUMNS,
    Example,
    examples_of,
    spread,
    with_segments,
)
from corpus_assets.reports.finished_build import FinishedBuild, Lineage
from corpus_assets.schemas.documents import DOCUMENTS, DOCUMENTS_FILE, DROPPED_FILE
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import UNENCODED_FILE
from corpus_assets.store.results import Part
from corpus_assets.wording import meaning, percent

EXAMPLES = 3
EXAMPLE_PARTS = 8
MEASURED_PARTS = 64


@dataclass(frozen=True)
class Histogram:
    threshold: float
    values: npt.NDArray[np.float64]
    weights: npt.NDArray[np.float64]  # how many documents each value stands for
    listing: int  # 2 where it is from the second step of its name in `clean`


@dataclass
class Drop:
    reason: str
    count: int = 0
    histograms: list[Histogram] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)

    @property
    def about(self) -> About:
        step, _, rule = self.reason.partition(".")
        if step in STEPS:
            return STEPS[step].about(rule)
        return About(meaning(self.reason) and f"It {meaning(self.reason)}.")

    @property
    def drops_low(self) -> bool | None:
        """Whether the threshold is a minimum, as far as an example or the rule's name tells."""
        for each in self.examples:
            if each.value is not None and each.threshold not in (None, each.value):
                return each.threshold is not None and each.value < each.threshold
        words = self.reason.partition(".")[2].split("_")
        return True if "min" in words else False if "max" in words else None


def drops_of(build: FinishedBuild, source: str, dropped: dict[str, int]) -> list[Drop]:
    """Every rule that dropped or measured something, the one that dropped most first."""
    parts = [part for part in build.parts if part.source == source]
    parts.sort(key=lambda part: name_key(part.read.name))
    drops = {reason: Drop(reason, count) for reason, count in dropped.items()}
    _add_histograms(drops, [each for part in parts[:MEASURED_PARTS] for each in part.stages])
    has_prompt = source in build.prompt_fields
    steps = (zip([None, *part.stages], part.stages, strict=False) for part in parts)
    _add_examples(drops, ((before if has_prompt else None, part) for before, part in chain(*steps)))
    _add_verdicts(drops, build, source)
    _add_unencoded(drops, build, parts)
    return sorted(drops.values(), key=lambda drop: -drop.count)


def _add_histograms(drops: dict[str, Drop], pools: list[Part]) -> None:
    found: dict[str, list[npt.NDArray[np.float64]]] = defaultdict(list)
    thresholds: dict[str, float] = {}
    for pool in pools:
        if pool.hash_of(MEASURES_FILE):
            table = read_table(pool.folder / MEASURES_FILE)
            thresholds |= pool.stats["thresholds"]
            for measure in table.column_names:
                values = table[measure].to_numpy().astype(np.float64)
                values = values[np.isfinite(values)]
                weights = np.full(len(values), pool.stats["read"] / len(table))
                found[measure].append(np.stack([values, weights]))
    for measure, each in found.items():
        values, weights = np.concatenate(each, axis=1)
        if len(values):
            reason, _, listing = measure.partition(AGAIN)
            histogram = Histogram(thresholds[measure], values, weights, int(listing or 1))
            drops.setdefault(reason, Drop(reason)).histograms.append(histogram)


def _add_examples(drops: dict[str, Drop], parts: Iterable[tuple[Part | None, Part]]) -> None:
    """Each part comes after the one that it was made from, where that has fields to show."""
    found: dict[str, list[pa.Table]] = defaultdict(list)
    for before, part in parts:
        if wanted := [r for r in part.stats["dropped"] if len(found[r]) < EXAMPLE_PARTS]:
            table = read_table(part.folder / DROPPED_FILE)
            given, columns = DOCUMENTS.empty_table(), ["file", "record", "segments"]
            given = read_table(before.folder / DOCUMENTS_FILE, columns) if before else given
            for reason in wanted:
                rows = table.filter(pc.field("reason") == reason)
                with_text = rows.filter(rows["text"].is_valid())
                rows = spread(with_text if len(with_text) else rows, EXAMPLES)
                found[reason].append(with_segments(rows, given))
    for reason, tables in found.items():
        drops[reason].examples = examples_of(spread(pa.concat_tables(tables), EXAMPLES).to_pylist())


def _add_verdicts(drops: dict[str, Drop], build: FinishedBuild, source: str) -> None:
    verdicts = build.dropped_verdicts
    own = np.array([part.source == source for part in build.parts])
    verdicts = verdicts.filter(pa.array(own[build.part_numbers(verdicts["document"].to_numpy())]))
    for reason in pc.unique(verdicts["reason"]).to_pylist():
        chosen = spread(verdicts.filter(pc.field("reason") == reason), EXAMPLES).to_pylist()
        rows = build.pooled([each["document"] for each in chosen], SHOWN_COLUMNS)
        for verdict, row in zip(chosen, rows, strict=True):
            row["detail"] = verdict["detail"]
            if reason.startswith("contaminated."):
                row["detail"] = f"benchmark item {verdict['detail']}"
            if verdict["twin"] is not None:
                (twin,) = build.pooled([verdict["twin"]], ["doc_id"])
                alike = percent(verdict["similarity"] or 1, 1)
                row["detail"] = f"{alike} like {twin['doc_id']} in {twin['source']}"
        drops.setdefault(reason, Drop(reason)).examples = examples_of(rows)


def _add_unencoded(drops: dict[str, Drop], build: FinishedBuild, parts: list[Lineage]) -> None:
    for part in parts:
        if part.tokens and part.tokens.hash_of(UNENCODED_FILE):
            table = read_table(part.tokens.folder / UNENCODED_FILE)
            for reason in pc.unique(table["reason"]).to_pylist():
                if reason in drops and not drops[reason].examples:
                    failed = table.filter(pc.field("reason") == reason)
                    chosen = spread(failed, EXAMPLES).to_pylist()
                    rows = build.pooled([part.first + c["row"] for c in chosen], SHOWN_COLUMNS)
                    merged = [row | each for row, each in zip(rows, chosen, strict=True)]
                    drops[reason].examples = examples_of(merged)
