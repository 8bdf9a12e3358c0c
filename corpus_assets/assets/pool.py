"""`pool/<s>`: what survived a source's `clean` steps, and what did not.

`repeated_lines` has to wait for the whole source, so each use of it divides the steps. Those before
it are `sifted/<s>`, `lines/<s>` counts, and the next asset begins by cutting.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from corpus_assets.assets.documents import DocumentsAsset
from corpus_assets.assets.language_hints import hint_after_loss, notice_of_spaces
from corpus_assets.assets.lines import LinesAsset
from corpus_assets.cleaning import stage as pool
from corpus_assets.cleaning.stage import heavy_loss
from corpus_assets.cleaning.step import Step, WholeSourceStep
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.forgetting import screening
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.pipeline.asset import Asset, Graph
from corpus_assets.pipeline.changes import by_step
from corpus_assets.pipeline.notices import has_kernels, notice_of_compiling
from corpus_assets.pipeline.partitions import Dependency, Outputs, Plan, ShardIndex, result_each
from corpus_assets.schemas.hashes import AS_READ_FILE
from corpus_assets.schemas.lines import use_key
from corpus_assets.schemas.tables import add_counts
from corpus_assets.store.results import Part, Work


def _bind(graph: Graph, name: str, step: Step) -> Step:
    project = graph.project
    try:
        return step.bind(project.base, project.recipe.sources[name])
    except RecipeError as error:
        where = project.file.where(("sources", name, "clean"))
        raise RecipeError(f'{error} (step "{step.name}" of source "{name}": {where})') from error


class PoolAsset(DocumentsAsset):
    stage = "pool"

    def __init__(
        self, graph: Graph, name: str, steps: list[Step], start: int, lines: LinesAsset | None
    ) -> None:
        """It runs `steps` from `start` on. With `lines`, the first of those makes its cuts."""
        super().__init__(graph, name)
        self.steps, self._start, self._lines = steps, start, lines
        self._earlier = [inner.name for step in steps[:start] for inner in step.within()]

    @classmethod
    def each(cls, graph: Graph) -> Iterator[Asset]:
        """Each is in the graph before the next is made, which is how that finds its input."""
        for name, source in graph.project.recipe.sources.items():
            # Bound at once, so that a step that cannot run stops a build before it reads.
            steps = [_bind(graph, name, step) for step in source.clean if isinstance(step, Step)]
            start, lines = 0, None
            pauses = [(n, s) for n, s in enumerate(steps) if isinstance(s, WholeSourceStep)]
            for use, (stop, counting) in enumerate(pauses, 1):
                if stop:
                    sifted = SiftedAsset(graph, name, steps[:stop], start, lines)
                    sifted.key = use_key(sifted.stage, name, use)
                    yield sifted
                start, lines = stop, LinesAsset(graph, name, counting, use)
                yield lines
            yield cls(graph, name, steps, start, lines)

    def dependencies(self) -> list[Dependency]:
        return super().dependencies() + ([Dependency(self._lines.key)] if self._lines else [])

    @cached_property
    def _clean(self) -> object:
        written = list(zip(self.source.clean, self.steps, strict=False))[self._start :]
        return [[s.name, s.version, given.settings(), s.depends_on()] for given, s in written]

    def settings(self) -> dict[str, Any]:
        own = {inner.name for step in self.steps[self._start :] for inner in step.within()}
        again = [name for name in self._earlier if name in own]  # their measures are numbered on
        settings = {"version": pool.VERSION, "clean": self._clean}
        return settings | ({"steps used before": again} if again else {})

    def as_written(self, settings: dict[str, Any]) -> dict[str, Any]:
        steps = [
            (name, {**options, "version": version, "what it reads": depends})
            for name, version, options, depends in settings["clean"]
        ]
        return settings | {"clean": by_step(steps)}

    @property
    def runs_kernels(self) -> bool:
        return bool(self.steps) and has_kernels()

    def notice_of_work(self) -> str | None:
        return notice_of_spaces(self.name, self.source) or notice_of_compiling()

    def describe(self) -> str:
        if names := ", ".join(step.name for step in self.steps):
            return f"The documents of {self.name} that pass {names}; and the rest, with reasons."
        return f"The documents of {self.name} as they were read: it has no cleaning steps."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        """A copy of a forgotten document may show only once the steps have edited it."""
        parts, forgotten = (yield from self._cleaned(shard, upstream)), self.project.forgotten
        if not forgotten:
            return parts
        tasks = [
            self.task(
                [screening.VERSION, part.digest, forgotten.digest],
                partial(screening.screen_cleaned, part.folder, part.stats, forgotten),
                part.name,
            )
            for part in parts
            if part.hash_of(AS_READ_FILE)
        ]
        changed = {part.name: part for part in (yield from result_each(tasks)) if part.stats}
        return [changed.get(part.name, part) for part in parts]

    def _cleaned(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        if self._lines is None:
            return super().plan(shard, upstream)
        tasks = []
        for part in self.given(shard, upstream):
            cutting, cuts = self._lines.cuts_for(part, upstream)
            steps = [cutting, *self.steps[self._start + 1 :]]
            work = partial(pool.clean_part, part.folder, steps, earlier=self._earlier)
            tasks.append(self.task([self.held_by(part), cuts], work, part.name))
        return result_each(tasks)

    def work(self, part: Part) -> Work:
        if self.steps:
            return partial(pool.clean_part, part.folder, self.steps)
        return partial(pool.pass_part, part.folder, part.stats["documents"], part.stats["bytes"])


class SiftedAsset(PoolAsset):
    """The documents as a `repeated_lines` counts them."""

    stage = "sifted"


def cleaning_warnings(graph: Graph, upstream: Outputs) -> list[str]:
    """One for each source that its steps all but wiped out. It needs the whole of each pool.

    Raises where they left nothing of a source that the packs cannot do without.
    """
    project, recipe, warnings, emptied = graph.project, graph.project.recipe, {}, set()
    for name, chain in graph.chains.items():
        read = sum(stats["documents"] for stats in upstream.stats(chain[0]))
        dropped = add_counts(stats["dropped"] for key in chain[1:] for stats in upstream.stats(key))
        hint = partial(hint_after_loss, recipe.sources[name], dropped, upstream.all(chain[0]))
        if warning := heavy_loss(name, read, dropped, hint):
            warnings[name] = warning
            if sum(dropped.values()) == read:
                emptied.add(name)
    needed = {name for name, source in recipe.sources.items() if source.into is not None}
    for pack in recipe.packs.values():
        shared = [name for name, share in (pack.mix or {}).items() if share]
        needed |= {recipe.slices[n].source if n in recipe.slices else n for n in shared}
    if all(name in emptied for name, s in recipe.sources.items() if s.into in (None, TRAIN)):
        needed |= emptied
    if problems := [
        f'Source "{name}" is empty. {warning} ({project.file.where(("sources", name, "clean"))})'
        for name, warning in warnings.items()
        if name in emptied & needed
    ]:
        raise DataError("\n".join(problems))
    return list(warnings.values())
