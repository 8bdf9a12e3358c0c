"""What a file is: its compression, encoding and format, told from its first bytes."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO, NamedTuple

from corpus_assets.errors import DataError
from corpus_assets.sources import extractors
from corpus_assets.sources.io import (
    archives,
    compression,
    known_formats,
    own_reader,
    streams,
    tables,
)
from corpus_assets.sources.io.delimited import LINES, Delimiter
from corpus_assets.sources.io.names import extension_of
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import READERS, Claim, Cut, ReadOptions, Request

HEAD_BYTES = 1 << 16
_HIGH_BYTES = bytes(range(128, 256))
MEMBER_HEAD_BYTES = 1 << 22  # enough to unpack a head from, where a member is compressed itself
MOST_NESTED = 3  # archives, one within the other
_ERROR_PAGE = re.compile(
    rb"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html[\s>]|head>|error>)", re.I | re.S
)


class FileType(NamedTuple):
    format: str  # a reader's, a kind of archive, or the user's own reader
    compression: str | None
    encoding: str | None  # None is UTF-8


def detect(stream: BinaryIO, name: str, options: ReadOptions, is_member: bool = False) -> FileType:
    """Refuses what is not data at all. The stream is left at its start."""
    head = stream.read(HEAD_BYTES)
    if not head and name.lower().endswith(compression.SUFFIXES):
        raise DataError(
            f"{name} has no bytes at all, as a failed download leaves. Fetch it again, or leave "
            'it out with "exclude".'
        )
    if packing := compression.detect(head):
        stream.seek(0)
        head = compression.unpacked(stream, packing, name, options.zstd_window).read(HEAD_BYTES)
    stream.seek(0)
    if options.read:
        known_formats.require_data(head, name, any_format=True)
        return FileType(own_reader.FORMAT, packing, None)
    if archive := archives.detect(head, extension := extension_of(name)):
        return FileType(archive, packing, None)
    if options.format not in (None, "warc", "wet") and READERS["warc"].confidence(head):
        raise DataError(f'{name} is a WARC or WET archive, not {options.format}. Remove "format".')
    encoding = streams.marked_encoding(head) or _unless_utf8(options.encoding, head)
    _require_data(head, name, encoding)
    if encoding in ("utf-16", "utf-32"):  # with no mark, so the zeros of ASCII tell the order
        encoding += "-be" if head[:1] == b"\0" else "-le"
    text = head.decode(encoding or "utf-8", "replace").removeprefix("\ufeff").encode()
    if options.format == "html":
        return FileType("html", packing, None)
    is_meant = extension in (*READERS["html"].extensions, ".xml")
    if _ERROR_PAGE.match(text) and not (is_meant or (is_member and options.format == "text")):
        raise DataError(
            f"{name} is an HTML or XML page, as a failed download or a login leaves, not the data. "
            'Fetch it again, or if the page is what you want, set "format: html".'
        )

    def claim(format: str) -> Claim:
        reader = READERS[format]
        return reader.claim(extension, head if reader.binary else text, options)

    format = options.format or (max(READERS, key=claim) if head else _of_empty(extension))
    if not (options.format or READERS[format].binary) and READERS[format].confidence(text) < 2:
        known_formats.require_plain(text, name, extension)
    if options.field and format == "jsonl":
        format = "json"
    if READERS[format].binary or encoding in ("utf-8", "utf-8-sig"):
        encoding = None
    return FileType(format, packing, encoding)


def likely_format(name: str, options: ReadOptions) -> str | None:
    """For a file that nobody has looked into: its format, as far as `prepared` has to know."""
    if options.read:
        return own_reader.FORMAT
    extension = extension_of(name)
    if not any(extension in READERS[format].extensions for format in READERS):
        return "tar"  # it may be one, whatever its name
    named = (
        name for name, each in READERS.items() if each.is_crawl and extension in each.extensions
    )
    return options.format or next(named, None)


def prepared(request: Request, format: str | None) -> tuple[Request, list[object]]:
    """The request for a file of a format, and what its rows depend on besides the usual."""
    options = request.options
    if request.function:
        return request, [request.function.reference, request.function.digest]
    told: list[object] = [options.field, options.escape]
    is_crawl = format in READERS and READERS[str(format)].is_crawl
    if not (is_crawl or format in archives.MAGIC or options.extract):
        return request, told
    has_pages = format != "wet" and options.format in (None, "warc", "html")
    extractor = (options.extract or "resiliparse") if has_pages else None
    told += [options.format, options.encoding, bool(options.extract)]
    members = list(request.selection) if format in archives.MAGIC else []
    return replace(request, extractor=extractor), [extractors.identity(extractor), told, members]


def _unless_utf8(encoding: str | None, head: bytes) -> str | None:
    """A folder may mix UTF-8 with a one-byte encoding, whose accents never pass for UTF-8."""
    if encoding is None or head.isascii() or len(_HIGH_BYTES.decode(encoding, "replace")) < 128:
        return encoding
    try:
        text, _ = codecs.utf_8_decode(head, "strict", len(head) < HEAD_BYTES)
    except UnicodeDecodeError:
        return encoding
    return encoding if text.isascii() else None


def _of_empty(extension: str) -> str:
    return next((name for name in READERS if extension in READERS[name].extensions), "jsonl")


def _require_data(head: bytes, name: str, encoding: str | None) -> None:
    known_formats.require_data(head, name)
    if compression.detect(head):
        raise DataError(f"{name} is compressed twice. Unpack it once.")
    if encoding is None and streams.UNMARKED_UTF16.match(head):
        order = "be" if head[0] == 0 else "le"
        raise DataError(
            f'{name} looks like UTF-16 with no byte order mark. Set "encoding: utf-16-{order}".'
        )


def delimiter_of(layout: FileType, options: ReadOptions) -> Delimiter | None:
    """What ends a record, where the file's own bytes can be entered after any one."""
    if layout.compression or layout.encoding:
        return None
    if layout.format == "text" and options.separator:
        return Delimiter(options.separator)
    return LINES if layout.format == "jsonl" else None


