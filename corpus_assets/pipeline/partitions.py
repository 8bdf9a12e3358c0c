"""Partitions, the tasks that make them, and what became of each in a build."""

from collections.abc import Generator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeVar

from corpus_assets.asking.rounds import Questions
from corpus_assets.errors import CorpusError
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Result, Work

T = TypeVar("T")

ShardIndex = int | None
"""A shard index, or None for the one partition of an asset that is not partitioned."""


class Partition(NamedTuple):
    asset: str
    shard: ShardIndex

    def __str__(self) -> str:
        return self.asset if self.shard is None else f"{self.asset}[{self.shard}]"


class Dependency(NamedTuple):
    asset: str
    same_shard: bool = False  # else every partition of it is needed


@dataclass(frozen=True)
class Task:
    key: str  # where the store keeps its result
    work: Work | Questions  # sent to a worker, so it must pickle; or put to a model
    label: str = ""  # the piece that it is about


Planning = Generator[list[Task], list[Result], T]
"""A stretch of a plan, and what it comes to."""

Plan = Planning[list[Part]]
"""Yields tasks that may run side by side and is sent their results, as often as it needs. It
returns the partition's parts. It does no heavy work itself: it also runs to see what is stale.
Where it reads a stored file itself, it calls `require_sound` first."""


class Excused(Exception):
    """Thrown into a plan whose tasks failed, where other partitions answer for all of those."""

    def __init__(self, labels: set[str]) -> None:
        self.labels = labels


class State(Enum):
    BUILT = "built"
    REUSED = "reused"
    FAILED = "failed"
    STALE = "stale"  # it needs work, and was not selected
    BLOCKED = "blocked"  # something upstream is failed or stale


@dataclass(frozen=True)
class Finding:
    """What a check found."""

    problem: str | None = None
    facts: dict[str, int | float] = field(default_factory=dict)
    blocks: bool = True  # else a problem is only a warning


@dataclass(frozen=True)
class Outcome:
    partition: Partition
    state: State
    parts: list[Part] = field(default_factory=list)
    results: list[str] = field(default_factory=list)  # every key that its plan asked for
    missing: list[Task] = field(default_factory=list)  # where stale: the next work to do
    error: CorpusError | None = None  # where failed
    cause: Partition | None = None  # where blocked
    findings: dict[str, Finding] = field(default_factory=dict)  # by check
    is_new: bool = False  # where empty: no earlier build of the recipe had this partition

    @property
    def is_current(self) -> bool:
        return self.state in (State.BUILT, State.REUSED)


@dataclass
class Outputs:
    """The parts of the partitions that are up to date. An asset may read any of its ancestors'."""

    partitions: dict[str, dict[ShardIndex, list[Part]]] = field(default_factory=dict)

    def add(self, outcome: Outcome) -> None:
        if outcome.is_current:
            asset, shard = outcome.partition
            self.partitions.setdefault(asset, {})[shard] = outcome.parts

    def stats(self, asset: str) -> list[dict[str, Any]]:
        return [part.stats for part in self.all(asset)]

    def of(self, asset: str, shard: ShardIndex) -> list[Part]:
        return self.partitions[asset][shard]

    def all(self, asset: str) -> list[Part]:
        """In order of name, which does not depend on `shards`."""
        parts = (part for parts in self.partitions[asset].values() for part in parts)
        return sorted(parts, key=lambda part: part.name)

    def one(self, asset: str) -> Part:
        (part,) = self.partitions[asset][None]
        return part


def one_result(task: Task, name: str) -> Plan:
    (result,) = yield [task]
    return [Part(name, result)]


def result_each(tasks: list[Task]) -> Plan:
    """One part for each task, named by its label."""
    results = yield tasks
    return [Part(task.label, result) for task, result in zip(tasks, results, strict=True)]


def version_of(parts: list[Part]) -> str:
    """A partition's data version: a hash of what it holds."""
    return fingerprint([[part.name, part.digest] for part in parts])
