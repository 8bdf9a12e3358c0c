"""The forms in which a chat can be shown to a template.

The first is the chat as it came, which is what transformers would show. Templates differ in what
they read, so the others spell the same chat for a template that fails on that one.
"""

from collections.abc import Iterator
from typing import Any

from corpus_assets.schemas.messages import Message, as_json, as_parts


def respelt(plain: list[Message]) -> Iterator[list[Message]]:
    """The other ways in which templates want arguments, absent content and parts."""
    quoted = [_with_json_arguments(message) for message in plain]
    yield quoted
    for messages in (plain, quoted):
        yield [m | {"content": m["content"] or None} if "tool_calls" in m else m for m in messages]
    yield [message | {"content": as_parts(message["content"])} for message in plain]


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
        | {"function": {**call["function"], "arguments": as_json(call["function"]["arguments"])}}
        for call in message["tool_calls"]
    ]
    return message | {"tool_calls": calls}
