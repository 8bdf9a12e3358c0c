"""Dagster commits each table and index that it creates, and SQLite then waits for the disk."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Pool, event

from corpus_assets.store.atomic import sync


@contextmanager
def flushed_once(place: Path) -> Iterator[None]:
    """Around the making of a database, or a folder of them, that holds nothing yet."""
    place, made = place.resolve(), set[Path]()

    def on_connect(connection: object, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            file = Path(connection.execute("PRAGMA database_list").fetchone()[2])
            if file.is_relative_to(place):
                connection.execute("PRAGMA synchronous=OFF")
                made.add(file)

    event.listen(Pool, "connect", on_connect)
    try:
        yield
    finally:
        event.remove(Pool, "connect", on_connect)
    for path in (*made, *{file.parent for file in made}):
        sync(path)
