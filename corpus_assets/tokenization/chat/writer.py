"""Encodes chats through a template, which costs two renderings of each, or one in a known frame.

Control tokens typed in a chat are hidden while the template runs. So those in its output are the
template's own, and only they become control ids.
"""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from corpus_assets.packs.arrays import Ids
from corpus_assets.schemas.chats import REASONING_KEYS, reasoning_of
from corpus_assets.schemas.messages import Message, as_given, plain_message
from corpus_assets.tokenization.chat.chat import Chat, EncodedChats, Key
from corpus_assets.tokenization.chat.frames import Frame, bare_words, stand_in, with_fields
from corpus_assets.tokenization.chat.marking import Kind, Located, locate, mark_pattern, realigned
from corpus_assets.tokenization.chat.mask import Answer, AnswerFinder
from corpus_assets.tokenization.chat.notes import TEMPLATE_FAILED, UNWRITTEN
from corpus_assets.tokenization.chat.rendering import LeftOut, Rendering, render
from corpus_assets.tokenization.chat.stretches import each_of, encode_stretches
from corpus_assets.tokenization.chat.template import ChatTemplate, open_template
from corpus_assets.tokenization.encoder import Encoder, open_encoder
from corpus_assets.tokenization.files import read_config
from corpus_assets.tokenization.stage import Encoding

# How OpenAI, LLaMA-Factory, Axolotl, ms-swift and others mark a turn that is only context.
WEIGHT_KEYS = ("weight", "loss_weight", "train", "training", "loss", "loss_mask", "step_loss_mask")
_READ_BY_US = {
    *("role", "content", "name", "tool_calls", "tool_call_id", "masked"),
    *REASONING_KEYS,
    *WEIGHT_KEYS,
}
_FLAG = re.compile(r"(?<!\S)/\w+")


class Unfit(ValueError):
    """A chat has nothing right to teach. The arguments are the ledger's reason and detail."""


