"""Runs a build's tasks, each once, and none on a stored result whose hashes were not checked.

A result that an earlier build stored is found by its record and a `stat`. Its files are hashed only
when a task is about to read them, so a build with nothing to do reads none, and a first build
checks none. A damaged result is made again by its own task, whose inputs are checked in turn.

A bucket's files are checked as they are fetched, so there it is the reading task that finds the
damage. It runs again once that is mended.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle

from corpus_assets.asking.rounds import Questions, fill_in, sheets_of
from corpus_assets.errors import CorpusError, DataError
from corpus_assets.packs.errors import Damaged
from corpus_assets.pipeline.execution.failures import MachineError, lost_worker
from corpus_assets.pipeline.partitions import Task
from corpus_assets.store.activity import Activity, activities
from corpus_assets.store.results import Result, Store, Work, is_sound

Progress = Callable[[str, int, int], None]
"""Called with a stage, and how many more of its tasks were started and finished."""

HASHED_HERE_BYTES = 1 << 20  # handing less to a worker would cost more than hashing it
SLOW_SECONDS = 30.0
LOOK_SECONDS = 5.0

log = logging.getLogger(__name__)


@dataclass
class Pending:
    """Something under way. Its followers are called in the build's own thread."""

    is_done: bool = False
    error: BaseException | None = None
    followers: list[Callable[[], None]] = field(default_factory=list)

    def end(self, error: BaseException | None = None) -> None:
        self.is_done, self.error = True, error
        while self.followers:
            self.followers.pop(0)()


def after(jobs: Iterable[Pending], then: Callable[[], None]) -> None:
    waiting = [job for job in jobs if not job.is_done]
    left = len(waiting)

    def count() -> None:
        nonlocal left
        left -= 1
        if not left:
            then()

    for job in waiting:
        job.followers.append(count)
    if not waiting:
        then()


