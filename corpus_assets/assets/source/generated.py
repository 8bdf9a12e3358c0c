"""`source/<s>` for a source that a model writes: one part for each part of its parent's pool."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from corpus_assets.assets.asking import Asking, Subject
from corpus_assets.assets.documents import OfSource
from corpus_assets.assets.source.asset import SourceAsset
from corpus_assets.dedup.samples import draw_within_limit
from corpus_assets.pipeline.asset import Asset, Graph
from corpus_assets.pipeline.partitions import (
    Dependency,
    Outputs,
    Plan,
    ShardIndex,
    Task,
    result_each,
)
from corpus_assets.recipe.sections.limit import parse_limit
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.recipe.sections.where import parse_condition
from corpus_assets.schemas.documents import DOCUMENTS
from corpus_assets.schemas.scores import scores_key
from corpus_assets.sources import stage as storing
from corpus_assets.sources.kinds.generate import Generate
from corpus_assets.sources.rows import calls
from corpus_assets.sources.rows.conversion import named_columns
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part

VERSION = 1


def source_assets(graph: Graph) -> Iterator[Asset]:
    for name, source in graph.project.recipe.sources.items():
        yield (GeneratedAsset if source.parent else SourceAsset)(graph, name)


class GeneratedAsset(OfSource):
    stage = "source"
    gives_documents = True
    schema = DOCUMENTS
    kinds = ("openai", "parquet")
    source: Generate

    @cached_property
    def _rows(self) -> RowOptions:
        """The options for the answers. `where` has been applied before those are paid for."""
        source = self.source
        text = "answer" if source.text == "text" and source.fields.is_plain else source.text
        own = {"text": text, "id": source.id or "doc_id", "where": None, "group": None}
        return calls.bind(source.model_copy(update=own), self.project.base)

    @cached_property
    def asking(self) -> Asking:
        source = self.source
        return Asking(self.project, source.generate, source.where, named_columns(self._rows))

    @cached_property
    def scores(self) -> dict[str, str]:
        """The asset of each of the parent's scores that it uses."""
        used = self.source.scores_used(self.recipe)
        return {name: scores_key(self.source.parent, name) for name in used}

    @property
    def selects_by_scores(self) -> bool:
        where = self.source.where
        return bool(where and self.scores.keys() & parse_condition(where).meta.root_names())

    def dependencies(self) -> list[Dependency]:
        parent = self.source.parent
        keys = [self.graph.documents(parent), *self.scores.values()]
        drawn_from = [Dependency(f"signatures/{parent}")] if self.source.limit else []
        return [*(Dependency(key, same_shard=True) for key in keys), *drawn_from]

    def settings(self) -> dict[str, Any]:
        source = self.source
        return {
            "version": [VERSION, storing.VERSION],
            **self._rows.settings(),
            **self.asking.settings(),
            **source.model_dump(mode="json", include={"from_", "where", "limit"}),
            "refusals": source.generate.refusals,
            "seed": self.recipe.seed if source.limit else None,
        }

    def describe(self) -> str:
        which = f" where {self.source.where}" if self.source.where else ""
        return f"What {self.asking.model.name} wrote about {self.source.parent}{which}."

    @property
    def uses_network(self) -> bool:
        return True

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        drawn = None
        if self.source.limit:
            limit, seed = parse_limit(self.source.limit), self.recipe.seed
            signed = upstream.all(f"signatures/{self.source.parent}")
            key = fingerprint(VERSION, limit, seed, [[part.name, part.digest] for part in signed])
            work = partial(draw_within_limit, signed, limit, seed)
            (drawn,) = yield [Task(f"{self.stage}/{key}", work)]
        scores = {n: {p.name: p for p in upstream.of(key, shard)} for n, key in self.scores.items()}
        subjects = [
            Subject(
                pool,
                {name: parts[pool.name] for name, parts in scores.items()},
                drawn.stats["rows"].get(pool.name, []) if drawn else None,
            )
            for pool in upstream.of(self.graph.documents(self.source.parent), shard)
        ]
        answered = yield from self.asking.answers(subjects)
        return (yield from result_each(list(map(self.conversion, subjects, answered))))

    def conversion(self, subject: Subject, answers: Part) -> Task:
        from corpus_assets.sources.generated.documents import write_generated  # polars

        keeps_refusals = self.source.generate.refusals == "keep"
        work = partial(
            write_generated, self._rows, keeps_refusals, *subject.folders, answers.folder
        )
        return self.task([subject.held, answers.digest], work, answers.name)
