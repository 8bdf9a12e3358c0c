"""`scorer/<n>` for a fastText model."""

from functools import partial
from typing import Any

from corpus_assets.assets.scores.assets import ScorerAsset
from corpus_assets.extras import require_extra
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.partitions import Outputs, Plan, ShardIndex, one_result
from corpus_assets.recipe.sections.scorers import HUB_FILE, FastTextScorer
from corpus_assets.scoring.fasttext import stage
from corpus_assets.scoring.fasttext.locate import locate
from corpus_assets.store.results import Part, Work


class FastTextAsset(ScorerAsset):
    def __init__(self, graph: Graph, name: str) -> None:
        super().__init__(graph, name)
        options = self.recipe.scorers[name]
        assert isinstance(options, FastTextScorer)
        self._options = options
        require_extra("scorers", f'The scorer "{name}"')

    def settings(self) -> dict[str, Any]:
        return {"version": stage.VERSION, **self._options.settings()}

    def describe(self) -> str:
        return f"The fastText model {self._options.fasttext}, for {self._options.label}."

    @property
    def uses_network(self) -> bool:
        return bool(HUB_FILE.fullmatch(self._options.fasttext))

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        project, options = self.project, self._options
        model = locate(options.fasttext, project.base, project.lock, project.data.cache)
        work = partial(stage.prepare, model, options.label)
        return one_result(self.task(model.identity(), work), self.key)

    def figures(self, parts: list[Part]) -> dict[str, int | float]:
        return {name: part.stats[name] for part in parts for name in ("labels", "words")}

    def work(self, scorer: Part, pool: Part) -> Work:
        return partial(stage.score_part, scorer, pool.folder)
