"""WARC: a row for each page or PDF that was captured. Its other records describe the crawl."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, ClassVar

from corpus_assets.extras import require_extra
from corpus_assets.sources.crawl import pages
from corpus_assets.sources.crawl.members import Members, is_packed_by_record
from corpus_assets.sources.crawl.records import MAGIC, Record, records
from corpus_assets.sources.crawl.responses import PDF, NoPage, page_in, too_large
from corpus_assets.sources.documents.reading import row_of
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import Cut, Reader, Request, range_mark
from corpus_assets.store.fingerprint import hash_file


class Warc(Reader):
    extensions: ClassVar[tuple[str, ...]] = (".warc", ".arc")
    binary = True
    is_crawl = True
    # Of a file that cannot be entered in the middle. Each unpacks all of it, and extracts a share.
    most_lanes: ClassVar[int] = 8

    def confidence(self, head: bytes) -> int:
        return 2 * bool(re.match(MAGIC + b"|filedesc://", head))

    def cut(self, path: Path, request: Request) -> list[Cut]:
        starts, number = [(0, 1)], 1
        with path.open("rb") as file:
            for record in records(file, request):
                if record.start - starts[-1][0] >= request.batch_bytes:
                    starts.append((record.start, number))
                number += record.is_capture
        return [
            Cut(start, stop, hash_file(path, start, stop), stop - start, first)
            for (start, first), (stop, _) in itertools.pairwise([*starts, (path.stat().st_size, 0)])
        ]

    def cut_packed(self, path: Path, compression: str, request: Request) -> list[Cut] | None:
        length, size = path.stat().st_size, request.batch_bytes
        if length <= size * 3 // 2:
            return None
        with path.open("rb") as file:
            is_entered = compression == "gzip" and is_packed_by_record(file)
            members, ranges = Members(file, length), range(0, length, size) if is_entered else ()
            found = ((members.start_within(at, at + size), at) for at in ranges)
            starts = [(start, at) for start, at in found if start is not None]
        if len(starts) > 1:
            return [
                Cut(
                    start,
                    stop,
                    hash_file(path, start, stop),
                    stop - start,
                    mark=range_mark(at, length),
                )
                for (start, at), (stop, _) in itertools.pairwise([*starts, (length, 0)])
            ]
        if (lanes := min(self.most_lanes, -(-length // size))) == 1:
            return None
        digest = hash_file(path)
        return [Cut(0, length, digest, length // lanes, groups=[k, lanes]) for k in range(lanes)]

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        lane, lanes = cut.groups or (0, 1)
        every, base = records(stream, request), 0 if cut.mark else cut.start
        numbered = enumerate((each for each in every if each.is_capture), cut.first_record)
        own = itertools.islice(numbered, lane, None, lanes)
        return pages.as_rows((_row(*each, base, request) for each in own), request)


def _row(number: int, record: Record, base: int, request: Request) -> pages.Capture | Reject:
    url = record.headers.get("warc-target-uri")
    if url and url.startswith("<"):  # as wget writes it
        url = url.strip("<>")
    try:
        row: pages.Capture | Reject
        if record.fault:
            raise NoPage("malformed", f"the record at byte {base + record.start:,}: {record.fault}")
        if record.type != "conversion":
            require_extra("crawl", request.file)
            if (page := page_in(record)).html.startswith(PDF):
                require_extra("documents", request.file)
                row = row_of(request, number, page.html, "pdf.text")
            else:
                row = pages.Capture(number, pages.text_of(page, request))
        else:
            row = pages.Capture(number, _converted(record))
    except NoPage as why:
        return pages.rejected(request, number, why, url)
    except UnicodeDecodeError as error:
        detail = f"byte {error.start + 1} is not UTF-8"
        return Reject(request.file, number, "bad_row.encoding", detail)
    if isinstance(row, Reject):
        return replace(row, detail=f"{url}: {row.detail}", known={"url": url}) if url else row
    language = record.headers.get("warc-identified-content-language")
    return row._replace(url=url, date=record.headers.get("warc-date"), language=language)


def _converted(record: Record) -> str:
    kind = (record.headers.get("content-type") or "text/plain").lower()
    if not kind.startswith("text/plain"):
        raise NoPage("not_html", f"converted to {kind}")
    if record.content is None:
        raise too_large()
    if "warc-truncated" in record.headers:
        raise NoPage("truncated", "the crawler cut it off")
    if not (text := record.content.decode()).strip():
        raise NoPage("no_text", "the crawler found none")
    return text
