"""Edits of a batch's columns, for steps that change documents."""

import json
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.schemas.chats import (
    ARGUMENTS,
    REASONING,
    TOOLS,
    EditString,
    edit_extra,
    edit_tools,
)
from corpus_assets.schemas.documents import SEGMENT, TEXT, join_segments

if TYPE_CHECKING:
    import polars as pl

Edit = Callable[[pa.Array], pa.Array]

# What an edit reaches in a chat, beside the words of its turns.
PROSE = (REASONING,)
ALL_STRINGS = (REASONING, ARGUMENTS, TOOLS)


class Asides(NamedTuple):
    """Strings of a batch's reasoning, calls and tool definitions."""

    rows: list[int]
    kinds: list[str]
    texts: list[str]


def with_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, values)


def rewrite(documents: pa.Table, edit: Edit, reach: Collection[str] = PROSE) -> pa.Table:
    """Apply an edit of strings to each document: segment by segment where it has segments."""
    if documents["segments"].null_count == documents.num_rows:
        return with_column(documents, "text", edit(documents["text"].combine_chunks()).cast(TEXT))
    plain = pc.if_else(documents["segments"].is_valid(), "", documents["text"]).combine_chunks()
    documents = edit_turns(with_column(documents, "text", edit(plain).cast(TEXT)), text=edit)
    if reach and (texts := find_asides(documents, reach).texts):
        documents = with_asides(documents, reach, edit(pa.array(texts, TEXT)).to_pylist())
    return rejoin(documents)


def rewrite_with(
    documents: pa.Table,
    edit: Callable[["pl.Series"], "pl.Series"],
    reach: Collection[str] = PROSE,
) -> pa.Table:
    """Edit each text, or each of its turns, with polars."""
    import polars as pl

    return rewrite(documents, lambda texts: edit(pl.Series(texts)).rechunk().to_arrow(), reach)


def rejoin(documents: pa.Table) -> pa.Table:
    """With the `text` that the segments and tools now give."""
    if documents["segments"].null_count == documents.num_rows:
        return documents
    segments, tools = (documents[name].combine_chunks() for name in ("segments", "tools"))
    return with_column(
        documents, "text", pc.coalesce(join_segments(segments, tools), documents["text"])
    )


def keep_seams(before: pa.Table, after: pa.Table) -> pa.Table:
    """Put back the white space that an edit took from the end of a prompt or an answer's start.

    Only where they are strings: a trainer joins those as they stand, so that is inside a text.
    """
    turns, nothing = before["segments"].combine_chunks().flatten(), pa.scalar("", TEXT)
    roles, old = turns.field("role"), turns.field("text")
    is_prompt, is_turn = pc.equal(roles, "prompt"), pc.match_substring(roles, ".")
    if pc.all(is_turn).as_py():
        return after

    def restore(texts: pa.Array) -> pa.Array:
        def lost(pattern: str, applies: pa.Array) -> pa.Array:
            was, now = (pc.extract_regex(each, pattern).field(0) for each in (old, texts))
            return pc.if_else(pc.and_(applies, pc.equal(now, "")), was, nothing).fill_null("")

        start = lost(r"^(?P<space>\s*)", pc.invert(pc.or_(is_prompt, is_turn)))
        end = lost(r"(?P<space>\s*)$", is_prompt)
        return pc.binary_join_element_wise(start, texts, end, nothing)

    return rejoin(edit_turns(after, text=restore))


def find_asides(documents: pa.Table, reach: Collection[str]) -> Asides:
    found = Asides([], [], [])

    def note(row: int, kind: str, text: str) -> str:
        found.rows.append(row)
        found.kinds.append(kind)
        found.texts.append(text)
        return text

    _edit_asides(documents, reach, note)
    return found


def with_asides(documents: pa.Table, reach: Collection[str], texts: list[str]) -> pa.Table:
    """Put `texts` in place of those that `find_asides` gave. The `text` column is left as it is."""
    edited = iter(texts)
    return _edit_asides(documents, reach, lambda row, kind, text: next(edited))


def _edit_asides(
    documents: pa.Table, reach: Collection[str], edit: Callable[[int, str, str], str]
) -> pa.Table:
    def edit_json(
        values: pa.Array, rows: npt.NDArray[np.int64], walk: Callable[[Any, EditString], Any]
    ) -> pa.Array:
        owners = iter(rows[np.asarray(values.is_valid())].tolist())

        def edit_one(written: str) -> str:
            row, value = next(owners), json.loads(written)
            new = walk(value, lambda kind, text: edit(row, kind, text) if kind in reach else text)
            if new == value:
                return written
            return json.dumps(new, ensure_ascii=False, separators=(",", ":"))

        return edit_where(values, np.asarray(values.is_valid()), edit_one)

    rows = np.arange(documents.num_rows)
    owners = np.repeat(rows, turn_counts(documents["segments"]))
    documents = edit_turns(documents, extra=lambda extras: edit_json(extras, owners, edit_extra))
    if TOOLS not in reach:
        return documents
    tools = edit_json(documents["tools"].combine_chunks(), rows, edit_tools)
    return with_column(documents, "tools", tools)


def edit_where(
    texts: pa.Array, chosen: npt.NDArray[np.bool_], edit: Callable[[str], str]
) -> pa.Array:
    """Pass the chosen texts through Python, one by one."""
    if not chosen.any():
        return texts
    mask = pa.array(chosen)
    edited = pa.array(map(edit, texts.filter(mask).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, mask, edited)


def edit_turns(documents: pa.Table, **edits: Edit) -> pa.Table:
    """Edit fields of the segments. The documents' `text` is left as it is."""
    segments = documents["segments"].combine_chunks()
    if segments.null_count == len(segments):
        return documents
    flat = segments.flatten()
    fields = {field.name: flat.field(field.name) for field in SEGMENT}
    fields |= {name: edit(fields[name]).cast(TEXT) for name, edit in edits.items()}
    turns = pa.StructArray.from_arrays(list(fields.values()), fields=list(SEGMENT))
    offsets = pa.array(np.append(0, np.cumsum(turn_counts(segments))))
    edited = pa.LargeListArray.from_arrays(offsets, turns, mask=segments.is_null())
    return with_column(documents, "segments", edited)


def turn_counts(segments: pa.Array) -> npt.NDArray[np.int64]:
    return np.asarray(pc.fill_null(pc.list_value_length(segments), 0), np.int64)
