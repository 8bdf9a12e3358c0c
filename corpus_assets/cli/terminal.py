"""Printing. Results go to standard output; progress and warnings go to standard error."""

import json
import logging
import re
import sys
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Text whose escape codes are shown, and not obeyed."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


@cache
def console(stderr: bool = False) -> "Console":
    """A console that takes no text for markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + visible(record.getMessage()), file=sys.stderr)


def show_messages() -> None:
    logger = logging.getLogger("corpus_assets")
    logger.handlers = [_Messages()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
