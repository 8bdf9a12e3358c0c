"""The texts of a shard's plan, in its order, for a pack that holds no ids.

A pool can only be read a part at a time, and a shard draws on every part. So each part is read
once, its texts are dealt into batches in a scratch file, and each batch is then put in order.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.packing.placement import Stretches, groups
from corpus_assets.schemas.documents import DOCUMENTS, DOCUMENTS_FILE, TEXT
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import read_index

BATCH_TOKENS = 1 << 23


def gather_texts(
    stretches: Stretches, parts: list[tuple[str, Path, Path]], segments: bool, scratch: Path
) -> Iterator[pa.Table]:
    """`parts` gives each part's source, encoding and pool."""
    carried = ["meta", "segments", "tools", "given"] if segments else ["meta"]
    fields = [("text", TEXT), ("source", TEXT), ("doc_id", TEXT), *map(DOCUMENTS.field, carried)]
    schema = pa.schema([*fields, ("place", pa.int64())])
    dealt: dict[int, list[int]] = defaultdict(list)
    with tempfile.TemporaryFile(dir=scratch) as file:
        with pa.ipc.new_file(file, schema) as writer:
            written = 0
            for part, at in groups(stretches["part"]):
                source, encoding, pool = parts[part]
                index = read_index(encoding).take(stretches["sequence"][at])
                documents = read_table(pool / DOCUMENTS_FILE, ["text", *carried])
                columns = [_texts(documents, index), pa.repeat(source, len(at)), index["doc_id"]]
                columns += [*documents.select(carried).take(index["row"]).columns, at]
                table = pa.table(columns, schema.names).cast(schema)
                for batch, rows in groups(stretches["start"][at] // BATCH_TOKENS):
                    for piece in table.take(rows).to_batches():
                        writer.write_batch(piece)
                        dealt[batch].append(written)
                        written += 1
        reader = pa.ipc.open_file(file)
        for batch in sorted(dealt):
            table = pa.Table.from_batches(map(reader.get_batch, dealt[batch]))
            yield table.drop_columns("place").take(np.argsort(table["place"].to_numpy()))


def _texts(documents: pa.Table, index: pa.Table) -> pa.Array:
    """Each sequence's text: its whole document's, or its passage of that."""
    texts = documents["text"].combine_chunks().cast(TEXT)
    if index["text_start"].null_count == len(index):
        return texts.take(index["row"])
    _, offsets, content = texts.buffers()
    rows = index["row"].to_numpy()
    starts = np.frombuffer(offsets, np.int64)[texts.offset + rows]
    stops = pc.coalesce(index["text_stop"], pc.binary_length(texts).take(rows)).to_numpy()
    firsts = pc.fill_null(index["text_start"], 0).to_numpy()
    places = zip((starts + firsts).tolist(), (starts + stops).tolist(), strict=True)
    return pa.array([content[start:stop].to_pybytes() for start, stop in places], TEXT)
