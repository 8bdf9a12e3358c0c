"""`sample` and `tokenizer`. A loaded tokenizer depends on nothing, and needs no sample.

Under `freeze` the sample's partitions are empty: the tokenizer draws its own sample while it has no
file yet. So the assets are the same before and after, and new data costs no sampling.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import xxhash

from corpus_assets.assets.freezing import freezes, in_use, write_frozen
from corpus_assets.assets.inherited import Inherited, inherited, of_growing_pack
from corpus_assets.errors import DataError
from corpus_assets.forgetting.marks import Marks
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.packs.tokenizer import CONFIG_FILE, TOKENIZER_FILE
from corpus_assets.pipeline.asset import Asset, Graph, Prospect
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.pipeline.partitions import (
    Dependency,
    Outputs,
    Plan,
    Planning,
    ShardIndex,
    Task,
    one_result,
)
from corpus_assets.pipeline.project import Project
from corpus_assets.recipe.options import Place
from corpus_assets.recipe.sections.tokenizer import (
    LoadTokenizer,
    TrainBpe,
    TrainedOptions,
)
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.store.results import Part, Result
from corpus_assets.tokenization.encoder import IS_COMPILED, LIBRARY_VERSION
from corpus_assets.tokenization.fast_bpe import is_proven
from corpus_assets.tokenization.files import read_spec
from corpus_assets.tokenization.tokenizer import bpe, freeze, load, sample
from corpus_assets.tokenization.tokenizer.locate import locate


def is_frozen(project: Project, options: TrainedOptions) -> bool:
    return freezes(project, options.freeze, freeze.frozen_path(project.path))


SLOW_KIND = (
    f"tokenizers {LIBRARY_VERSION} is slow with this kind of tokenizer. Version 1.0 is faster, "
    "but transformers does not admit it: build a large corpus in an environment of its own."
)


class SampleAsset(Asset):
    stage = "sample"
    partitioned = True
    kinds = ("text",)

    def __init__(self, graph: Graph, options: TrainedOptions) -> None:
        super().__init__(graph)
        self.options = options

    def dependencies(self) -> list[Dependency]:
        pools = [Dependency(chain[-1], same_shard=True) for chain in self.graph.chains.values()]
        return [*pools, Dependency("dedup")]

    @cached_property
    def _inherited(self) -> Inherited | None:
        return inherited(self.graph, self.options)

    @abstractmethod
    def task_of(self, shard: ShardIndex, upstream: Outputs) -> Task: ...

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        if is_frozen(self.project, self.options) or self._inherited:
            return []
        return (yield from one_result(self.task_of(shard, upstream), f"{shard:05}"))


class TextSample(SampleAsset):
    options: TrainBpe

    def settings(self) -> dict[str, Any]:
        options = self.options.model_dump(include={"sample_bytes", "mix"})
        return {"version": sample.VERSION, "seed": self.recipe.seed, **options}

    def describe(self) -> str:
        return f"About {self.options.sample_bytes / 1e6:g} MB of training text at most, seeded."

    def task_of(self, shard: ShardIndex, upstream: Outputs) -> Task:
        dedup = upstream.one("dedup")
        available = {
            name: source["splits"].get(TRAIN, {}).get("bytes", 0)
            for name, source in dedup.stats["sources"].items()
        }
        rates = sample.sampling_rates(available, self.options.mix, self.options.sample_bytes)
        pools = {name: upstream.of(chain[-1], shard) for name, chain in self.graph.chains.items()}
        hashes = [[[p.name, p.hash_of(DOCUMENTS_FILE)] for p in each] for each in pools.values()]
        work = partial(sample.sample_parts, pools, dedup.folder, rates, self.recipe.seed)
        return self.task([hashes, dedup.digest], work)


class TokenizerAsset(Asset):
    stage = "tokenizer"
    kinds = ("huggingface",)

    @property
    def place(self) -> Place:
        return ("tokenizer",)

    def figures(self, parts: list[Part]) -> dict[str, int | float]:
        size = parts[0].stats["vocabulary"]["vocab_size"]
        return super().figures(parts) | {"vocabulary size": size}

    def news(self, parts: list[Part]) -> list[str]:
        if IS_COMPILED or not parts[0].hash_of(TOKENIZER_FILE):
            return []
        return [] if is_proven(read_spec(parts[0].folder)) else [SLOW_KIND]


class TrainedTokenizer(TokenizerAsset):
    def __init__(self, graph: Graph, options: TrainedOptions, drawn: SampleAsset | None) -> None:
        super().__init__(graph)
        self.options, self._sample = options, drawn
        self._file = freeze.frozen_path(self.project.path)
        # Found at once, so that other ids stop a build before any source is read.
        self._inherited = inherited(graph, options) if drawn else None

    @property
    def _is_frozen(self) -> bool:
        return self._sample is not None and is_frozen(self.project, self.options)

    def dependencies(self) -> list[Dependency]:
        return [Dependency("sample")] if self._sample else []

    @abstractmethod
    def training(self, samples: list[Part]) -> Task: ...

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        options, name = self.options, self._file.name
        if not (self._is_frozen or self._inherited):
            samples = upstream.all("sample") if self._sample else []
            return (yield from one_result(self.training(samples), self.key))
        if self._inherited:
            name, content, options = self._inherited
            if self._file.exists() and self._file.read_bytes() != content:
                raise DataError(
                    f'{self._file.name} is not the tokenizer of "{name}", so every id would differ '
                    "between the phases. Delete the file to go on with that pack's. To keep the "
                    "ids of this recipe's last pack, name that pack's folder under \"load\"."
                )
        elif self._file.exists():
            content = self._file.read_bytes()
        elif grown := of_growing_pack(self.graph, options):
            content = grown
        elif kept := self._in_use():
            content = freeze.freeze(kept.folder)
        else:
            content = freeze.freeze((yield from self._train_once(upstream)).folder)
        # The first build goes through the file's content too, so that the next has nothing to do.
        inputs = ["frozen", freeze.FORMAT_VERSION, xxhash.xxh3_128_hexdigest(content)]
        work = partial(freeze.thaw, content, name, options)
        return (yield from one_result(self.task(inputs, work), self.key))

    def _in_use(self) -> Part | None:
        """Not one that was frozen already: its file was deleted in order to train anew."""
        part = in_use(self, LastBuild(self.project.data, self.recipe.name))
        return None if part is None or part.stats.get("frozen") else part

    def _train_once(self, upstream: Outputs) -> Planning[Result]:
        assert self._sample is not None
        drawn = yield [self._sample.task_of(shard, upstream) for shard in self._sample.shards]
        (trained,) = yield [self.training([Part("", result) for result in drawn])]
        return trained

    def is_live(self, parts: list[Part]) -> bool:
        return not self._is_frozen or self._file.exists()

    def go_live(self, parts: list[Part]) -> None:
        grows = any(pack.append for pack in self.recipe.packs.values())
        write_frozen("tokenizer", self._file, freeze.freeze(parts[0].folder), grows)

    def out_of_reach(self, marks: Marks) -> Iterator[str]:
        if self._inherited:
            yield f'The tokenizer of "{self._inherited.label}", which may have been trained on it.'
        elif self._is_frozen:
            yield (
                f"The frozen tokenizer {self._file.name}, which may have been trained on it. To "
                "train another, delete that file and build with --rebase."
            )
        elif self._sample:
            yield "Copies of the tokenizer. It is trained again here, which may change every id."

    def forewarning(self, prospect: Prospect) -> str | None:
        if prospect.is_current or self._file.exists() or self._inherited:
            return None
        return (
            "The tokenizer may be trained again, which changes every id. To keep the ids, load "
            'the tokenizer.json of the last pack with "tokenizer: {load: PATH}".'
        )

    def notice_of_change(self, before: list[Part], now: list[Part]) -> str | None:
        old, new = ({**parts[0].result.hashes, CONFIG_FILE: ""} for parts in (before, now))
        if old == new:
            return None
        advice = (
            "" if self._is_frozen else ' "freeze: true" on the tokenizer keeps them from now on.'
        )
        return (
            "The tokenizer was retrained or replaced, which changes every id: a model trained on "
            f"an earlier pack cannot go on with the new ones.{advice}"
        )


class BpeTokenizer(TrainedTokenizer):
    options: TrainBpe

    def settings(self) -> dict[str, Any]:
        options = self.options.model_dump(mode="json", exclude={"freeze"})
        return {"version": bpe.VERSION, **options}

    def describe(self) -> str:
        when = f" once, and kept as {self._file.name}" if self._is_frozen else " on the sample"
        if self._inherited:
            return f"The byte-level BPE of the pack in {self._inherited.label}."
        return f"A byte-level BPE of {self.options.vocab_size:,} ids, trained{when}."

    def training(self, samples: list[Part]) -> Task:
        work = partial(bpe.train_bpe, [part.folder for part in samples], self.options)
        return self.task([part.digest for part in samples], work, self.key)


class LoadedTokenizer(TokenizerAsset):
    def __init__(self, graph: Graph, options: LoadTokenizer) -> None:
        super().__init__(graph)
        self.options = options

    def settings(self) -> dict[str, Any]:
        return {"version": load.VERSION, **self.options.settings()}

    def describe(self) -> str:
        return f"The tokenizer loaded from {self.options.load}."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        files = locate(self.options.load, self.project.base, self.project.lock)
        identity = files.identity()
        work = partial(load.load_tokenizer, files, identity, self.options)
        return one_result(self.task(identity, work), self.key)
