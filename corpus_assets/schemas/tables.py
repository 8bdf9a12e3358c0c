"""How tables are written to and read from the store."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_REPETITIVE = ["file", "source", "split", "reason", "group"]


def write_table(table: pa.Table, path: Path) -> None:
    """Parquet whose bytes depend on the rows alone, not on how they were batched."""
    with table_writer(table.schema, path) as writer:
        writer.write_table(table.combine_chunks())


def table_writer(schema: pa.Schema, path: Path) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=[name for name in _REPETITIVE if name in schema.names],
        write_statistics=False,
    )


def read_table(path: Path | pa.NativeFile, columns: Sequence[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read(columns=columns, use_threads=False)


def fill_table(schema: pa.Schema, columns: Mapping[str, Any]) -> pa.Table:
    """A table of `schema` from arrays or lists. Columns that are not given are null."""
    rows = len(next(iter(columns.values()))) if columns else 0
    arrays = [columns[f.name] if f.name in columns else pa.nulls(rows, f.type) for f in schema]
    return pa.Table.from_arrays(arrays, schema=schema)


def count_values(column: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    counted = pc.value_counts(column).to_pylist()
    return dict(sorted((entry["values"], entry["counts"]) for entry in counted))


def add_counts(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(sorted(total.items()))
