"""From the layouts that chats come in to segments, with tool calls in OpenAI's form.

Segments are one form for all layouts, which is what cleaning and deduplication need. A chat
template must see a message as transformers would show it, so where a message came in a form that
transformers reads, whatever the segment spells differently is kept beside it, as `given`.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from corpus_assets.schemas.chats import REASONING_KEYS, reasoning_of
from corpus_assets.sources.rows.cells import (
    from_json,
    lacks_commas,
    spell,
    to_json,
    unpack,
    without_nulls,
)
from corpus_assets.sources.rows.chat_turn import (
    CALLERS,
    MEDIA_KEYS,
    WHAT,
    WHO,
    BadChat,
    Said,
    is_data,
    take_apart,
    with_results_apart,
    words_in,
)

Segment = dict[str, str | None]

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model", "ai"), "assistant"),
    **dict.fromkeys(("bing", "bard", "function_call", "tool_call"), "assistant"),
    **dict.fromkeys(("tool", "observation", "function", "ipython"), "tool"),
    **dict.fromkeys(("function_response", "tool_response"), "tool"),
}
_READ_BY_TEMPLATES = ("developer", "ipython", "function")  # other names for our roles
_COMMON = ("system", "user", "assistant", "human", "gpt")
MAX_ROLES_NAMED = 20
# Words in speakers' names that tell a side, whoever speaks first.
_ASKS = {"customer", "client", "caller", "patient", "student", "seeker", "usr"}
_ANSWERS = {
    *("agent", "operator", "support", "supporter", "service", "adviser", "advisor", "chatbot"),
    *("representative", "doctor", "therapist", "counselor", "counsellor", "teacher", "tutor"),
    *("recommender", "sys"),
}


def as_list(value: Any, what: str = "messages") -> list[Any]:
    value = unpack(value)
    if value is None or (isinstance(value, str) and not value.strip()):
        return []
    is_columnar = isinstance(value, dict) and set(map(type, value.values())) == {list}
    if is_columnar and len(set(map(len, value.values()))) == 1:
        # How `datasets` stores a sequence of objects: as an object of lists.
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    if isinstance(value, str) and value.lstrip().startswith("[") and lacks_commas(value):
        raise BadChat(
            f'"{what}" is a list without commas, as numpy prints one: {value[:40]!r}. Save the '
            "data as JSON Lines or Parquet",
            what,
        )
    if not isinstance(value, list | tuple):
        raise BadChat(f'"{what}" is not a list: {str(value)[:40]!r}', what)
    return list(value)


def as_turns(value: Any, column: str) -> list[Any]:
    """Return the turns in a cell, which holds a list of them or a single one."""
    value = unpack(value)
    if isinstance(value, dict) and any(isinstance(value.get(key), str | dict) for key in WHO):
        return [value]
    try:
        return as_list(value, column)
    except BadChat as error:
        raise BadChat(str(error)) from None


def without_padding(turns: Any) -> Any:
    """Remove from inside each turn the null keys that only other rows have."""
    if isinstance(turns, dict):
        return {key: without_nulls(value) for key, value in turns.items()}
    return list(map(without_padding, turns)) if isinstance(turns, list) else turns


def with_speakers(said: list[Any], speakers: Any) -> list[Any]:
    names = as_list(speakers, "speakers")
    if len(names) != len(said):
        raise BadChat(f"{len(said)} turns have {len(names)} speakers", "speakers")
    return [{"speaker": name, "content": words} for name, words in zip(names, said, strict=True)]


class _Templated(dict[str, Any]):
    """A turn from a recipe's template, whose role may be a speaker's name."""


def templated(role: str | None, content: str | None) -> list[Any]:
    """The turn that a recipe's template gives. A blank system turn means that the row has none."""
    is_absent = ROLES.get((role or "").strip().lower()) == "system" and not (content or "").strip()
    return [] if is_absent else [_Templated(role=role, content=content or "")]


class Chat(NamedTuple):
    segments: list[Segment]
    given: list[dict[str, Any]]  # for each message
    media: set[str]  # kinds of content, such as images, that the segments lack


