"""One turn of a chat, from any of the layouts that sets use: its speaker, words and calls."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from corpus_assets.schemas.chats import REASONING_KEYS, reasoning_of
from corpus_assets.sources.rows.cells import fitting, spell, unpack

WHO = ("role", "from", "speaker", "author")
WHAT = ("content", "value", "text", "parts", "utterance", "message", "refusal")
CALLERS = ("function_call", "tool_call")  # roles whose content is a call
MEDIA_KEYS = (  # of a turn or a row
    *(f"{kind}{end}" for kind in ("image", "audio", "video") for end in ("", "s", "_path", "_url")),
    *("img", "attachments"),
)
_CALLS = ("tool_calls", "function_call", "toolCalls")
_ARGUMENTS = ("arguments", "input", "parameters", "args")

_TEXT = ("text", "input_text", "output_text", "refusal")
_MEDIA = ("image", "image_url", "input_image", "input_audio", "audio", "video", "file", "document")
# Parts that have no type, as Gemini and Bedrock write them, by their one key.
_UNTYPED = {
    **dict.fromkeys(WHAT, "text"),
    **dict.fromkeys(("functionCall", "function_call", "toolUse"), "tool_call"),
    **dict.fromkeys(("functionResponse", "function_response", "toolResult"), "tool_result"),
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData", *_MEDIA), "media"),
    "reasoningContent": "reasoning",
}
_TRIMMINGS = ("content_type", "thought", "thoughtSignature", "cache_control")


class BadChat(ValueError):
    def __init__(self, detail: str, cause: str = "messages") -> None:
        super().__init__(detail)
        self.reason = f"bad_row.{cause}"


class Said(NamedTuple):
    who: str
    name: str | None
    content: Any
    extra: dict[str, Any]
    is_a_name: bool  # whether `who` came under a key for speakers' names, not for roles


def take_apart(turn: dict[str, Any], number: int) -> Said:
    fields = dict(turn)
    (key, who), (has_content, content) = _take(fields, WHO), _take(fields, WHAT)
    content = content or fields.pop("refusal", None) or content
    name = spell(fields.pop("name", None))
    if isinstance(who, dict):  # as in an export of ChatGPT
        name = name or spell(who.get("name"))
        key, who = "role", who.get("role")
    extra = {key: value for key, value in fields.items() if value not in (None, [])}
    keys = ", ".join(map(str, list(turn)[:10]))
    if isinstance(who, list) or not (who := (spell(who) or name or "").strip()):
        raise BadChat(f'turn {number} has no "role" or "from". It has: {keys}')
    if not has_content and not extra.keys() & {*_CALLS, *REASONING_KEYS}:
        raise BadChat(f'turn {number} has no "content" or "value". It has: {keys}')
    if who.lower() in CALLERS and isinstance(content, str | dict):
        content = [{"type": "tool_call", "value": content}]
    marked = [*_listed(content), *_listed(extra.get("train_detail"))]
    if any(isinstance(each, dict) and each.get("train") is False for each in marked):
        raise BadChat(
            f"turn {number} is to be trained on only in part, and a mask covers whole turns"
        )
    _gather_calls(extra)
    return Said(who, name, content, extra, key in ("speaker", "author"))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _take(fields: dict[str, Any], keys: tuple[str, ...]) -> tuple[str | None, Any]:
    """Removes the first of `keys` that has a value. The key is None where none is there at all."""
    for key in keys:
        if fields.get(key) is not None:
            return key, fields.pop(key)
    near = [name for key in keys if (name := fitting(key, fields))]
    return next(iter(near), None), next(
        (fields.pop(n) for n in near if fields[n] is not None), None
    )


def with_results_apart(turn: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Anthropic and Gemini put tools' replies among the parts of a turn. Each becomes a turn."""
    key = next((key for key in WHAT if turn.get(key) is not None), None)
    rest = []
    for part in turn[key] if key and isinstance(turn[key], list) else ():
        kind, said = _part(part)
        if kind != "tool_result":
            rest.append(part)
            continue
        result = part if "type" in part or not isinstance(said, dict) else said
        content = next((result[k] for k in ("response", "output", *WHAT) if k in result), said)
        called = result.get("tool_use_id") or result.get("toolUseId")
        yield {
            "role": "tool",
            "name": result.get("name"),
            "content": content,
            "tool_call_id": called,
        }
    if key is None or not isinstance(turn[key], list) or len(rest) == len(turn[key]):
        yield turn
    elif rest:
        yield turn | {key: rest}


