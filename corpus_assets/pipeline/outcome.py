"""What became of a partition in a build, or would."""

from dataclasses import dataclass, field
from enum import Enum

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.asset import Partition, Task
from corpus_assets.store.results import Part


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
