"""The text of a page, and pages as rows."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.extras import require_extra
from corpus_assets.sources import extractors, sandbox
from corpus_assets.sources.crawl import charsets
from corpus_assets.sources.crawl.responses import NoPage, Page, too_complex
from corpus_assets.sources.io.tabular import rows_of
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import Request
from corpus_assets.sources.rows import cells

COLUMNS = ("text", "url", "date", "language")
# Loaded before the sandbox forks, or each piece would load them again.
_MODULES = ("resiliparse.extract.html2text", f"{__package__}.markup", f"{__package__}.content")
BATCH_PAGES = 64  # few, so that a limit stops soon


class Capture(NamedTuple):
    record: int
    text: str
    url: str | None = None
    date: str | None = None
    language: str | None = None  # as the crawler identified it
    title: str | None = None
    is_partly_scanned: bool = False


def text_of(page: Page, request: Request) -> str:
    if (extractor := request.extractor) is None:
        raise DataError(f'{request.file} holds crawled pages. Set "format: warc".', "format")
    require_extra("crawl", request.file)
    for module in (*_MODULES, extractor):
        import_module(module)
    try:
        text = sandbox.call(sandbox.CPU_SECONDS, _extract, page, extractor)
    except sandbox.OverLimit:
        raise too_complex() from None
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as e:
        raise NoPage("malformed", f"its markup cannot be read ({type(e).__name__})") from None
    if not text.strip():
        raise NoPage("no_text", "it has no main text")
    if (lost := text.count("\ufffd")) > 2 + len(text) / 500:
        raise NoPage("malformed", f"{lost:,} characters of its text cannot be decoded")
    return text


def _extract(page: Page, extractor: extractors.Extractor) -> str:
    from resiliparse.extract.html2text import extract_plain_text

    from corpus_assets.sources.crawl import content, markup

    sys.setrecursionlimit(10_000)  # in the sandbox; the walk takes a few frames for each level
    tree, tags = markup.parse(html := charsets.decoded(page))
    extracted = None
    if tree is not None and extractor == "trafilatura":
        from trafilatura import extract

        extracted = extract(str(tree), include_comments=False) or ""
    elif tree is not None and "main" not in tags.names:  # where it is, this vote adds only time
        extracted = extract_plain_text(
            tree, main_content=True, alt_texts=False, list_bullets=False, comments=False
        )
    return content.main_text(tags, extracted, is_forum="DiscussionForumPosting" in html)


def rejected(request: Request, record: int, why: NoPage, url: str | None = None) -> Reject:
    cause, detail = why.args
    said = ": ".join(filter(None, (url, detail[:200])))
    return Reject(request.file, record, f"warc.{cause}", said, {"url": url} if url else {})


def as_rows(
    found: Iterable[Capture | Reject], request: Request, names: Sequence[str] = COLUMNS
) -> Iterator[Rows]:
    def batch() -> Rows:
        columns = {name: cells.text_array([getattr(c, name) for c in held]) for name in names}
        records = np.array([capture.record for capture in held], np.int64)
        rows = rows_of(pa.record_batch(columns), records, request)
        rows.rejects.extend(rejects)
        partly = (capture.record for capture in held if capture.is_partly_scanned)
        rows.partly_scanned.extend(f"{request.file}:{n}" if n else request.file for n in partly)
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
