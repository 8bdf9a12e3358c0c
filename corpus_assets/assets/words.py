"""`sample`, `tokenizer` and `tokens/<s>` under `train: words`. Importing it loads numba."""

from functools import partial
from pathlib import Path
from typing import Any

import xxhash

from corpus_assets.assets.tokenizer import SampleAsset, TrainedTokenizer
from corpus_assets.assets.tokens import TokensAsset
from corpus_assets.errors import RecipeError
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.pipeline.partitions import Outputs, ShardIndex, Task
from corpus_assets.recipe.sections.tokenizer import TrainWords
from corpus_assets.schemas.documents import DOCUMENTS_FILE, DROPPED_FILE
from corpus_assets.store.results import Part
from corpus_assets.tokenization.words import stage
from corpus_assets.tokenization.words import training as words


class WordCounts(SampleAsset):
    def settings(self) -> dict[str, Any]:
        return {"words": words.VERSION}

    def describe(self) -> str:
        return "How often each word occurs in the training text, on each side."

    def task_of(self, shard: ShardIndex, upstream: Outputs) -> Task:
        dedup, sources, hashes = upstream.one("dedup"), [], []
        for name, source in self.recipe.sources.items():
            holds_pairs = source.fields.is_parallel
            trains = holds_pairs and source.into in (None, TRAIN)
            read = upstream.of(f"source/{name}", shard) if trains else []
            unpaired = [part for part in read if part.hash_of(DROPPED_FILE)]
            pools = upstream.of(self.graph.documents(name), shard)
            sources.append(words.Counted(name, holds_pairs, pools, unpaired))
            hashes.append([[part.name, part.hash_of(DOCUMENTS_FILE)] for part in pools])
            hashes.append([[part.name, part.hash_of(DROPPED_FILE)] for part in unpaired])
        return self.task([hashes, dedup.digest], partial(words.count_words, sources, dedup.folder))


class WordsTokenizer(TrainedTokenizer):
    options: TrainWords

    def settings(self) -> dict[str, Any]:
        options = self.options.model_dump(mode="json", exclude={"freeze"})
        return {"version": words.VERSION, **options}

    def describe(self) -> str:
        how = "shared by both sides" if self.options.shared else "for each side"
        return f"A vocabulary of whole words, {how}."

    def given_vocabularies(self) -> dict[str, bytes]:
        given = {}
        for side, path in self.options.loaded.items():
            try:
                given[side] = (self.project.base / Path(path).expanduser()).read_bytes()
            except OSError as error:
                message = (
                    f"{path} cannot be read: {error.strerror}. Paths are relative to the recipe."
                )
                raise RecipeError(message, side) from None
        return given

    def training(self, samples: list[Part]) -> Task:
        given = self.given_vocabularies()
        hashes = {side: xxhash.xxh3_128_hexdigest(content) for side, content in given.items()}
        work = partial(words.train_words, [part.folder for part in samples], given, self.options)
        return self.task([[part.digest for part in samples], hashes], work, self.key)


class WordTokens(TokensAsset):
    encode = staticmethod(stage.encode_texts)


class WordPairTokens(TokensAsset):
    encode = staticmethod(stage.encode_pairs)
