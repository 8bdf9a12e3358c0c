"""Serves Dagster's web UI and daemon on loopback, and sees every process of theirs out.

This process only supervises, so it never imports Dagster. `server` is what it starts.
"""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil
from filelock import FileLock, Timeout

from corpus_assets.errors import DataError
from corpus_assets.pipeline.project import Project

HOST = "127.0.0.1"
STOP_SECONDS = 30
# A tick hashes new input files, which can take longer than the minute that Dagster allows.
PATIENCE = {f"DAGSTER_{kind}_GRPC_TIMEOUT_SECONDS": "3600" for kind in ("SCHEDULE", "SENSOR")}


def serve(
    project: Project,
    port: int,
    workers: int | None,
    scheduler: str | None,
    on_ready: Callable[[str], None],
) -> None:
    """Returns once it is stopped with Ctrl-C, SIGTERM or SIGHUP."""
    _require_free(port)
    project.data.cache.mkdir(parents=True, exist_ok=True)
    only_one = FileLock(project.data.cache / "ui.lock")
    try:
        only_one.acquire(blocking=False)
    except Timeout:
        raise DataError(
            f"`corpus ui` is already running on {project.data.address}, and a history takes one "
            "daemon. Stop that one, or serve both recipes with load_definitions."
        ) from None
    environment = {
        **PATIENCE,
        **os.environ,
        "DAGSTER_HOME": str(project.data.dagster_home),
        "CORPUS_RECIPE": str(project.given.file),
        "CORPUS_SET": shlex.join(project.given.overrides),
        "CORPUS_DATA": project.data.address,
        "CORPUS_WORKERS": str(workers or ""),
        "CORPUS_SCHEDULER": scheduler or "",
    }
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: stops.append(number))
    # It stops when its input closes, which happens however this process ends.
    server = subprocess.Popen(
        [sys.executable, "-m", "corpus_assets.orchestration.ui.server", HOST, str(port)],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        start_new_session=True,
    )
    try:
        is_ready = False
        while not stops:
            if server.poll() is not None:
                raise DataError("Dagster has stopped. Its own messages, above, say why.")
            if not is_ready and (is_ready := _answers(port)):
                on_ready(f"http://{HOST}:{port}")
            time.sleep(0.2)
    finally:
        _stop(server)
        only_one.release()


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise DataError(f"Port {port} cannot be used: {cause}. Choose one with --port.") from None


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _stop(server: subprocess.Popen[bytes]) -> None:
    assert server.stdin is not None
    family = []
    with suppress(psutil.NoSuchProcess):
        family = psutil.Process(server.pid).children(recursive=True)
    server.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        server.wait(STOP_SECONDS)
    # The group is the server's own, and holds whatever of it still lives.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(family, timeout=2)
