"""Local worker processes, one busy thread each, started only once there is work.

Only this module goes past the public interface of loky.
`test_library_internals.py` fails when loky changes that.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any, TypeVar

import loky

from corpus_assets.errors import RecipeError
from corpus_assets.pipeline.execution.start_up import ready_to_fork, start_lightly, warm_up
from corpus_assets.store.activity import trace_crashes
from corpus_assets.store.data_folder import BUILD_LOCK, DataFolder

T = TypeVar("T")

ONE_THREAD = {
    **dict.fromkeys(("POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "OMP_NUM_THREADS"), "1"),
    **dict.fromkeys(("ARROW_IO_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"),
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}
# glibc would hand each part's buffers back to the system, and fault them in again for the next.
_KEEP_PAGES = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 27)}


def open_workers(data: DataFolder, count: int | None, scheduler: str | None) -> Executor:
    if count is not None and count < 1:
        raise RecipeError(f"There must be at least one worker, not {count}.")
    if not scheduler:
        return LocalWorkers(count)
    if count is not None:
        raise RecipeError("Give --workers or --scheduler, not both: a cluster has its own workers.")
    from corpus_assets.pipeline.execution.cluster import ClusterWorkers

    return ClusterWorkers(scheduler, data, LocalWorkers())


class LocalWorkers(Executor):
    """On loky, which unlike multiprocessing does not run the caller's script again in each."""

    def __init__(self, count: int | None = None) -> None:
        self._count = count or loky.cpu_count()
        self._pool: Any = None
        self._may_fork = False

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        if self._pool is None:
            forks, self._may_fork = self._may_fork and ready_to_fork(BUILD_LOCK), False
            self._pool = loky.ProcessPoolExecutor(
                self._count,
                context=multiprocessing.get_context("fork") if forks else None,
                env=ONE_THREAD | _KEEP_PAGES,
                initializer=_start_worker,
                initargs=(os.getpid(),),
            )
            if not forks:  # starting this helper unblocks Ctrl-C, so it comes before the workers
                resource_tracker.ensure_running()
        # Workers inherit the mask, and so print no traceback if Ctrl-C comes while they start.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            future: Future[T] = self._pool.submit(fn, *args, **kwargs)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return future

    @contextmanager
    def warming(self, tasks: int, modules: list[str], kernels: bool) -> Iterator[None]:
        """Has a worker for each of so many tasks get ready, while this process does the same.

        Forks are spared a second of imports. A user's code gets new processes, since it may count
        on what Python does as it exits.
        """
        from corpus_assets.recipe.user_code import was_any_found

        self._may_fork = bool(tasks) and not was_any_found()
        with self:
            for _ in range(min(tasks, self._count)):
                self.submit(warm_up, modules, kernels)  # what fails here fails again in a task
            yield

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=wait, kill_workers=cancel_futures)
            self._pool = None

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.shutdown(cancel_futures=kind is not None)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    os.dup2(2, 1)  # standard output is kept for `--json`
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    # loky would replace a worker whose memory grows, and ours grow by design, once.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = 1 << 62
    trace_crashes()
    start_lightly()
    import tokenizers

    if limit_threads := getattr(tokenizers, "set_max_threads", None):
        limit_threads(1)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
