"""What a row says: a text, the turns of a chat, a prompt with its answers, or a pair's sides."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.rows import Call, RowOptions, Sides, Turn
from corpus_assets.schemas.documents import SEGMENT, TEXT, is_blank, join_segments
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.rows import cells, chats, prompts
from corpus_assets.sources.rows.calls import call_on_rows, place_of
from corpus_assets.sources.rows.chat_turn import BadChat
from corpus_assets.sources.rows.side_columns import Beside, entries_of, read_beside, unpadded
from corpus_assets.sources.rows.templates import Faults, fill, template_columns

MEDIA = "chat.media"
MEDIA_WARNING = (
    f"Chats that hold more than text, such as images, were set aside as {MEDIA}. To keep their "
    'text, set "media: strip".'
)


@dataclass
class Content:
    columns: dict[str, pa.Array] = field(default_factory=dict)  # of a document
    faults: Faults = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def content_columns(options: RowOptions) -> dict[str, str]:
    """The columns that the content is made of, each with the option that names it."""
    if options.parallel:
        return dict.fromkeys((options.parallel.source, options.parallel.target), "parallel")
    named: dict[str, str] = {}
    for option, given in options.content.items():
        for entry in entries_of(given):
            if isinstance(entry, Call):
                columns = entry.columns or [cells.WHOLE_ROW]
            elif isinstance(entry, Turn):
                columns = template_columns(entry.content) + template_columns(entry.role)
            else:
                columns = template_columns(entry) if _is_template(option, entry) else [entry]
            named |= dict.fromkeys(columns, option)
    others = {getattr(options, key): key for key in ("speakers", "tools") if getattr(options, key)}
    return named | others


def _is_template(option: str, entry: str) -> bool:
    return option != "messages" and "{" in entry


def read_content(rows: Rows, options: RowOptions) -> Content:
    content = Content()
    if options.parallel:
        _pairs(rows.table, options.parallel, content)
    elif options.fields.has_turns:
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
    entries = {key: entries_of(given) for key, given in options.content.items()}
    reader = chats.ChatReader(options.roles)
    said = {key: [_said(rows, key, e, content) for e in own] for key, own in entries.items()}
    columns = [
        each if isinstance(each, str) else "messages" for each in entries.get("messages", ())
    ]
    labels = cells.as_values(table[options.label]) if options.label else None
    segments: list[chats.Segment] = []
    offsets, given, first_unknown = [0], list[str | None](), None
    for row in range(len(table)):
        chat, variables = None, {}
        parts = {key: [each[row] for each in own] for key, own in said.items()}
        try:
            variables = besides[row].variables()
            definitions = chats.to_tools(variables.pop("tools", None) or tools[row])
            if options.messages:
                turns = [
                    t for each in map(chats.as_turns, parts["messages"], columns) for t in each
                ]
                if speakers is not None and turns:
                    turns = chats.with_speakers(turns, speakers[row])
                chat = reader.read(turns)
            else:
                label = None if labels is None else prompts.required_label(labels[row])
                chat = prompts.read_fields(parts, reader, label, options.is_trained_on)
        except BadChat as error:
            content.faults.setdefault(row, (error.reason, str(error)))
        if chat and options.is_trained_on and (chat.media or besides[row].values):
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
        raise DataError(message, next(iter(entries)))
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
    key = next(iter(options.content))
    if options.media != "strip" and (media := chat.media | beside.media):
        content.faults.setdefault(row, (MEDIA, f"it holds {', '.join(sorted(media))}"))
    elif doubt := beside.doubt(chat.segments, key):
        raise DataError(f"{place_of(rows, row)} {doubt}", key)


def _said(rows: Rows, option: str, entry: Call | Turn | str, content: Content) -> list[Any]:
    """Return what one entry of an option gives in every row: turns, or else a string."""
    if isinstance(entry, Call):
        return call_on_rows(rows, entry, (list, tuple, *[str, dict] * (option != "messages")))
    if isinstance(entry, Turn):
        roles, texts = (
            fill(template, rows.table, content.faults).to_pylist()
            for template in (entry.role, entry.content)
        )
        return [chats.templated(role, text) for role, text in zip(roles, texts, strict=True)]
    if _is_template(option, entry):
        return list(fill(entry, rows.table, content.faults).to_pylist())
    values = cells.as_values(rows.table[entry])
    return list(chats.without_padding(values)) if cells.is_padded(rows.table[entry]) else values
