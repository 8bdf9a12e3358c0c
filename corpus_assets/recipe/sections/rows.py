"""The options of a source that turn its rows into documents."""

import re
from dataclasses import dataclass
from itertools import combinations
from string import Formatter
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from corpus_assets.recipe.options import Mistake, Options
from corpus_assets.recipe.sections.language import is_unset
from corpus_assets.recipe.sections.where import parse_condition
from corpus_assets.recipe.user_code import FunctionName
from corpus_assets.recipe.values import Strings
from corpus_assets.schemas.fields import (
    CHAT,
    COMPLETION,
    LABELLED,
    PAIR,
    PREFERENCE,
    PROMPT,
    TEXT,
    Fields,
)

LABELS = ("label", "kto_tag")  # columns that say whether an answer is good
# The keys that make a document, in each way that they may stand together.
SHAPES: dict[tuple[str, ...], Fields] = {
    ("text",): TEXT,
    ("messages",): CHAT,
    ("parallel",): PAIR,
    ("prompt",): PROMPT,
    ("prompt", "completion"): COMPLETION,
    ("prompt", "chosen", "rejected"): PREFERENCE,
    ("chosen", "rejected"): PREFERENCE,
}
CONTENT_KEYS = tuple(dict.fromkeys(key for keys in SHAPES for key in keys))


@dataclass(frozen=True)
class Slot:
    """A stretch of a template: fixed text, then a column unless the template ends there."""

    before: str
    column: str | None
    spec: str
    conversion: str | None


def parse_template(template: str) -> list[Slot]:
    """As `str.format` reads it, but a dot reaches into the data, never into Python's objects."""
    try:
        parts = list(Formatter().parse(template))
    except ValueError as error:
        raise Mistake(f'This template has a fault: {error}. Write a brace as "{{{{".') from None
    slots = []
    for before, name, spec, conversion in parts:
        if name is not None and not name.strip():
            raise Mistake('Name a column between the braces, as in "{title}".')
        if conversion not in (None, "s", "r", "a") or re.search(r"\{|\d{7}", spec or ""):
            raise Mistake(f'The format of "{{{name}}}" is not one that a template can apply.')
        column = name and re.sub(r"\[([^]]*)\]", r".\1", name)
        slots.append(Slot(before, column, spec or "", conversion))
    return slots


def _check_template(template: str) -> str:
    parse_template(template)
    return template


def _check_column(name: str) -> str:
    if not name.strip():
        raise Mistake("This is empty. Name a column.")
    return name


Column = Annotated[str, AfterValidator(_check_column)]
Template = Annotated[str, AfterValidator(_check_template)]


class Call(Options):
    call: FunctionName
    """`module:function`, found beside the recipe or installed. It is given each row as a dict."""
    columns: Strings | None = Field(default=None, min_length=1)
    """The columns that the function needs, so that no others are read. By default: all."""
    depends: Strings = Field(default_factory=list)
    """Files or folders that the function reads. A change to one rebuilds the source."""

    _function: Any = PrivateAttr(default=None)  # set by sources.calls.bind


class ReaderCall(Options):
    call: FunctionName
    """`module:function`. It is given each file, open and unpacked, and yields a dict a row."""
    depends: Strings = Field(default_factory=list)
    """Files or folders that the function reads. A change to one rebuilds the source."""


class Turn(Options):
    role: Template
    """Who speaks: system, user, assistant, tool, or a speaker's name. A template."""
    content: Template
    """What is said. A template."""


class Sides(Options):
    source: Column
    """The file or column that holds the text to translate."""
    target: Column
    """The file or column that holds its translation."""


# Each form is told apart before it is validated, so that a mistake is reported once.
def _parse_text(given: Any) -> Any:
    if isinstance(given, dict):
        if len(given) == 1 and None in given.values() and "call" not in given:
            raise Mistake(f'Put quotes around a template: "{{{next(iter(given))}}}".')
        return Call.model_validate(given)
    if not isinstance(given, str | Call):
        raise Mistake('This takes a column, a template in quotes, or {call: "module:function"}.')
    return _check_template(_check_column(given)) if isinstance(given, str) else given


def _parse_messages(given: Any) -> Any:
    if isinstance(given, dict):
        return Call.model_validate(given)
    if isinstance(given, list) and given:
        for number, turn in enumerate(given):
            keys = set(turn) if isinstance(turn, dict) else None
            if keys != {"role", "content"} and not isinstance(turn, str | Turn):
                raise Mistake('Write a turn as {role: user, content: "{question}"}.', number)
            if keys and not all(isinstance(value, str) for value in turn.values()):
                raise Mistake('Put quotes around a template, as in "{question}".', number)
        return [Turn.model_validate(turn) if isinstance(turn, dict) else turn for turn in given]
    if not isinstance(given, str | Call | None):
        raise Mistake("This takes a column, a list of {role, content} templates, or {call: …}.")
    return given


