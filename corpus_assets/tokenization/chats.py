"""Encodes chats through a template. It costs a rendering of each chat, and two with a loss mask.

Control tokens typed in a chat are hidden while the template runs. So those in its output are the
template's own, and only they become control ids.
"""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.schemas.tokens import Ids, Mask
from corpus_assets.tokenization.builtin_templates import SPEAKERS
from corpus_assets.tokenization.encoder import Encoder, Numbers
from corpus_assets.tokenization.files import read_config
from corpus_assets.tokenization.stretches import encode_stretches
from corpus_assets.tokenization.templates import (
    ChatTemplate,
    Message,
    open_template,
    shared_length,
)


class Chat(NamedTuple):
    """A rendered chat, in stretches that are by turns outside and inside an answer."""

    stretches: list[str]
    closed: list[bool]  # for each answer: whether the next stretch opens with its end token


class EncodedChats(NamedTuple):
    ids: Ids
    lengths: Numbers
    mask: Mask | None
    rows: list[int]
    failures: dict[int, str]  # by row: what the template raised
    unanswered: int


class ChatWriter:
    """`templates` holds a `default`, and maybe a `tool_use` for chats with tools."""

    def __init__(
        self, templates: dict[str, str], tokenizer: Path, encoder: Encoder, adds_bos: bool
    ) -> None:
        config = read_config(tokenizer)
        tokens = tuple((key, value) for key, value in config.items() if key.endswith("_token"))
        self._templates = {name: open_template(text, tokens) for name, text in templates.items()}
        self._encoder, self._mark = encoder, encoder.mark
        self._bos, self._eos = config["bos_token"] if adds_bos else None, config["eos_token"]
        self._names = sorted(encoder.aliases, key=len, reverse=True)
        self._control = re.compile("|".join(map(re.escape, self._names)) or "(?!)")
        self._hidden = re.compile(rf"{self._mark}\((\d+)\)")

    def encode(self, segments: pa.Array, tools: pa.Array, masked: bool) -> EncodedChats:
        chats, failures = {}, {}
        for row, chat in enumerate(zip(segments.to_pylist(), tools.to_pylist(), strict=True)):
            try:
                chats[row] = self._write(*chat, masked)
            except MemoryError:
                raise
            except Exception as error:  # a template is a program, and may raise anything
                failures[row] = self._reveal(str(error))[:500] or type(error).__name__
        each = encode_stretches(self._encoder, [chat.stretches for chat in chats.values()])
        ids = np.concatenate([np.empty(0, np.uint16), *each])
        lengths = np.fromiter(map(len, each), np.int64, len(each))
        firsts = np.cumsum([0, *(len(chat.stretches) for chat in chats.values())])[:-1]
        mask = None
        if masked:
            inside = [n % 2 for chat in chats.values() for n in range(len(chat.stretches))]
            mask = np.repeat(np.array(inside, np.uint8), lengths)
            closed = [flag for chat in chats.values() for flag in chat.closed]
            mask[np.cumsum(lengths)[np.array(inside, bool)][np.array(closed, bool)]] = 1
        unanswered = sum(masked and not chat.closed for chat in chats.values())
        totals = np.add.reduceat(lengths, firsts)
        return EncodedChats(ids, totals, mask, list(chats), failures, unanswered)

    def _write(self, segments: list[dict[str, Any]], tools_json: str | None, masked: bool) -> Chat:
        messages = self._hide([_message(segment) for segment in segments])
        tools = self._hide(json.loads(tools_json)) if tools_json else None
        template = self._templates.get("tool_use" if tools else "") or self._templates["default"]
        text = template.render(messages, tools)
        if not text.strip():
            raise ValueError("The template wrote nothing for this chat.")
        turns = template.turns(messages, tools, text, self._mark) if masked else {}
        if not text.rstrip().endswith(self._eos):
            text += self._eos
        stretches, closed, done = [], [], 0
        for number, turn in sorted(turns.items(), key=lambda entry: entry[1]):
            if done <= turn[0] < turn[1]:
                start, stop, has_end = self._answer(template, text, messages[number], *turn)
                stretches += [text[done:start], text[start:stop]]
                closed.append(has_end)
                done = stop
        stretches.append(text[done:])
        if self._bos and not text.lstrip().startswith(self._bos):
            stretches[0] = self._bos + stretches[0]
        return Chat([self._reveal(self._control.sub(self._alias, s)) for s in stretches], closed)

    def _answer(
        self, template: ChatTemplate, text: str, message: Message, start: int, stop: int
    ) -> tuple[int, int, bool]:
        """Within an assistant's turn: what a model would have to write after being prompted."""
        turn, prompt, content = text[start:stop], template.prompt, message["content"].strip()
        controls = [match.span() for match in self._control.finditer(turn)]
        has_header = bool(prompt) and turn.startswith(prompt)
        place = _find_outside(turn, content, len(prompt) * has_header, controls)
        if has_header:
            opening = len(prompt)
        elif place < 0 or message.get("tool_calls") or message.get("reasoning_content"):
            opening = shared_length(turn, prompt)
            opening = next((first for first, last in controls if first < opening < last), opening)
            if template.source == SPEAKERS:
                opening = turn.index(": ") + 1
        elif turn[:place].isspace():
            opening = 0
        else:
            whole = turn.find(message["content"], max(place - len(message["content"]), 0))
            opening = (whole if 0 <= whole < place else place) - (template.source == SPEAKERS)
        ends = [first for first, _ in controls if first >= max(opening, place)]
        if ends:
            end = ends[-1] if place < 0 or message.get("tool_calls") else ends[0]
            return start + opening, start + end, True
        rest = text[stop:]
        if rest.strip() == self._eos:
            return start + opening, stop + rest.index(self._eos), True
        return start + opening, stop, False

    def _alias(self, match: re.Match[str]) -> str:
        return self._encoder.aliases[match[0]]

    def _hide(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._control.sub(lambda m: f"{self._mark}({self._names.index(m[0])})", value)
        if isinstance(value, dict):
            return {self._hide(key): self._hide(each) for key, each in value.items()}
        return list(map(self._hide, value)) if isinstance(value, list) else value

    def _reveal(self, text: str) -> str:
        return self._hidden.sub(lambda match: self._names[int(match[1])], text)


def _message(segment: dict[str, Any]) -> Message:
    named = {"name": segment["name"]} if segment["name"] else {}
    extra = json.loads(segment["extra"]) if segment["extra"] else {}
    given = {key: value for key, value in extra.items() if value is not None}
    return {**given, "role": segment["role"], "content": segment["text"] or "", **named}


def _find_outside(turn: str, content: str, least: int, controls: list[tuple[int, int]]) -> int:
    """The last place of `content` that is clear of control tokens: a header may spell it too."""
    stop = len(turn)
    while content and (place := turn.rfind(content, least, stop)) >= 0:
        if not any(first < place + len(content) and place < last for first, last in controls):
            return place
        stop = place + len(content) - 1
    return -1
