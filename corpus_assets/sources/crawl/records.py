"""The records of a WARC file, or of an ARC file, which has one line in place of the headers.

Libraries take a file that is cut off for one that has ended, and cannot go on after a record whose
stated length is wrong. Here the first is an error, and the second costs only that record.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from corpus_assets.sources.reader import Request

MAGIC = rb"WARC/\d\.\d+\r?\n"
MAX_HEADER_BYTES = 1 << 20
MAX_CONTENT_BYTES = 9 * 10**6  # a page, and its HTTP headers

_OF_THE_CRAWL = ("warcinfo", "request", "metadata", "continuation")
_ARC = rb"([a-z]+:\S+) [\d.]+ (\d{14}) (\S+)(?: \S+){0,5} (\d+)\n"  # address, date, type, length
_START = re.compile(MAGIC + b"|" + _ARC)
_NEXT = re.compile(rb"(?<=\n)(?:%s(?i:WARC-|Content-)|%s)" % (MAGIC, _ARC))
_BLANK_LINE = re.compile(rb"\n\r?\n")
_GAP = re.compile(rb"[\r\n]*")
_FOLD = re.compile(r"\r?\n[ \t]+")
_STEP, _AHEAD = 1 << 20, 1 << 13


class Record(NamedTuple):
    headers: dict[str, str]  # by their names in lower case
    start: int  # in the unpacked stream
    content: bytes | None  # None where it is too long, or at fault
    fault: str | None = None

    @property
    def type(self) -> str:
        return self.headers.get("warc-type", "").lower()

    @property
    def is_capture(self) -> bool:
        """Whether it may stand for a page, as one of an unknown type or with a fault may."""
        return self.type not in _OF_THE_CRAWL or self.fault is not None


class _Window:
    """The bytes of a stream from `offset` on, as far as they have been read."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.data, self.offset = stream, bytearray(), 0

    def reach(self, size: int) -> bool:
        """Read until the window has so many bytes, and return whether the stream had them."""
        while len(self.data) < size and (more := self._stream.read(_STEP)):
            self.data += more
        return len(self.data) >= size

    def drop(self, size: int) -> None:
        self.offset += min(size, len(self.data))
        del self.data[:size]

    def drop_to_next_record(self) -> bool:
        while not (found := _NEXT.search(self.data)):
            self.drop(max(len(self.data) - _AHEAD, 0))
            if not self.reach(len(self.data) + 1):
                return False
        self.drop(found.start())
        return True


def records(stream: BinaryIO, request: Request) -> Iterator[Record]:
    """Yield every record of an unpacked stream, which must end where one does."""
    window = _Window(stream)
    data, may_end_bare = window.data, False
    while window.reach(_AHEAD) or data:
        start = window.offset
        if (headers := _take_headers(window)) is None:
            raise request.damaged(f"WARC: no whole headers of a record are at byte {start:,}")
        stated = headers.get("content-length", "")
        is_stated = stated.isdecimal() and len(stated) < 19
        stop = 1 + (length := int(stated) if is_stated else 0)
        while stop > MAX_CONTENT_BYTES + _STEP and window.reach(MAX_CONTENT_BYTES + _STEP):
            window.drop(_STEP)
            stop -= _STEP
        is_last = not window.reach(stop + _AHEAD)
        end = gap.end() if (gap := _GAP.match(data, stop)) else stop
        if is_last and end == len(data) >= stop:
            is_sound = data[stop:].endswith(b"\n") or (end == stop and may_end_bare)
            if not is_sound:
                raise request.damaged(f"WARC: the record at byte {start:,} does not end")
        else:
            is_sound = _START.match(data, end) is not None
        if is_sound and is_stated:
            content = bytes(data[1:stop]) if length <= MAX_CONTENT_BYTES else None
            may_end_bare = end == stop
            window.drop(end)
            yield Record(headers, start, content)
            continue
        # A file that is cut off does not end as a record does, unless in a response's headers.
        is_cut = stop - len(data) > 1 << 10 or data.find(b"\r\n\r\n") + 4 == len(data) < stop
        if not window.drop_to_next_record():
            if is_cut or not data.endswith((b"\r\n\r\n", b"\n\n")):
                raise request.damaged(f"WARC: it ends within the record at byte {start:,}")
            window.drop(len(data))
        yield Record(headers, start, None, f"its stated length, {stated[:20] or 'none'}, is wrong")


def _take_headers(window: _Window) -> dict[str, str] | None:
    """Read a record's headers. Their last line break stays, since any record follows one."""
    if not (found := _START.match(data := window.data)):
        return None
    if found[1]:
        url, time, kind, length = (each.decode(errors="replace") for each in found.groups())
        window.drop(found.end() - 1)
        return {
            "warc-type": "warcinfo" if url.startswith("filedesc:") else "response",
            "warc-target-uri": url,
            "warc-date": "{}{}-{}-{}T{}:{}:{}Z".format(*re.findall("..", time)),
            "content-type": kind,
            "content-length": length,
        }
    while not (blank := _BLANK_LINE.search(data)):
        if len(data) > MAX_HEADER_BYTES or not window.reach(len(data) + 1):
            return None
    lines = _FOLD.sub(" ", data[: blank.start()].decode(errors="replace")).split("\n")
    window.drop(blank.end() - 1)
    fields = (line.partition(":") for line in lines[1:])
    return {name.strip().lower(): value.strip() for name, _, value in fields}