class ChatWriter:
    """`how.templates` holds a `default`, and maybe a `tool_use` for chats with tools."""

    def __init__(self, how: Encoding, encoder: Encoder) -> None:
        config = read_config(how.tokenizer)
        tokens = tuple((key, value) for key, value in config.items() if key.endswith("_token"))
        self._templates = {n: open_template(text, tokens) for n, text in how.templates.items()}
        self._how, self._loss, self._encoder, self._mark = (
            how,
            how.options.loss,
            encoder,
            encoder.mark,
        )
        self._bos = config["bos_token"] if how.chats_get_bos else None
        self._eos = config["eos_token"]
        self._names = sorted(encoder.aliases, key=len, reverse=True)
        self._control = re.compile("|".join(map(re.escape, self._names)) or "(?!)")
        # A marker that the tokenizer lacks is encoded as text, and still opens or closes a turn.
        self._markers = re.compile(rf"{self._control.pattern}|<[|｜][^<>\s]{{1,40}}[|｜]>")
        self._source = "".join(how.templates.values())
        self._prepared = lru_cache(256)(self._prepare)
        self._frames = lru_cache(256)(self._learn_frame)

    def encode(self, given: Mapping[Key, Chat]) -> EncodedChats[Key]:
        chats, failures, notes = dict[Key, list[str]](), {}, {}
        for row, chat in given.items():
            try:
                chats[row], notes[row] = self._fill_frame(chat) or self._write(chat)[:2]
            except MemoryError:
                raise
            except Unfit as unfit:
                failures[row] = unfit.args
            except Exception as error:  # a template is a program, and may raise anything
                cause = mark_pattern(self._mark, "[]").sub("", self._reveal(str(error)))
                failures[row] = TEMPLATE_FAILED, cause[:500] or type(error).__name__
        each = encode_stretches(self._encoder, list(chats.values()))
        firsts = np.cumsum([0, *map(len, chats.values())])[:-1]
        prompted = [(n, chats[k]) for n, k in zip(firsts, chats, strict=True) if given[k].answer]
        self._cut_after_prompts(prompted, each)
        if self._bos and (start := self._how.vocabulary.bos_id) is not None:
            # As an id, since as text it would take the space that a first word gets.
            alias = self._encoder.aliases[self._bos]
            for first, stretches in zip(firsts, chats.values(), strict=True):
                if not stretches[0].lstrip().startswith(alias):
                    each[first] = np.insert(each[first], 0, start)
        ids = np.concatenate([np.empty(0, np.uint16), *each])
        lengths = np.fromiter(map(len, each), np.int64, len(each))
        # Unless the loss is on the answers, the only ones that were set apart are context.
        trained = int(self._loss == "assistant")
        on = [number % 2 == trained for chat in chats.values() for number in range(len(chat))]
        mask = np.repeat(np.array(on, np.uint8), lengths) if trained or not all(on) else None
        totals = np.add.reduceat(lengths, firsts)
        return EncodedChats(ids, totals, mask, list(chats), failures, notes)

    def _cut_after_prompts(self, chats: list[tuple[int, list[str]]], each: list[Ids]) -> None:
        """Encode anew where a token spans a prompt's end, unless it only takes a word's space."""
        chats = [(at, own) for at, own in chats if len(own) > 1 and not own[0].endswith(" ")]
        heads = each_of(self._encoder, [own[0] for _, own in chats])
        for (at, own), head in zip(chats, heads, strict=True):
            if not np.array_equal(each[at], head):
                how = self._how
                rest = open_encoder(how.tokenizer, self._mark, True, self._source, True, how.stops)
                each[at : at + len(own)] = [head, *encode_stretches(rest, [["", *own[1:]]])[1:]]

    def _prepare(self, name: str, variables: str, flags: str) -> tuple[ChatTemplate, AnswerFinder]:
        """Bind a template to a row's variables, which are JSON, and to those of the recipe."""
        own = self._hide(json.loads(variables))
        template = self._templates[name].with_variables(
            (self._how.options.template_kwargs or {}) | own
        )
        stops = self._how.stops
        return template, AnswerFinder(template, self._mark, self._markers, stops, self._eos, flags)

    def _learn_frame(self, roles: tuple[str, ...], answer: int | None) -> Frame | None:
        try:
            stretches, notes, text = self._write(stand_in(roles, answer, self._mark))
        except Exception:  # each such chat will say why
            return None
        text, *stretches = (with_fields(each, self._mark) for each in (text, *stretches))
        return None if "respelt" in notes else Frame(text, stretches, notes)

    def _fill_frame(self, chat: Chat) -> tuple[list[str], set[str]] | None:
        """Give what `_write` would, where the template writes the chat as it did its stand-in."""
        if not (words := bare_words(chat)) or any(map(self._control.search, words)):
            return None
        roles = tuple(turn["role"] for turn in chat.segments)
        messages = [{"role": r, "content": w} for r, w in zip(roles, words, strict=True)]
        if not (frame := self._frames(roles, chat.answer)) or self._flags(_system(messages)):
            return None
        template, _ = self._prepared("default", "{}", "")
        try:
            text = template.render(messages, None, add_generation_prompt=chat.answer == 0)
        except Exception:
            return None
        if text != frame.text.format(*words):
            return None
        return [stretch.format(*words) for stretch in frame.stretches], frame.notes

    def _flags(self, system: str) -> str:
        return " ".join(flag for flag in _FLAG.findall(system) if flag in self._source)

    def _write(self, chat: Chat) -> tuple[list[str], set[str], str]:
        """Return the chat in stretches, by turns outside and inside an answer.

        With them come its notes, and the text that the template gave.
        """
        plain, forms = list(map(plain_message, chat.segments)), chat.given
        own = len(plain) if chat.answer is None else chat.answer  # the last turns may have loss
        if own:
            self._require_answers(plain, own)
        given = as_given(plain, forms) if forms else plain
        shown: list[Any] = [given, plain, json.loads(chat.tools) if chat.tools else None]
        has_markers = self._holds_control(shown[1:] if given is plain else shown)
        given, plain, tools = self._hide(shown) if has_markers else shown
        system = _system(plain)
        template, finder = self._prepared(
            "tool_use" if tools and "tool_use" in self._templates else "default",
            json.dumps(forms[0].get("variables", {}) if forms else {}),
            self._flags(system),
        )
        rendering = render(template, given, plain, tools, self._mark)
        text = template.render(rendering.messages, rendering.tools, add_generation_prompt=not own)
        notes = {
            "chats",
            *_notes(rendering, plain, system, self._loss),
            *["typed_markers"] * has_markers,
        }
        notes.update("respelt" for form in forms if "respelt" in form)
        fields = {key for message in plain for key in message} - _READ_BY_US
        notes.update(f"{UNWRITTEN}{key[:40]}" for key in fields if key not in self._source)
        answers = self._set_apart(template, finder, rendering, text, chat.answer)
        length = len(text)
        if own and not text.rstrip().endswith(self._eos):
            text += self._eos
        stretches, done = [], 0
        for _, start, stop in answers:
            stop = len(text) if stop > length else stop
            stretches += [text[done:start], text[start:stop]]
            done = stop
        stretches.append(text[done:])
        stretches = [self._reveal(self._control.sub(self._alias, each)) for each in stretches]
        return stretches, notes, text[:length]

    def _require_answers(self, plain: list[Message], own: int) -> None:
        trained = [
            (number, message)
            for number, message in list(enumerate(plain, 1))[-own:]
            if message["role"] == "assistant" and (self._loss == "all" or _weight(message))
        ]
        if self._loss == "assistant" and not trained:
            raise Unfit("chat.unanswered", "it has no answer to train on")
        for number, answer in trained:
            if not (answer["content"].strip() or "tool_calls" in answer or reasoning_of(answer)):
                raise Unfit("chat.blank_answer", f"turn {number} has no text and no call")

    def _set_apart(
        self,
        template: ChatTemplate,
        finder: AnswerFinder,
        rendering: Rendering,
        text: str,
        last: int | None,
    ) -> list[Answer]:
        """Find the answers whose loss differs from the rest's, among the `last` turns or all."""
        messages, tools, is_trained = rendering.messages, rendering.tools, self._loss == "assistant"
        turns = {
            turn
            for turn, message in enumerate(messages)
            if message["role"] == "assistant"
            and bool(_weight(message)) == is_trained
            and (last is None or turn >= len(messages) - last)
        }
        if self._loss == "all" or not turns:
            return []
        located: Located | None = rendering.located
        if len({place.piece.turn for place in rendering.located.places} - {-1}) < len(messages):
            whole = locate(template, messages, tools, self._mark, blanks=True)
            located = whole if whole.text == text else located
        if located and located.text != text:
            answers = locate(template, messages, tools, self._mark, only_answers=True)
            located = realigned(located, answers)
        if not located or located.text != text:
            raise ValueError("The template rewrites an answer, so where it lies cannot be told.")
        return [answer for answer in finder.answers(located, messages) if answer.turn in turns]

    def _alias(self, match: re.Match[str]) -> str:
        return self._encoder.aliases[match[0]]

    def _holds_control(self, value: Any) -> bool:
        if isinstance(value, str):
            return self._control.search(value) is not None
        if isinstance(value, dict):
            return any(map(self._holds_control, (*value, *value.values())))
        return isinstance(value, list) and any(map(self._holds_control, value))

    def _hide(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._control.sub(lambda m: f"{self._mark}({self._names.index(m[0])})", value)
        if isinstance(value, dict):
            return {self._hide(key): self._hide(each) for key, each in value.items()}
        return list(map(self._hide, value)) if isinstance(value, list) else value

    def _reveal(self, text: str) -> str:
        return mark_pattern(self._mark, "()").sub(lambda m: self._names[int(m[1])], text)


def _system(messages: list[Message]) -> str:
    return "\n".join(each["content"] for each in messages if each["role"] == "system")


def _weight(message: Message) -> float:
    for key in filter(message.__contains__, WEIGHT_KEYS):
        if isinstance(weight := message.get(key), int | float | str):
            try:
                return 0.0 if str(weight).lower() == "false" else max(float(weight), 0.0)
            except ValueError:
                continue
    return 0.0 if message.get("masked") is True else 1.0  # torchtune's


def _notes(
    rendering: Rendering, plain: list[Message], system: str, loss: str | None
) -> Iterator[str]:
    """Name what is odd in a chat. Raise where it would call a tool that it was never shown."""
    lacks_tools = False
    for piece in rendering.located.missing:
        lacks_tools |= piece.kind is Kind.TOOL
        yield "tools_left_out" if piece.kind is Kind.TOOL else "reasoning_left_out"
    if not rendering.is_as_given:
        yield "respelt"
    calls = (str(call["function"]["name"]) for m in plain for call in m.get("tool_calls", ()))
    if (lacks_tools or not rendering.tools) and any(name not in system for name in calls):
        if lacks_tools:
            raise LeftOut("The template leaves out the definitions of the tools that are called.")
        yield "calls_without_tools"
    for weight in (_weight(message) for message in plain if message["role"] == "assistant"):
        if loss == "all" and not weight:
            yield "weights_ignored"
        elif weight not in (0, 1):
            yield "weights_rounded"
