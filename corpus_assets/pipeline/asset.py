"""An asset, with all that the engine, Dagster and the reports ask of it; and a graph of assets.

No generic code knows a stage by its name. `docs/architecture.md` shows how to add one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa

from corpus_assets.errors import RecipeError
from corpus_assets.forgetting.marks import Marks
from corpus_assets.pipeline.partitions import (
    Dependency,
    Finding,
    Outcome,
    Outputs,
    Partition,
    Plan,
    Planning,
    ShardIndex,
    Task,
)
from corpus_assets.pipeline.project import Project
from corpus_assets.recipe.options import Place
from corpus_assets.schemas.tables import add_counts
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Work

Metadata = dict[str, Any]
"""Numbers, texts, paths, lists, `Markdown`, or the Arrow schema of a stored table."""

Recorded = Callable[[Partition], list[Part] | None]
"""Gives a partition's parts in the last build."""

COUNTS = {"read": "documents in", "documents": "documents", "bytes": "bytes", "tokens": "tokens"}


class Markdown(str):
    pass


class Quote(str):
    """A line of `news` that has a document's words. It is printed, and kept out of the history."""


class Check(NamedTuple):
    """It runs before its asset's plan, so one that fails stops that asset and all after it."""

    name: str
    description: str
    run: Callable[["Asset", Outputs], Finding | Planning[Finding]]


class Prospect(NamedTuple):
    """What `corpus plan` knows of an asset that the last build had too."""

    before: dict[str, Any]  # its settings in that build
    is_current: bool


