"""`scorer/<n>` for a function of the user's. Only a recipe that has one loads polars for it."""

from functools import cached_property, partial
from typing import Any

from corpus_assets.assets.scores.assets import ScorerAsset
from corpus_assets.pipeline.partitions import Outputs, Plan, ShardIndex, one_result
from corpus_assets.recipe.sections.scorers import CallScorer
from corpus_assets.recipe.user_code import UserFunction, find_function
from corpus_assets.store.results import Part, Work


class CallAsset(ScorerAsset):
    kinds = ("python",)

    @cached_property
    def _function(self) -> UserFunction:
        options = self.recipe.scorers[self.name]
        assert isinstance(options, CallScorer)
        return find_function(options.call, self.project.base, "call", options.depends)

    def settings(self) -> dict[str, Any]:
        from corpus_assets.scoring import call

        function = self._function
        return {"version": call.VERSION, "call": function.reference, "code": function.digest}

    def describe(self) -> str:
        return f"The function {self._function.reference}."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        from corpus_assets.scoring import call

        return one_result(self.task(None, partial(call.prepare, self._function)), self.key)

    def work(self, scorer: Part, pool: Part) -> Work:
        from corpus_assets.scoring import call

        return partial(call.score_part, self._function, pool.folder)