def _parse_field(given: Any) -> Any:
    return _parse_text(given) if isinstance(given, str | dict) else _parse_messages(given)


TextOrTurns = Annotated[str | Call | list[Turn | str] | None, BeforeValidator(_parse_field)]


class RowOptions(Options):
    is_trained_on: ClassVar[bool] = True  # else only its words matter, as with a benchmark

    text: Annotated[str | Call, BeforeValidator(_parse_text)] = "text"
    """A column (dots reach inside), a `str.format` template, or `{call: "module:function"}`."""
    messages: Annotated[str | Call | list[Turn | str] | None, BeforeValidator(_parse_messages)] = (
        None
    )
    """For chats, in place of `text`: a column, a list of `{role, content}` templates, or a call."""
    prompt: TextOrTurns = Field(default=None, exclude_if=is_unset)
    """What a model is asked, as `text` or `messages` takes it. By itself, it is a problem for
    reinforcement learning. Rows with the same prompt lie in one split."""
    completion: TextOrTurns = Field(default=None, exclude_if=is_unset)
    """The answer to `prompt`, which alone has loss. With `keep: [label]`, it is good or bad."""
    chosen: TextOrTurns = Field(default=None, exclude_if=is_unset)
    """The better answer of two. Without `prompt`, the prompt is what the two begin with."""
    rejected: TextOrTurns = Field(default=None, exclude_if=is_unset)
    """The worse answer of two."""
    speakers: Column | None = None
    """A column that lists who speaks each turn, where `messages` lists only what is said."""
    roles: dict[str, Literal["system", "user", "assistant", "tool"]] = Field(default_factory=dict)
    """What other role names in a chat mean, as in `{gpt4: assistant, funcresponse: tool}`."""
    tools: Column | None = None
    """The column that holds a chat's tool definitions. By default `tools` or `functions`, where
    the rows have one."""
    media: Literal["strip"] | None = Field(default=None, exclude_if=is_unset)
    """`strip` keeps the text of a chat that holds images, sound or files. By default such a chat
    goes in the ledger as `chat.media`."""
    parallel: Sides | None = None
    """For translation, in place of `text`: two columns, or by itself two line-aligned files."""
    where: str | None = None
    """A SQL condition on the row's columns. Other rows go in the ledger as `where`."""
    id: Column | None = None
    """The column that names a document. By default: its file and its place in that file."""
    group: Column | None = None
    """A column. Documents that share its value never lie on both sides of a split."""
    path: Column | None = None
    """The column that holds a code file's path."""
    keep: Strings = Field(default_factory=list)
    """Columns to carry along. `"*"` is all others; `"meta.*"` is those in `meta`, or else all."""

    @property
    def content(self) -> dict[str, Any]:
        """The options that make a document, by their keys."""
        named = {key: value for key in CONTENT_KEYS[1:] if (value := getattr(self, key))}
        return named if named and self.text == "text" else {"text": self.text} | named

    @property
    def fields(self) -> Fields:
        return LABELLED if self.label else SHAPES[tuple(self.content)]

    @property
    def tested(self) -> list[str]:
        """The columns that `where` reads."""
        return parse_condition(self.where).meta.root_names() if self.where else []

    @property
    def label(self) -> str | None:
        """The kept column that says which completions are bad."""
        kept = (name for name in LABELS if self.completion and name in self.keep)
        return next(kept, None)

    @property
    def side_languages(self) -> tuple[str | None, str | None]:
        """The language of each side of a pair, or that of a text twice. None if none is named."""
        return None, None

    @field_validator("where")
    @classmethod
    def _valid_condition(cls, where: str | None) -> str | None:
        if where is not None:
            parse_condition(where)
        return where

    @model_validator(mode="after")
    def _one_kind_of_document(self) -> Self:
        given = tuple(self.content)
        for one, other in combinations(given, 2):
            if not any(one in keys and other in keys for keys in SHAPES):
                raise Mistake(f'A source takes "{one}" or "{other}", not both.', other)
        if given not in SHAPES:
            whole = next(keys for keys in reversed(SHAPES) if set(given) < set(keys))
            lacking = next(key for key in whole if key not in given)
            raise Mistake(f'"{given[-1]}" needs "{lacking}" beside it. Add that.', given[-1])
        for key in ("tools", "roles", "media"):
            if getattr(self, key) and not self.fields.has_turns:
                raise Mistake(f'"{key}" belongs to a chat. Add "messages", or remove it.', key)
        if self.speakers and not isinstance(self.messages, str):
            raise Mistake('"speakers" needs "messages" to name a column of turns.', "speakers")
        return self
