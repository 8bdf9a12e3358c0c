"""From a record to the page in it, as its server meant it, or to the reason why it has none."""

import io
import re
import zlib
from contextlib import suppress
from email.message import Message
from typing import TYPE_CHECKING, NamedTuple

from corpus_assets.errors import DataError
from corpus_assets.sources.crawl.records import MAX_HEADER_BYTES, Record
from corpus_assets.sources.io import compression

if TYPE_CHECKING:
    from fastwarc.warc import HeaderMap

MAX_PAGE_BYTES = 8 * 10**6  # Common Crawl itself keeps 5 MiB of a page
PDF = b"%PDF-"

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_OPENS_AS_HTML = re.compile(
    rb"(?:\xef\xbb\xbf|\s|<\?xml[^>]*>|<!--.*?-->)*+"
    rb"<(!doctype\s+html|html|head|body|title|meta|script|style|table|div|h1|p)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_BINARY = re.compile(rb"(?!\xff\xfe|\xfe\xff)[^\0]{0,512}\0")
_END = re.compile(rb"(?is)</html\s*>(?:\s|<!--.*?-->|<script.*?</script>)*+\Z")
_CHUNK = re.compile(rb"[0-9a-fA-F]+[ \t]*(;[^\r\n]*)?\r?\n")


class NoPage(Exception):
    """Its arguments are a cause, which the ledger has as `warc.<cause>`, and a detail."""


class Page(NamedTuple):
    html: bytes
    charset: str | None  # as its server named it
    encoding: str | None = None  # as the recipe did


def too_large() -> NoPage:
    return NoPage("too_large", f"over {MAX_PAGE_BYTES // 10**6} MB")


def too_complex() -> NoPage:
    """Name every limit at once, so that the ledger is the same whichever a machine meets first."""
    return NoPage("too_complex", "it has too many elements or attributes, or is nested too deep")


def page_in(record: Record) -> Page:
    if record.type == "revisit":
        raise NoPage("revisit", "the crawler had stored it before")
    if record.type not in ("response", "resource"):
        raise NoPage("malformed", f'a record of the unknown type "{record.type}"')
    identified = record.headers.get("warc-identified-payload-type")
    if record.content is None:
        raise too_large()
    body, http, named = record.content, None, record.headers.get("content-type") or ""
    if record.type == "response" and (
        named.lower().startswith("application/http") or body.startswith(b"HTTP/")
    ):
        http, body = _parse(body)
        while (http.status_code or 0) // 100 == 1 and body.startswith(b"HTTP/"):  # interim
            http, body = _parse(body)
        named = http.get("Content-Type") or ""
        if (status := http.status_code or 0) // 100 != 2:
            raise NoPage("status", f"HTTP {status}")
    if len(body) > MAX_PAGE_BYTES:
        raise too_large()
    kind = (identified or named).partition(";")[0].strip().lower()
    try:
        _require_whole(record, http, body)
        body = body if http is None else _decoded(body, http)
        # Common Crawl's older files say this of every response that did not state its length.
        if (cause := record.headers.get("warc-truncated")) is not None and not _has_end(body):
            raise NoPage("truncated", f"the crawler cut it off ({cause or 'no cause given'})")
    except NoPage as why:
        if (
            kind
            and kind not in (*_HTML_TYPES, "application/pdf")
            and not _OPENS_AS_HTML.match(body)
        ):
            raise NoPage("not_html", kind) from None
        if "warc-truncated" in record.headers and why.args[0] == "malformed":
            raise NoPage("truncated", "the crawler cut off its compressed body") from None
        raise
    if not (_OPENS_AS_HTML.match(body) or body.startswith(PDF)):
        if kind not in _HTML_TYPES:
            raise NoPage("not_html", kind or "of no stated type")
        if _BINARY.match(body):
            raise NoPage("not_html", f"binary, though sent as {kind}")
    header = Message()
    header["Content-Type"] = named
    return Page(body, header.get_content_charset())


def _parse(response: bytes) -> tuple["HeaderMap", bytes]:
    from fastwarc.warc import WarcRecord

    record = WarcRecord()
    record.set_bytes_content(response)
    record.is_http = True
    with suppress(OSError):
        record.parse_http("none", MAX_HEADER_BYTES, quirks_mode=True)
        if record.http_headers.status_code is not None:
            return record.http_headers, record.reader.read()
    raise NoPage("malformed", "its HTTP headers cannot be read")


def _require_whole(record: Record, http: "HeaderMap | None", body: bytes) -> None:
    if "warc-segment-number" in record.headers or (http is not None and http.status_code == 206):
        raise NoPage("truncated", "it is one part of a longer response")
    if http is not None and "Transfer-Encoding" not in http:
        stated = (http.get("Content-Length") or "").strip()
        if re.fullmatch("[0-9]{1,18}", stated) and int(stated) > len(body):
            raise NoPage("truncated", f"{len(body):,} of its {int(stated):,} bytes are there")


def _has_end(body: bytes) -> bool:
    """Tell whether a page closes its `html`, with nothing but comments and scripts after that."""
    return _END.search(body, max(len(body) - (1 << 13), 0)) is not None


def _decoded(body: bytes, http: "HeaderMap") -> bytes:
    """Some crawlers store a body decoded and keep its headers, so the bytes must agree."""
    from fastwarc.stream_io import BrotliReader, ChunkedReader

    coding, most = (http.get("Content-Encoding") or "").strip().lower(), MAX_PAGE_BYTES + 1
    if "chunked" in (http.get("Transfer-Encoding") or "").lower() and _CHUNK.match(body):
        try:
            body = ChunkedReader(io.BytesIO(body)).read()
        except OSError:
            raise NoPage("truncated", "its chunks break off") from None
    try:
        if packing := compression.detect(body):
            body = compression.unpacked(io.BytesIO(body), packing, "").read(most)
        elif coding == "br" and not _is_markup(body):
            body = BrotliReader(io.BytesIO(body)).read(most)
        elif coding == "deflate" and not _is_markup(body):
            body = _inflated(body, most)
    except (DataError, OSError, zlib.error):
        raise NoPage("malformed", "its compressed body is cut off or damaged") from None
    if len(body) > MAX_PAGE_BYTES:
        raise too_large()
    return body


def _is_markup(body: bytes) -> bool:
    return not body or _OPENS_AS_HTML.match(body) is not None


def _inflated(body: bytes, most: int) -> bytes:
    """Servers send deflate both with zlib's header and without."""
    has_header = body[0] & 15 == 8 and int.from_bytes(body[:2]) % 31 == 0
    stream = zlib.decompressobj(15 if has_header else -15)
    if len(data := stream.decompress(body, most)) < most and not stream.eof:
        raise zlib.error
    return data
