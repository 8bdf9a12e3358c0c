"""Works through a graph: each partition starts as soon as what it needs is up to date.

The store alone decides what is out of date. A task whose result is there is not run, and a task
that several partitions need runs once. A failure stops only what depends on it.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from corpus_assets.errors import CorpusError, DataError
from corpus_assets.pipeline.asset import Outputs, Partition, Plan, Task
from corpus_assets.pipeline.checks import checks_of
from corpus_assets.pipeline.failures import explain
from corpus_assets.pipeline.graph import Graph
from corpus_assets.pipeline.outcome import Finding, Outcome, State
from corpus_assets.store.results import Part, Result

__all__ = ["Outcome", "Progress", "Run", "State", "survey"]

Progress = Callable[[str, int, int], None]
"""Called with a stage, and how many more of its tasks were started and finished."""


@dataclass
class _Active:
    """A partition whose plan has begun."""

    partition: Partition
    plan: Plan
    findings: dict[str, Finding]
    tasks: list[Task] | None = None
    waiting: int = 0
    asked: list[str] = field(default_factory=list)
    error: CorpusError | None = None

    def outcome(self, state: State, **rest: Any) -> Outcome:
        return Outcome(self.partition, state, results=self.asked, findings=self.findings, **rest)


class Run:
    """Builds the `selected` partitions. Their ancestors are checked, and never built."""

    def __init__(
        self,
        graph: Graph,
        selected: Collection[Partition] = (),
        executor: Executor | None = None,
        force: bool = False,
        progress: Progress | None = None,
        before_work: Callable[[list[str]], None] = lambda keys: None,
    ) -> None:
        self._before_work = before_work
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

    def outcomes(self, inspected: Collection[Partition] = ()) -> Iterator[Outcome]:
        """One for each partition that is selected, inspected or an ancestor; by default for all."""
        graph = self.graph
        wanted = {*self._selected, *inspected} or graph.partitions()
        order = _Order(graph, graph.with_ancestors(wanted))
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

        findings: dict[str, Finding] = {}

        def plan() -> Plan:
            asset = self.graph.assets[partition.asset]
            for check in checks_of(asset):
                found = check.run(asset, self.outputs)
                findings[check.name] = found if isinstance(found, Finding) else (yield from found)
            for finding in findings.values():
                if finding.problem and finding.blocks:
                    raise DataError(finding.problem)
            return (yield from asset.plan(partition.shard, self.outputs))

        return self._advance(_Active(partition, plan(), findings))

    def _advance(self, active: _Active) -> Outcome | None:
        """Carry a plan on until it ends or has to wait."""
        partition = active.partition
        if active.error is not None:
            return active.outcome(State.FAILED, error=active.error)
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
                        return active.outcome(State.STALE, missing=missing)
                    self._start(missing, active)
                    return None
        except Exception as error:
            explained = explain(error, self.graph.assets[partition.asset])
            return active.outcome(State.FAILED, error=explained)

    def _has(self, task: Task, partition: Partition) -> bool:
        if self._force and partition in self._selected:
            return task.key in self._produced
        if task.key not in self._results and (found := self._store.find(task.key)):
            self._results[task.key] = found
        return task.key in self._results

    def _start(self, tasks: list[Task], active: _Active) -> None:
        assert self._executor is not None
        self._before_work([task.key for task in tasks])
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
                return active.outcome(State.STALE)
            asset.go_live(parts)
        return active.outcome(State.BUILT if built else State.REUSED, parts=parts)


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
