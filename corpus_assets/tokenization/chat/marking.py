"""Tells where in a template's output each piece of a chat lies, and which pieces are not there.

A copy of the chat is rendered with a numbered mark at both ends of each piece: a turn's words, its
reasoning, a call's name and arguments, a tool's name. That needs no knowledge of the template, and
no piece is mistaken for the same words elsewhere.
"""

import re
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

from corpus_assets.schemas.chats import REASONING_KEYS
from corpus_assets.schemas.messages import Message
from corpus_assets.tokenization.chat.template import ChatTemplate

# Templates look for tags at the ends of a message, so marks go inside those.
_OPENING = re.compile(r"(?:\s|<[^<>\s]{1,40}>)*+")
_CLOSING_REVERSED = re.compile(r"(?:\s|>[^<>\s]{1,40}<)*+")
END_OF_THOUGHT = "</think>"


class Kind(Enum):
    WORDS = "the text"
    CALL = "the tool call"
    ARGUMENTS = "the arguments of the tool call"
    REASONING = "the reasoning"
    TOOL = "a tool definition"
    BLANK = "the blank text"
    LAYOUT = "the text, printing its list of parts instead,"  # must not be in the output


class ChatPiece(NamedTuple):
    kind: Kind
    turn: int  # -1 for a tool definition
    before: str = ""  # of the piece, outside its marks
    after: str = ""


class Place(NamedTuple):
    start: int
    stop: int
    piece: ChatPiece
    core: int  # where it starts once the tags and white space that open it are passed


class Located(NamedTuple):
    text: str  # without the marks
    places: list[Place]  # in the order of the text
    missing: list[ChatPiece]


@lru_cache(maxsize=8)
def mark_pattern(mark: str, brackets: str) -> re.Pattern[str]:
    """Finds a mark with its number, also where JSON or Python wrote the mark as an escape."""
    either = "|".join(map(re.escape, (mark, ascii(mark)[1:-1])))
    return re.compile(rf"(?:{either})\{brackets[0]}(\d+)\{brackets[1]}")


def locate(
    template: ChatTemplate,
    messages: list[Message],
    tools: Any,
    mark: str,
    blanks: bool = False,
    only_answers: bool = False,
    **variables: bool,
) -> Located:
    """With `blanks`, blank turns are marked too, though that may change how they are written."""
    marker = _Marker(mark, blanks)
    marked = [
        message if only_answers and message["role"] != "assistant" else marker.message(message, n)
        for n, message in enumerate(messages)
    ]
    tools = list(map(marker.tool, tools)) if tools and not only_answers else tools
    rendered = template.render(marked, tools, **variables)
    stretches = mark_pattern(mark, "[]").split(rendered)
    text, at, found = "".join(stretches[::2]), 0, dict[int, int]()
    for before, number in zip(stretches[::2], stretches[1::2], strict=False):
        at += len(before)
        found.setdefault(int(number), at)
    places, missing = [], []
    for number, piece in enumerate(marker.pieces):
        start, stop = found.get(2 * number), found.get(2 * number + 1)
        if start is None or stop is None:
            if piece.kind not in (Kind.BLANK, Kind.LAYOUT):
                missing.append(piece)
        elif piece.kind is Kind.LAYOUT:
            missing.append(piece)
        else:
            places.append(_widened(text, start, stop, piece))
    return Located(text, sorted(places, key=lambda place: place.start), missing)


def realigned(whole: Located, answers: Located) -> Located | None:
    """Move `whole`'s places into the text of `answers`, in which only the answers were marked.

    A template that edits a question, as by taking a flag out, writes it otherwise once it is
    marked. But a question still starts as far after the answer before it, and stops as far before
    the next. None where the two do not hold the same answers.
    """
    turns = {place.piece.turn for place in answers.places}
    anchors = [place for place in whole.places if place.piece.turn in turns]
    if [place.piece for place in anchors] != [place.piece for place in answers.places]:
        return None
    shifts = [0, *(new.start - old.start for new, old in zip(answers.places, anchors, strict=True))]
    shifts.append(len(answers.text) - len(whole.text))
    places, passed = [], 0
    for place in whole.places:
        if place.piece.turn in turns:
            places.append(answers.places[passed])
            passed += 1
        else:
            start, stop = place.start + shifts[passed], place.stop + shifts[passed + 1]
            places.append(place._replace(start=start, stop=stop))
    return Located(answers.text, places, whole.missing)