class Tasks:
    def __init__(self, store: Store, executor: Executor | None, progress: Progress | None) -> None:
        self._store, self._executor = store, executor
        self._progress = progress or (lambda stage, started, finished: None)
        self.results: dict[str, Result] = {}
        self.produced: set[str] = set()
        self._unchecked: dict[str, Task] = {}  # found in the store, with what would remake each
        self._names: dict[str, str] = {}
        self._jobs: dict[str, Pending] = {}
        self._checks: dict[str, Pending] = {}
        self._pending = 0
        self._held: list[tuple[str, Questions, Pending, Callable[[Result], None]]] = []
        self._spent = Counter[str]()  # answers of each model
        self._finished: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._crash: DataError | None = None
        self._next_look = time.monotonic() + LOOK_SECONDS
        self._seen: dict[str, tuple[float, float]] = {}  # since when, and after how long to tell

    @property
    def is_busy(self) -> bool:
        return self._pending > 0 or bool(self._held)

    @property
    def has_news(self) -> bool:
        return not self._finished.empty()

    def has(self, task: Task, owner: str) -> bool:
        """Whether its result is there. `owner` is the partition that asks, for messages."""
        if task.key not in self.results and (found := self._store.find(task.key)):
            self.results[task.key], self._unchecked[task.key] = found, task
            self._names[task.key] = owner
        return task.key in self.results

    def start(self, task: Task, owner: str) -> Pending:
        if task.key not in self._jobs:
            self._jobs[task.key] = job = Pending()
            self._names[task.key] = owner
            self._produce(task, job, partial(self._keep, task))
        return self._jobs[task.key]

    def mend(self, key: str) -> Pending:
        """Remake a result that a plan found damaged."""
        if key in self._checks and not self._checks[key].is_done:
            return self._checks[key]
        if key not in self._unchecked:
            raise MachineError(
                f"The stored result {key} was damaged during this build. See that the disk or the "
                "bucket is sound, and build again."
            )
        self._checks[key] = job = Pending()
        self._judge(key, job, False)
        return job

    def receive(self) -> None:
        """Wait until a worker has finished something, and carry on with what waited for it."""
        if not self._pending:
            return self._ask()
        while True:
            if time.monotonic() >= self._next_look:
                self._tell_of_slow_tasks()
            try:
                carry_on = self._finished.get(timeout=LOOK_SECONDS)
            except Empty:
                continue
            self._pending -= 1
            return carry_on()

    def _ask(self) -> None:
        """Answer the questions, which were held until all other work was done or waited for them.

        So they are counted together before any is sent, and one process keeps to a model's limits.
        """
        held, self._held = self._held, []
        try:
            with sheets_of([asked for _, asked, _, _ in held], self._store.drafts) as sheets:
                fill_in(sheets, self._spent, self._progress)
                results = [
                    self._store.job(key, partial(sheets[asked.name].write_answers, asked.folder))()
                    for key, asked, _, _ in held
                ]
        except Exception as error:
            for _, _, job, _ in held:
                job.end(error)
            return
        for (_, _, job, finish), result in zip(held, results, strict=True):
            try:
                finish(result)
            except CorpusError as error:
                job.end(error)

    def _keep(self, task: Task, result: Result) -> None:
        self.results[task.key] = result
        self.produced.add(task.key)
        if self._store.is_remote:
            self._unchecked[task.key] = task
        elif task.key not in self._checks:
            self._unchecked.pop(task.key, None)

    def _produce(self, task: Task, job: Pending, keep: Callable[[Result], None]) -> None:
        stage, store = task.key.partition("/")[0], self._store
        read = stored_inputs(task.work, store) if self._unchecked and not store.is_remote else set()
        checks = {key: self._check(key) for key in sorted(read) if key in self._unchecked}
        if task.label and task.label != self._names[task.key]:
            self._names[task.key] += f" ({task.label})"

        def finish(result: Result) -> None:
            store.note(result)
            keep(result)
            job.end()

        def begin() -> None:
            if error := next((check.error for check in checks.values() if check.error), None):
                return job.end(error)
            self._progress(stage, 1, 0)
            attempt = Pending()
            attempt.followers.append(lambda: mend_or_end(attempt.error))
            job.followers.insert(0, partial(self._progress, stage, 0, 1))
            if isinstance(task.work, Questions):
                return self._held.append((task.key, task.work, attempt, finish))
            return self._submit(attempt, finish, store.job(task.key, task.work))

        def mend_or_end(error: BaseException | None) -> None:
            key = error.key if isinstance(error, Damaged) else ""
            if key in checks or (key not in self._unchecked and key not in self._checks):
                return job.end(error)
            checks[key] = self._checks.get(key) or self.mend(key)
            return after(checks.values(), begin)

        after(checks.values(), begin)

    def _check(self, key: str) -> Pending:
        if key not in self._checks:
            self._checks[key] = job = Pending()
            result = self.results[key]
            if sum(result.sizes.values()) <= HASHED_HERE_BYTES:
                self._judge(key, job, is_sound(result))
            else:
                self._submit(job, partial(self._judge, key, job), is_sound, result)
        return self._checks[key]

    def _judge(self, key: str, job: Pending, sound: bool) -> None:
        if sound:
            del self._unchecked[key]
            return job.end()
        before, name = self.results[key], self._names[key]
        log.warning("A stored file of %s is damaged, so it is made again.", name)

        def compare(result: Result) -> None:
            if (result.hashes, result.stats) != (before.hashes, before.stats):
                # What follows was planned from the old hashes.
                raise MachineError(
                    f"A stored file of {name} was damaged. Made again, it differs from what was "
                    "stored, as it may after a library's upgrade. Build again to go on from it."
                )
            del self._unchecked[key]

        return self._produce(self._unchecked[key], job, compare)

    def _submit(self, job: Pending, then: Callable[[Any], None], *call: Any) -> None:
        assert self._executor is not None

        def settle(future: Future[Any]) -> None:
            try:
                then(future.result())
            except Exception as error:
                job.end(self._explained(error))

        try:
            future = self._executor.submit(*call)
        except Exception as error:
            return job.end(self._explained(error))
        self._pending += 1
        return future.add_done_callback(lambda done: self._finished.put(partial(settle, done)))

    def _explained(self, error: Exception) -> Exception:
        if not isinstance(error, BrokenExecutor):
            return error
        if self._crash is None:
            found = activities(self._store.drafts)
            suspects = [each for each in found if each.crash] or found
            self._crash = lost_worker(error, sorted(set(map(self._describe, suspects))))
        return self._crash

    def _describe(self, activity: Activity) -> str:
        step = f', in "{activity.step}"' if activity.step else ""
        line = f" ({activity.crash})" if activity.crash else ""
        return self._names.get(activity.key, activity.key) + step + line

    def _tell_of_slow_tasks(self) -> None:
        """Each is named after half a minute, and again whenever its time has doubled."""
        now, before = time.monotonic(), self._seen
        self._next_look, self._seen = now + LOOK_SECONDS, {}
        for activity in activities(self._store.drafts):
            since, patience = before.get(activity.key, (now, SLOW_SECONDS))
            if now - since >= patience and activity.key in self._names:
                log.info("Still at work after %.0f s: %s.", now - since, self._describe(activity))
                patience *= 2
            self._seen[activity.key] = since, patience


def stored_inputs(work: Work | Questions, store: Store) -> set[str]:
    """The keys of the results that a task can read: those whose paths a worker would be sent.

    Taking them from the work itself leaves no list that a new stage could forget to keep.
    """
    keys: set[str | None] = set()

    class Nowhere:
        def write(self, content: bytes) -> None:
            pass

    class Finder(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> object:
            if not isinstance(value, Path):
                return super().reducer_override(value)
            keys.add(store.key_of(value))
            return str, ()

    Finder(Nowhere()).dump(work)
    return {key for key in keys if key}
