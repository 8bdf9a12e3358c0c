"""`dedup/<scorer>`: the verdicts that tell a scorer its training documents, where `dedup` cannot.

`dedup` waits for every source, and a generated source waits for the scores that it selects by. So
such a scorer has verdicts of its own, on the sources that come before it.
"""

from collections.abc import Iterator
from typing import Any

from corpus_assets.assets.dedup import DedupAsset
from corpus_assets.assets.scores.examples import learned_from, waiting_for
from corpus_assets.pipeline.asset import Asset, Graph, Prospect
from corpus_assets.pipeline.partitions import Outputs
from corpus_assets.store.results import Part


class EarlyDedupAsset(DedupAsset):
    """A generated document has no say in any draw, so the splits are those that `dedup` draws."""

    checks = ()

    def __init__(self, graph: Graph, scorer: str) -> None:
        super().__init__(graph, scorer)
        sources, needed = self.recipe.sources, set(learned_from(graph, scorer))
        for name, source in reversed(sources.items()):
            if source.parent is None or name in needed:
                needed.add(source.parent or name)
        own = {name: source for name, source in sources.items() if name in needed}
        self.recipe = self.recipe.model_copy(update={"sources": own})

    @classmethod
    def each(cls, graph: Graph) -> Iterator[Asset]:
        for scorer in graph.project.recipe.scorers:
            if waiting_for(graph.project.recipe, scorer) and learned_from(graph, scorer):
                yield cls(graph, scorer)

    @property
    def _earlier(self) -> list[str]:
        return []

    def describe(self) -> str:
        return f"The documents that the scorer {self.name} may learn from, before any is generated."

    def _warnings(self, upstream: Outputs) -> list[str]:
        return []

    def notice_of_change(self, before: list[Part], now: list[Part]) -> str | None:
        return None

    def forewarning(self, prospect: Prospect) -> str | None:
        return None

    def remember(self, notes: dict[str, Any], outputs: Outputs) -> None:
        """Leave the sizes of the sources to `dedup`."""
