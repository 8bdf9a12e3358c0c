"""What the readers of documents share."""

import re
from collections.abc import Iterator
from typing import BinaryIO, ClassVar

from corpus_assets.extras import require_extra
from corpus_assets.sources.crawl import pages
from corpus_assets.sources.documents import parsing
from corpus_assets.sources.documents.document import NoDocument
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import Cut, Reader, Request

COLUMNS = ("text", "title")
_OF_OFFICE = re.compile(rb"PK\x03\x04(?s:.{26})(\[Content_Types\]|_rels/|docProps/|word/|ppt/|xl/)")


def is_office(head: bytes, folder: bytes) -> bool:
    """Tell whether a file is one of Office's zip archives, with its parts in a certain folder."""
    first = _OF_OFFICE.match(head) and re.search(rb"PK\x03\x04(?s:.{26})(word|ppt|xl)/", head)
    return bool(first and first[1] == folder and b".rels" in head)


def mimetype(kind: bytes) -> bytes:
    """Return how a zip archive begins that names its own kind."""
    return rb"PK\x03\x04(?s:.{26})mimetype(?s:.{0,40})application/" + re.escape(kind)


class DocumentReader(Reader):
    """A file is one row."""

    binary = True
    holds_rows = False
    is_document = True
    parser: ClassVar[tuple[str, ...]]  # a module of this package, and what else its `parse` takes
    magic: ClassVar[bytes | None] = None
    needs_extra: ClassVar[bool] = True

    def confidence(self, head: bytes) -> int:
        return 2 * bool(self.magic and re.match(self.magic, head))

    def contents(self, stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
        """Yield each document of a file, with its record."""
        yield 0, parsing.content_of(stream)

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        if self.needs_extra:
            require_extra("documents", request.file)
        rows = (row_of(request, *each, *self.parser) for each in self.contents(stream))
        return pages.as_rows(rows, request, COLUMNS)


def row_of(
    request: Request, record: int, content: bytes, module: str, *arguments: str
) -> pages.Capture | Reject:
    try:
        text, title, scanned = parsing.parsed(module, content, *arguments)
    except NoDocument as why:
        return rejected(request, record, why)
    return pages.Capture(record, text, title=title, is_partly_scanned=scanned > 0)


def rejected(request: Request, record: int, why: NoDocument) -> Reject:
    return Reject(request.file, record, f"document.{why.args[0]}", why.args[1])
