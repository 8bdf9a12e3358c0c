"""The bases of the assets that each source has one of, and the sample documents that they show."""

from abc import abstractmethod
from collections.abc import Iterable

import pyarrow.parquet as pq

from corpus_assets.cleaning.redaction.redact import for_display
from corpus_assets.pipeline.asset import Asset, Graph, Metadata
from corpus_assets.pipeline.partitions import Dependency, Outputs, Plan, ShardIndex, result_each
from corpus_assets.recipe.options import Place
from corpus_assets.schemas.documents import DOCUMENTS, DOCUMENTS_FILE
from corpus_assets.schemas.hashes import AS_READ_FILE
from corpus_assets.sources.pieces import Source
from corpus_assets.store.results import Part, Work, is_sound
from corpus_assets.wording import visible

SAMPLES = 3
SAMPLE_CHARACTERS = 400
REDACTED_CHARACTERS = 16_000  # far past what is shown, so that no secret is cut before it is seen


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
        self._samples: dict[ShardIndex, Metadata] = {}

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
        counts = {}
        if self.inputs:
            counts["documents in"] = sum(p.stats["documents"] for p in self.given(shard, outputs))
        if self.inputs and not self.gives_documents:
            return self.graph.assets[self.inputs[0]].metadata(shard, outputs) | counts
        if shard not in self._samples:
            self._samples[shard] = _samples(outputs.of(self.key, shard))
        return counts | self._samples[shard]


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


def _samples(parts: list[Part]) -> Metadata:
    """The first documents, without personal data. A damaged file shows none until it is mended."""
    rows: list[dict[str, str]] = []
    for part in [part for part in parts if part.stats["documents"]][:SAMPLES]:
        name = f"{part.section}/{DOCUMENTS_FILE}".lstrip("/")
        if len(rows) < SAMPLES and is_sound(part.result, [name]):
            with pq.ParquetFile(part.folder / DOCUMENTS_FILE) as file:
                first = file.iter_batches(SAMPLES, columns=["doc_id", "text"], use_threads=False)
                rows += next(first).to_pylist()
    texts = [f"{row['doc_id']} │ {row['text']}"[:REDACTED_CHARACTERS] for row in rows[:SAMPLES]]
    return {
        f"sample {number}": visible(text[:SAMPLE_CHARACTERS])
        + "…" * (len(text) > SAMPLE_CHARACTERS)
        for number, text in enumerate(for_display(texts) if texts else (), 1)
    }
