"""A document: text, with optional segments. Sources and pools both hold this schema.

Segments are the turns of a chat, the two sides of a pair (roles `source` and `target`), or a prompt
and its answers (see `prompts.py`). Where a document has them, its `text` is all that they hold,
joined by blank lines: a chat's tool definitions, reasoning and calls too. Cleaning and
deduplication look at `text`, and tokenization at the segments.
"""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.packs.tokenizer import SEGMENT_JOINER
from corpus_assets.schemas.chats import spelt_out, whole_turn
from corpus_assets.schemas.tables import count_values, write_table

DOCUMENTS_FILE = "documents.parquet"
DROPPED_FILE = "dropped.parquet"  # only where something was dropped

MAX_DOCUMENT_BYTES = 64_000_000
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
        ("given", TEXT),  # JSON of how a chat's messages came, where the segments do not say it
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


def join_segments(segments: pa.Array, tools: pa.Array) -> pa.Array:
    """The `text` of documents that have segments; null for the others."""
    texts, extras = pc.fill_null(segments.values.field("text"), ""), segments.values.field("extra")
    if extras.null_count < len(extras):
        has_more = extras.is_valid()
        turns = zip(texts.filter(has_more).to_pylist(), extras.drop_null().to_pylist(), strict=True)
        whole = [whole_turn(words, json.loads(extra)) for words, extra in turns]
        texts = pc.replace_with_mask(texts, has_more, pa.array(whole, TEXT))
    joiner = pa.scalar(SEGMENT_JOINER, TEXT)
    joined = pc.binary_join(pa.LargeListArray.from_arrays(segments.offsets, texts), joiner)
    if tools.null_count < len(tools):
        spelt = [each and "\n".join(map(spelt_out, json.loads(each))) for each in tools.to_pylist()]
        with_tools = pc.binary_join_element_wise(pa.array(spelt, TEXT), joined, joiner)
        joined = pc.coalesce(with_tools, joined)
    return pc.if_else(segments.is_valid(), joined, pa.scalar(None, TEXT))


def write_dropped(dropped: list[pa.Table], folder: Path) -> dict[str, int]:
    """Store what a stage dropped, and count it by reason."""
    table = pa.concat_tables([DROPPED.empty_table(), *dropped])
    if table.num_rows:
        write_table(table, folder / DROPPED_FILE)
    return count_values(table["reason"])


SEGMENT_TEXTS = "segments.list.element.text"


def segment_texts(documents: pa.Table) -> pa.Array:
    """Each pair's source side and then its target."""
    return documents["segments"].combine_chunks().flatten().field("text")
