"""A scorer, and the scores that it gives one source."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

from corpus_assets.assets.documents import OfSource
from corpus_assets.assets.scores.distribution import ScoredPart, distribution_of
from corpus_assets.assets.scores.metadata import score_metadata
from corpus_assets.pipeline.asset import Asset, Graph, Metadata, labelled
from corpus_assets.pipeline.partitions import Dependency, Outputs, Plan, ShardIndex, result_each
from corpus_assets.recipe.options import Place
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.scores import scores_key
from corpus_assets.schemas.tables import add_counts
from corpus_assets.store.results import Part, Work


class ScorerAsset(Asset):
    """Its one part must change whenever its scores would: they are known by that part's digest."""

    stage = "scorer"
    kinds: tuple[str, ...] = ("numpy",)

    @property
    def place(self) -> Place:
        return ("scorers", self.name)

    def inputs(self, pools: list[Part]) -> Plan:
        """Give what `work` reads for each of these parts: by default the part itself."""
        yield from ()
        return pools

    @abstractmethod
    def work(self, scorer: Part, pool: Part) -> Work:
        """Scores one part of a pool, through `write_scores`."""


class ScoresAsset(OfSource):
    stage = "scores"
    kinds = ("numpy",)

    def __init__(self, graph: Graph, name: str, scorer: str) -> None:
        super().__init__(graph, name)
        found = graph.assets[f"scorer/{scorer}"]
        assert isinstance(found, ScorerAsset)
        self.scorer, self.key = found, scores_key(name, scorer)

    @classmethod
    def each(cls, graph: Graph) -> Iterable[Asset]:
        sources = graph.project.recipe.sources.items()
        return [cls(graph, name, scorer) for name, source in sources for scorer in source.scores]

    @property
    def place(self) -> Place:
        return self.scorer.place

    @property
    def uses_network(self) -> bool:
        return self.scorer.uses_network

    def dependencies(self) -> list[Dependency]:
        return [*super().dependencies(), Dependency(self.scorer.key)]

    def settings(self) -> dict[str, Any]:
        return {"version": self.scorer.settings()["version"]}

    def describe(self) -> str:
        return f"The score {self.scorer.name} of each document in the pool of {self.name}."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        scorer, tasks = upstream.one(self.scorer.key), []
        for part in (yield from self.scorer.inputs(self.given(shard, upstream))):
            inputs = [part.hash_of(DOCUMENTS_FILE) or part.digest, scorer.digest]
            tasks.append(self.task(inputs, self.scorer.work(scorer, part), part.name))
        return (yield from result_each(tasks))

    def figures(self, parts: list[Part]) -> dict[str, int | float]:
        causes = labelled("unscored", add_counts(p.stats.get("unrated", {}) for p in parts))
        unscored = sum(part.stats["unscored"] for part in parts)
        return super().figures(parts) | {"unscored": unscored, **causes}

    def metadata(self, shard: ShardIndex, outputs: Outputs) -> Metadata:
        pools = {part.name: part for part in self.given(shard, outputs)}
        parts = [ScoredPart(pools[part.name], part) for part in outputs.of(self.key, shard)]
        given = sum(part.stats["documents"] for part in pools.values())
        return {"documents in": given} | score_metadata(distribution_of(parts))
