"""The source asset of a benchmark to decontaminate against, and the index of all benchmarks."""

import unicodedata
from functools import cached_property, partial

from corpus_assets.assets.source import checks
from corpus_assets.assets.source.asset import SourceAsset
from corpus_assets.dedup import signatures
from corpus_assets.errors import DataError
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.partitions import Dependency, Outputs, Task
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.sources.kinds.files import Files
from corpus_assets.sources.rows import calls
from corpus_assets.sources.splits import ALL_SPLITS
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.wording import counted


class BenchmarkAsset(SourceAsset):
    section = "decontaminate"
    gives_documents = False

    def __init__(self, graph: Graph, name: str) -> None:
        super().__init__(graph, name)
        self.key = self.recipe.benchmark_keys[name]
        if isinstance(self.source, Files) and not self.source.split:  # none of it is trained on
            self.source = self.source.model_copy(update={"split": ALL_SPLITS})

    @cached_property
    def row_options(self) -> RowOptions:
        return calls.bind(self.source, self.project.base, calls.BenchmarkRows)

    def describe(self) -> str:
        return f"The items of {self.source.describe()}, a benchmark to decontaminate against."


def benchmark_dependencies(recipe: Recipe) -> list[Dependency]:
    return [Dependency(key) for key in recipe.benchmark_keys.values()]


def index_task(graph: Graph, upstream: Outputs) -> Task:
    """Every partition that needs the index asks for this one task, which runs once."""
    from corpus_assets.dedup.decontaminate.index import Benchmark, index_benchmarks

    benchmarks, inputs = {}, {}
    for name, key in graph.project.recipe.benchmark_keys.items():
        parts, words = upstream.all(key), graph.project.recipe.decontaminate[name].words
        asset = graph.assets[key]
        assert isinstance(asset, BenchmarkAsset)
        # A benchmark that was not read would let every document pass.
        unread, problem = checks.bad_rows(asset, upstream.stats(asset.key), "benchmark")
        problem = problem or checks.splits(asset, upstream.stats(key))[1]
        if problem := problem or checks.documents(asset, upstream.stats(asset.key), "benchmark")[1]:
            raise DataError(problem)
        if unread and "max_bad_rows" not in asset.source.model_fields_set:
            first = next(row for stats in upstream.stats(key) for row in stats["bad_rows"])
            raise DataError(
                f'{counted(unread, "row")} of benchmark "{name}" cannot be read, so their items '
                f'would stay in the training text. Mend them, or allow that with "max_bad_rows". '
                f"The first: {first}"
            )
        benchmarks[name] = Benchmark([part.folder for part in parts], words)
        inputs[name] = [[part.hash_of(DOCUMENTS_FILE) for part in parts], words]
    key = fingerprint(signatures.VERSION, unicodedata.unidata_version, inputs)
    work = partial(index_benchmarks, benchmarks)
    return Task(f"signatures/{key}", work, "the index of the benchmarks")
