"""`scorer/<n>` for a classifier that is trained on the recipe's own sources.

The modules with kernels are imported only where there is such a scorer, since numba loads slowly.
"""

import unicodedata
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import xxhash

from corpus_assets.assets.freezing import freezes, in_use, write_frozen
from corpus_assets.assets.scores.assets import ScorerAsset
from corpus_assets.assets.scores.examples import learned_from
from corpus_assets.errors import DataError
from corpus_assets.extras import require_extra
from corpus_assets.forgetting.marks import Marks
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.pipeline.asset import Graph, Prospect, labelled
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.pipeline.partitions import Dependency, Outputs, Plan, ShardIndex, one_result
from corpus_assets.recipe.sections.scorers import FreezeOptions, TrainScorer
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.scoring.classifier import model
from corpus_assets.scoring.classifier.examples import draw_examples
from corpus_assets.store.results import Part, Work, require_sound
from corpus_assets.tokenization.tokenizer.sample import sampling_rates

FROZEN_NOTE = "frozen_scorers"  # not in its stats, where it would have everything scored again


class LearnedAsset(ScorerAsset):
    """A classifier that is trained on documents of the recipe, and may be frozen."""

    kinds: tuple[str, ...] = ("scikitlearn",)

    def __init__(self, graph: Graph, name: str) -> None:
        super().__init__(graph, name)
        self.frozen_file: Path = self.project.path.with_suffix(f".{name}.scorer.json")
        self.pools = {source: graph.documents(source) for source in learned_from(graph, name)}
        self.verdicts = early if (early := f"dedup/{name}") in graph.assets else "dedup"
        if not (self._is_frozen and self.frozen_file.exists()):
            require_extra("scorers", f'Training the scorer "{name}"')

    @property
    @abstractmethod
    def trained_with(self) -> dict[str, Any]:
        """Give the options that a frozen file must have been made with."""

    @abstractmethod
    def _training(self, upstream: Outputs) -> Plan: ...

    @property
    def _is_frozen(self) -> bool:
        options = self.recipe.scorers[self.name]
        assert isinstance(options, FreezeOptions)
        return freezes(self.project, options.freeze, self.frozen_file)

    @property
    def is_settled(self) -> bool:
        """Say whether a build would keep the classifier that there is, whatever the data."""
        return self._is_frozen and (self.frozen_file.exists() or self._in_use() is not None)

    @property
    def _kept(self) -> str:
        return f", trained once and kept as {self.frozen_file.name}" if self._is_frozen else ""

    def dependencies(self) -> list[Dependency]:
        return [*map(Dependency, self.pools.values()), Dependency(self.verdicts)]

    def settings(self) -> dict[str, Any]:
        return {
            "version": model.VERSION,
            "unicode": unicodedata.unidata_version,
            "seed": self.recipe.seed,
            **self.trained_with,
        }

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        if not self._is_frozen:
            return (yield from self._training(upstream))
        if self.frozen_file.exists():
            content = self._read_frozen()
        else:
            trained = self._in_use() or (yield from self._training(upstream))[0]
            require_sound(trained.result)
            content = (trained.folder / model.MODEL_FILE).read_bytes()
        # The first build goes through the file's content too, so that the next has nothing to do.
        work = partial(model.store_model, content, self.frozen_file.name, self.trained_with)
        task = self.task(["frozen", xxhash.xxh3_128_hexdigest(content)], work)
        return (yield from one_result(task, self.key))

    def _read_frozen(self) -> bytes:
        try:
            return self.frozen_file.read_bytes()
        except OSError as error:
            raise DataError(f"{self.frozen_file} cannot be read: {error.strerror}.") from None

    def _in_use(self) -> Part | None:
        """Not one that was frozen already: its file was deleted in order to train anew."""
        last = LastBuild(self.project.data, self.recipe.name)
        return None if last.notes.get(FROZEN_NOTE, {}).get(self.name) else in_use(self, last)

    def work(self, scorer: Part, pool: Part) -> Work:
        from corpus_assets.scoring.classifier.score import score_part

        return partial(score_part, scorer, pool.folder)

    def out_of_reach(self, marks: Marks) -> Iterator[str]:
        if self._is_frozen:
            yield (
                f"The frozen scorer {self.frozen_file.name}, which may have been trained on it. To "
                "train another, delete that file and build."
            )

    def is_live(self, parts: list[Part]) -> bool:
        return not self._is_frozen or self.frozen_file.exists()

    def go_live(self, parts: list[Part]) -> None:
        write_frozen("scorer", self.frozen_file, (parts[0].folder / model.MODEL_FILE).read_bytes())

    def remember(self, notes: dict[str, Any], outputs: Outputs) -> None:
        notes.setdefault(FROZEN_NOTE, {})[self.name] = self._is_frozen and self.frozen_file.exists()

    def forewarning(self, prospect: Prospect) -> str | None:
        if prospect.is_current or self.is_settled:
            return None
        can_keep = not self._is_frozen and self._in_use()
        return (
            f"The scorer {self.name} may be trained again, and then every document is scored again."
        ) + (' To keep the one in use, set "freeze: true" on it.' if can_keep else "")


class TrainAsset(LearnedAsset):
    @cached_property
    def options(self) -> TrainScorer:
        options = self.recipe.scorers[self.name]
        assert isinstance(options, TrainScorer)
        return options

    @property
    def _sides(self) -> dict[str, list[str]]:
        return {"good": sorted(self.options.train.good), "bad": sorted(self.options.train.bad)}

    @property
    def trained_with(self) -> dict[str, Any]:
        return {**self._sides, "sample_bytes": self.options.sample_bytes}

    def describe(self) -> str:
        good, bad = (", ".join(names) for names in self._sides.values())
        return f"A classifier that tells {good} from {bad}{self._kept}."

    def _training(self, upstream: Outputs) -> Plan:
        from corpus_assets.scoring.classifier.fit import train_classifier

        dedup, tasks = upstream.one(self.verdicts), []
        rates: dict[str, float] = {}
        for names in self._sides.values():
            splits = {name: dedup.stats["sources"][name]["splits"] for name in names}
            available = {n: each.get(TRAIN, {}).get("bytes", 0) for n, each in splits.items()}
            rates |= sampling_rates(available, None, self.options.sample_bytes // 2)
        for shard in range(self.recipe.shards):
            pools = {name: upstream.of(key, shard) for name, key in self.pools.items()}
            held = [[[p.name, p.hash_of(DOCUMENTS_FILE)] for p in each] for each in pools.values()]
            work = partial(draw_examples, pools, dedup.folder, rates, self.recipe.seed)
            tasks.append(self.task(["examples", held, dedup.digest], work))
        drawn = yield tasks
        work = partial(train_classifier, [each.folder for each in drawn], self.trained_with)
        task = self.task(["fit", [each.hashes for each in drawn]], work)
        return (yield from one_result(task, self.key))

    def news(self, parts: list[Part]) -> list[str]:
        measured = parts[0].stats["measured"]
        return [
            f"The scorer {self.name} has an accuracy of {measured['accuracy']:.1%} and an AUC of "
            f"{measured['auc']:.3f} on {sum(measured['tested'].values()):,} examples that it did "
            "not train on."
        ]

    def figures(self, parts: list[Part]) -> dict[str, int | float]:
        measured = parts[0].stats["measured"]
        return {
            "accuracy": measured["accuracy"],
            "AUC": measured["auc"],
            **labelled("examples trained on", measured["trained"]),
            **labelled("examples tested on", measured["tested"]),
        }
