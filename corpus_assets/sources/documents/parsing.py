"""Runs the parser of a format in the sandbox, so that whatever it does costs one file."""

import re
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, BinaryIO

from corpus_assets.errors import CorpusError
from corpus_assets.sources import sandbox
from corpus_assets.sources.documents.document import MAX_FILE_BYTES, Document, NoDocument
from corpus_assets.sources.io.streams import chunks_of
from corpus_assets.sources.notation import with_scripts

_UNSEEN = re.compile("\xad\\s*|[\0-\x08\x0e-\x1f\u200b\ufeff]")
_LIGATURES = dict(zip("ﬀﬁﬂﬃﬄﬅﬆ", ("ff", "fi", "fl", "ffi", "ffl", "st", "st"), strict=True))
_LIGATURE, _HEADING = re.compile("[ﬀ-ﬆ]"), re.compile("#+ (.+)")


def content_of(stream: BinaryIO) -> bytes:
    return b"".join(chunks_of(stream, 1 << 20, MAX_FILE_BYTES + 1))


def parsed(module: str, content: bytes, *arguments: str) -> Any:
    """Return what `parse` of a module of this package makes of a file."""
    if len(content) > MAX_FILE_BYTES:
        raise NoDocument("too_large", f"it is over {MAX_FILE_BYTES // 10**6} MB")
    parse = import_module(f"{__package__}.{module}").parse  # before the fork, and so only once
    try:
        return sandbox.call(sandbox.CPU_SECONDS, _guarded, parse, content, *arguments)
    except sandbox.OverLimit:
        raise NoDocument("damaged", "its parser crashed, or ran out of time or memory") from None


def _guarded(parse: Callable[..., object], content: bytes, *arguments: str) -> object:
    sys.setrecursionlimit(10_000)  # in the sandbox
    try:
        found = parse(content, *arguments)
        return _finished(found) if isinstance(found, Document) else found
    except (NoDocument, CorpusError, MemoryError, ImportError):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        raise NoDocument("damaged", f"it cannot be parsed ({type(error).__name__})") from None


def _finished(document: Document) -> Document:
    if not (text := _plain(with_scripts(document.text)).strip("\n").rstrip()):
        raise NoDocument("no_text", "it has no text")
    heading = _HEADING.match(text)
    title = " ".join(_plain(document.title or "").split()) or (heading[1] if heading else None)
    return Document(text, title, document.scanned_pages)


def _plain(text: str) -> str:
    return _LIGATURE.sub(lambda found: _LIGATURES[found[0]], _UNSEEN.sub("", text))
