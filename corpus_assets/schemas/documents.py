"""A document: text, with optional segments. Sources and pools both hold this schema.

Segments are the turns of a chat or the two sides of a pair (roles `source` and `target`). Where a
document has them, its `text` is their texts joined by a blank line: cleaning and deduplication
look at `text`, and tokenization at the segments.
"""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.schemas.tables import count_values, write_table

DOCUMENTS_FILE = "documents.parquet"
DROPPED_FILE = "dropped.parquet"  # only where something was dropped

MAX_DOCUMENT_BYTES = 64_000_000
SEGMENT_JOINER = "\n\n"
TEXT = pa.large_string()

SEGMENT = pa.struct(
    [
        ("role", TEXT),  # system, user, assistant, tool; or source, target
        ("name", TEXT),  # a named speaker
        ("text", TEXT),
        ("extra", TEXT),  # a turn's other fields (tool calls, say), as a JSON object
    ]
)

DOCUMENTS = pa.schema(
    [
        ("file", TEXT),  # relative
        ("record", pa.int64()),  # line or row in the file, from 1; 0 where it is the whole file
        ("doc_id", TEXT),
        ("text", TEXT),
        ("segments", pa.large_list(SEGMENT)),
        ("tools", TEXT),  # a chat's tools, as JSON
        ("group", TEXT),  # one group never lies on both sides of a split
        ("path", TEXT),  # a code file's path
        ("meta", TEXT),  # the columns carried along, as a JSON object
    ]
)

DROPPED = pa.schema(
    [
        ("file", TEXT),
        ("record", pa.int64()),
        ("doc_id", TEXT),
        ("text", TEXT),  # null where the row could not be read, and for most of a pool's
        ("reason", TEXT),  # as in the ledger
        ("detail", TEXT),
        ("value", pa.float64()),  # what the rule measured
        ("threshold", pa.float64()),
    ]
)


def origins(file: pa.Array, record: pa.Array) -> pa.Array:
    """`file:record`, or the file alone where it is one document. Unique within a source."""
    file = file.cast(TEXT)
    joined = pc.binary_join_element_wise(file, record.cast(TEXT), pa.scalar(":", TEXT))
    return pc.if_else(pc.equal(record, 0), file, joined)


def text_bytes(documents: pa.Table) -> int:
    return int(pc.sum(pc.binary_length(documents["text"])).as_py() or 0)


def is_blank(texts: pa.Array) -> pa.Array:
    blank = pc.or_(pc.equal(pc.binary_length(texts), 0), pc.utf8_is_space(texts))
    return pc.fill_null(blank, True)


def join_segments(segments: pa.Array) -> pa.Array:
    """The `text` of documents that have segments; null for the others."""
    texts = pc.fill_null(segments.values.field("text"), "")
    lists = pa.LargeListArray.from_arrays(segments.offsets, texts)
    joined = pc.binary_join(lists, pa.scalar(SEGMENT_JOINER, TEXT))
    return pc.if_else(segments.is_valid(), joined, pa.scalar(None, TEXT))


def rewrite(documents: pa.Table, edit: Callable[[pa.Array], pa.Array]) -> pa.Table:
    """Apply an edit of strings to each document: segment by segment where it has segments."""
    segments = documents["segments"].combine_chunks()
    texts = documents["text"].combine_chunks()
    if segments.null_count < len(segments):
        lengths = pc.fill_null(pc.list_value_length(segments), 0)
        offsets = pa.concat_arrays([pa.array([0], pa.int64()), pc.cumulative_sum(lengths)])
        flat = segments.flatten()
        fields = {field.name: flat.field(field.name) for field in SEGMENT}
        fields["text"] = edit(fields["text"]).cast(TEXT)
        edited = pa.StructArray.from_arrays(list(fields.values()), fields=list(SEGMENT))
        segments = pa.LargeListArray.from_arrays(offsets, edited, mask=segments.is_null())
        plain = edit(pc.if_else(segments.is_valid(), "", texts)).cast(TEXT)
        texts = pc.coalesce(join_segments(segments), plain)
        documents = _with_column(documents, "segments", segments)
    else:
        texts = edit(texts).cast(TEXT)
    return _with_column(documents, "text", texts)


def _with_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, values)


def write_dropped(dropped: list[pa.Table], folder: Path) -> dict[str, int]:
    """Store what a stage dropped, and count it by reason."""
    table = pa.concat_tables([DROPPED.empty_table(), *dropped])
    if table.num_rows:
        write_table(table, folder / DROPPED_FILE)
    return count_values(table["reason"])
