"""Ways to read a source in tests, and to write one file in every format."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.sources.io.detection import detect, prepared, read_rows
from corpus_assets.sources.reader import ReadOptions, Request
from corpus_assets.sources.rows.cells import as_values


def build_source(shop, source, piece_bytes=None):
    """Its documents, and the rows that it dropped."""
    # With no pack format in the way, a source may hold anything.
    shop.recipe({"s": source}, packs={"main": {"format": "parquet", "packing": "none"}})
    shop.build(piece_bytes, ["source/s"])
    return shop.stored("source/s"), shop.stored("source/s", "dropped.parquet")


def texts_of(shop, source, piece_bytes=None):
    documents, dropped = build_source(shop, source, piece_bytes)
    assert dropped == []
    return [document["text"] for document in documents]


def reasons(dropped):
    return [(row["record"], row["reason"]) for row in dropped]


def flatten(batches, columns):
    """Each record's values or its reason, in order."""
    found = []
    for rows in batches:
        values = zip(*(as_values(rows.table[column]) for column in columns), strict=True)
        found += zip(rows.records.tolist(), values, strict=True)
        found += [(reject.record, reject.reason) for reject in rows.rejects]
    return sorted(found, key=lambda entry: entry[0])


def read_bytes(content, name, columns=("text",), size=1 << 20, limit=10**8, **options):
    stream = io.BytesIO(content)
    layout = detect(stream, name, told := ReadOptions(**options))
    request = Request(name, columns, told.separator, size, limit, options=told)
    request, _ = prepared(request, layout.format)
    return flatten(read_rows(stream, layout, request), columns)


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def delimited(rows, **dialect):
    out = io.StringIO(newline="")
    writer = csv.DictWriter(out, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().encode()


def parquet(rows, group=7):
    sink = io.BytesIO()
    pq.write_table(rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows), sink, group)
    return sink.getvalue()


def arrow(rows, new=pa.ipc.new_stream):
    table, sink = pa.Table.from_pylist(rows), io.BytesIO()
    with new(sink, table.schema) as writer:
        writer.write_table(table, 9)
    return sink.getvalue()


WRITERS = {
    "jsonl": jsonl,
    "json": lambda rows: json.dumps(rows, ensure_ascii=False, indent=1).encode(),
    "csv": delimited,
    "tsv": lambda rows: delimited(rows, delimiter="\t"),
    "parquet": parquet,
    "arrow": arrow,
    "feather": lambda rows: arrow(rows, pa.ipc.new_file),
}
