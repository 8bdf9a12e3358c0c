"""Workers on a Dask cluster that reaches the data folder: a shared disk, or a bucket.

Tasks hand back counts, and leave their files in the store, so little crosses the network. Dask runs
a lost worker's tasks again, which is safe because a result is stored whole or not at all.

With a bucket, workers see none of the client's files: `shipping.py` says what becomes of those.
"""

import logging
import os
import shutil
import sys
import time
import unicodedata
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from corpus_assets.errors import CorpusError
from corpus_assets.extras import require_extra
from corpus_assets.pipeline.execution.failures import MachineError, TaskKillsWorkers
from corpus_assets.pipeline.execution.shipping import Shipper
from corpus_assets.pipeline.libraries import LIBRARIES, library_versions
from corpus_assets.store.data_folder import BucketData, DataFolder, open_data
from corpus_assets.store.fingerprint import fingerprint

T = TypeVar("T")

CONNECT_SECONDS = 10
ABANDONED_SECONDS = 2 * 86400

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


@cache
def _reaches(address: str, token: str) -> str | None:
    """Say why this worker cannot use the data folder, if it cannot. `token` is a file there."""
    try:
        data = open_data(address)
        if data.read(token) is None:
            advice = "Give it the same server" if data.store.is_remote else "Mount it at that path"
            return f"cannot see the data folder {address}. {advice} there"
    except CorpusError as error:
        return f"cannot use the data folder: {str(error).rstrip('.')}"
    data.store.drafts.mkdir(parents=True, exist_ok=True)
    for draft in data.store.drafts.iterdir():  # no client clears those of a worker's own disk
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
    return None if os.access(data.store.drafts, os.W_OK) else f"cannot write to {data.root}"


def _examiner(wanted: dict[str, str], token: str, data: str) -> Callable[[], str | None]:
    # Nested, so that it is sent as code, and runs on a worker that lacks this package.
    def examine() -> str | None:
        try:
            from corpus_assets.pipeline.execution.cluster import _reaches, versions

            found = versions()
        except ImportError as error:
            return f"cannot import corpus-assets ({error}). Install the same version there"
        for name, theirs in found.items():  # a task that needs what a worker lacks fails by itself
            if theirs != (own := wanted.get(name, "not installed")):
                return f"has another version of {name}: {theirs}, and here it is {own}"
        return _reaches(data, token)

    return examine


def _guarded(examine: Callable[[], str | None], work: Callable[..., T], *arguments: Any) -> T:
    """Workers join at any time, so each task looks again."""
    if problem := examine():
        from distributed import get_worker

        raise MachineError(f"The worker {get_worker().address} {problem}.")
    return work(*arguments)


class ClusterWorkers(Executor):
    """It connects only once there is work. `here` runs the tasks that read this machine's files."""

    def __init__(self, address: str, data: DataFolder, here: Executor) -> None:
        require_extra("dask", "A cluster")
        self._address, self._data = address, data
        self._client: Any = None
        self._refusal: MachineError | None = None
        self._pending: dict[Any, Future[Any]] = {}  # Dask drops a task whose future is let go
        self._cleanup = ExitStack()
        self._here, self._shipper = here, Shipper(data) if isinstance(data, BucketData) else None
        self._token = f"store/drafts/{uuid.uuid4().hex}"
        self._examine = _examiner(versions(), self._token, data.address)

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
        if self._shipper:
            if (shipped := self._shipper.ship(partial(fn, *args, **kwargs))) is None:
                return self._here.submit(fn, *args, **kwargs)
            fn, args, kwargs = shipped, (), {}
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
        self._data.write(self._token, b"")
        self._cleanup.callback(self._data.delete, [self._token])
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
        self._here.shutdown(cancel_futures=True)
        with suppress(OSError, CorpusError):
            self._cleanup.close()
