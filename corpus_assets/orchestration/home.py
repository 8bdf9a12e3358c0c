"""Dagster's home, inside the data folder: one history for `corpus build` and the UI."""

from pathlib import Path

import dagster as dg

from corpus_assets.store.atomic import write_file
from corpus_assets.store.data_folder import DataFolder

SETTINGS = b"""\
# Dagster's settings for this data folder. Written once, so your edits stay.
telemetry:
  enabled: false
# Capturing standard error would take the progress bars with it.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""


def prepare_home(data: DataFolder) -> Path:
    """Without a dagster.yaml in it, Dagster would throw the history away."""
    settings = data.dagster_home / "dagster.yaml"
    if not settings.exists():
        write_file(settings, SETTINGS)
    return data.dagster_home


def open_instance(data: DataFolder) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_config(str(prepare_home(data)))
