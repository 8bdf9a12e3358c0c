"""Finds what a model must write in a rendered chat: from the end of each prompt to its stop token.

What a template writes to prompt for an answer, and to close one, is learnt by rendering a few tiny
chats. Those strings are then looked for between the pieces of the real chat, so the cost is linear
in its length, and it holds for templates that write earlier turns otherwise than the last.
"""

import re
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from corpus_assets.schemas.messages import Message
from corpus_assets.tokenization.chat.marking import Kind, Located, Place, locate
from corpus_assets.tokenization.chat.rendering import render
from corpus_assets.tokenization.chat.template import ChatTemplate

_QUESTION = {"role": "user", "content": "Which"}
_ANSWER = {"role": "assistant", "content": "This"}
_ID = "call00001"  # Mistral's templates insist on nine letters and digits
_FUNCTION = {"name": "look", "arguments": {"at": "it"}}
_CALL = {
    "role": "assistant",
    "content": "",
    "tool_calls": [{"id": _ID, "type": "function", "function": _FUNCTION}],
}
_REPLY = {"role": "tool", "content": "Seen", "name": "look", "tool_call_id": _ID}
_ENDING_WITH: dict[str, list[Message]] = {
    "system": [{"role": "system", "content": "Help"}],
    "user": [_QUESTION],
    "tool": [_QUESTION, _CALL, _REPLY],
}
_SAME_ROLE = {"developer": "system", "ipython": "tool", "function": "tool"}

_THINK = re.compile(r"</?think>")
_LINE_OR_TAG = re.compile(r"(?<=\n)(?=\S)|(?=[<\[])")
_REST_OF_EMPTY_BLOCK = re.compile(r"(?<=\n)\n+(?=</)")


class Answer(NamedTuple):
    turn: int
    start: int
    stop: int


class _Closers(NamedTuple):
    tokens: frozenset[str]  # that the template writes last, after an answer and after a call
    closes_answers: bool  # else the next turn's marker is all that ends one
    openers: frozenset[str]  # of an answer's header


