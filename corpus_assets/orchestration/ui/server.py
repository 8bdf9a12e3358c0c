"""What `corpus ui` starts: `dagster dev`, and a watch for dead runs and for the order to stop."""

import os
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen

import dagster as dg
import psutil
import yaml

from corpus_assets.errors import CorpusError
from corpus_assets.orchestration.history.claims import bury_dead_runs
from corpus_assets.orchestration.history.home import open_instance
from corpus_assets.store.atomic import write_file
from corpus_assets.store.data_folder import DataFolder, open_data

WATCH_SECONDS = 2
GRACE_SECONDS = 8


def main(host: str, port: str) -> None:
    data = open_data(os.environ["CORPUS_DATA"])
    with open_instance(data) as instance:
        bury_dead_runs(data, instance)
        # Named as in the checkout's workspace.yaml, so that both see the same schedule and sensor.
        location = {
            "module_name": "corpus_assets.definitions",
            "location_name": "corpus_assets",
            "working_directory": str(Path.cwd()),
        }
        workspace = data.dagster_home / "workspace.yaml"
        write_file(workspace, yaml.safe_dump({"load_from": [{"python_module": location}]}).encode())
        options = ["-w", str(workspace), "-h", host, "-p", port, "--log-level", "warning"]
        dagster = Popen(
            # It would advise `dg dev`, which is for projects of another layout.
            [sys.executable, "-W", "ignore", "-m", "dagster", "dev", *options],
            cwd=data.dagster_home,
            stdin=DEVNULL,
        )
        try:
            while dagster.poll() is None and not select.select([0], [], [], WATCH_SECONDS)[0]:
                bury_dead_runs(data, instance)
        finally:
            _stop(dagster, data, instance)


def _stop(dagster: Popen[bytes], data: DataFolder, instance: dg.DagsterInstance) -> None:
    """Dagster's code server would outlive it for as long as a run goes on."""
    family = psutil.Process().children(recursive=True)
    dagster.send_signal(signal.SIGINT)
    deadline = time.monotonic() + GRACE_SECONDS
    while dagster.poll() is None and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in {*family, *psutil.Process().children(recursive=True)}:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(family, timeout=1)
    bury_dead_runs(data, instance)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except CorpusError as error:
        sys.exit(str(error))
