"""The bases of the assets that each source has one of."""

from abc import abstractmethod
from collections.abc import Iterable

from corpus_assets.pipeline.asset import Asset, Graph, Metadata
from corpus_assets.pipeline.partitions import Dependency, Outputs, Plan, ShardIndex, result_each
from corpus_assets.recipe.options import Place
from corpus_assets.schemas.documents import DOCUMENTS, DOCUMENTS_FILE
from corpus_assets.schemas.hashes import AS_READ_FILE
from corpus_assets.sources.pieces import Source
from corpus_assets.store.results import Part, Work


class OfSource(Asset):
    """By default, it reads the source's documents as the stages before it left them."""

    partitioned = True
    section = "sources"

    def __init__(self, graph: Graph, name: str) -> None:
        super().__init__(graph, name)
        source = getattr(self.recipe, self.section)[name]
        assert isinstance(source, Source)
        self.source = source
        self.inputs = graph.chains[name][-1:] if self.section == "sources" else []

    @classmethod
    def each(cls, graph: Graph) -> Iterable[Asset]:
        return [cls(graph, name) for name in getattr(graph.project.recipe, cls.section)]

    @property
    def place(self) -> Place:
        return (self.section, self.name)

    def dependencies(self) -> list[Dependency]:
        return [Dependency(key, same_shard=True) for key in self.inputs]

    def given(self, shard: ShardIndex, upstream: Outputs) -> list[Part]:
        return upstream.of(self.inputs[0], shard)

    def metadata(self, shard: ShardIndex, outputs: Outputs) -> Metadata:
        if not self.inputs:
            return {}
        return {"documents in": sum(p.stats["documents"] for p in self.given(shard, outputs))}


class DocumentsAsset(OfSource):
    """A stage that drops or edits documents, part by part. Later stages read what it leaves."""

    gives_documents = True
    schema = DOCUMENTS

    @abstractmethod
    def work(self, part: Part) -> Work:
        """It writes and counts what `cleaning.stage.clean_part` does."""

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        parts = self.given(shard, upstream)
        return result_each([self.task(self.held_by(p), self.work(p), p.name) for p in parts])

    @staticmethod
    def held_by(part: Part) -> object:
        held, as_read = part.hash_of(DOCUMENTS_FILE), part.hash_of(AS_READ_FILE)
        return [held, as_read] if as_read else held