class Asset(ABC):
    """A stage must write `settings`, `describe` and `plan`. Five groups of hooks are optional."""

    stage: ClassVar[str]
    partitioned: ClassVar[bool] = False
    checks: ClassVar[tuple[Check, ...]] = ()
    schema: ClassVar[pa.Schema | None] = None  # of its main table
    is_output: ClassVar[bool] = False  # steps of the user's own may wait for it in Dagster
    is_on_request: ClassVar[bool] = False  # no part of a build: it has a graph and a job of its own
    gives_documents: ClassVar[bool] = False  # of the source that it is named after
    observes: ClassVar[str | None] = None  # the earlier asset that `observations` are about
    kinds: tuple[str, ...] = ("parquet",)  # Dagster's icons

    def __init__(self, graph: "Graph", name: str | None = None) -> None:
        self.graph, self.project, self.recipe = graph, graph.project, graph.project.recipe
        self.name, self.key = name or "", f"{self.stage}/{name}" if name else self.stage

    @classmethod
    def each(cls, graph: "Graph") -> Iterable["Asset"]:
        """This stage's assets. The graph holds the stages before it."""
        return [cls(graph)]

    @property
    def shards(self) -> list[ShardIndex]:
        return list(range(self.recipe.shards)) if self.partitioned else [None]

    @property
    def place(self) -> Place:
        """Where the recipe speaks of this asset, for errors."""
        return ()

    def dependencies(self) -> list[Dependency]:
        return []

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """JSON of the stage's version and the options that matter to it. It reads no input."""

    @abstractmethod
    def describe(self) -> str:
        """What it holds, in the recipe's terms."""

    @abstractmethod
    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan: ...

    def task(self, inputs: object, work: Work, label: str = "") -> Task:
        """`inputs` is JSON of all else that decides the result: content hashes, above all."""
        return Task(f"{self.stage}/{fingerprint(self.settings(), inputs)}", work, label)

    # How its tasks are run.

    def answers_for(self, label: str) -> ShardIndex:
        """Where partitions share the task of this label: the one that fails if the task does."""
        return None

    @property
    def uses_network(self) -> bool:
        return False

    @property
    def runs_kernels(self) -> bool:
        """Whether workers do well to start numba before its tasks come."""
        return False

    # What it keeps outside the store.

    def is_live(self, parts: list[Part]) -> bool:
        """Whether what the asset keeps outside the store is in place."""
        return True

    def go_live(self, parts: list[Part]) -> None:  # noqa: B027 - most assets have nothing outside
        """Put it in place. Called where `is_live` is false."""

    def distrust(self) -> None:  # noqa: B027 - as above
        """Have `is_live` take nothing on trust. Called in a forced build."""

    def remember(self, notes: dict[str, Any], outputs: Outputs) -> None:  # noqa: B027 - as above
        """Add to the last build's `notes`. Called where it is current and not partitioned."""

    def finish(self, outputs: Outputs) -> None:  # noqa: B027 - as above
        """Delete what it no longer needs. Called, where it is on request, after a good run."""

    def out_of_reach(self, marks: Marks) -> Iterable[str]:
        """Say where it has put what `corpus forget` cannot take back."""
        return ()

    # What a build says of it.

    def notice_of_work(self) -> str | None:
        """What a person should hear before it starts to work."""
        return None

    def news(self, parts: list[Part]) -> list[str]:
        """Lines to print once a partition is built."""
        return []

    def notice_of_change(self, before: list[Part], now: list[Part]) -> str | None:
        """What to warn of when an asset that is not partitioned differs from the last build's."""
        return None

    # What `corpus plan` says of it.

    def forewarning(self, prospect: Prospect) -> str | None:
        """What `corpus plan` warns of."""
        return None

    def as_written(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Its settings, of now or of the last build, under the names that the recipe uses."""
        return settings

    def reasons(self, edits: list[str], outcomes: list[Outcome], recorded: Recorded) -> list[str]:
        """Why it would be redone, besides its upstream. `edits` are those of its settings."""
        return edits

    # What Dagster and the report show of it.

    def figures(self, parts: list[Part]) -> dict[str, int | float]:
        """For the report, and for Dagster, which plots them over time."""
        stats = [part.stats for part in parts]
        counts = {
            label: sum(each[name] for each in stats)
            for name, label in COUNTS.items()
            if all(isinstance(each.get(name), int) for each in stats)
        }
        dropped = add_counts(each.get("dropped", {}) for each in stats)
        return counts | labelled("dropped", dropped) if parts else {"documents": 0}

    def metadata(self, shard: ShardIndex, outputs: Outputs) -> Metadata:
        """What Dagster shows of a partition besides its figures. Its history must hold no text."""
        return {}

    def observations(self, outputs: Outputs) -> Metadata:
        return {}


def labelled(label: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{label}: {name}": round(value, 4) for name, value in values.items()}


Stage = Callable[["Graph"], Iterable[Asset]]


def _in_order(assets: dict[str, Asset]) -> dict[str, Asset]:
    """Keep the order of the stages, except where an asset needs one of a later stage."""
    ordered: dict[str, Asset] = {}

    def place(key: str, *waiting: str) -> None:
        if key in waiting:
            circle = " needs ".join([*waiting[waiting.index(key) :], key])
            raise RecipeError(f"The recipe goes in a circle: {circle}. Break one of these links.")
        if key not in ordered:
            for dependency in assets[key].dependencies():
                place(dependency.asset, *waiting, key)
            ordered[key] = assets[key]

    for key in assets:
        place(key)
    return ordered


class Graph:
    """Each asset comes after those that it depends on. Inputs are listed once for a graph."""

    def __init__(self, project: Project, stages: Iterable[Stage]) -> None:
        self.project = project
        self.assets: dict[str, Asset] = {}
        # For each source, the assets that its documents go through.
        self.chains: dict[str, list[str]] = {name: [] for name in project.recipe.sources}
        for stage in stages:
            for asset in stage(self):
                self.assets[asset.key] = asset
                if asset.gives_documents:
                    self.chains[asset.name].append(asset.key)
        self.assets = _in_order(self.assets)

    @property
    def requested(self) -> Asset | None:
        """The asset on request for which this graph was made, if any."""
        return next((asset for asset in self.assets.values() if asset.is_on_request), None)

    def documents(self, source: str) -> str:
        """The asset that holds a source's documents, after all stages so far that change them."""
        return self.chains[source][-1]

    def partitions(self, keys: Iterable[str] | None = None) -> Iterator[Partition]:
        for key in self.assets if keys is None else keys:
            yield from (Partition(key, shard) for shard in self.assets[key].shards)

    def with_ancestors(self, partitions: Iterable[Partition]) -> list[Partition]:
        """These partitions and all that they need, each after what it needs."""
        needed = set(partitions)
        for asset in reversed(self.assets.values()):
            if shards := [shard for shard in asset.shards if Partition(asset.key, shard) in needed]:
                for key, same_shard in asset.dependencies():
                    upstream = shards if same_shard else self.assets[key].shards
                    needed.update(Partition(key, shard) for shard in upstream)
        return [partition for partition in self.partitions() if partition in needed]
