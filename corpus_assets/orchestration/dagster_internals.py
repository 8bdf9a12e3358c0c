"""All that we use of Dagster beyond its public interface. Its minor version is pinned for this.

`test_dagster_internals.py` fails when Dagster changes any of it.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage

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
