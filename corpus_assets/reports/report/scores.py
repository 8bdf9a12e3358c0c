"""The report's section on scores: for each source and scorer, what a cut-off is chosen from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from markupsafe import Markup

from corpus_assets.assets.scores.ask import agreement
from corpus_assets.assets.scores.distribution import RankedExample, of_training
from corpus_assets.assets.scores.histogram import Colors, histogram
from corpus_assets.reports.finished_build import FinishedBuild
from corpus_assets.schemas.tables import add_counts
from corpus_assets.store.results import Part


@dataclass(frozen=True)
class ScoreFacts:
    source: str
    scorer: str
    scored: int
    unscored: int
    chart: Markup
    samples: list[RankedExample]
    notes: list[str]  # about the model that labelled them


def score_facts(build: FinishedBuild, slice_colors: Mapping[str, str]) -> Iterator[ScoreFacts]:
    colors = Colors("var(--ink)", "var(--passed)", "none", slice_colors)
    for source in build.sources:
        for scorer in build.scorers:
            parts = [p for p in build.parts if p.source == source and scorer in p.scores]
            if not parts:
                continue
            pools, scores = [p.pool for p in parts], [p.scores[scorer] for p in parts]
            found = of_training(source, pools, scores, build.verdicts)
            of_packs = (
                found.bands(build.outputs.one(f"mix/{n}"), source, scorer) for n in build.packs
            )
            bands = list(dict.fromkeys(band for each in of_packs for band in each))
            chart, samples = Markup(), []
            if found.scored:
                label = f"The score {scorer} in {source}"
                chart = Markup(histogram(found.values, bands, label, colors, found.scored))
                samples = found.samples(bands=bands)
            notes = list(_notes(build, scorer, scores))
            yield ScoreFacts(source, scorer, found.scored, found.unscored, chart, samples, notes)


def _notes(build: FinishedBuild, scorer: str, scores: list[Part]) -> Iterator[str]:
    stats = build.outputs.one(f"scorer/{scorer}").stats
    if "correlation" in stats.get("measured", {}):
        yield agreement(scorer, stats["measured"])
    elif "prompt" in stats:
        yield f"These scores are model-labelled, by {stats['model']['name']}."
    for why, count in add_counts(part.stats.get("unrated", {}) for part in scores).items():
        yield f"Left unrated: {count:,} ({why})."