def read_rows(
    stream: BinaryIO, layout: FileType, request: Request, cut: Cut | None = None, depth: int = 0
) -> Iterator[Rows]:
    """Read a whole file, or the cut that the stream holds. Only Parquet, Arrow and zip seek."""
    cut = cut or Cut(0, 0, "", 0)
    window = request.options.zstd_window
    stream = compression.unpacked(stream, layout.compression, request.file, window)
    if layout.format in archives.MAGIC:
        members = archives.members(stream, layout.format, cut, request)
        return (rows for member in members for rows in _read_member(member, request, depth + 1))
    if keys := tables.partition_keys(request.file, request.columns):
        request = replace(request, keys=keys)
    if layout.format == own_reader.FORMAT:
        batches = own_reader.read(stream, request)
    else:
        if not (reader := READERS[layout.format]).binary:
            stream = streams.as_utf8(stream, layout.encoding, at_start=cut.start == 0)
        batches = reader.read(stream, cut, request)
    return (tables.with_keys(rows, keys) for rows in batches) if keys else batches


def _read_member(member: archives.Member | Reject, request: Request, depth: int) -> Iterator[Rows]:
    if isinstance(member, Reject):
        yield request.only([member])
        return
    request = replace(request, file=member.name, selection=member.selection)
    whole = streams.from_chunks(member.chunks)
    head = b"".join(streams.chunks_of(whole, limit=MEMBER_HEAD_BYTES))
    stream: BinaryIO = io.BytesIO(head)
    layout = detect(stream, member.name, request.options, is_member=True)
    if layout.format in archives.MAGIC and depth == MOST_NESTED:
        raise DataError(
            f"{member.name} is an archive within {depth} others. Unpack the outer one, or leave "
            'this one out with "exclude".'
        )
    if len(head) == MEMBER_HEAD_BYTES:
        stream = streams.from_chunks(itertools.chain([head], streams.chunks_of(whole)))
    yield from read_rows(stream, layout, request, depth=depth)
