"""Files whose records end in a delimiter: reading whole records in blocks, and cutting there.

A block ends at the first record end after a multiple of the block size. So appending to a file, or
a small edit within a line, leaves the other blocks as they were.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import xxhash

from corpus_assets.errors import DataError
from corpus_assets.schemas.documents import MAX_DOCUMENT_BYTES
from corpus_assets.sources.reader import Cut, Request

BOM = b"\xef\xbb\xbf"


class Delimiter:
    def __init__(self, text: str) -> None:
        self._is_newline = text == "\n"
        lines = text.encode().split(b"\n")
        self._pattern = re.compile(rb"\r?\n".join(map(re.escape, lines)))

    def end_after(self, block: bytes, position: int) -> int:
        """Where the first delimiter that ends at or after `position` ends; 0 if none does."""
        if self._is_newline:
            return block.find(b"\n", max(position - 1, 0)) + 1
        # From the start, since a delimiter such as a blank line can overlap itself.
        return next((m.end() for m in self._pattern.finditer(block) if m.end() >= position), 0)

    def count(self, block: bytes) -> int:
        return block.count(b"\n") if self._is_newline else len(self._pattern.findall(block))

    def split(self, block: bytes) -> list[bytes]:
        return self._pattern.split(block)


def blocks(stream: BinaryIO, delimiter: Delimiter, request: Request) -> Iterator[bytes]:
    size = request.batch_bytes
    position, pending = 0, b""
    while True:
        wanted, more = size - position % size, 1 << 16
        while not (end := len(pending) >= wanted and delimiter.end_after(pending, wanted)):
            if len(pending) > wanted + MAX_DOCUMENT_BYTES:
                raise DataError(
                    f"{request.file} has a record of over {MAX_DOCUMENT_BYTES // 10**6} MB, the "
                    "limit for one document. Check its format and separator, or split it."
                )
            if not (read := stream.read(max(wanted - len(pending), 0) + more)):
                if pending:
                    yield pending
                return
            pending += read
            more *= 2
        yield pending[:end]
        position, pending = position + end, pending[end:]


def cut_at_records(path: Path, delimiter: Delimiter, request: Request) -> list[Cut]:
    cuts = []
    start, record = 0, 1
    with path.open("rb") as file:
        for block in blocks(file, delimiter, request):
            digest = xxhash.xxh3_128_hexdigest(block)
            cuts.append(Cut(start, start + len(block), digest, len(block), record))
            start += len(block)
            record += delimiter.count(block)
    return cuts
