"""All that we use of Dagster beyond its public interface. Its minor version is pinned for this.

`test_dagster_internals.py` fails when Dagster changes any of it.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.events import AssetMaterializationPlannedData
from dagster._core.storage.asset_check_execution_record import (
    COMPLETED_ASSET_CHECK_EXECUTION_RECORD_STATUSES as EVALUATED,
)
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster_shared.record import replace

from corpus_assets.orchestration.new_databases import flushed_once

ASSET_JOB = "__ASSET_JOB"  # what Dagster runs a selection of assets as
BUSY_SECONDS = 60
LOG_PAGES = 16_000  # of 4 kB, between flushes: SQLite's own 1,000 hold only some fifty events
NO_COMPUTE_LOGS = "dagster._core.storage.noop_compute_log_manager"
BACKFILL = "dagster/backfill"
FIRST_SHARD = "dagster/asset_partition_range_start"
LAST_SHARD = "dagster/asset_partition_range_end"
DATA_VERSION = "dagster/data_version"
CODE_VERSION = "dagster/code_version"
USER_PROVIDED = "dagster/data_version_is_user_provided"
INPUT_POINTER = "dagster/input_event_pointer"
INPUT_VERSION = "dagster/input_data_version"

add_run_tags = dg.DagsterInstance.add_run_tags
dispose = dg.DagsterInstance.dispose
instance_in = dg.DagsterInstance.from_config
latest_by_partition = dg.DagsterInstance.get_latest_storage_id_by_partition
report_run_canceled = dg.DagsterInstance.report_run_canceled
report_run_canceling = dg.DagsterInstance.report_run_canceling
report_run_failed = dg.DagsterInstance.report_run_failed
resolve_job = dg.Definitions.resolve_job_def


def config_of(context: dg.AssetExecutionContext) -> Any:
    return context.op_execution_context.op_config


def report_planned(context: dg.AssetExecutionContext, key: dg.AssetKey, shard: str | None) -> None:
    """Add a partition to the run's plan, so that it shows as failed when the run fails."""
    event = dg.DagsterEvent.build_asset_materialization_planned_event(
        context.job_name, context.op_def.name, AssetMaterializationPlannedData(key, shard)
    )
    context.instance.report_dagster_event(event, context.run.run_id, logging.DEBUG)


def shown_verdicts(
    instance: dg.DagsterInstance, checks: list[dg.AssetCheckKey]
) -> dict[dg.AssetCheckKey, dg.AssetCheckEvaluation]:
    """Return the verdicts that the lineage shows: none from before an asset's last change."""
    latest, shown = _materializations(instance, checks), {}
    for key, record in instance.event_log_storage.get_latest_asset_check_execution_by_key(
        checks
    ).items():
        if record.status in EVALUATED and (verdict := record.evaluation):
            made, target = latest.get(key.asset_key), verdict.target_materialization_data
            if (
                made is None
                or made.run_id == record.run_id
                or (target and target.storage_id == made.storage_id)
                or (not target and made.timestamp < record.create_timestamp)
            ):
                shown[key] = verdict
    return shown


def report_verdict(instance: dg.DagsterInstance, verdict: dg.AssetCheckEvaluation) -> None:
    """Report it outside any run, as being about its asset's last materialization."""
    made = _materializations(instance, [verdict.asset_check_key]).get(verdict.asset_key)
    target = made and AssetCheckEvaluationTargetMaterializationData(
        storage_id=made.storage_id, run_id=made.run_id, timestamp=made.timestamp
    )
    instance.report_runless_asset_event(replace(verdict, target_materialization_data=target))


def restore_verdicts(
    instance: dg.DagsterInstance, checks: list[dg.AssetCheckKey], ending: str | None = None
) -> None:
    """Repeat the last verdict of each check that a run planned and never reached.

    Dagster would show it as failed. The run must have ended, or be the one that is `ending`.
    """
    storage = instance.event_log_storage
    for key, record in storage.get_latest_asset_check_execution_by_key(checks).items():
        run = None if record.status in EVALUATED else instance.get_run_by_id(record.run_id)
        if run and (run.is_finished or run.run_id == ending):
            for last in storage.get_asset_check_execution_history(key, 1, status=EVALUATED):
                assert last.evaluation is not None
                report_verdict(instance, last.evaluation)


def _materializations(
    instance: dg.DagsterInstance, checks: Iterable[dg.AssetCheckKey]
) -> dict[dg.AssetKey, dg.EventLogRecord | None]:
    records = instance.get_asset_records(list({check.asset_key for check in checks}))
    return {r.asset_entry.asset_key: r.asset_entry.last_materialization_record for r in records}


class KeptConnections(SqliteEventLogStorage):
    """Dagster's event log, less a new engine and connection for each statement.

    It stores the same, in the same files. Only the instance that `corpus build` opens has it.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._kept: dict[str, sqlalchemy.Connection] = {}
        self._columns: dict[str, bool] = {}
        self._turn, self._has_table = Lock(), cache(super().has_table)
        super().__init__(*arguments, **options)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "KeptConnections":
        return cls(inst_data=inst_data, **config_value)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        with self._turn:
            if shard not in self._kept:
                path = Path(self.path_for_shard(shard))
                making = nullcontext() if path.exists() else flushed_once(path)
                with making, super()._connect(shard):  # creates the tables
                    pass
                options = {"timeout": BUSY_SECONDS, "check_same_thread": False}
                self._kept[shard] = connection = sqlalchemy.create_engine(
                    self.conn_string_for_shard(shard),
                    poolclass=sqlalchemy.NullPool,
                    connect_args=options,
                ).connect()
                # A power cut may then lose the last events, which the next build reports again.
                connection.exec_driver_sql("PRAGMA synchronous=NORMAL")
                connection.exec_driver_sql(f"PRAGMA wal_autocheckpoint={LOG_PAGES}")
                connection.commit()
            with self._kept[shard].begin():
                yield self._kept[shard]

    def has_table(self, table_name: str) -> bool:
        return self._has_table(table_name)

    def _has_asset_key_col_on_connection(self, conn: Any, column_name: str) -> bool:
        if column_name not in self._columns:
            self._columns[column_name] = super()._has_asset_key_col_on_connection(conn, column_name)
        return self._columns[column_name]

    def dispose(self) -> None:
        while self._kept:
            self._kept.popitem()[1].close()
        super().dispose()