class ChatReader:
    """Reads one batch's chats."""

    def __init__(self, roles: Mapping[str, str]) -> None:
        self._stated = {name.strip().lower(): role for name, role in roles.items()}
        self._roles = ROLES | self._stated
        self.warnings: set[str] = set()
        self.unknown: set[str] = set()  # roles that the recipe must settle

    def read(self, turns: list[Any]) -> Chat | None:
        """None where nothing is said outside the system turns."""
        if usual := self._read_usual(turns):
            return usual
        segments: list[Segment] = []
        given: list[dict[str, Any]] = []
        strangers: list[tuple[Segment, Said]] = []
        has_words, before, media = False, "", set[str]()
        for number, turn in self._messages(turns):
            if isinstance(turn, str):
                answers = bool(segments) and segments[-1]["role"] == "user"
                turn = {"role": "assistant" if answers else "user", "content": turn}
            who, name, content, extra, _ = said = take_apart(turn, number)
            role = self._roles.get(who.lower())
            if isinstance(content, str) or is_data(content, role):
                text = spell(content) or ""
            else:
                text = words_in(content, extra, media)
            if extra:
                media.update(key for key in MEDIA_KEYS if extra.get(key))
                self.warnings.update(
                    f'The "{key}" of some turns is not text, so no template is given it.'
                    for key in REASONING_KEYS
                    if isinstance(extra.get(key), list | dict)
                )
            if who.lower() in CALLERS and who == before and not text:  # calls made at once
                extra["tool_calls"] = (
                    from_json(segments[-1]["extra"] or "")["tool_calls"] + extra["tool_calls"]
                )
                del segments[-1], given[-1]
            before = who if "tool_calls" in extra and not text else ""
            given.append(self._as_given(turn, said))
            if role == "system" and not text.strip():
                given[-1]["blank_system"] = text
                continue
            written = to_json(extra).decode() if extra else None
            segments.append({"role": role, "name": name, "text": text, "extra": written})
            if role is None:
                is_a_name = said.is_a_name or isinstance(turn, _Templated)
                strangers.append((segments[-1], said._replace(is_a_name=is_a_name)))
            says = text.strip() or "tool_calls" in extra or reasoning_of(extra)
            has_words |= role != "system" and bool(says)
        if strangers:
            self._cast(strangers, {each["role"] for each in segments})
        return Chat(segments, given, media) if has_words else None

    def _read_usual(self, turns: list[Any]) -> Chat | None:
        """Read a chat at once, if each of its turns has a common role, words and nothing else."""
        segments: list[Segment] = []
        for turn in turns:
            if not isinstance(turn, dict) or len(turn) != 2:
                return None
            who, text = (
                (turn["role"], turn.get("content"))
                if "role" in turn
                else (turn.get("from"), turn.get("value"))
            )
            if who not in _COMMON or type(text) is not str or not text or text.isspace():
                return None
            segments.append({"role": self._roles[who], "name": None, "text": text, "extra": None})
        has_words = any(each["role"] != "system" for each in segments)
        return Chat(segments, [{} for _ in segments], set()) if has_words else None

    def _messages(self, turns: list[Any]) -> Iterator[tuple[int, dict[str, Any] | str]]:
        """Numbered. An inner list is a question with its answer, or a role with its words."""
        if turns and all(
            isinstance(turn, list) and len(turn) == 2 and str(turn[0]).lower() in self._roles
            for turn in turns
        ):
            turns = [{"role": role, "content": content} for role, content in turns]
        flat = (each for turn in turns for each in (turn if isinstance(turn, list) else [turn]))
        for number, turn in enumerate(flat, 1):
            if isinstance(turn, str):
                parsed = unpack(turn)
                if not (isinstance(parsed, dict) and parsed.keys() & WHO and parsed.keys() & WHAT):
                    yield number, turn
                    continue
                turn = parsed
            if not isinstance(turn, dict):
                raise BadChat(f"turn {number} is neither an object nor text")
            yield from ((number, each) for each in with_results_apart(turn))

    def _cast(self, strangers: list[tuple[Segment, Said]], known: set[str | None]) -> None:
        """Make some of the named speakers the user, unless the chat has one. All others answer.

        Beside both a user and an assistant, a name is more likely a tool's than a person's.
        """
        users = [] if "user" in known else _users_among([said.who for _, said in strangers])
        for segment, said in strangers:
            segment["role"] = "user" if said.who in users else "assistant"
            segment["name"] = said.name or said.who
            if not said.is_a_name or known >= {"user", "assistant"}:
                self.unknown.add(said.who)

    def _as_given(self, turn: dict[str, Any], said: Said) -> dict[str, Any]:
        """The fields of a message in transformers' form that its segment spells differently."""
        if turn.get("role") != said.who or any(turn.get(key) is not None for key in WHAT[1:]):
            return {}
        given: dict[str, Any] = {}
        if said.who in _READ_BY_TEMPLATES and said.who not in self._stated:
            given["role"] = said.who
        content, calls = turn.get("content"), turn.get("tool_calls")
        is_object = isinstance(content, dict) and self._roles.get(said.who) == "tool"
        if content is None or _are_parts(content) or (is_object and is_data(content, "tool")):
            given["content"] = content
        elif not isinstance(content, str) and is_data(content, self._roles.get(said.who)):
            given["respelt"] = True
        if isinstance(calls, list) and calls != (read := said.extra.get("tool_calls")):
            has_each = len(calls) == len(read or ()) and all(map(_has_arguments, calls))
            given |= {"tool_calls": calls} if has_each else {}
        return given


def _users_among(speakers: list[str]) -> list[str]:
    """Those whose names say that they ask, or else the first whose name does not say otherwise."""
    words = {name: set(re.findall("[a-z]+", name.lower())) for name in dict.fromkeys(speakers)}
    free = [name for name in words if not words[name] & _ANSWERS]
    asking = [name for name in free if words[name] & _ASKS]
    return asking if 0 < len(asking) < len(words) else (free or speakers)[:1]


def unknown_roles(roles: Collection[str]) -> str:
    named = [f'"{who[:40]}"' for who in sorted(roles)[:MAX_ROLES_NAMED]]
    more = f", and {len(roles) - len(named):,} more" if len(roles) > len(named) else ""
    return (
        f"These roles are not known: {', '.join(named)}{more}. Say whether each is system, user, "
        f"assistant or tool, as in 'roles: {{{named[0]}: tool}}'. If they are people's names, "
        'give them as "speaker" from a function in "messages: {call: …}".'
    )


def _are_parts(content: Any) -> bool:
    """Whether it is a list of parts that each hold a string under the name of their type."""
    return isinstance(content, list) and all(
        isinstance(part, dict)
        and part.get("type") in ("text", "thinking")
        and isinstance(part.get(part["type"]), str)
        for part in content
    )


def _has_arguments(call: Any) -> bool:
    function = (call.get("function") or call) if isinstance(call, dict) else None
    return isinstance(function, dict) and "arguments" in function


def to_tools(value: Any) -> str | None:
    """A JSON list of the definitions as they were given."""
    value = unpack(value)
    tools = [value] if isinstance(value, dict) else as_list(value, "tools")
    return to_json([unpack(tool) for tool in tools]).decode() if tools else None
