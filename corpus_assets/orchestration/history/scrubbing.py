"""Takes quotations of forgotten documents out of Dagster's history, and leaves the rest as it is.

No asset reports a document's text. But an error may quote a row, and earlier releases stored
samples. Dagster cannot edit an event, so this goes to its SQLite files. It knows nothing of their
tables, except that a record is a JSON object.
"""

import json
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

from corpus_assets.errors import DataError
from corpus_assets.forgetting.quotations import Quotations
from corpus_assets.pipeline.project import Project

REMOVED = "(This quoted a document that has been forgotten.)"
BUSY_SECONDS = 60
ROWS_AT_ONCE = 2000


def scrub_history(project: Project, quotations: Quotations) -> None:
    home = project.data.dagster_home
    shutil.rmtree(home / "notes" / project.recipe.name, ignore_errors=True)  # the last error
    for path in sorted(home.rglob("*.db")):
        try:
            _scrub(path, quotations)
        except sqlite3.Error as error:
            raise DataError(
                f"{path} cannot be searched for the text: {error}. Stop `corpus ui`, and run this "
                f"again. If the history is damaged, delete {home}: no pack needs it."
            ) from error


def _scrub(path: Path, quotations: Quotations) -> None:
    with closing(sqlite3.connect(path, BUSY_SECONDS)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for (table,) in tables:
            for _, column, *_ in database.execute(f'PRAGMA table_info("{table}")').fetchall():
                _scrub_column(database, table, column, quotations)
        # What was overwritten or deleted lives on in free pages and in the write-ahead log.
        database.commit()
        database.execute("VACUUM")
        if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise sqlite3.OperationalError("another process is reading it")


def _scrub_column(
    database: sqlite3.Connection, table: str, column: str, quotations: Quotations
) -> None:
    select = (
        f"""SELECT rowid, "{column}" FROM "{table}" WHERE rowid > ? AND "{column}" LIKE '{{%'"""
    )
    last = -1
    while rows := database.execute(
        f"{select} ORDER BY rowid LIMIT {ROWS_AT_ONCE}", [last]
    ).fetchall():
        last, records = rows[-1][0], {}
        for number, content in rows:
            with suppress(ValueError):
                records[number] = json.loads(content)
        said: dict[str, str] = {}
        _with_messages(list(records.values()), partial(_note, said))
        if quoting := dict.fromkeys(compress(said, quotations.found_in(list(said))), REMOVED):
            said |= quoting
            for number, record in records.items():
                if (edited := _with_messages(record, said.__getitem__)) != record:
                    update = f'UPDATE "{table}" SET "{column}" = ? WHERE rowid = ?'
                    database.execute(update, [json.dumps(edited), number])


def _note(said: dict[str, str], message: str) -> str:
    return said.setdefault(message, message)


def _with_messages(value: Any, edit: Callable[[str], str]) -> Any:
    """Edit each string that has a space. The names by which Dagster finds things have none."""
    if isinstance(value, dict):
        return {key: _with_messages(each, edit) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_messages(each, edit) for each in value]
    return edit(value) if isinstance(value, str) and " " in value else value
