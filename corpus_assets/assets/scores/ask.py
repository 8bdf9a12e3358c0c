"""`scorer/<n>` for a model that rates documents: all of them, or a sample to distil."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any

from corpus_assets.assets.asking import Asking, Subject
from corpus_assets.assets.scores.assets import ScorerAsset
from corpus_assets.assets.scores.train import LearnedAsset
from corpus_assets.dedup.samples import draw_for_training
from corpus_assets.pipeline.asset import labelled
from corpus_assets.pipeline.partitions import Outputs, Plan, ShardIndex, one_result
from corpus_assets.recipe.sections.scorers import AskScorer
from corpus_assets.scoring import ratings
from corpus_assets.store.results import Part, Stats, Work


def agreement(scorer: str, measured: Stats) -> str:
    """Say how well a distilled scorer agrees with the model that it learned from."""
    unrated = "".join(f" Left unrated: {n:,} ({why})." for why, n in measured["unrated"].items())
    return (
        f"The scorer {scorer} learned from {measured['trained']:,} model-labelled documents. On "
        f"{measured['tested']:,} others, its rank correlation with the model is "
        f"{measured['correlation']:.2f}, it gives the same rating to {measured['same']:.0%}, and "
        f"it is off by {measured['error']:.2g} on average.{unrated}"
    )


def _note(settings: Stats, out: Path) -> Stats:
    return settings


class Rater(ScorerAsset):
    @cached_property
    def options(self) -> AskScorer:
        options = self.recipe.scorers[self.name]
        assert isinstance(options, AskScorer)
        return options

    @cached_property
    def asking(self) -> Asking:
        return Asking(self.project, self.options)

    @property
    def uses_network(self) -> bool:
        return True

    def _asked(self) -> dict[str, Any]:
        return {**self.asking.settings(), "pattern": self.options.pattern}


class AskAsset(Rater):
    kinds = ("openai",)

    def settings(self) -> dict[str, Any]:
        return {"version": ratings.VERSION, **self._asked()}

    def describe(self) -> str:
        return f"The rating that {self.asking.model.name} gives each document."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        return one_result(self.task(None, partial(_note, self.settings())), self.key)

    def inputs(self, pools: list[Part]) -> Plan:
        return self.asking.answers(map(Subject, pools))

    def work(self, scorer: Part, pool: Part) -> Work:
        return partial(ratings.score_part, self.options.pattern, pool.folder)


class DistillAsset(Rater, LearnedAsset):
    kinds = ("openai", "scikitlearn")

    @property
    def trained_with(self) -> dict[str, Any]:
        return {**self._asked(), "distill": self.options.distill}

    def describe(self) -> str:
        rated = f"{self.options.distill} of {', '.join(self.pools)}"
        return f"A classifier that learns how {self.asking.model.name} rates {rated}{self._kept}."

    def _training(self, upstream: Outputs) -> Plan:
        from corpus_assets.scoring.classifier.distill import distill, write_rated

        dedup, sources, count = upstream.one(self.verdicts), list(self.pools), self.options.sample
        work = partial(draw_for_training, dedup.folder, sources, count, self.recipe.seed)
        (drawn,) = yield [self.task(["sample", sources, dedup.digest], work)]
        subjects = [
            Subject(part, rows=rows)
            for source, key in self.pools.items()
            for part in upstream.all(key)
            if (rows := drawn.stats["rows"].get(f"{source}/{part.name}"))
        ]
        rated = yield [
            self.task(
                ["rated", ratings.VERSION, subject.held, answers.digest],
                partial(write_rated, self.options.pattern, subject.pool.folder, answers.folder),
                answers.name,
            )
            for subject, answers in zip(
                subjects, (yield from self.asking.answers(subjects)), strict=True
            )
        ]
        unrated = [each.stats["unrated"] for each in rated]
        work = partial(distill, [each.folder for each in rated], unrated, self.trained_with)
        task = self.task(["fit", [each.hashes for each in rated], unrated], work)
        return (yield from one_result(task, self.key))

    def news(self, parts: list[Part]) -> list[str]:
        return [agreement(self.name, parts[0].stats["measured"])]

    def figures(self, parts: list[Part]) -> dict[str, int | float]:
        measured = parts[0].stats["measured"]
        return {
            "rank correlation with the model": measured["correlation"],
            "share with the model's rating": measured["same"],
            "mean error": measured["error"],
            "model-labelled documents trained on": measured["trained"],
            "model-labelled documents tested on": measured["tested"],
            **labelled("unrated", measured["unrated"]),
        }
