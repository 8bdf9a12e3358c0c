"""Chat templates, run in Jinja's sandbox with the settings and helpers that transformers gives."""

import copy
import json
from collections.abc import MutableMapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment

from corpus_assets.schemas.messages import Message

TODAY = datetime(2024, 7, 26)  # what templates are told, so that a pack is the same on any day
_OF_DICTS = frozenset(dir(dict))
_OF_LOOPS = frozenset(("first", "last", "index", "index0"))


class _Generation(Extension):
    """Accepts `{% generation %}`. Answers are found alike with and without it."""

    tags = {"generation"}  # noqa: RUF012 - Jinja declares it

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body).set_lineno(line)


class _Sandbox(ImmutableSandboxedEnvironment):
    """It gives what Jinja's own gives, and spares most of the time that a rendering takes."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        if type(obj) is dict and attribute not in _OF_DICTS:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if type(obj) is LoopContext and attribute in _OF_LOOPS:
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        return {**self.globals, **(d or {})}  # each rendering copies them, and a ChainMap is slow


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
        environment = _Sandbox(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
        )
        environment.filters["tojson"] = _to_json
        environment.globals |= {
            "raise_exception": _raise_exception,
            "strftime_now": TODAY.strftime,
            "documents": None,
            "add_generation_prompt": False,
            **tokens,
        }
        self._compiled = environment.from_string(source)
        self._variables: dict[str, Any] = {}

    def with_variables(self, variables: dict[str, Any]) -> "ChatTemplate":
        bound = copy.copy(self)
        bound._variables = variables
        return bound

    def render(self, messages: Sequence[Message], tools: Any = None, **variables: bool) -> str:
        return self._compiled.render(self._variables | variables, messages=messages, tools=tools)


@lru_cache(maxsize=8)
def open_template(source: str, tokens: tuple[tuple[str, str], ...] = ()) -> ChatTemplate:
    return ChatTemplate(source, dict(tokens))
