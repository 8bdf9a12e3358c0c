"""Works through a graph: each partition starts as soon as what it needs is up to date.

The store alone decides what is out of date. A task whose result is there is not run, and a task
that several partitions need runs once. A failure stops only what depends on it.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from enum import Enum
from queue import SimpleQueue

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.asset import Outputs, Partition, Plan, Task
from corpus_assets.pipeline.failures import explain
from corpus_assets.pipeline.graph import Graph
from corpus_assets.store.results import Part, Result

Progress = Callable[[str, int, int], None]
"""Called with a stage, and how many more of its tasks were started and finished."""


class State(Enum):
    BUILT = "built"
    REUSED = "reused"
    FAILED = "failed"
    STALE = "stale"  # it needs work, and was not selected
    BLOCKED = "blocked"  # something upstream is failed or stale


@dataclass(frozen=True)
class Outcome:
    partition: Partition
    state: State
    parts: list[Part] = field(default_factory=list)
    results: list[str] = field(default_factory=list)  # every key that its plan asked for
    missing: list[Task] = field(default_factory=list)  # where stale: the next work to do
    error: CorpusError | None = None  # where failed
    cause: Partition | None = None  # where blocked

    @property
    def is_current(self) -> bool:
        return self.state in (State.BUILT, State.REUSED)


@dataclass
class _Active:
    """A partition whose plan has begun."""

    partition: Partition
    plan: Plan
    tasks: list[Task] | None = None
    waiting: int = 0
    asked: list[str] = field(default_factory=list)
    error: CorpusError | None = None


class Run:
    """Builds the `selected` partitions. Their ancestors are checked, and never built."""

    def __init__(
        self,
        graph: Graph,
        selected: Collection[Partition] = (),
        executor: Executor | None = None,
        force: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self.graph, self.outputs = graph, Outputs()
        self._selected, self._executor = set(selected), executor
        self._force, self._progress = force, progress or (lambda stage, started, finished: None)
        self._store = graph.project.data.store
        self._results: dict[str, Result] = {}
        self._produced: set[str] = set()
        self._failures: dict[str, BaseException] = {}
        self._running: dict[str, list[tuple[_Active, Task]]] = {}
        self._finished: SimpleQueue[tuple[str, Future[Result]]] = SimpleQueue()
        self._ready: deque[_Active] = deque()

    def outcomes(self) -> Iterator[Outcome]:
        """One for each selected partition and ancestor; with none selected, for every partition."""
        graph = self.graph
        order = _Order(graph, graph.with_ancestors(self._selected or graph.partitions()))
        while True:
            if not self._finished.empty() or (self._running and not self._ready and not order.free):
                self._receive(*self._finished.get())
                continue
            if self._ready:
                outcome = self._advance(self._ready.popleft())
            elif order.free:
                outcome = self._begin(*order.free.popleft())
            else:
                return
            if outcome is not None:
                if outcome.is_current:
                    asset, shard = outcome.partition
                    self.outputs.partitions.setdefault(asset, {})[shard] = outcome.parts
                order.settle(outcome)
                yield outcome

    def _begin(self, partition: Partition, cause: Partition | None) -> Outcome | None:
        if cause is not None:
            return Outcome(partition, State.BLOCKED, cause=cause)

        def plan() -> Plan:
            asset = self.graph.assets[partition.asset]
            return (yield from asset.plan(partition.shard, self.outputs))

        return self._advance(_Active(partition, plan()))

    def _advance(self, active: _Active) -> Outcome | None:
        """Carry a plan on until it ends or has to wait."""
        partition = active.partition
        if active.error is not None:
            return Outcome(partition, State.FAILED, results=active.asked, error=active.error)
        try:
            while True:
                try:
                    if active.tasks is None:
                        active.tasks = next(active.plan)
                    else:
                        active.tasks = active.plan.send(
                            [self._results[t.key] for t in active.tasks]
                        )
                except StopIteration as end:
                    return self._conclude(active, end.value)
                active.asked += [task.key for task in active.tasks]
                if missing := [task for task in active.tasks if not self._has(task, partition)]:
                    if partition not in self._selected:
                        return Outcome(partition, State.STALE, [], active.asked, missing)
                    self._start(missing, active)
                    return None
        except Exception as error:
            explained = explain(error, self.graph.assets[partition.asset])
            return Outcome(partition, State.FAILED, results=active.asked, error=explained)

    def _has(self, task: Task, partition: Partition) -> bool:
        if self._force and partition in self._selected:
            return task.key in self._produced
        if task.key not in self._results and (found := self._store.find(task.key)):
            self._results[task.key] = found
        return task.key in self._results

    def _start(self, tasks: list[Task], active: _Active) -> None:
        assert self._executor is not None
        for task in tasks:
            if task.key in self._failures:
                raise self._failures[task.key]
            if task.key not in self._running:
                future = self._executor.submit(self._store.produce, task.key, task.work)
                self._running[task.key] = []
                self._progress(task.key.partition("/")[0], 1, 0)
                self._watch(task.key, future)
        # Only now, so that a partition that failed above waits for nothing.
        active.waiting = len(tasks)
        for task in tasks:
            self._running[task.key].append((active, task))

    def _watch(self, key: str, future: Future[Result]) -> None:
        future.add_done_callback(lambda done: self._finished.put((key, done)))

    def _receive(self, key: str, future: Future[Result]) -> None:
        try:
            self._results[key] = future.result()
            self._produced.add(key)
        except Exception as error:
            self._failures[key] = error
        self._progress(key.partition("/")[0], 0, 1)
        for active, task in self._running.pop(key):
            if key in self._failures and active.error is None:
                asset = self.graph.assets[active.partition.asset]
                active.error = explain(self._failures[key], asset, task.label)
            active.waiting -= 1
            if not active.waiting:
                self._ready.append(active)

    def _conclude(self, active: _Active, parts: list[Part]) -> Outcome:
        partition = active.partition
        asset = self.graph.assets[partition.asset]
        built = any(part.result.key in self._produced for part in parts)
        if not asset.is_live(parts):
            if partition not in self._selected:
                return Outcome(partition, State.STALE, results=active.asked)
            asset.go_live(parts)
        return Outcome(partition, State.BUILT if built else State.REUSED, parts, active.asked)


class _Order:
    """Frees each partition once all that it needs is settled, with the cause if it cannot run."""

    def __init__(self, graph: Graph, partitions: list[Partition]) -> None:
        self.free: deque[tuple[Partition, Partition | None]] = deque()
        self._unsettled = {key: len(asset.shards) for key, asset in graph.assets.items()}
        self._needs: dict[Partition, int] = {}
        self._causes: dict[Partition | str, Partition] = {}
        # A whole asset is waited for by its key, which keeps fan-ins linear in the shards.
        self._waiters: dict[Partition | str, list[Partition]] = defaultdict(list)
        for partition in partitions:
            dependencies = graph.assets[partition.asset].dependencies()
            self._needs[partition] = len(dependencies)
            for key, same_shard in dependencies:
                self._waiters[Partition(key, partition.shard) if same_shard else key].append(
                    partition
                )
            if not dependencies:
                self.free.append((partition, None))

    def settle(self, outcome: Outcome) -> None:
        partition = outcome.partition
        cause = None if outcome.is_current else outcome.cause or partition
        if cause is not None:
            self._causes.setdefault(partition.asset, cause)
        self._release(partition, cause)
        self._unsettled[partition.asset] -= 1
        if not self._unsettled[partition.asset]:
            self._release(partition.asset, self._causes.get(partition.asset))

    def _release(self, awaited: Partition | str, cause: Partition | None) -> None:
        for waiter in self._waiters.pop(awaited, ()):
            if cause is not None:
                self._causes.setdefault(waiter, cause)
            self._needs[waiter] -= 1
            if not self._needs[waiter]:
                self.free.append((waiter, self._causes.get(waiter)))


def survey(graph: Graph) -> list[Outcome]:
    """Every partition's state, with nothing built."""
    return list(Run(graph).outcomes())
