"""Entering a WARC file in the middle, where each record is a gzip member of its own.

A payload may be such a file too, and deflate stores what it cannot shrink as it is. But it does so
in blocks of under 64 KB, with a few bytes of its own between them. So a run of sound members that
is longer than a block, or that ends with the file, cannot lie inside another member.
"""

import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO

STORED_BLOCK = 1 << 16
STEP = 1 << 18  # read at once, which is mostly enough to find a start and to prove it
_GZIP = 31
_MAGIC = re.compile(rb"\x1f(?:\x8b|\Z)")


def is_packed_by_record(stream: BinaryIO) -> bool:
    """Judged by whether its first member is short."""
    stream.seek(0)
    member = zlib.decompressobj(_GZIP)
    try:
        member.decompress(stream.read(STEP), 4 * STEP)
    except zlib.error:
        return False
    return member.eof


class Members:
    """It holds the first stretch that it read and the latest, so that little is fetched twice."""

    def __init__(self, stream: BinaryIO, length: int, first_read: int = STEP) -> None:
        self._stream, self._length, self._first_read = stream, length, first_read
        self._held: list[tuple[int, memoryview]] = []

    def chunks(self, start: int, stop: int) -> Iterator[bytes]:
        while start < stop and (chunk := self._at(start)[: stop - start]):
            yield bytes(chunk)
            start += len(chunk)

    def start_within(self, start: int, stop: int) -> int | None:
        """Where the first record in a range of bytes starts."""
        if start == 0 and self._at(0):
            return 0
        failed: set[int] = set()
        while start < stop and (chunk := self._at(start)[: stop - start]):
            for found in _MAGIC.finditer(chunk):
                if self._opens_run(start + found.start(), failed):
                    return start + found.start()
            start += len(chunk)
        return None

    def _opens_run(self, start: int, failed: set[int]) -> bool:
        at: int | None = start
        while at is not None and at not in failed:
            if at == self._length or at - start > STORED_BLOCK:
                return True
            failed.add(at)  # unless this run holds, and then nobody asks again
            at = self._end_of_record(at)
        return False

    def _end_of_record(self, at: int) -> int | None:
        member, head = zlib.decompressobj(_GZIP), b""
        while not member.eof:
            if not (chunk := self._at(at)[: 1 << 13]):  # which unpacks to 8 MB at most
                return None
            try:
                head = (head + member.decompress(chunk)[:5])[:5]
            except zlib.error:
                return None
            if not b"WARC/".startswith(head):
                return None
            at += len(chunk)
        return at - len(member.unused_data) if head == b"WARC/" else None

    def _at(self, position: int) -> memoryview:
        """Some bytes from a position on, and none at the end."""
        for start, data in self._held:
            if start <= position < start + len(data):
                return data[position - start :]
        self._stream.seek(position)
        data = memoryview(self._stream.read(STEP if self._held else self._first_read))
        self._held[1:] = [(position, data)]
        return data
