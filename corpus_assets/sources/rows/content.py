"""What a row says: a text, the turns of a chat, or the two sides of a pair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.rows import Call, RowOptions, Sides, Turn
from corpus_assets.schemas.documents import SEGMENT, TEXT, is_blank, join_segments
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.rows import cells, chats
from corpus_assets.sources.rows.calls import call_on_rows, place_of
from corpus_assets.sources.rows.chat_turn import BadChat
from corpus_assets.sources.rows.side_columns import Beside, read_beside, unpadded
from corpus_assets.sources.rows.templates import fill, template_columns

MEDIA = "chat.media"
MEDIA_WARNING = (
    f"Chats that hold more than text, such as images, were set aside as {MEDIA}. To keep their "
    'text, set "media: strip".'
)


@dataclass
class Content:
    columns: dict[str, pa.Array] = field(default_factory=dict)  # of a document
    faults: dict[int, tuple[str, str]] = field(default_factory=dict)  # by row: reason and detail
    warnings: list[str] = field(default_factory=list)


def content_columns(options: RowOptions) -> dict[str, str]:
    """The columns that the content is made of, each with the option that names it."""
    if options.parallel:
        return dict.fromkeys((options.parallel.source, options.parallel.target), "parallel")
    option, given = ("messages", options.messages) if options.messages else ("text", options.text)
    if isinstance(given, Call):
        named = given.columns or [cells.WHOLE_ROW]
    elif isinstance(given, str):
        named = template_columns(given) if option == "text" and "{" in given else [given]
    else:
        named = []
        for turn in given:
            if isinstance(turn, str):
                named.append(turn)
            else:
                named += template_columns(turn.content) + template_columns(turn.role)
    others = {getattr(options, key): key for key in ("speakers", "tools") if getattr(options, key)}
    return dict.fromkeys(named, option) | others


def read_content(rows: Rows, options: RowOptions) -> Content:
    content = Content()
    if options.parallel:
        _pairs(rows.table, options.parallel, content)
    elif options.messages:
        _chats(rows, options, content)
    elif isinstance(options.text, Call):
        texts = call_on_rows(rows, options.text, (str,))
        content.columns["text"] = cells.text_array(texts)
    elif "{" in options.text:
        content.columns["text"] = fill(options.text, rows.table, content.faults)
    else:
        content.columns["text"] = _text(rows.table, options.text, content)
    if "segments" in content.columns:
        tools = content.columns.get("tools", pa.nulls(len(rows.table), TEXT))
        content.columns["text"] = join_segments(content.columns["segments"], tools)
    return content


def _text(table: pa.Table, column: str, content: Content) -> pa.Array:
    detail = (
        f'"{column}" is a list or an object, not text. Reach inside it with a dot, '
        'or for a chat use "messages"'
    )
    for row in pc.indices_nonzero(cells.is_nested(table[column])).to_pylist():
        content.faults[row] = ("bad_row.type", detail)
    return cells.as_text(table[column])


def _pairs(table: pa.Table, sides: Sides, content: Content) -> None:
    source, target = (_text(table, name, content) for name in (sides.source, sides.target))
    count = table.num_rows
    order = np.arange(2 * count).reshape(2, count).T.reshape(-1)
    roles = pa.array(["source", "target"], TEXT).take(np.tile([0, 1], count))
    texts = pa.concat_arrays([source, target]).take(order)
    nothing = pa.nulls(2 * count, TEXT)
    flat = pa.StructArray.from_arrays([roles, nothing, texts, nothing], fields=list(SEGMENT))
    content.columns["segments"] = pa.LargeListArray.from_arrays(np.arange(count + 1) * 2, flat)
    for name, side in (("target", target), ("source", source)):
        for row in pc.indices_nonzero(is_blank(side)).to_pylist():
            if content.faults.get(row, ("empty",))[0] == "empty":
                content.faults[row] = ("empty", f"the {name} is blank")


def _chats(rows: Rows, options: RowOptions, content: Content) -> None:
    table, besides = rows.table, read_beside(rows.table, options)
    speakers = cells.as_values(table[options.speakers]) if options.speakers else None
    tools = unpadded(table[options.tools]) if options.tools else [each.tools for each in besides]
    named = options.messages if isinstance(options.messages, list) else [options.messages or ""]
    columns = [each if isinstance(each, str) else "messages" for each in named]
    is_padded = any(cells.is_padded(table[each]) for each in named if isinstance(each, str))
    reader = chats.ChatReader(options.roles, is_padded)
    segments: list[chats.Segment] = []
    offsets, given, first_unknown = [0], list[str | None](), None
    for row, parts in enumerate(zip(*_stretches(rows, named, content), strict=True)):
        chat, variables = None, {}
        try:
            turns = [turn for each in map(chats.as_turns, parts, columns) for turn in each]
            if speakers is not None and turns:
                turns = chats.with_speakers(turns, speakers[row])
            variables = besides[row].variables()
            definitions = chats.to_tools(variables.pop("tools", None) or tools[row])
            chat = reader.read(turns)
        except BadChat as error:
            content.faults.setdefault(row, (error.reason, str(error)))
        if chat and options.is_trained_on:
            _judge(chat, besides[row], rows, row, options, content)
        if reader.unknown and first_unknown is None:
            first_unknown = row
        if chat and variables:
            chat.given[0]["variables"] = variables
        segments += chat.segments if chat else []
        offsets.append(len(segments))
        given.append(cells.to_json(chat.given).decode() if chat and any(chat.given) else None)
        tools[row] = definitions if chat else None
    if first_unknown is not None and options.is_trained_on:
        message = f"{place_of(rows, first_unknown)}: {chats.unknown_roles(reader.unknown)}"
        raise DataError(message, "messages")
    fields = [cells.text_array([each[name] for each in segments]) for name in SEGMENT.names]
    flat = pa.StructArray.from_arrays(fields, fields=list(SEGMENT))
    content.columns["segments"] = pa.LargeListArray.from_arrays(offsets, flat)
    content.columns |= {"tools": cells.text_array(tools), "given": cells.text_array(given)}
    content.warnings += sorted(reader.warnings)
    content.warnings += [MEDIA_WARNING] * any(why == MEDIA for why, _ in content.faults.values())


def _judge(
    chat: chats.Chat, beside: Beside, rows: Rows, row: int, options: RowOptions, content: Content
) -> None:
    """Set a chat aside, or stop, where its turns are not all that its row says."""
    if options.media != "strip" and (media := chat.media | beside.media):
        content.faults.setdefault(row, (MEDIA, f"it holds {', '.join(sorted(media))}"))
    elif doubt := beside.doubt(any(each["role"] == "system" for each in chat.segments)):
        raise DataError(f"{place_of(rows, row)} {doubt}", "messages")


def _stretches(
    rows: Rows, named: Sequence[Call | Turn | str], content: Content
) -> Iterator[list[Any]]:
    """For each entry of `messages`, the turns that it gives in every row."""
    for entry in named:
        if isinstance(entry, Call):
            yield call_on_rows(rows, entry, (list, tuple))
        elif isinstance(entry, str):
            yield cells.as_values(rows.table[entry])
        else:
            roles, texts = (
                fill(template, rows.table, content.faults).to_pylist()
                for template in (entry.role, entry.content)
            )
            yield [chats.templated(role, text) for role, text in zip(roles, texts, strict=True)]
