"""Local worker processes, one busy thread each, started only once there is work."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

import loky

T = TypeVar("T")

ONE_THREAD = {
    **dict.fromkeys(("POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "OMP_NUM_THREADS"), "1"),
    **dict.fromkeys(("ARROW_IO_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"),
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}


class LocalWorkers(Executor):
    """On loky, which unlike multiprocessing does not run the caller's script again in each."""

    def __init__(self, count: int | None = None) -> None:
        self._count = count or loky.cpu_count()
        self._pool: Any = None

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        if self._pool is None:
            # loky would replace a worker whose memory grows, and ours grow by design, once.
            loky.process_executor._MAX_MEMORY_LEAK_SIZE = 1 << 62
            self._pool = loky.ProcessPoolExecutor(
                self._count, env=ONE_THREAD, initializer=_start_worker, initargs=(os.getpid(),)
            )
        future: Future[T] = self._pool.submit(fn, *args, **kwargs)
        return future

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
    import tokenizers

    if limit_threads := getattr(tokenizers, "set_max_threads", None):
        limit_threads(1)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
