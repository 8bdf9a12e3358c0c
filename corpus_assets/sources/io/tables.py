"""Tables that are folders of files: hive's partition keys, and formats that keep a log."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import PurePosixPath

import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.schemas.documents import TEXT
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.rows import cells

# Each format's folder of bookkeeping, and how a name in it begins.
LOGS = {
    "a Delta": ("_delta_log", ""),
    "a Hudi": (".hoodie", ""),
    "an Iceberg": ("metadata", r"(?:v\d+|\d+-[0-9a-f-]{36})(?:\.gz)?\.metadata\.json"),
    "a Paimon": ("snapshot", r"snapshot-\d+$"),
    "a Lance": ("_versions", r"\d+\.manifest$"),
}
_SIGNS = {what: f"{re.escape(folder)}/{start}" for what, (folder, start) in LOGS.items()}
_SIGNS["a DuckLake"] = r"ducklake-[0-9a-f-]{36}(?:-delete)?\.parquet$"
_ANY_SIGN = re.compile(f"/(?:{'|'.join(f'({sign})' for sign in _SIGNS.values())})")
_WRITTEN = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[^/]*\.parquet$")


def require_no_table(taken: Collection[str], listed: Iterable[str]) -> None:
    """Refuse where one of the `taken` paths lies in a table whose log is `listed`."""
    signs = filter(None, (_ANY_SIGN.search(f"/{path}") for path in listed))
    tables = {
        sign.string[: sign.start()]: list(_SIGNS)[(sign.lastindex or 0) - 1] for sign in signs
    }
    for table, what in sorted(tables.items()):
        if any(f"/{path}".startswith(f"{table}/") for path in taken):
            raise DataError(
                f"{table[1:] or 'The top folder'} is {what} table. Its files also hold rows that "
                "were deleted or replaced, and only its log tells which. Export it to Parquet, as "
                "with Spark or DuckDB, and read that."
            )


def logs_above(folder: str, taken: Iterable[str]) -> list[str]:
    """Return where to look for a log that a remote listing of `folder` cannot show.

    Every such format puts a UUID in its files' names, so other files cost no request.
    """
    above = PurePosixPath(folder).parents if any(map(_WRITTEN.search, taken)) else ()
    return [str(parent / log) for parent in above for log, _ in LOGS.values()]


def partition_keys(file: str, columns: Iterable[str]) -> dict[str, str | None]:
    """The columns that a folder of the file gives a value, as `lang=de/` does."""
    if "=" not in file:
        return {}
    folders = {name.partition("=")[0]: name for name in PurePosixPath(file).parent.parts}
    names = [name for name, folder in folders.items() if name != folder]
    keys = {column: key for column in columns if (key := cells.fitting(column, names))}
    if not keys:
        return {}
    from pyarrow import dataset

    layout = dataset.HivePartitioning(pa.schema([(key, TEXT) for key in set(keys.values())]))
    path = "/".join([*(folders[key] for key in layout.schema.names), ""])
    try:
        values = dataset.get_partition_keys(layout.parse(path))
    except pa.ArrowInvalid as error:
        raise DataError(f"{file} has a partition key that cannot be read: {error}.") from None
    return {column: values.get(key) for column, key in keys.items()}


def with_keys(rows: Rows, keys: dict[str, str | None]) -> Rows:
    """A row's own value comes first, where its file has the column too."""
    table = rows.table
    for name, value in keys.items():
        if (own := table[name]).null_count == len(own):
            filled = pa.repeat(pa.scalar(value, TEXT), len(own))
        elif own.null_count and value is not None:
            filled = cells.from_values([value if v is None else v for v in cells.as_values(own)])
        else:
            continue
        table = table.set_column(table.column_names.index(name), name, filled)
    return replace(rows, table=table)
