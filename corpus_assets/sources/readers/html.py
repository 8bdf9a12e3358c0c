"""HTML: a file is one page."""

import re
from collections.abc import Iterator
from html import unescape
from typing import BinaryIO

from corpus_assets.sources.crawl import charsets, pages
from corpus_assets.sources.crawl.responses import MAX_PAGE_BYTES, NoPage, Page, too_large
from corpus_assets.sources.io.streams import chunks_of
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import Cut, Reader, Request

_TITLE = re.compile(r"(?i)<title\b[^<>]{0,200}>([^<]{1,1000})<")


class Html(Reader):
    extensions = (".html", ".htm", ".xhtml", ".shtml")
    binary = True
    holds_rows = False
    is_crawl = True

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        html = b"".join(chunks_of(stream, limit=MAX_PAGE_BYTES + 1))
        row: pages.Capture | Reject
        names = ["title"] * ("title" in request.columns)  # not for "*", which is as in a crawl
        try:
            if len(html) > MAX_PAGE_BYTES:
                raise too_large()
            page = Page(html, None, request.options.encoding)
            row = pages.Capture(0, pages.text_of(page, request))
            if names and (title := _TITLE.search(charsets.decoded(page))):
                row = row._replace(title=" ".join(unescape(title[1]).split()))
        except NoPage as why:
            row = pages.rejected(request, 0, why)
        yield from pages.as_rows([row], request, [*pages.COLUMNS, *names])
