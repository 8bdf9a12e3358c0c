"""A row's prompt and answers as segments. They stay strings, unless one of them is turns."""

import re
from typing import Any, NamedTuple

from corpus_assets.schemas.chats import whole_turn
from corpus_assets.schemas.prompts import TIE, role_of
from corpus_assets.sources.rows.cells import from_json, spell, unpack
from corpus_assets.sources.rows.chat_turn import WHO, BadChat
from corpus_assets.sources.rows.chats import ROLES, Chat, ChatReader, Segment, as_turns
from corpus_assets.wording import shared_start

# Letters and marks of the scripts that put no spaces between words.
_UNSPACED = re.compile(r"[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff\uff00-\uffef]")
_LABELS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


class Unusable(BadChat):
    """A row that was read, and has nothing to teach."""

    def __init__(self, detail: str, reason: str = "empty") -> None:
        super().__init__(detail)
        self.reason = reason


class _Turn(NamedTuple):
    segment: Segment
    given: list[dict[str, Any]]  # its own, after those of any blank system turns before it

    @property
    def role(self) -> str | None:
        return self.segment["role"]

    @property
    def said(self) -> str:
        return whole_turn(self.segment["text"] or "", from_json(self.segment["extra"] or "{}"))


def as_label(value: Any) -> bool | None:
    return _LABELS.get(str(value).strip().lower())


def required_label(value: Any) -> bool:
    if value is None or value == "":
        raise Unusable("it has no label")
    if (label := as_label(value)) is None:  # a trainer would take "bad" for true
        raise BadChat(f"its label is neither true nor false: {str(value)[:40]!r}", "label")
    return label


def read_fields(
    parts: dict[str, list[Any]], reader: ChatReader, label: bool | None, is_strict: bool
) -> Chat:
    """Read what each entry of each field gave. Unless `is_strict`, an answer may be blank."""
    media: set[str] = set()
    if all(len(own) == 1 and not _are_turns(own[0]) for own in parts.values()):
        fields = _strings({field: spell(own[0]) or "" for field, own in parts.items()})
    else:
        fields = _turns(parts, reader, media)
    segments, given = list[Segment](), list[dict[str, Any]]()
    for field, turns in fields.items():
        wanted = ("user", "assistant", "tool") if field == "prompt" else ("assistant",)
        says = [bool(each.said.strip()) for each in turns if each.role in (None, *wanted)]
        if is_strict and not (any(says) if field == "prompt" else says and all(says)):
            is_implied = field not in parts
            raise Unusable("its answers share no prompt" if is_implied else f'"{field}" is blank')
        for segment, forms in turns:
            role = role_of(field, segment["role"], None if field == "prompt" else label)
            segments.append(segment | {"role": role})
            given += map(dict, forms)
    return Chat(segments, given, media)


def _are_turns(value: Any) -> bool:
    """Say whether a cell holds turns. In CSV those are JSON, but so may an answer be."""
    if not isinstance(value, str):
        return isinstance(value, list | tuple | dict)
    found = unpack(value)
    return bool(found) and all(
        isinstance(turn, dict)
        and any(str(turn.get(key)).lower() in ROLES for key in WHO)
        and not turn.keys().isdisjoint(("content", "value", "tool_calls"))
        for turn in (found if isinstance(found, list) else [found])
    )


def _strings(texts: dict[str, str]) -> dict[str, list[_Turn]]:
    if "prompt" not in texts:
        chosen, rejected = texts.values()
        if chosen == rejected and chosen.strip():
            raise Unusable("", TIE)
        cut = _prompt_length(chosen, rejected)
        if not (chosen.strip() and rejected.strip()):
            return {field: [] for field, text in texts.items() if not text.strip()}
        texts = {"prompt": chosen[:cut], "chosen": chosen[cut:], "rejected": rejected[cut:]}
    return {
        field: [_Turn({"role": None, "name": None, "text": text, "extra": None}, [{}])]
        for field, text in texts.items()
    }


def _prompt_length(one: str, other: str) -> int:
    """Measure what two texts begin with, up to the end of a word, and leave a word to each."""
    cut = min(shared_start(one, other), len(one.rstrip()) - 1, len(other.rstrip()) - 1)
    while cut > 0 and not ((one[cut] + other[cut]).isspace() or _UNSPACED.match(one, cut - 1)):
        cut -= 1
    return len(one[: max(cut, 0)].rstrip())


def _turns(
    parts: dict[str, list[Any]], reader: ChatReader, media: set[str]
) -> dict[str, list[_Turn]]:
    def read(turns: list[Any]) -> list[_Turn]:
        chat, found, forms = reader.read(turns) or Chat([], [], set()), [], []
        media.update(chat.media)
        segments = iter(chat.segments)
        for form in chat.given:
            forms.append(form)
            if "blank_system" not in form:
                found.append(_Turn(next(segments), forms))
                forms = []
        return found

    listed = {
        field: [turn for each in own for turn in _listed(each, field)]
        for field, own in parts.items()
    }
    opening = listed.pop("prompt", [])
    # An answer is read after its prompt, which tells who speaks where the turns do not.
    asked, chats = read(opening), {field: read(opening + own) for field, own in listed.items()}
    if not chats:
        return {"prompt": asked}
    if any(chat[: len(asked)] != asked for chat in chats.values()):
        raise BadChat("its prompt ends inside the turn that its answer begins with")
    answers = {field: chat[len(asked) :] for field, chat in chats.items()}
    if blank := {field: own for field, own in answers.items() if not own}:
        return {"prompt": asked} | answers if asked else blank
    implied = _implied(list(answers.values()))
    repeats = _words(asked) <= _words([*implied, *answers.get("completion", ())])
    if not asked or (repeats and implied and implied[0].role != "assistant"):
        # The answers are whole chats. A system prompt that they lack still stands before them.
        has_system = any(each.role == "system" for each in implied)
        system = [each for each in asked if each.role == "system" and not has_system]
        answers = {field: own[len(implied) :] for field, own in answers.items()}
        if implied and not any(answers.values()) and len(answers) > 1:
            raise Unusable("", TIE)
        return {"prompt": system + implied} | answers
    for field, own in answers.items():
        if sum(isinstance(each, str) and not _are_turns(each) for each in listed[field]) > 1:
            raise BadChat(f'"{field}" is a list of answers. Choose one with a "call"', "type")
        if asked[-1].role == "user" and own[0].role in ("system", "user"):
            raise BadChat(f'"{field}" is a whole chat, whose prompt is not that in "prompt"')
    return {"prompt": asked} | answers


def _listed(value: Any, field: str) -> list[Any]:
    if _are_turns(value):
        if isinstance(value, dict) and not any(key in value for key in WHO):
            raise BadChat(
                f'"{field}" is an object, and no turn. Reach inside it with a dot', "type"
            )
        return as_turns(value, field)
    role = "user" if field == "prompt" else "assistant"
    return [] if value is None else [{"role": role, "content": spell(value)}]


def _words(turns: list[_Turn]) -> set[str]:
    return {each.said.strip() for each in turns if each.role != "system"}


def _implied(answers: list[list[_Turn]]) -> list[_Turn]:
    """Return the turns that two chats begin with, or those of one up to its last question."""
    if len(answers) == 1:
        asks = (number for number, turn in enumerate(answers[0], 1) if turn.role == "user")
        return answers[0][: max(asks, default=0)]
    shared = []
    for one, other in zip(*answers, strict=False):
        if (one.role, one.said) != (other.role, other.said):
            break
        shared.append(one)
    return shared