class AnswerFinder:
    """`control` finds control tokens, and `stops` are those at which generation is set to stop.

    `flags` are words such as `/no_think`, which the template looks for in a system turn.
    """

    def __init__(
        self,
        template: ChatTemplate,
        mark: str,
        control: re.Pattern[str],
        stops: Collection[str],
        eos: str,
        flags: str,
    ) -> None:
        self._template, self._mark, self._control = template, mark, control
        self._stops, self._eos = {*stops, eos}, eos
        self._then_eos = re.compile(rf"\s*{re.escape(eos)}")
        self._lead = [{"role": "system", "content": f"Help {flags}"}] if flags else []
        self._prompts = lru_cache(1024)(self._learn_prompts)

    def answers(self, located: Located, messages: list[Message]) -> Iterator[Answer]:
        """In the order of the text. One that the text ends without closing stops past its end."""
        text = located.text
        said = (place for place in located.places if place.piece.kind is not Kind.TOOL)
        runs = [(turn, list(run)) for turn, run in groupby(said, lambda place: place.piece.turn)]
        done, before = 0, ""
        for number, (turn, places) in enumerate(runs):
            message, end = messages[turn], max(place.stop for place in places)
            if message["role"] == "assistant":
                limit = runs[number + 1][1][0].start if number + 1 < len(runs) else None
                start = self._start(text, done, places[0], before, message.get("name"))
                end = self._stop(text, end, limit)
                yield Answer(turn, start, end)
            done, before = end, _SAME_ROLE.get(message["role"], message["role"])

    def _start(self, text: str, done: int, first: Place, before: str, name: str | None) -> int:
        for named in (None, name) if name else (None,):
            for prompt in self._prompts(before, named):
                if (at := text.find(prompt, done, first.core)) >= 0:
                    # The two line breaks of an empty reasoning block are often one token.
                    rest = _REST_OF_EMPTY_BLOCK.match(text, at + len(prompt), first.core)
                    return rest.end() if rest else at + len(prompt)
        if before == "assistant":
            return min(done, first.start)
        if first.piece.kind in (Kind.CALL, Kind.ARGUMENTS):
            raise ValueError(f"Where turn {first.piece.turn + 1} starts cannot be told.")
        return first.start

    def _stop(self, text: str, end: int, limit: int | None) -> int:
        following = list(self._control.finditer(text, end, len(text) if limit is None else limit))
        closers = self._closers
        stops = [each for each in following if each[0] in self._stops]
        if closers.closes_answers:
            stops = [each for each in following if each in stops or each[0] in closers.tokens]
            if not stops and following and following[0][0] in closers.openers:
                return end  # the template runs on into another answer
        elif not stops:
            called = [n for n, each in enumerate(following) if each[0] in closers.tokens]
            following = following[called[0] + 1 :] if called else following
        if stop := next(iter(stops or following), None):
            then = None if stop[0] == self._eos else self._then_eos.match(text, stop.end())
            return (then or stop).end()
        if limit is None:
            return len(text) + 1
        # With no control token, the last line before the next turn's words is that turn's header.
        return max(end, text.rfind("\n", end, end + len(text[end:limit].rstrip())) + 1)

    def _learn_prompts(self, before: str, name: str | None) -> list[str]:
        """What may stand between a turn of this role and an answer, the likeliest first."""
        prompts = []
        for role in dict.fromkeys([before if before in _ENDING_WITH else "user", "user"]):
            chat = self._lead + _ENDING_WITH[role][bool(self._lead and role == "system") :]
            header = self._between(chat, _ANSWER | ({"name": name} if name else {}))
            usual = self._tail(chat, add_generation_prompt=True)
            if usual is not None and (
                usual != self._tail(chat) or not (header or "").removeprefix(usual).strip()
            ):
                switches = {"enable_thinking": True, "thinking": True}
                thinking = self._tail(chat, add_generation_prompt=True, **switches)
                prompts += [usual, thinking, _THINK.split(usual)[0]]
            prompts.append(header and header.rstrip(" "))
        # The start of a prompt closes the turn before, which this chat may do in another way.
        ends = (
            prompt[start:]
            for prompt in filter(None, prompts)
            for start in (0, *(found.start() for found in _LINE_OR_TAG.finditer(prompt)))
        )
        return list(dict.fromkeys(ends))

    @cached_property
    def _closers(self) -> _Closers:
        # A few templates end every chat with the header of an answer, which has a word in it.
        answer = self._tail([_QUESTION, _ANSWER]) or ""
        word = re.search(r"[^\W\d]", self._control.sub(lambda c: " " * len(c[0]), answer))
        closing = self._control.findall(answer, 0, word.start() if word else len(answer))
        closing = closing[:-1] if word and len(closing) > 1 else closing
        of_answer = set(self._control.findall(answer))
        call = self._control.findall(self._tail([_QUESTION, _CALL]) or "")
        tokens = [*closing[-1:], *(token for token in call[-1:] if token not in of_answer)]
        prompt = self._control.findall(self._tail([_QUESTION], add_generation_prompt=True) or "")
        return _Closers(frozenset(tokens), bool(closing), frozenset(prompt[1:]))

    def _tail(self, chat: list[Message], **variables: Any) -> str | None:
        """What follows the last piece of a tiny chat. None where the template refuses the chat."""
        located = self._probe(chat, **variables)
        return located.text[located.places[-1].stop :] if located else None

    def _between(self, chat: list[Message], answer: Message) -> str | None:
        """What stands before an answer that a question follows, and so has no reasoning block."""
        if not (located := self._probe([*chat, answer, _QUESTION]) or self._probe([*chat, answer])):
            return None
        at = next(n for n, place in enumerate(located.places) if place.piece.turn == len(chat))
        return located.text[located.places[at - 1].stop if at else 0 : located.places[at].start]

    def _probe(self, chat: list[Message], **variables: Any) -> Located | None:
        try:
            form = render(self._template, chat, chat, None, self._mark).messages
            located = locate(self._template, form, None, self._mark, False, False, **variables)
        except Exception:  # a template may raise anything
            return None
        return located if located.places else None
