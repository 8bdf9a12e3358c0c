"""Dagster's home, inside the data folder: one history for `corpus build` and the UI."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from corpus_assets.errors import DataError
from corpus_assets.store.atomic import beside, write_file
from corpus_assets.store.data_folder import DataFolder
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.stat_cache import stamp

if TYPE_CHECKING:
    from dagster import DagsterInstance

SETTINGS_FILE = "dagster.yaml"
SETTINGS = """\
# Dagster's settings for this data folder. Written once, so your edits stay.
telemetry:
  enabled: false
# Capturing standard error would take the progress bars with it.
compute_logs:
  module: %s
  class: NoOpComputeLogManager
# At DEBUG, every event of every run would be printed too.
python_logs:
  python_log_level: INFO
# Fails a run whose process never came up.
run_monitoring:
  enabled: true
  start_timeout_seconds: 600
  poll_interval_seconds: 60
retention:
  schedule:
    purge_after_days: {skipped: 30}
  sensor:
    purge_after_days: {skipped: 1}
"""


def open_instance(data: DataFolder, quick: bool = False) -> "DagsterInstance":
    """A `quick` one writes events several times faster, and is for one run in this process."""
    from dagster import DagsterError, DagsterInstance

    from corpus_assets.orchestration import dagster_internals as internals
    from corpus_assets.orchestration.new_databases import flushed_once

    home, settings = data.dagster_home, (SETTINGS % internals.NO_COMPUTE_LOGS).encode()
    if not home.exists():
        # Made aside, since Dagster cannot mend a database that was killed while being created.
        draft = beside(home)
        try:
            write_file(draft / SETTINGS_FILE, settings)
            with flushed_once(draft):
                internals.dispose(internals.instance_in(str(draft)))
            with suppress(OSError):  # another process was first
                draft.rename(home)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    if not (home / SETTINGS_FILE).exists():  # without it, Dagster would throw the history away
        write_file(home / SETTINGS_FILE, settings)
    try:
        if not quick or _has_own_storage(home):
            return internals.instance_in(str(home))
        storage = {"module": internals.__name__, "class": internals.KeptConnections.__name__}
        config = {"base_dir": str(home / "history" / "runs")}
        return DagsterInstance.local_temp(
            str(home), {"event_log_storage": storage | {"config": config}}
        )
    except (DagsterError, yaml.YAMLError) as error:
        raise DataError(f"Dagster cannot use {home / SETTINGS_FILE}: {error}") from error


def is_elsewhere(data: DataFolder) -> bool:
    """Say whether the history is kept in a database of the user's."""
    return (data.dagster_home / SETTINGS_FILE).exists() and _has_own_storage(data.dagster_home)


def _has_own_storage(home: Path) -> bool:
    settings = yaml.safe_load((home / SETTINGS_FILE).read_bytes())
    return isinstance(settings, dict) and any("storage" in str(key) for key in settings)


class Receipt:
    """Says that the history held certain versions, for as long as nothing has written to it.

    That spares a build with nothing to do the seconds that opening Dagster takes. There is none
    for a history that is kept elsewhere, as on Postgres.
    """

    def __init__(self, data: DataFolder, recipe: str) -> None:
        self._home = data.dagster_home
        self._path = self._home / "receipts" / recipe

    def _content(self, versions: str) -> bytes | None:
        settings, events = self._home / SETTINGS_FILE, self._home / "history" / "runs" / "index.db"
        try:
            if _has_own_storage(self._home):
                return None
            stamps = [stamp(settings.stat()), stamp(events.stat()), _log_stamp(events)]
        except (FileNotFoundError, yaml.YAMLError):
            return None
        return fingerprint(versions, stamps).encode()

    def holds(self, versions: str) -> bool:
        return self._path.exists() and self._path.read_bytes() == self._content(versions)

    def write(self, versions: str) -> None:
        if content := self._content(versions):
            write_file(self._path, content)


def _log_stamp(database: Path) -> str | None:
    """SQLite's write-ahead log comes and goes with readers, and is empty until someone writes."""
    with suppress(FileNotFoundError):
        if (status := database.with_name(f"{database.name}-wal").stat()).st_size:
            return stamp(status)
    return None
