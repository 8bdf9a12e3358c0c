"""Files for the stand-in Hub, and what a build read of them."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq


def parquet(rows, group=None, **options):
    rows = [{"text": row} if isinstance(row, str) else row for row in rows]
    pq.write_table(pa.Table.from_pylist(rows), out := io.BytesIO(), group, **options)
    return out.getvalue()


def jsonl(rows):
    rows = [{"text": row} if isinstance(row, str) else row for row in rows]
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def read(shop, source, piece_bytes=None, **options):
    """The texts of a source, in order of file and record."""
    shop.recipe({"s": source}, packs={"main": {"seq_len": 64, "format": "parquet"}}, **options)
    shop.build(piece_bytes, assets=["source/s"])
    return shop.texts("source/s")
