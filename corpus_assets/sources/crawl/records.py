"""The records of a WARC file. Its library takes a file that is cut off for one that has ended."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, cast

from corpus_assets.sources import extractors
from corpus_assets.sources.reader import Request

if TYPE_CHECKING:
    from fastwarc.warc import HeaderMap

_OF_THE_CRAWL = ("warcinfo", "request", "metadata", "continuation")
MAX_HEADER_BYTES = 1 << 20
_END = b"\r\n\r\n"  # of a record's headers, and of its content
_TAIL = 64


class Record(NamedTuple):
    type: str
    headers: "HeaderMap"
    start: int  # in the unpacked stream
    content: bytes | None  # None where it is longer than was asked for

    @property
    def is_capture(self) -> bool:
        """Whether it may stand for a page, as one of an unknown type may."""
        return self.type not in _OF_THE_CRAWL


class _Watched:
    """A stream that only goes forward, and remembers its last bytes."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._position, self.tail = stream, 0, b""
        self.failure: Exception | None = None

    def read(self, size: int = -1) -> bytes:
        try:
            data = self._stream.read(size)
        except Exception as error:
            self.failure = error
            raise
        self._position += len(data)
        self.tail = (self.tail + data[-2 * _TAIL :])[-2 * _TAIL :]
        return data

    def tell(self) -> int:
        return self._position


def _line_ends(data: bytes) -> int:
    return len(data) - len(data.rstrip(b"\r\n"))


def records(stream: BinaryIO, request: Request, most_bytes: int) -> Iterator[Record]:
    """Every record of an unpacked stream, which must end where one does."""
    extractors.require(request.file, "fastwarc")
    from fastwarc.warc import ArchiveIterator

    watched, last = _Watched(stream), None
    try:
        for record in ArchiveIterator(
            cast(BinaryIO, watched),
            parse_http=False,
            stream_detect=False,
            max_header_len=MAX_HEADER_BYTES,
        ):
            if not (record.headers.get("Content-Length") or "").strip().isdecimal():
                raise request.damaged("WARC: a record does not state its length")
            length, reader = record.content_length, record.reader
            passed = reader.consume(length - _TAIL) if length > max(most_bytes, _TAIL) else 0
            content = reader.read(length - passed)
            if passed + len(content) < length:
                raise request.damaged("WARC: it ends in the middle of a record")
            last = (_END + content[-_TAIL:])[-_TAIL:]
            kind = (record.headers.get("WARC-Type") or "").lower()
            yield Record(kind, record.headers, record.stream_pos, None if passed else content)
    except OSError as error:
        raise watched.failure or request.damaged(f"WARC: {error}") from None
    if last is not None and _line_ends(watched.tail) < _line_ends(last) + len(_END):
        raise request.damaged("WARC: its last record does not end")
