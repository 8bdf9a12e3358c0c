"""Spans: the table beside each shard that says which document lies where.

A span is an unbroken stretch of one document. Ids that no span covers are padding.
"""

import pyarrow as pa

SPANS = pa.schema(
    [
        ("start", pa.int64()),  # in the shard's ids, counted flat; rising
        ("length", pa.int64()),
        ("source", pa.string()),
        ("doc_id", pa.string()),
        ("origin", pa.string()),
        ("offset", pa.int64()),  # of the stretch in its document
        ("epoch", pa.int32()),
        ("hash", pa.uint64()),  # of its whole document, as cleaned
        ("hash_as_read", pa.uint64()),  # null where no step edited the document
    ]
)

HASHES = ["hash", "hash_as_read"]  # the first release's packs lack them
PLACES = [name for name in SPANS.names if name not in HASHES]
