"""Tables that are folders of files: hive's partition keys, and Delta's log."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.schemas.documents import TEXT
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.rows import cells

DELTA_LOG = "_delta_log"


def delta_refusal(table: object) -> DataError:
    return DataError(
        f"{table} is a Delta table. Its folder also holds rows that were deleted or replaced, and "
        "only its log tells which. Export it to Parquet, as with deltalake or Spark, and read that."
    )


def require_no_delta(taken: Iterable[str], listed: Iterable[str]) -> None:
    """Refuses where one of the `taken` paths lies beside or in a log that is `listed`."""
    log = f"/{DELTA_LOG}/"
    tables = {f"/{path}".partition(log)[0] for path in listed if log in f"/{path}"}
    for table in sorted(tables):
        if any(f"/{path}".startswith(f"{table}/") for path in taken):
            raise delta_refusal(table[1:] or "The top folder")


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