def _widened(text: str, start: int, stop: int, piece: ChatPiece) -> Place:
    """Takes in the white space and tags around the marks, as far as the template kept them."""
    core = start
    for before in (piece.before, piece.before.lstrip()):
        if text.endswith(before, 0, start):
            start -= len(before)
            break
    for after in (piece.after, piece.after.rstrip()):
        if text.startswith(after, stop):
            stop += len(after)
            break
    return Place(start, stop, piece, core)


class _Marker:
    def __init__(self, mark: str, blanks: bool) -> None:
        self._mark, self._blanks = mark, blanks
        self.pieces: list[ChatPiece] = []

    def message(self, message: Message, turn: int) -> Message:
        marked, content = dict(message), message.get("content")
        if isinstance(reasoning := message.get(REASONING_KEYS[0]), str):
            marked |= dict.fromkeys(REASONING_KEYS, self._text(reasoning, Kind.REASONING, turn))
        first = len(self.pieces)
        if isinstance(content, str):
            marked["content"] = self._words(content, message, turn)
        elif isinstance(content, dict):
            marked["content"] = self._object(content, Kind.WORDS, turn)
        elif content:
            marked["content"] = [self._part(part, message, turn) for part in content]
        if message.get("tool_calls"):
            marked["tool_calls"] = [self._call(call, turn) for call in message["tool_calls"]]
        elif self._blanks and isinstance(content, str) and len(self.pieces) == first:
            marked["content"] = self._around("", ChatPiece(Kind.BLANK, turn)) + content
        return marked

    def tool(self, tool: Any) -> Any:
        if isinstance(tool, str):
            return self._text(tool, Kind.TOOL, -1)
        if not isinstance(tool, dict):
            return tool
        if isinstance(tool.get("function"), dict):
            return tool | {"function": self.tool(tool["function"])}
        if isinstance(tool.get("name"), str):
            return tool | {"name": self._name(tool["name"], Kind.TOOL, -1)}
        return self._object(tool, Kind.TOOL, -1)

    def _part(self, part: dict[str, Any], message: Message, turn: int) -> dict[str, Any]:
        if part["type"] == "thinking":
            marked = {"thinking": self._text(part["thinking"], Kind.REASONING, turn)}
        else:
            marked = {"text": self._words(part["text"], message, turn)}
        return part | marked | {self._around("", ChatPiece(Kind.LAYOUT, turn)): None}

    def _call(self, call: dict[str, Any], turn: int) -> dict[str, Any]:
        function = dict(call.get("function") or call)
        function["name"] = self._name(str(function["name"]), Kind.CALL, turn)
        if isinstance(arguments := function["arguments"], dict):
            function["arguments"] = self._object(arguments, Kind.ARGUMENTS, turn)
        elif isinstance(arguments, str) and arguments.strip() not in ("", "{}"):
            function["arguments"] = self._around(arguments, ChatPiece(Kind.ARGUMENTS, turn))
        return call | {"function": function} if call.get("function") else function

    def _words(self, words: str, message: Message, turn: int) -> str:
        if message["role"] != "assistant":
            return self._text(words, Kind.WORDS, turn)
        thought, end, answer = words.rpartition(END_OF_THOUGHT)
        if not _OPENING.fullmatch(thought):
            thought = self._text(thought, Kind.REASONING, turn)
        return thought + end + self._text(answer, Kind.WORDS, turn)

    def _text(self, text: str, kind: Kind, turn: int) -> str:
        if not (stripped := text.strip()):
            return text
        start, stop = _matched(_OPENING, text), len(text) - _matched(_CLOSING_REVERSED, text[::-1])
        if start >= stop:  # it is nothing but tags
            start = text.index(stripped)
            stop = start + len(stripped)
        piece = ChatPiece(kind, turn, text[:start], text[stop:])
        return piece.before + self._around(text[start:stop], piece) + piece.after

    def _object(self, value: dict[str, Any], kind: Kind, turn: int) -> dict[str, Any]:
        """The longest key begins no other, so its mark leaves the keys' sorted order alone."""
        longest = max(value, key=len, default=None)
        return {self._name(k, kind, turn) if k == longest else k: v for k, v in value.items()}

    def _name(self, name: str, kind: Kind, turn: int) -> str:
        return name + self._around("", ChatPiece(kind, turn, name))

    def _around(self, text: str, piece: ChatPiece) -> str:
        number = 2 * len(self.pieces)
        self.pieces.append(piece)
        return f"{self._mark}[{number}]{text}{self._mark}[{number + 1}]"


def _matched(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.match(text)
    return found.end() if found else 0
