"""Errors that a person can act on. The command prints them without a traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class CorpusError(Exception):
    """`option` names the recipe key to look at; the pipeline turns it into a line number."""

    exit_status = 1

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option


class DataError(CorpusError):
    """The data or the machine let the build down."""


class RecipeError(CorpusError):
    """The recipe or the command line is wrong."""

    exit_status = 2


def require_local(path: object, what: str) -> None:
    """Refuse a URL where a path belongs. `Path` makes one slash of its two, so one is enough."""
    if url := re.match(r"([A-Za-z][A-Za-z0-9+.-]+):(/|$)", str(path)):
        raise RecipeError(
            f'{what} takes a path on this machine, and "{url[1]}://…" is a URL. Name a local path. '
            'A source reads URLs by "files", and a pack is uploaded by "publish".'
        )


def suggest(name: object, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `name`, or else all of them."""
    names = sorted(valid)
    if nearest := get_close_matches(str(name).lower(), names, n=1, cutoff=0.6):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(names)}." if names else "There is nothing to choose from."
