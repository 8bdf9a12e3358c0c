"""Tells live runs from dead ones: a run's process holds a lock on a file named after the run.

The system drops the lock however the process ends, and no process id or host name is involved.
"""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from corpus_assets.store.atomic import beside
from corpus_assets.store.data_folder import DataFolder

if TYPE_CHECKING:
    from dagster import DagsterInstance

STRAY_SECONDS = 7 * 24 * 3600


def _folder(data: DataFolder) -> Path:
    return data.dagster_home / "running"


@contextmanager
def claim(data: DataFolder, recipe: str, run_id: str) -> Iterator[None]:
    path = _folder(data) / recipe / run_id
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = beside(path)
    with draft.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        draft.rename(path)  # only now, so that it is never seen unlocked
        # After an error the file stays, and `bury_dead_runs` looks whether the run was ended.
        yield
        path.unlink(missing_ok=True)


def _is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def is_building(data: DataFolder, recipe: str) -> bool:
    return any(map(_is_held, (_folder(data) / recipe).glob("[!.]*")))


def abandoned(data: DataFolder) -> list[Path]:
    return [path for path in _folder(data).glob("*/[!.]*") if not _is_held(path) and path.exists()]


def bury_dead_runs(data: DataFolder, instance: "DagsterInstance") -> None:
    from corpus_assets.orchestration.dagster_internals import report_run_failed

    for path in abandoned(data):
        run = instance.get_run_by_id(path.name)
        if run is not None and not run.is_finished:
            message = (
                "The run's process died. What it finished is kept; the next run does the rest."
            )
            report_run_failed(instance, run, message)
        # A run that is unknown here may be in the history of another Dagster.
        if run is not None or time.time() - path.stat().st_mtime > STRAY_SECONDS:
            path.unlink(missing_ok=True)
