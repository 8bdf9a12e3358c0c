"""From segments back to messages, as transformers reads them, and to the rows that they came in."""

import json
from collections.abc import Iterator
from typing import Any

from corpus_assets.schemas.chats import REASONING_KEYS, Json, reasoning_of
from corpus_assets.schemas.prompts import split_role

Message = dict[str, Any]


def message_of(segment: Json) -> Message:
    """Spell a turn with its content as a string, and its arguments as objects."""
    message = {"role": segment["role"], "content": segment["text"] or ""}
    if segment["name"]:
        message["name"] = segment["name"]
    return message | json.loads(segment["extra"]) | message if segment["extra"] else message


def plain_message(segment: Json) -> Message:
    """Spell a turn with its reasoning under every name, since templates read one or another."""
    message = message_of(segment)
    if segment["extra"]:
        named = [message[key] for key in REASONING_KEYS if isinstance(message.get(key), str)]
        reasoning = "\n".join(reasoning_of(message))
        for key in REASONING_KEYS:
            if named:
                message[key] = reasoning or named[0]
            elif isinstance(message.get(key), list | dict):
                del message[key]
    return message


def by_field(document: Json) -> dict[str, tuple[list[Json], list[Json]]]:
    """Divide the turns of a document with a prompt. Each field has its segments and its `given`."""
    fields: dict[str, tuple[list[Json], list[Json]]] = {}
    given: Iterator[Json] = iter(json.loads(document["given"] or "[]"))
    for segment in document["segments"]:
        field, speaker = split_role(segment["role"])
        segments, forms = fields.setdefault(field, ([], []))
        segments.append(segment | {"role": speaker})
        forms.append(next(given, {}))
        while "blank_system" in forms[-1]:  # which has no segment
            forms.append(next(given, {}))
    return fields


def row_of(document: Json, has_prompt: bool) -> Json:
    """Return a chat, or a document with a prompt, under the keys that TRL reads."""
    given = json.loads(document["given"] or "[]")
    fields = by_field(document) if has_prompt else {"messages": (document["segments"], given)}
    row: Json = {}
    for field, (segments, forms) in fields.items():
        messages = list(map(message_of, segments))
        if not messages[0]["role"]:
            row[field] = messages[0]["content"]
        else:
            row[field] = as_given(messages, forms) if given else messages
    if document["tools"]:
        row["tools"] = json.loads(document["tools"])
    if given and "variables" in given[0]:
        row["chat_template_kwargs"] = given[0]["variables"]
    return row


def as_given(plain: list[Message], given: list[dict[str, Any]]) -> list[Message]:
    """The messages as they came, with whatever cleaning has made of their text since."""
    messages, turns = [], iter(plain)
    for fields in given:
        if "blank_system" in fields:
            message = {"role": "system", "content": fields["blank_system"]}
        else:
            message = dict(next(turns))
        message["role"] = fields.get("role", message["role"])
        if "tool_calls" in fields:
            calls = zip(fields["tool_calls"], message.get("tool_calls", ()), strict=True)
            message["tool_calls"] = [_call_as_given(*each) for each in calls]
        if "content" in fields:
            message = _content_as_given(message, fields["content"])
        messages.append(message)
    return messages


def _content_as_given(message: Message, content: Any) -> Message:
    words = message["content"]
    if content is None:
        return message if words else _without(message, "content")
    if isinstance(content, dict):
        return message | {"content": content} if _parsed(words) == content else message
    text, thinking = (
        "".join(part[kind] for part in content if part["type"] == kind)
        for kind in ("text", "thinking")
    )
    reasoning = message.get("reasoning_content") or ""
    if text != words or (thinking and thinking != reasoning):
        content = as_parts(words, reasoning if thinking else "")
    return (_without(message, *REASONING_KEYS) if thinking else message) | {"content": content}


def _call_as_given(given: dict[str, Any], plain: dict[str, Any]) -> dict[str, Any]:
    function, now = given.get("function") or given, plain["function"]["arguments"]
    was = function["arguments"]
    if not now:  # no mark would show that a template had put "{}" in quotes
        function = function | {"arguments": now}
    elif now not in (was, _parsed(was)):
        function = function | {"arguments": as_json(now) if isinstance(was, str) else now}
    return given | {"function": function} if given.get("function") else function


def as_parts(text: str, thinking: str = "") -> list[dict[str, str]]:
    thought = [{"type": "thinking", "thinking": thinking}] if thinking else []
    return [*thought, {"type": "text", "text": text}]


def _without(message: Message, *keys: str) -> Message:
    return {key: value for key, value in message.items() if key not in keys}


def as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _parsed(value: Any) -> Any:
    try:
        return json.loads(value, strict=False)
    except (ValueError, TypeError, RecursionError):
        return value
