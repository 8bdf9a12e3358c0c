"""What every parser of documents gives, and the limits that they share."""

from typing import NamedTuple

MAX_FILE_BYTES = 256 * 10**6
MAX_UNPACKED_BYTES = 64 * 10**6  # of the markup in a zipped document; pictures are not unpacked
MAX_PAGES = 5000


class Document(NamedTuple):
    text: str
    title: str | None = None
    scanned_pages: int = 0  # whose words are missing from the text


class NoDocument(Exception):
    """Its arguments are a cause, which the ledger has as `document.<cause>`, and a detail."""


def locked() -> NoDocument:
    return NoDocument("encrypted", "it needs a password, or is under rights management")


def fenced(code: str, language: str = "") -> str:
    """Put code between fences that it does not hold itself."""
    fence = "```"
    while fence in code:
        fence += "`"
    return f"{fence}{language}\n{code}\n{fence}"
