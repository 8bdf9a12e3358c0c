"""Errors that a person can act on. The command prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

MEND = "Copy or build the pack again."


class CorpusError(Exception):
    """`option` names the recipe key to look at; the pipeline turns it into a line number."""

    exit_status = 1

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option


class DataError(CorpusError):
    """The data or the machine is at fault."""


class Damaged(DataError):
    """A stored result cannot be read. A build answers this by making it again."""

    key = ""

    @classmethod
    def of(cls, key: str, message: str) -> "Damaged":
        error = cls(message)
        error.key = key
        return error


def suggest(name: object, valid: Iterable[str]) -> str:
    """Offer the valid name that is nearest to `name`, or else all of them."""
    names = sorted(valid)
    if nearest := get_close_matches(str(name).lower(), names, n=1, cutoff=0.6):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(names)}." if names else "There is nothing to choose from."
