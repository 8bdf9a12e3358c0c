"""The text of a page, and pages as rows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.sources import extractors
from corpus_assets.sources.crawl import charsets, sandbox
from corpus_assets.sources.crawl.responses import NoPage, Page
from corpus_assets.sources.io.tabular import rows_of
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import Request
from corpus_assets.sources.rows import cells

COLUMNS = ("text", "url", "date")
BATCH_PAGES = 64  # few, so that a limit stops soon
MAX_DEPTH = 512  # as in browsers; extraction takes time by the square of it
CPU_SECONDS = {"resiliparse": 10, "trafilatura": 30}  # a usual page takes a thousandth of it

_TOO_DEEP = ">".join("*" * (MAX_DEPTH + 1))


class Capture(NamedTuple):
    record: int
    text: str
    url: str | None = None
    date: str | None = None


def text_of(page: Page, request: Request) -> str:
    if (extractor := request.extractor) is None:
        raise DataError(f'{request.file} holds crawled pages. Set "format: warc".', "format")
    extractors.require(request.file, "resiliparse.extract.html2text", extractor)
    try:
        text = sandbox.call(CPU_SECONDS[extractor], _extract, page, extractor)
    except sandbox.OverLimit:
        raise NoPage("too_complex", "it takes too much time or memory to parse") from None
    if not text.strip():
        raise NoPage("no_text", f"{extractor} found none")
    return text


def _extract(page: Page, extractor: extractors.Extractor) -> str:
    from resiliparse.extract.html2text import extract_plain_text
    from resiliparse.parse.html import HTMLTree

    html = charsets.decoded(page)
    try:
        tree = HTMLTree.parse(html)
        if tree.document and tree.document.query_selector(_TOO_DEEP) is not None:
            raise NoPage("too_complex", f"nested over {MAX_DEPTH} deep")
        if extractor == "trafilatura":
            from trafilatura import extract

            return extract(html, include_comments=False) or ""
        return extract_plain_text(
            tree, main_content=True, alt_texts=False, list_bullets=False, comments=False
        )
    except (NoPage, MemoryError, ImportError):
        raise
    except Exception as error:
        raise NoPage("too_complex", f"{extractor} failed with {type(error).__name__}") from None


def rejected(request: Request, record: int, why: NoPage, url: str | None = None) -> Reject:
    cause, detail = why.args
    said = ": ".join(filter(None, (url, detail[:200])))
    return Reject(request.file, record, f"warc.{cause}", said, {"url": url} if url else {})


def as_rows(found: Iterable[Capture | Reject], request: Request) -> Iterator[Rows]:
    def batch() -> Rows:
        columns = {name: cells.text_array([getattr(c, name) for c in held]) for name in COLUMNS}
        records = np.array([capture.record for capture in held], np.int64)
        rows = rows_of(pa.record_batch(columns), records, request)
        rows.rejects.extend(rejects)
        return rows

    held: list[Capture] = []
    rejects: list[Reject] = []
    size = 0
    for each in found:
        if len(held) + len(rejects) >= BATCH_PAGES or size >= request.batch_bytes:
            yield batch()
            held, rejects, size = [], [], 0
        if isinstance(each, Reject):
            rejects.append(each)
        else:
            held.append(each)
            size += len(each.text)
    if held or rejects:
        yield batch()
