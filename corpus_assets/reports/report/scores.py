"""The report's section on scores: for each source and scorer, what a cut-off is chosen from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from markupsafe import Markup

from corpus_assets.assets.scores.distribution import RankedExample, of_training
from corpus_assets.assets.scores.histogram import Colors, histogram
from corpus_assets.reports.finished_build import FinishedBuild


@dataclass(frozen=True)
class ScoreFacts:
    source: str
    scorer: str
    scored: int
    unscored: int
    chart: Markup
    samples: list[RankedExample]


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
            yield ScoreFacts(source, scorer, found.scored, found.unscored, chart, samples)
