"""The forms in which a chat can be shown to a template.

The first is the chat as it came, which is what transformers would show. Templates differ in what
they read, so the others spell the same chat for a template that fails on that one.
"""

import json
from collections.abc import Iterator
from typing import Any

from corpus_assets.schemas.chats import REASONING_KEYS, reasoning_of
from corpus_assets.tokenization.chat.template import Message


def plain_message(segment: dict[str, Any]) -> Message:
    """With its content as a string, its arguments as objects, and its reasoning as one."""
    message = {"role": segment["role"], "content": segment["text"] or ""}
    if segment["name"]:
        message["name"] = segment["name"]
    if segment["extra"]:
        extra = json.loads(segment["extra"])
        message = message | extra | message
        named = [extra[key] for key in REASONING_KEYS if isinstance(extra.get(key), str)]
        for key in REASONING_KEYS:
            if named:  # templates read one name or another
                message[key] = "\n".join(reasoning_of(extra)) or named[0]
            elif isinstance(message.get(key), list | dict):
                del message[key]
    return message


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
        content = _parts(words, reasoning if thinking else "")
    return (_without(message, *REASONING_KEYS) if thinking else message) | {"content": content}


def _call_as_given(given: dict[str, Any], plain: dict[str, Any]) -> dict[str, Any]:
    function, now = given.get("function") or given, plain["function"]["arguments"]
    was = function["arguments"]
    if not now:  # no mark would show that a template had put "{}" in quotes
        function = function | {"arguments": now}
    elif now not in (was, _parsed(was)):
        function = function | {"arguments": _as_json(now) if isinstance(was, str) else now}
    return given | {"function": function} if given.get("function") else function


def respelt(plain: list[Message]) -> Iterator[list[Message]]:
    """The other ways in which templates want arguments, absent content and parts."""
    quoted = [_with_json_arguments(message) for message in plain]
    yield quoted
    for messages in (plain, quoted):
        yield [m | {"content": m["content"] or None} if "tool_calls" in m else m for m in messages]
    yield [message | {"content": _parts(message["content"])} for message in plain]


def wrapped_tools(tools: Any) -> Any:
    """Definitions in OpenAI's form, where they are bare functions."""
    return tools and [
        {"type": "function", "function": tool}
        if isinstance(tool, dict) and "name" in tool and "function" not in tool
        else tool
        for tool in tools
    ]


def _with_json_arguments(message: Message) -> Message:
    if "tool_calls" not in message:
        return message
    calls = [
        call
        | {"function": {**call["function"], "arguments": _as_json(call["function"]["arguments"])}}
        for call in message["tool_calls"]
    ]
    return message | {"tool_calls": calls}


def _parts(text: str, thinking: str = "") -> list[dict[str, str]]:
    thought = [{"type": "thinking", "thinking": thinking}] if thinking else []
    return [*thought, {"type": "text", "text": text}]


def _without(message: Message, *keys: str) -> Message:
    return {key: value for key, value in message.items() if key not in keys}


def _as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _parsed(value: Any) -> Any:
    try:
        return json.loads(value, strict=False)
    except (ValueError, TypeError, RecursionError):
        return value
