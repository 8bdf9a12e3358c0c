"""Streams that read another stream, only forward, and leave it open."""

import codecs
import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO, cast

CHUNK_BYTES = 1 << 16
# The marks of UTF-32 begin with those of UTF-16, so they come first.
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
UNMARKED_UTF16 = re.compile(rb"([\t\n\r -~]\0){8}|(\0[\t\n\r -~]){8}")

# What the encoding cannot read becomes a byte that UTF-8 cannot either, and so spoils one row.
codecs.register_error("corpus_assets.mark", lambda error: ("\udcff", cast(Any, error).end))


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._left))
        buffer[:count], self._left = self._left[:count], self._left[count:]
        return count


def from_chunks(chunks: Iterator[bytes]) -> BinaryIO:
    return cast(BinaryIO, io.BufferedReader(_Chunks(chunks)))


def chunks_of(stream: BinaryIO, size: int = CHUNK_BYTES, limit: int = 2**63) -> Iterator[bytes]:
    while limit and (chunk := stream.read(min(size, limit))):
        limit -= len(chunk)
        yield chunk


def marked_encoding(head: bytes) -> str | None:
    return next((name for mark, name in MARKS.items() if head.startswith(mark)), None)


def as_utf8(stream: BinaryIO, encoding: str | None, at_start: bool = True) -> BinaryIO:
    """The stream in UTF-8, less the byte order mark that may open a file."""
    if encoding is None and stream.seekable():  # so that nothing is copied
        start = stream.tell()
        if not at_start or stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            stream.seek(start)
        return stream

    chunks = chunks_of(stream, 16 * CHUNK_BYTES)
    if encoding and encoding not in ("utf-8", "utf-8-sig"):
        texts = codecs.iterdecode(chunks_of(stream), encoding, "corpus_assets.mark")
        chunks = (text.encode("utf-8", "surrogatepass") for text in texts)
    first = next(chunks, b"")
    return from_chunks(chain([first.removeprefix(codecs.BOM_UTF8) if at_start else first], chunks))


@contextmanager
def seekable(stream: BinaryIO) -> Iterator[BinaryIO]:
    """The stream itself, or else a copy on disk, for a format that is read from its end."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy
