"""Works through a graph: each partition starts as soon as what it needs is up to date.

The store alone decides what is out of date. A task whose result is there is not run, and a task
that several partitions need runs once. A failure stops only what depends on it.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

from corpus_assets.errors import CorpusError, DataError
from corpus_assets.packs.errors import Damaged
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.execution.failures import explain
from corpus_assets.pipeline.execution.tasks import Pending, Progress, Tasks, after
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.pipeline.partitions import (
    Excused,
    Finding,
    Outcome,
    Outputs,
    Partition,
    Plan,
    State,
    Task,
)
from corpus_assets.store.results import Part


@dataclass
class _Active:
    """A partition whose plan has begun."""

    partition: Partition
    plan: Plan
    findings: dict[str, Finding]
    tasks: list[Task] | None = None
    asked: list[str] = field(default_factory=list)
    error: CorpusError | None = None
    excused: set[str] = field(default_factory=set)  # the labels of failed tasks

    def outcome(self, state: State, **rest: Any) -> Outcome:
        return Outcome(self.partition, state, results=self.asked, findings=self.findings, **rest)


class Run:
    """Builds the `selected` partitions. Their ancestors are checked, and never built."""

    def __init__(
        self,
        graph: Graph,
        selected: Collection[Partition] = (),
        executor: Executor | None = None,
        forced: Collection[Partition] = (),
        progress: Progress | None = None,
        before_work: Callable[[list[str]], None] = lambda keys: None,
    ) -> None:
        self._before_work = before_work
        self.graph, self.outputs = graph, Outputs()
        self._selected, self._forced = set(selected), set(forced)
        self._tasks = Tasks(graph.project.data.store, executor, progress)
        self._ready: deque[_Active] = deque()

    def outcomes(self, inspected: Collection[Partition] = ()) -> Iterator[Outcome]:
        """One for each partition that is selected, inspected or an ancestor; by default for all."""
        graph = self.graph
        if graph.project.data.store.is_remote:
            LastBuild(graph.project.data, graph.project.recipe.name).look_up()
        wanted = {*self._selected, *inspected} or graph.partitions()
        order = _Order(graph, graph.with_ancestors(wanted))
        while True:
            if self._tasks.has_news or (self._tasks.is_busy and not self._ready and not order.free):
                self._tasks.receive()
                continue
            if self._ready:
                outcome = self._advance(self._ready.popleft())
            elif order.free:
                outcome = self._begin(*order.free.popleft())
            else:
                return
            if outcome is not None:
                self.outputs.add(outcome)
                order.settle(outcome)
                yield outcome

    def _begin(self, partition: Partition, cause: Partition | None) -> Outcome | None:
        if cause is not None:
            return Outcome(partition, State.BLOCKED, cause=cause)
        return self._advance(self._activate(partition))

    def _activate(self, partition: Partition) -> _Active:
        findings: dict[str, Finding] = {}

        def plan() -> Plan:
            asset = self.graph.assets[partition.asset]
            for check in asset.checks:
                found = check.run(asset, self.outputs)
                findings[check.name] = found if isinstance(found, Finding) else (yield from found)
            for finding in findings.values():
                if finding.problem and finding.blocks:
                    raise DataError(finding.problem)
            return (yield from asset.plan(partition.shard, self.outputs))

        return _Active(partition, plan(), findings)

    def _advance(self, active: _Active) -> Outcome | None:
        """Carry a plan on until it ends or has to wait."""
        partition = active.partition
        if active.error is not None:
            return active.outcome(State.FAILED, error=active.error)
        try:
            try:
                return self._carry_on(active)
            except Damaged as damage:
                if partition not in self._selected:
                    return active.outcome(State.STALE)
                self._wait(self._activate(partition), [(self._tasks.mend(damage.key), "")])
                return None
        except Exception as error:
            explained = explain(error, self.graph.assets[partition.asset])
            return active.outcome(State.FAILED, error=explained)

    def _carry_on(self, active: _Active) -> Outcome | None:
        partition, results = active.partition, self._tasks.results
        while True:
            try:
                if active.excused:
                    labels, active.excused = active.excused, set()
                    active.tasks = active.plan.throw(Excused(labels))
                elif active.tasks is None:
                    active.tasks = next(active.plan)
                else:
                    active.tasks = active.plan.send([results[task.key] for task in active.tasks])
            except StopIteration as end:
                return self._conclude(active, end.value)
            active.asked += [task.key for task in active.tasks]
            self.graph.project.data.store.look_up(task.key for task in active.tasks)
            if missing := [task for task in active.tasks if not self._has(task, partition)]:
                if partition not in self._selected:
                    return active.outcome(State.STALE, missing=missing)
                self._before_work([task.key for task in missing])
                jobs = [(self._tasks.start(task, str(partition)), task.label) for task in missing]
                self._wait(active, jobs)
                return None

    def _has(self, task: Task, partition: Partition) -> bool:
        if partition in self._forced:
            return task.key in self._tasks.produced
        return self._tasks.has(task, str(partition))

    def _wait(self, active: _Active, jobs: list[tuple[Pending, str]]) -> None:
        """Each job comes with the label of its task."""

        def wake() -> None:
            asset = self.graph.assets[active.partition.asset]
            for job, label in jobs:
                if job.error is None or active.error is not None:
                    continue
                other = Partition(asset.key, asset.answers_for(label) if label else None)
                if other != active.partition and other in self._selected:
                    active.excused.add(label)
                else:
                    active.error = explain(job.error, asset, label)
            self._ready.append(active)

        after((job for job, _ in jobs), wake)

    def _conclude(self, active: _Active, parts: list[Part]) -> Outcome:
        partition = active.partition
        asset = self.graph.assets[partition.asset]
        built = any(part.result.key in self._tasks.produced for part in parts)
        if partition in self._forced:
            asset.distrust()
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
