"""Chat templates, run in Jinja's sandbox with the settings and helpers that transformers gives.

To tell where each turn lies, a second copy of the template reports whenever one of its loops enters
and leaves a message. That takes one pass, and holds for templates that treat the last turn apart.
"""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

Message = dict[str, Any]

TODAY = datetime(2024, 7, 26)  # what templates are told, so that a pack is the same on any day


class _Generation(Extension):
    """Accepts `{% generation %}`. Answers are found alike with and without it."""

    tags = {"generation"}  # noqa: RUF012 - Jinja declares it

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body).set_lineno(line)


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter escapes HTML and sorts keys."""
    layout: dict[str, Any] = {"indent": indent, "separators": separators, "sort_keys": sort_keys}
    return json.dumps(value, ensure_ascii=ensure_ascii, **layout)


class ChatTemplate:
    """`tokens` are the template's `bos_token`, `eos_token` and so on."""

    def __init__(self, source: str, tokens: dict[str, str]) -> None:
        self._environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
        )
        self._environment.filters["tojson"] = _to_json
        self._environment.globals |= {
            "raise_exception": _raise_exception,
            "strftime_now": TODAY.strftime,
            "documents": None,
            "add_generation_prompt": False,
            **tokens,
        }
        self.source, self._plain = source, self._environment.from_string(source)

    def render(self, messages: Sequence[Message], tools: Any = None, prompt: bool = False) -> str:
        return self._plain.render(messages=messages, tools=tools, add_generation_prompt=prompt)

    @cached_property
    def prompt(self) -> str:
        """What the template adds to call for an answer, where it adds anything."""
        asked = [{"role": "user", "content": "Hello"}]
        try:
            bare, prompted = self.render(asked), self.render(asked, prompt=True)
        except Exception:  # a template may raise anything, and the real chats will say what
            return ""
        return prompted[shared_length(bare, prompted) :]

    def turns(
        self, messages: Sequence[Message], tools: Any, rendered: str, mark: str
    ) -> dict[int, tuple[int, int]]:
        """Where in `rendered` each assistant turn starts and stops, by its number."""
        wanted = {id(m): number for number, m in enumerate(messages) if m["role"] == "assistant"}
        known = set(map(id, messages))

        def report(item: Any, entering: bool) -> str:
            if id(item) not in known:
                return ""
            return f"{mark}[{wanted.get(id(item), -1) if entering else -1}]"

        reported = self._reporting.render(messages=messages, tools=tools, report_turn=report)
        before, *rest = re.split(rf"{mark}\[(-?\d+)\]", reported)
        found: dict[int, tuple[int, int]] = {}
        if before + "".join(rest[1::2]) == rendered:
            start = len(before)
            for number, text in zip(map(int, rest[::2]), rest[1::2], strict=True):
                # A template may also loop over the messages just to look at them.
                known_start, known_stop = found.get(number, (0, 0))
                if number >= 0 and text.strip() and len(text) > known_stop - known_start:
                    found[number] = start, start + len(text)
                start += len(text)
        for number in wanted.values():
            if number not in found:
                found[number] = self._by_prefixes(messages, tools, rendered, number)
        return found

    def _by_prefixes(
        self, messages: Sequence[Message], tools: Any, rendered: str, number: int
    ) -> tuple[int, int]:
        """For a template with no loop over the messages: what one more turn adds."""
        before = self.render(messages[:number], tools) if number else ""
        after = self.render(messages[: number + 1], tools)
        start, stop = shared_length(before, rendered), shared_length(after, rendered)
        if stop <= start and after != before:
            raise jinja2.TemplateError(f"Where turn {number + 1} lies cannot be told.")
        return start, stop

    @cached_property
    def _reporting(self) -> jinja2.Template:
        tree = _Reporter().visit(self._environment.parse(self.source))
        tree.set_lineno(1).set_environment(self._environment)
        return self._environment.from_string(tree)


class _Reporter(NodeTransformer):
    """Has each loop report its item on the way in, and on every way out."""

    def __init__(self) -> None:
        self._items: list[str | None] = []

    def visit_For(self, loop: nodes.For) -> nodes.Node:
        name = loop.target.name if isinstance(loop.target, nodes.Name) else None
        self._items.append(name)
        self.generic_visit(loop)
        self._items.pop()
        if name:
            loop.body = [_report(name, True), *loop.body, _report(name, False)]
        return loop

    def visit_Continue(self, jump: nodes.Node) -> list[nodes.Node]:
        name = self._items[-1] if self._items else None
        return [_report(name, False), jump] if name else [jump]

    visit_Break = visit_Continue


def _report(name: str, entering: bool) -> nodes.Node:
    arguments = [nodes.Name(name, "load"), nodes.Const(entering)]
    return nodes.Output([nodes.Call(nodes.Name("report_turn", "load"), arguments, [], None, None)])


def shared_length(a: str, b: str) -> int:
    """The length of what two strings begin with alike."""
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if a[low:middle] == b[low:middle] else (low, middle - 1)
    return low


@lru_cache(maxsize=8)
def open_template(source: str, tokens: tuple[tuple[str, str], ...] = ()) -> ChatTemplate:
    return ChatTemplate(source, dict(tokens))
