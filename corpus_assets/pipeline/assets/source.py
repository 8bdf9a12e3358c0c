"""`source/<s>`: a source's documents in one schema."""

from functools import cached_property, partial

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.asset import Asset, Dependency, Outputs, Plan, Shard, Task
from corpus_assets.pipeline.project import Project
from corpus_assets.recipe.options import Place
from corpus_assets.recipe.rows import RowOptions
from corpus_assets.recipe.source import SourceOptions
from corpus_assets.sources import storing
from corpus_assets.sources.pieces import Listing, Piece, Source
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part
from corpus_assets.store.stat_cache import StatCache


class OfSource(Asset):
    """An asset that each source has one of."""

    partitioned = True

    def __init__(self, project: Project, name: str, section: str = "sources") -> None:
        super().__init__(project, name)
        self._section = section
        source = getattr(project.recipe, section)[name]
        assert isinstance(source, Source)
        self.source = source

    @property
    def place(self) -> Place:
        return (self._section, str(self.name))


class SourceAsset(OfSource):
    stage = "source"

    def dependencies(self) -> list[Dependency]:
        return []

    def settings(self) -> object:
        return {**self._reading, "input": self._input}

    def describe(self) -> str:
        return f"The documents of {self.source.describe()}."

    @cached_property
    def _reading(self) -> dict[str, object]:
        return {"version": storing.VERSION, **self.source.only(RowOptions).settings()}

    @cached_property
    def _input(self) -> dict[str, object]:
        """The options of this kind of source, which say where its input is."""
        given = self.source.settings()
        return {key: given[key] for key in given if key not in SourceOptions.model_fields}

    @cached_property
    def _listed(self) -> list[Piece] | CorpusError | OSError:
        """Listed once for all partitions, whether that works or not."""
        project = self.project
        name = fingerprint(storing.VERSION, self._input, str(project.base), project.piece_bytes)
        cache = StatCache(project.data.cache / f"{name}.json")
        listing = Listing(
            project.base, project.data.outputs, cache, project.lock, project.piece_bytes
        )
        try:
            pieces = self.source.pieces(listing)
        except (CorpusError, OSError) as error:
            return error
        cache.save()
        return pieces

    def pieces(self) -> list[Piece]:
        if isinstance(self._listed, Exception):
            raise self._listed
        return self._listed

    def _task(self, piece: Piece) -> Task:
        # Known by what it holds, not by the pattern that found it: a wider glob rereads nothing.
        size = self.project.piece_bytes
        key = f"{self.stage}/{fingerprint(self._reading, piece.identity(), size)}"
        work = partial(storing.store_piece, piece, self.source.only(RowOptions), size)
        return Task(key, work, piece.name)

    def plan(self, shard: Shard, upstream: Outputs) -> Plan:
        assert shard is not None
        pieces = [piece for piece in self.pieces() if piece.reaches(shard, self.recipe.shards)]
        results = yield [self._task(piece) for piece in pieces]
        return [
            Part(f"{piece.name}+{section}" if number else piece.name, result, section)
            for piece, result in zip(pieces, results, strict=True)
            for number, section in enumerate(result.stats["parts"])
            if piece.shard(number, self.recipe.shards) == shard
        ]