def is_data(content: Any, role: str | None) -> bool:
    """Whether content is a value of its own, such as a tool's reply, and not a list of parts."""
    if not isinstance(content, list | dict) or content == []:
        return False
    parts = content if isinstance(content, list) else [content]
    if role != "tool":
        return not all(each is None or isinstance(each, str) or _part(each)[0] for each in parts)
    return not all(
        isinstance(each, dict)
        and (
            each.get("type") in (*_TEXT, *_MEDIA)
            or each.keys() == {"text"}
            or "content_type" in each
        )
        for each in parts
    )


def words_in(content: Any, extra: dict[str, Any], left_out: set[str]) -> str:
    """The text of a turn's parts. Reasoning and calls go into `extra`, unless they are there."""
    stretches = [""]  # of text, between the calls
    thoughts, calls = [], []
    for part in content if isinstance(content, list) else [content]:
        kind, said = _part(part) if isinstance(part, dict) else ("text", part)
        if kind in ("reasoning", "thinking"):
            thoughts.append(_inner_words(said, left_out))
        elif kind in ("tool_call", "tool_use", "function_call") and (
            found := _calls(part if said is None else said)
        ):
            calls += found
            stretches.append("")
        elif kind in (*_TEXT, "tool_call", "tool_use", "function_call"):
            stretches[-1] += _inner_words(said, left_out)
        elif kind != "redacted_thinking":  # which is encrypted
            left_out.add(str(kind)[:40])
    if (thought := "".join(thoughts)) and thought not in reasoning_of(extra):
        extra[REASONING_KEYS[0]] = f"{extra.get(REASONING_KEYS[0], '')}{thought}"
    known = [call["function"] for call in extra.get("tool_calls", ())]
    if calls := [call for call in calls if call["function"] not in known]:
        extra["tool_calls"] = [*extra.get("tool_calls", ()), *calls]
    return "\n".join(filter(None, stretches))


def _inner_words(said: Any, left_out: set[str]) -> str:
    if isinstance(said, dict) and "reasoningText" in said:
        said = said["reasoningText"].get("text")
    is_nested = isinstance(said, list) and not is_data(said, None)
    return words_in(said, {}, left_out) if is_nested else spell(said) or ""


def _part(part: Any) -> tuple[str | None, Any]:
    """A part's kind and what it holds. The kind is None for an object that is no part."""
    if not isinstance(part, dict):
        return None, part
    if kind := part.get("type"):
        names = (str(kind), *WHAT, "summary")
        kind = "text" if kind == "summary_text" else str(kind)
        return kind, next((part[key] for key in names if part.get(key) is not None), None)
    keys = [key for key, value in part.items() if value is not None and key not in _TRIMMINGS]
    if len(keys) != 1 or keys[0] not in _UNTYPED:
        return None, part
    return "reasoning" if part.get("thought") else _UNTYPED[keys[0]], part[keys[0]]


def _gather_calls(extra: dict[str, Any]) -> None:
    for key in _CALLS:
        if key in extra:
            if not (calls := _calls(given := extra.pop(key))) and unpack(given) not in ("", []):
                raise BadChat(f'"{key}" names no function: {str(given)[:40]!r}')
            if calls:
                extra["tool_calls"] = calls
                return


def _calls(given: Any) -> list[dict[str, Any]]:
    """Empty unless all of `given` reads as calls."""
    given = unpack(given)
    calls = []
    for call in given if isinstance(given, list) else [given]:
        function = (call.get("function") or call) if isinstance(call, dict) else None
        if not isinstance(function, dict) or not function.get("name"):
            return []
        if not function.keys() & _ARGUMENTS and (
            others := [key for key, value in function.items() if value and isinstance(value, dict)]
        ):
            raise BadChat(f'a call has "{others[0]}", but no "arguments"')
        arguments: Any = next((function[key] for key in _ARGUMENTS if function.get(key)), {})
        described = {"name": function["name"], "arguments": unpack(arguments)}
        named = {"id": found} if (found := call.get("id") or call.get("toolUseId")) else {}
        calls.append({**named, "type": "function", "function": described})
    return calls
