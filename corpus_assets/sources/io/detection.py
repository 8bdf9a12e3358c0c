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
    layouts,
    mixed,
    own_reader,
    streams,
    tables,
)
from corpus_assets.sources.io.delimited import LINES, Delimiter
from corpus_assets.sources.io.names import ARCHIVES, extension_of
from corpus_assets.sources.pieces import IfPresent, Reject, Rows
from corpus_assets.sources.reader import (
    READERS,
    Claim,
    Cut,
    ReadOptions,
    Refused,
    Request,
    Selection,
)
from corpus_assets.sources.splits import Sighting

HEAD_BYTES = 1 << 16
_HIGH_BYTES = bytes(range(128, 256))
MEMBER_HEAD_BYTES = 1 << 22  # enough to unpack a head from, where a member is compressed itself
OTHER = "other"  # the format of a file that is only counted
_ALONE = Selection()
MOST_NESTED = 3  # archives, one within the other
_ERROR_PAGE = re.compile(
    rb"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html[\s>]|head>|error>)", re.I | re.S
)


class FileType(NamedTuple):
    format: str  # a reader's, a kind of archive, or the user's own reader
    compression: str | None
    encoding: str | None  # None is UTF-8


class _Medium(Refused):
    reason, stops = layouts.MEDIUM[0], False


class _Binary(Refused):
    stops = False


def detect(
    stream: BinaryIO, name: str, options: ReadOptions, selection: Selection = _ALONE
) -> FileType:
    """Refuse what is no data, unless it is only to be counted. The stream is left at its start."""
    try:
        return _detect(stream, name, options, selection)
    except Refused as error:
        if error.stops and not selection.is_lenient:
            raise
        stream.seek(0)
        return FileType(OTHER, None, None)


def _detect(stream: BinaryIO, name: str, options: ReadOptions, selection: Selection) -> FileType:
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
    if document := _document_format(head, name, options):
        return FileType(document, packing, None)
    is_medium = known_formats.MEDIA.match(head) and not layouts.holds_rows(name)
    if is_medium or layouts.is_medium(name, options):
        raise _Medium(f"{name} is a picture, sound or video.")
    if archive := archives.detect(head, extension := extension_of(name)):
        if archive == "zip" and selection.is_mixed and extension not in ("", *ARCHIVES):
            raise Refused(f"{name} is a program's own kind of archive.")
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
    if _ERROR_PAGE.match(text) and not (
        is_meant or (selection.is_member and options.format == "text")
    ):
        raise (DataError if layouts.holds_rows(name) else Refused)(
            f"{name} is an HTML or XML page, as a failed download or a login leaves, not the data. "
            'Fetch it again, or if the page is what you want, set "format: html".'
        )

    def claim(format: str) -> Claim:
        reader = READERS[format]
        return reader.claim(extension, head if reader.binary else text, options)

    readers = (format for format in READERS if not READERS[format].is_document)
    format = options.format or (max(readers, key=claim) if head else _of_empty(extension))
    is_unknown = not options.format and extension not in READERS[format].extensions
    if selection.is_lenient and is_unknown and format == "text" and b"\0" in text:
        raise _Binary(f"{name} is binary, and of no known format.")
    if not (options.format or READERS[format].binary) and READERS[format].confidence(text) < 2:
        known_formats.require_plain(text, name, extension)
    if options.field and format == "jsonl":
        format = "json"
    if READERS[format].binary or encoding in ("utf-8", "utf-8-sig"):
        encoding = None
    return FileType(format, packing, encoding)


def _document_format(head: bytes, name: str, options: ReadOptions) -> str | None:
    """Return the format of a document, by its bytes or else its name. A broken one has it too."""
    if options.format and not READERS[options.format].is_document:
        return None
    extension, is_table = extension_of(name), layouts.holds_rows(name)
    claims = {
        format: reader.claim(extension, head, options)
        for format, reader in READERS.items()
        if reader.is_document and (not is_table or extension in reader.extensions)
    }
    if not (
        found := [format for format, claim in claims.items() if claim.is_sure or claim.is_named]
    ):
        return None
    known_formats.require_data(head, name, any_format=True)
    return options.format or max(found, key=claims.__getitem__)


def likely_format(name: str, options: ReadOptions) -> str | None:
    """For a file that nobody has looked into: its format, as far as `prepared` has to know."""
    if options.read:
        return own_reader.FORMAT
    extension = extension_of(name)
    if not any(extension in READERS[format].extensions for format in READERS):
        return "tar"  # it may be one, whatever its name
    parsed = {name: each for name, each in READERS.items() if each.is_crawl or each.is_document}
    named = (name for name, each in parsed.items() if extension in each.extensions)
    return options.format or next(named, None)


