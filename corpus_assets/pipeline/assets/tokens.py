"""`tokens/<s>`: the ids of a whole pool."""

from functools import partial

from corpus_assets.pipeline.asset import Dependency, Outputs, Plan, Shard, result_each
from corpus_assets.pipeline.assets.source import OfSource
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.tokens import Vocabulary
from corpus_assets.tokenization import encoding
from corpus_assets.tokenization.encoder import LIBRARY_VERSION


def vocabulary_of(upstream: Outputs) -> Vocabulary:
    return Vocabulary(**upstream.one("tokenizer").stats["vocabulary"])


class TokensAsset(OfSource):
    stage = "tokens"

    def dependencies(self) -> list[Dependency]:
        return [Dependency(f"pool/{self.name}", same_shard=True), Dependency("tokenizer")]

    def settings(self) -> object:
        # The library's versions differ on a few rare code points for some tokenizers.
        return {"version": encoding.VERSION, "tokenizers": LIBRARY_VERSION}

    def describe(self) -> str:
        return f"The ids of the whole pool of {self.name}, so that a new verdict encodes nothing."

    def plan(self, shard: Shard, upstream: Outputs) -> Plan:
        tokenizer, vocabulary = upstream.one("tokenizer"), vocabulary_of(upstream)
        return result_each(
            [
                self.task(
                    [part.hash_of(DOCUMENTS_FILE), tokenizer.result.hashes],
                    partial(encoding.encode_part, part.folder, tokenizer.folder, vocabulary),
                    part.name,
                )
                for part in upstream.of(f"pool/{self.name}", shard)
            ]
        )
