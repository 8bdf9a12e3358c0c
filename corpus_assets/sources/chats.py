"""From the layouts that chats come in to segments, with tool calls in OpenAI's form."""

from typing import Any

from corpus_assets.sources.cells import fitting, spell, to_json, unpack

Segment = dict[str, str | None]

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model", "ai"), "assistant"),
    **dict.fromkeys(("bing", "bard", "function_call", "tool_call"), "assistant"),
    **dict.fromkeys(("tool", "observation", "function", "ipython"), "tool"),
    **dict.fromkeys(("function_response", "tool_response"), "tool"),
}
_WHO = ("role", "from", "speaker", "author")
_WHAT = ("content", "value", "text", "parts", "utterance", "message")


class BadChat(ValueError):
    def __init__(self, detail: str, cause: str = "messages") -> None:
        super().__init__(detail)
        self.reason = f"bad_row.{cause}"


def as_list(value: Any, what: str = "messages") -> list[Any]:
    value = unpack(value)
    if value is None or (isinstance(value, str) and not value.strip()):
        return []
    is_columnar = isinstance(value, dict) and set(map(type, value.values())) == {list}
    if is_columnar and len(set(map(len, value.values()))) == 1:
        # How `datasets` stores a sequence of objects: as an object of lists.
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    if not isinstance(value, list | tuple):
        raise BadChat(f'"{what}" is not a list: {str(value)[:40]!r}', what)
    return list(value)


def with_speakers(said: list[Any], speakers: Any) -> list[Any]:
    names = as_list(speakers, "speakers")
    if len(names) != len(said):
        raise BadChat(f"{len(said)} turns have {len(names)} speakers", "speakers")
    return [{"speaker": name, "content": words} for name, words in zip(names, said, strict=True)]


def to_segments(turns: list[Any], left_out: set[str]) -> list[Segment]:
    """`left_out` gathers the kinds of content, such as images, that are not text."""
    segments: list[Segment] = []
    first_speaker = None
    # A history may list each question with its answer.
    flat = (each for turn in turns for each in (turn if isinstance(turn, list) else [turn]))
    for number, turn in enumerate(flat, 1):
        if isinstance(turn, str):
            answers = bool(segments) and segments[-1]["role"] == "user"
            turn = {"role": "assistant" if answers else "user", "content": turn}
        if not isinstance(turn, dict):
            raise BadChat(f"turn {number} is neither an object nor text")
        fields = dict(turn)
        _, who = _take(fields, _WHO)
        has_content, content = _take(fields, _WHAT)
        name = spell(fields.pop("name", None))
        extra = {key: value for key, value in fields.items() if value not in (None, [])}
        if not (who := (spell(who) or name or "").strip()):
            raise BadChat(f'turn {number} has no "role" or "from". It has: {_keys(turn)}')
        if not has_content and not extra.keys() & {"tool_calls", "function_call"}:
            raise BadChat(f'turn {number} has no "content" or "value". It has: {_keys(turn)}')
        if (role := ROLES.get(who.lower())) is None:
            first_speaker = first_speaker or who
            role, name = "user" if who == first_speaker else "assistant", name or who
        if who.lower() in ("function_call", "tool_call") and isinstance(content, str):
            content = [{"type": "tool_call", "value": content}]
        _gather_calls(extra)
        text = content if isinstance(content, str) else _from_parts(content, extra, left_out)
        if role != "system" or text.strip():
            written = to_json(extra).decode() if extra else None
            segments.append({"role": role, "name": name, "text": text, "extra": written})
    return segments


def _keys(turn: dict[Any, Any]) -> str:
    return ", ".join(map(str, list(turn)[:10]))


def _take(fields: dict[str, Any], keys: tuple[str, ...]) -> tuple[bool, Any]:
    """Removes the first of `keys` that has a value. Also says whether any is there at all."""
    for key in keys:
        if fields.get(key) is not None:
            return True, fields.pop(key)
    near = [name for key in keys if (name := fitting(key, fields))]
    return bool(near), next((fields.pop(n) for n in near if fields[n] is not None), None)


def _from_parts(content: Any, extra: dict[str, Any], left_out: set[str]) -> str:
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, dict):
            texts.append(spell(part) or "")
            continue
        kind = str(part.get("type") or "text")
        said = next((part[k] for k in (kind, *_WHAT) if part.get(k) is not None), None)
        if kind in ("reasoning", "thinking"):
            extra["reasoning_content"] = f"{extra.get('reasoning_content', '')}{spell(said) or ''}"
        elif kind in ("tool_call", "tool_use", "function_call"):
            if calls := _calls(part if said is None else said):
                extra["tool_calls"] = [*extra.get("tool_calls", ()), *calls]
            else:
                texts.append(spell(said) or "")
        elif kind in ("text", "input_text", "output_text", "tool_result", "refusal"):
            # A tool's answer may be an object of its own, rather than a part.
            said = part if said is None and "type" not in part else said
            nested = isinstance(said, list)
            texts.append(_from_parts(said, extra, left_out) if nested else spell(said) or "")
        else:
            left_out.add(kind[:40])
    return "".join(texts)


def _gather_calls(extra: dict[str, Any]) -> None:
    for key in ("tool_calls", "function_call"):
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
        keys = ("arguments", "input", "parameters")
        arguments: Any = next((function[key] for key in keys if function.get(key)), {})
        described = {"name": function["name"], "arguments": unpack(arguments)}
        named = {"id": call["id"]} if call.get("id") else {}
        calls.append({**named, "type": "function", "function": described})
    return calls


def to_tools(value: Any) -> str | None:
    """A JSON list of the definitions as they were given."""
    value = unpack(value)
    tools = [value] if isinstance(value, dict) else as_list(value, "tools")
    return to_json([unpack(tool) for tool in tools]).decode() if tools else None