def prepared(request: Request, format: str | None) -> tuple[Request, list[object]]:
    """The request for a file of a format, and what its rows depend on besides the usual."""
    options = request.options
    if request.function:
        return request, [request.function.reference, request.function.digest]
    told: list[object] = [options.field, options.escape]
    reader = READERS.get(format or "")
    if format == "warc" or format in archives.MAGIC or (reader and reader.is_document):
        told += [extractors.of_documents()]
    told += ["mixed"] * request.selection.is_mixed
    if not ((reader and reader.is_crawl) or format in archives.MAGIC or options.extract):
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
        raise Refused(f"{name} is compressed twice. Unpack it once.")
    if encoding is None and streams.UNMARKED_UTF16.match(head):
        order = "be" if head[0] == 0 else "le"
        raise Refused(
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
    if not (request.selection.is_lenient or layout.format == OTHER):
        return _read(stream, layout, request, cut, depth)
    if "title" in request.columns[1:]:  # which plain text and tables lack
        columns = [IfPresent(name) if name == "title" else name for name in request.columns]
        request = replace(request, columns=columns)
    is_whole = not cut or (cut.start == 0 and cut.groups is None)
    batches = _read(stream, layout, request, cut, depth)
    return mixed.excusing(batches, layout.format, request) if is_whole else batches


def _read(
    stream: BinaryIO, layout: FileType, request: Request, cut: Cut | None, depth: int
) -> Iterator[Rows]:
    if layout.format == OTHER:
        yield _passed_over(stream, request)
        return
    cut = cut or Cut(0, 0, "", 0)
    window = request.options.zstd_window
    stream = compression.unpacked(stream, layout.compression, request.file, window)
    if layout.format in archives.MAGIC:
        yield from _read_archive(
            archives.members(stream, layout.format, cut, request), request, depth
        )
        return
    if keys := tables.partition_keys(request.file, request.columns):
        request = replace(request, keys=keys)
    if layout.format == own_reader.FORMAT:
        batches = own_reader.read(stream, request)
    else:
        if not (reader := READERS[layout.format]).binary:
            stream = streams.as_utf8(stream, layout.encoding, at_start=cut.start == 0)
        batches = reader.read(stream, cut, request)
    yield from (tables.with_keys(rows, keys) for rows in batches) if keys else batches


def _passed_over(stream: BinaryIO, request: Request) -> Rows:
    head = io.BytesIO(b"".join(streams.chunks_of(stream, limit=MEMBER_HEAD_BYTES)))
    try:
        _detect(head, request.file, request.options, request.selection)
    except Refused as error:
        return request.only([mixed.excuse(request.file, error)])
    raise DataError(f"{request.file} changed while it was read. Build again.")


def _read_archive(found: Iterator[archives.Found], request: Request, depth: int) -> Iterator[Rows]:
    """Read each member. Only its end shows that an archive has no documents, and so no excuse."""
    is_mixed, excused = request.selection.is_mixed, None
    for member in found:
        is_mixed = is_mixed or (isinstance(member, archives.Member) and member.selection.is_mixed)
        for rows in _read_member(member, request, depth + 1):
            errors = (each.error for each in rows.rejects if isinstance(each, mixed.Excuse))
            excused = excused or next(filter(None, errors), None)
            rows.sightings[:] = [each._replace(archive=request.file) for each in rows.sightings]
            yield rows
    if excused and not is_mixed and not depth:
        raise excused


def _read_member(member: archives.Found, request: Request, depth: int) -> Iterator[Rows]:
    if isinstance(member, Reject):
        yield request.only([member])
        return
    if isinstance(member, Sighting):
        yield replace(request.only([]), sightings=[member])
        return
    request = replace(request, file=member.name, selection=member.selection)
    whole = streams.from_chunks(member.chunks)
    try:
        head = b"".join(streams.chunks_of(whole, limit=MEMBER_HEAD_BYTES))
    except archives.Locked as error:
        yield request.only([mixed.excuse(member.name, error)])
        return
    stream: BinaryIO = io.BytesIO(head)
    layout = detect(stream, member.name, request.options, member.selection)
    if layout.format in archives.MAGIC and depth == MOST_NESTED:
        raise DataError(
            f"{member.name} is an archive within {depth} others. Unpack the outer one, or leave "
            'this one out with "exclude".'
        )
    if len(head) == MEMBER_HEAD_BYTES:
        stream = streams.from_chunks(itertools.chain([head], streams.chunks_of(whole)))
    yield from read_rows(stream, layout, request, depth=depth)
