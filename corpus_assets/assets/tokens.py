"""`tokens/<s>`: the ids of a whole pool."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from corpus_assets.assets.documents import OfSource
from corpus_assets.pipeline.partitions import Dependency, Outputs, Plan, ShardIndex, result_each
from corpus_assets.recipe.sections.encoding import EncodeOptions
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.tokens import INDEX, Vocabulary
from corpus_assets.store.results import Part, Stats
from corpus_assets.text.habits import what_divides
from corpus_assets.tokenization import markers
from corpus_assets.tokenization import stage as encoding
from corpus_assets.tokenization.encoder import LIBRARY_VERSION


def vocabulary_of(upstream: Outputs) -> Vocabulary:
    return Vocabulary(**upstream.one("tokenizer").stats["vocabulary"])


class TokensAsset(OfSource):
    stage = "tokens"
    kinds = ("numpy",)
    schema = INDEX
    encode: Callable[[Path, encoding.Encoding, Path], Stats] = staticmethod(encoding.encode_texts)

    @property
    def _options(self) -> EncodeOptions:
        return self.source.only(EncodeOptions)

    @property
    def _language(self) -> str | None:
        return self.source.side_languages[0] if self._options.chunk else None

    def dependencies(self) -> list[Dependency]:
        return [*super().dependencies(), Dependency("tokenizer")]

    def settings(self) -> dict[str, Any]:
        return {
            "version": encoding.VERSION,
            # The library's versions differ on a few rare code points for some tokenizers.
            "tokenizers": LIBRARY_VERSION,
            "holds": self.source.fields.noun,
            **self._options.settings(),
            **({"seed": self.recipe.seed} if self._options.fim else {}),
            **({"divided by": habits} if (habits := what_divides(self._language)) else {}),
        }

    def describe(self) -> str:
        options, notes = self._options, []
        if options.chunk:
            notes.append(f", in passages of {options.chunk.words:,} words or more")
        if options.fim:
            notes.append(f", {options.fim:.0%} of it rearranged for fill-in-the-middle")
        if options.loss == "assistant":
            notes.append(", with a loss mask over the answers")
        return (
            f"The ids of the whole pool of {self.name}{''.join(notes)}. Duplicates are encoded "
            "too, so that a new verdict encodes nothing."
        )

    def prepare(self, tokenizer: Part, vocabulary: Vocabulary) -> encoding.Encoding:
        if self._options.fim:
            markers.require_sentinels(tokenizer)
        return encoding.Encoding(
            self._options, tokenizer.folder, vocabulary, self.recipe.seed, language=self._language
        )

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        tokenizer, vocabulary = upstream.one("tokenizer"), vocabulary_of(upstream)
        how = self.prepare(tokenizer, vocabulary)
        of_chats = [how.templates, how.stops, how.chats_get_bos]
        shared, tasks = [tokenizer.result.hashes, vocabulary.bos_id, of_chats], []
        for part in self.given(shard, upstream):
            work = partial(self.encode, part.folder, how)
            tasks.append(self.task([part.hash_of(DOCUMENTS_FILE), shared], work, part.name))
        return result_each(tasks)


class PairTokens(TokensAsset):
    encode = staticmethod(encoding.encode_pairs)
