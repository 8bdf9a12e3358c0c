"""Renders a chat in the first form from which the template leaves out nothing that matters."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from corpus_assets.schemas.messages import Message
from corpus_assets.tokenization.chat.forms import respelt, wrapped_tools
from corpus_assets.tokenization.chat.marking import ChatPiece, Kind, Located, locate
from corpus_assets.tokenization.chat.template import ChatTemplate

DISPENSABLE = (Kind.REASONING, Kind.TOOL)  # many templates leave these out by design


class LeftOut(ValueError):
    """The template would lose or garble a turn or a call, so the chat would mislead."""


class Rendering(NamedTuple):
    messages: list[Message]
    tools: Any
    located: Located
    is_as_given: bool


def render(
    template: ChatTemplate, given: list[Message], plain: list[Message], tools: Any, mark: str
) -> Rendering:
    """Raises what the template raised, or `LeftOut`, where no form will do."""
    best: Rendering | None = None
    errors: list[Exception] = []
    # Reasoning that came as parts is rendered by more templates as a field.
    may_gain = given != plain and any(isinstance(m.get("content"), list) for m in given)
    for messages in _distinct_forms(given, plain):
        for shown in (tools, *([wrapped] if (wrapped := wrapped_tools(tools)) != tools else [])):
            try:
                located = locate(template, messages, shown, mark)
                _require_whole(located.missing, messages)
                _require_json(located)
            except MemoryError:
                raise
            except Exception as error:  # a template is a program, and may raise anything
                errors.append(error)
                continue
            if best is None or len(located.missing) < len(best.located.missing):
                best = Rendering(messages, shown, located, messages is given and shown is tools)
            if not any(piece.kind is Kind.TOOL for piece in located.missing):
                break
        if best and not (may_gain and messages is given and best.located.missing):
            break
    if best is None:
        raise errors[0]
    return best


def _distinct_forms(given: list[Message], plain: list[Message]) -> Iterator[list[Message]]:
    yield given
    tried = [given]
    for form in (plain, *respelt(plain)):
        if form not in tried:
            tried.append(form)
            yield form


def _require_json(located: Located) -> None:
    """Refuse arguments that are written as no server's parser reads them."""
    text = located.text
    for start, stop, piece, _ in located.places:
        if piece.kind is Kind.ARGUMENTS:
            if text.startswith('"{', start - 1):
                raise LeftOut(f"The template quotes the arguments of turn {piece.turn + 1} twice.")
            if text.startswith("'", start - 1) and text.startswith("': ", stop):
                raise LeftOut(
                    f"The template writes the arguments of turn {piece.turn + 1} as Python does."
                )


def _require_whole(missing: list[ChatPiece], messages: list[Message]) -> None:
    for piece in missing:
        if piece.kind not in DISPENSABLE:
            raise LeftOut(
                f"The template leaves out {piece.kind.value} of turn {piece.turn + 1} "
                f"({messages[piece.turn]['role']})."
            )
