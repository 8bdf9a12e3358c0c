"""`signatures/<s>` and `dedup`: what stands for each document, and the verdicts on them all."""

from functools import partial

from corpus_assets.dedup import deciding, signatures
from corpus_assets.dedup.corpus import Corpus, SignedPart
from corpus_assets.pipeline.asset import (
    Asset,
    Dependency,
    Outputs,
    Plan,
    Shard,
    one_result,
    result_each,
)
from corpus_assets.pipeline.assets.source import OfSource
from corpus_assets.pipeline.checks import require_readable_sources
from corpus_assets.recipe.dedup import DedupOptions
from corpus_assets.recipe.splitting import SplitOptions
from corpus_assets.schemas.documents import DOCUMENTS_FILE


class SignaturesAsset(OfSource):
    stage = "signatures"

    def dependencies(self) -> list[Dependency]:
        return [Dependency(f"pool/{self.name}", same_shard=True)]

    def settings(self) -> object:
        return {"version": signatures.VERSION}

    def describe(self) -> str:
        return f"A hash of each document in the pool of {self.name}."

    def plan(self, shard: Shard, upstream: Outputs) -> Plan:
        return result_each(
            [
                self.task(
                    part.hash_of(DOCUMENTS_FILE),
                    partial(signatures.sign_part, part.folder),
                    part.name,
                )
                for part in upstream.of(f"pool/{self.name}", shard)
            ]
        )


class DedupAsset(Asset):
    stage = "dedup"
    partitioned = False

    def dependencies(self) -> list[Dependency]:
        return [Dependency(f"signatures/{name}") for name in self.recipe.sources]

    def settings(self) -> object:
        return {
            "version": deciding.VERSION,
            "seed": self.recipe.seed,
            "sources": {name: source.settings() for name, source in self._sources.items()},
            **self.recipe.only(DedupOptions).settings(),
        }

    def describe(self) -> str:
        return f"Each document's verdict under dedup: {self.recipe.dedup}, and its split."

    def plan(self, shard: Shard, upstream: Outputs) -> Plan:
        require_readable_sources(self.project, upstream)
        parts = {name: upstream.all(f"signatures/{name}") for name in self.recipe.sources}
        inputs = [[[part.name, part.digest] for part in each] for each in parts.values()]
        signed = [
            SignedPart(name, part.name, part.folder, part.stats["documents"])
            for name, each in parts.items()
            for part in each
        ]
        corpus = Corpus(self._sources, signed)
        work = partial(deciding.decide, corpus, self.recipe.only(DedupOptions), self.recipe.seed)
        return one_result(self.task(inputs, work), self.key)

    @property
    def _sources(self) -> dict[str, SplitOptions]:
        return {name: source.only(SplitOptions) for name, source in self.recipe.sources.items()}
