"""`sample` and `tokenizer`. A loaded tokenizer depends on nothing, and needs no sample."""

from functools import partial

from corpus_assets.pipeline.asset import Asset, Dependency, Outputs, Plan, Shard, one_result
from corpus_assets.pipeline.project import Project
from corpus_assets.recipe.options import Place
from corpus_assets.recipe.tokenizer import LoadTokenizer, TrainBpe
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.verdicts import TRAIN
from corpus_assets.tokenization import loading, sample, training
from corpus_assets.tokenization.locating import locate


class SampleAsset(Asset):
    stage = "sample"
    partitioned = True

    def __init__(self, project: Project, options: TrainBpe) -> None:
        super().__init__(project)
        self.options = options

    def dependencies(self) -> list[Dependency]:
        pools = [Dependency(f"pool/{name}", same_shard=True) for name in self.recipe.sources]
        return [*pools, Dependency("dedup")]

    def settings(self) -> object:
        options = self.options.model_dump(include={"sample_bytes", "mix"})
        return {"version": sample.VERSION, "seed": self.recipe.seed, **options}

    def describe(self) -> str:
        return f"About {self.options.sample_bytes / 1e6:g} MB of training text at most, seeded."

    def plan(self, shard: Shard, upstream: Outputs) -> Plan:
        dedup = upstream.one("dedup")
        available = {
            name: source["splits"].get(TRAIN, {}).get("bytes", 0)
            for name, source in dedup.stats["sources"].items()
        }
        rates = sample.sampling_rates(available, self.options.mix, self.options.sample_bytes)
        pools = {name: upstream.of(f"pool/{name}", shard) for name in self.recipe.sources}
        hashes = [[[p.name, p.hash_of(DOCUMENTS_FILE)] for p in each] for each in pools.values()]
        work = partial(sample.sample_parts, pools, dedup.folder, rates, self.recipe.seed)
        return one_result(self.task([hashes, dedup.digest], work), f"{shard:05}")


class TokenizerAsset(Asset):
    stage = "tokenizer"
    partitioned = False

    @property
    def place(self) -> Place:
        return ("tokenizer",)


class TrainedTokenizer(TokenizerAsset):
    def __init__(self, project: Project, options: TrainBpe) -> None:
        super().__init__(project)
        self.options = options

    def dependencies(self) -> list[Dependency]:
        return [Dependency("sample")]

    def settings(self) -> object:
        return {"version": training.VERSION, **self.options.settings()}

    def describe(self) -> str:
        return f"A byte-level BPE of {self.options.vocab_size:,} ids, trained on the sample."

    def plan(self, shard: Shard, upstream: Outputs) -> Plan:
        samples = upstream.all("sample")
        work = partial(training.train_bpe, [part.folder for part in samples], self.options)
        return one_result(self.task([part.digest for part in samples], work), self.key)


class LoadedTokenizer(TokenizerAsset):
    def __init__(self, project: Project, options: LoadTokenizer) -> None:
        super().__init__(project)
        self.options = options

    def dependencies(self) -> list[Dependency]:
        return []

    def settings(self) -> object:
        return {"version": loading.VERSION, **self.options.settings()}

    def describe(self) -> str:
        return f"The tokenizer loaded from {self.options.load}."

    def plan(self, shard: Shard, upstream: Outputs) -> Plan:
        files = locate(self.options.load, self.project.base, self.project.lock)
        identity = files.identity()
        work = partial(loading.load_tokenizer, files, identity, self.options)
        return one_result(self.task(identity, work), self.key)


def tokenizer_assets(project: Project) -> list[Asset]:
    options = project.recipe.tokenizer
    if isinstance(options, LoadTokenizer):
        return [LoadedTokenizer(project, options)]
    assert isinstance(options, TrainBpe)
    return [SampleAsset(project, options), TrainedTokenizer(project, options)]
