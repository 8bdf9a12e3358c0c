"""Workers on a Dask cluster that shares the data folder.

Tasks hand back counts, and leave their files in the store, so little crosses the network. Dask runs
a lost worker's tasks again, which is safe because a result is stored whole or not at all.
"""

import logging
import sys
import unicodedata
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from corpus_assets.extras import require_extra
from corpus_assets.pipeline.execution.failures import MachineError, TaskKillsWorkers
from corpus_assets.pipeline.libraries import LIBRARIES, library_versions
from corpus_assets.store.data_folder import DataFolder
from corpus_assets.store.fingerprint import fingerprint

T = TypeVar("T")

CONNECT_SECONDS = 10

log = logging.getLogger(__name__)


@cache
def versions() -> dict[str, str]:
    """Installs from git share a version number, so ours is known by a hash of its code."""
    package = Path(__file__).parents[2]
    code = fingerprint([path.read_text("utf-8") for path in sorted(package.rglob("*.py"))])
    return {
        "corpus-assets": code[:12],
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "Unicode": unicodedata.unidata_version,
        **library_versions(LIBRARIES),
    }


def _examiner(wanted: dict[str, str], token: Path, data: Path) -> Callable[[], str | None]:
    # Nested, so that it is sent as code, and runs on a worker that lacks this package.
    def examine() -> str | None:
        import os

        try:
            from corpus_assets.pipeline.execution.cluster import versions

            found = versions()
        except ImportError as error:
            return f"cannot import corpus-assets ({error}). Install the same version there"
        for name, theirs in found.items():  # a task that needs what a worker lacks fails by itself
            if theirs != (own := wanted.get(name, "not installed")):
                return f"has another version of {name}: {theirs}, and here it is {own}"
        if not token.exists():
            return f"cannot see the data folder {data}. Mount it at that path there"
        return None if os.access(token.parent, os.W_OK) else f"cannot write to {data}"

    return examine


def _guarded(examine: Callable[[], str | None], work: Callable[..., T], *arguments: Any) -> T:
    """Workers join at any time, so each task looks again."""
    if problem := examine():
        from distributed import get_worker

        raise MachineError(f"The worker {get_worker().address} {problem}.")
    return work(*arguments)


class ClusterWorkers(Executor):
    """It connects only once there is work."""

    def __init__(self, address: str, data: DataFolder) -> None:
        require_extra("dask", "A cluster")
        self._address, self._data = address, data
        self._client: Any = None
        self._refusal: MachineError | None = None
        self._pending: dict[Any, Future[Any]] = {}  # Dask drops a task whose future is let go
        self._cleanup = ExitStack()
        self._token = data.store.drafts / uuid.uuid4().hex
        self._examine = _examiner(versions(), self._token, data.root)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        if self._client is None and self._refusal is None:
            try:
                self._client = self._connect()
            except MachineError as error:
                self._refusal = error
        if self._refusal is not None:
            raise self._refusal
        if self._client.status != "running":
            raise self._lost()
        future: Future[T] = Future()
        key = f"corpus-{uuid.uuid4().hex}"
        remote = self._client.submit(_guarded, self._examine, fn, *args, key=key, **kwargs)
        self._pending[remote] = future
        remote.add_done_callback(self._settle)
        return future

    def _connect(self) -> Any:
        import distributed

        # Its client logs tracebacks for faults that reach us as errors anyway.
        theirs = logging.getLogger("distributed.client")
        for logger in (logging.getLogger("distributed"), theirs):
            self._cleanup.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        try:
            client = distributed.Client(  # type: ignore[no-untyped-call]
                self._address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise MachineError(
                f"No Dask scheduler answers at {self._address} ({error}). Start one with "
                "`dask scheduler`, or leave the scheduler out to build on this machine."
            ) from error
        self._cleanup.callback(client.close)
        self._token.parent.mkdir(parents=True, exist_ok=True)
        self._token.touch()
        self._cleanup.callback(self._token.unlink, missing_ok=True)
        if not client.nthreads():  # type: ignore[no-untyped-call]
            log.info("The scheduler at %s has no workers yet. Waiting for one.", self._address)
            client.wait_for_workers(1)
        # A worker that is lost just now is no fault of the others.
        answers = client.run(self._examine, on_error="ignore")
        if problems := [f"The worker {at} {each}." for at, each in sorted(answers.items()) if each]:
            raise MachineError("\n".join([*problems, "No work was sent to the cluster."]))
        return client

    def _settle(self, remote: Any) -> None:
        from distributed import KilledWorker

        if (future := self._pending.pop(remote, None)) is None:
            return
        try:
            future.set_result(remote.result())
        except KilledWorker:
            future.set_exception(TaskKillsWorkers())
        except BaseException as error:
            is_lost = remote.status != "error" or not isinstance(error, Exception)
            future.set_exception(self._lost() if is_lost else error)

    def _lost(self) -> MachineError:
        return MachineError(
            f"The Dask scheduler at {self._address} was lost. What was finished is kept: "
            "start it and build again."
        )

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pending.clear()
        with suppress(OSError):
            self._cleanup.close()
