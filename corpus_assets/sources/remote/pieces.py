"""Pieces of remote files: row groups of Parquet, byte ranges of records, or else whole files.

A file is looked into once, and only when a build or a `limit` reaches it. Nobody counts the lines
before a byte range, so origins there read `file@offset:record`.
"""

import contextlib
import io
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, cast

from corpus_assets.errors import DataError
from corpus_assets.packs.chance import name_key
from corpus_assets.schemas.documents import MAX_DOCUMENT_BYTES
from corpus_assets.sources.crawl.members import STEP, Members
from corpus_assets.sources.io import compression, layouts, own_reader, streams
from corpus_assets.sources.io.delimited import Delimiter
from corpus_assets.sources.io.detection import FileType, delimiter_of, detect, read_rows
from corpus_assets.sources.local.pieces import SMALL_SHARE, of_piece
from corpus_assets.sources.pieces import Listing, Piece, Rows, bundle
from corpus_assets.sources.reader import LIMIT, Cut, ReadOptions, range_mark
from corpus_assets.sources.remote.access import (
    FEWEST_CUTS,
    PARQUET,
    Access,
    is_named_parquet,
    look_into,
    open_stream,
)
from corpus_assets.sources.remote.file import RemoteFile, remembered

MOST_RANGES = 8  # of a crawl that one request fetches, since Common Crawl throttles by the request
OVERLAP = 1 << 15  # fetched beyond a byte range, in the hope that its last record ends there


def _unpacked_size(file: RemoteFile, is_packed: bool | None = None) -> int:
    if is_packed is None:
        is_packed = file.name.lower().endswith(compression.SUFFIXES)
    return (file.size or 0) * (compression.TYPICAL_RATIO if is_packed else 1)


@dataclass(frozen=True)
class WholeFiles(Piece):
    """Read from end to end, and so held against their hashes."""

    files: tuple[RemoteFile, ...]
    access: Access
    unpacked: int

    def identity(self) -> object:
        return [self.access.identity(file) for file in self.files]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        batches = (rows for file in self.files for rows in self._read(file, columns))
        return of_piece(batches, self.access.piece_bytes)

    def _read(self, file: RemoteFile, columns: Sequence[str]) -> Iterator[Rows]:
        with contextlib.ExitStack() as stack:
            stream_of = stack.enter_context(open_stream(file, ahead=True))
            stream = cast(BinaryIO, stream_of)
            if self.access.is_short(file):
                stream = io.BytesIO(stream.read())
            layout = detect(stream, file.name, self.access.options, self.access.selection)
            # Parquet comes here only where its server gives no ranges.
            seeks = layout == PARQUET or (layout.format == "zip" and not stream_of.honours_range)
            if seeks and not self.access.is_short(file):
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy, 1 << 20)
                copy.seek(0)
                stream = copy
            elif layout.format == own_reader.FORMAT:  # which may read a line at a time
                stream = cast(BinaryIO, io.BufferedReader(cast(Any, stream), streams.CHUNK_BYTES))
            yield from read_rows(stream, layout, self.access.request(file.name, columns))

    @property
    def size(self) -> int:
        return self.unpacked

    @property
    def download(self) -> int:
        guess = self.access.piece_bytes  # where the server does not say
        return sum(guess if file.size is None else file.size for file in self.files)

    @property
    def file_names(self) -> Sequence[str]:
        return [file.name for file in self.files]


@dataclass(frozen=True)
class Unopened(WholeFiles):
    """One file, which may turn out to be several pieces."""

    def cut(self) -> list[Piece]:
        (file,), access = self.files, self.access
        about = ["cuts", access.identity(file), access.piece_bytes]
        found = remembered(access.cache, about, lambda: look_into(file, access))
        layout, size = FileType(*found["layout"]), access.piece_bytes
        # Workers then go straight to where the Hub sent this process, however many they are.
        file = replace(file, location=file.known_location())
        access = replace(access, format=layout.format)
        pieces: list[Piece] = []
        by_record = found.get("by_record")
        if cuts := found.get("cuts"):
            slot = self.slot
            for number, (cut, packed) in enumerate(cuts):
                cut = Cut(*cut)
                reach = max(1, cut.size // size)
                pieces.append(
                    RowGroups(f"{file.name}#{number}", slot, reach, file, access, cut, packed)
                )
                slot += reach
        elif file.size and found["ranged"] and (by_record or delimiter_of(layout, access.options)):
            kind = MemberRange if by_record else ByteRange
            reach = min(MOST_RANGES, max(1, file.size // size // FEWEST_CUTS)) if by_record else 1
            for number in range(0, -(-file.size // size), reach):
                start, stop = number * size, min((number + reach) * size, file.size)
                name, slot = f"{file.name}#{number}", self.slot + number
                pieces.append(kind(name, slot, reach, file, access, layout, start, stop))
        else:
            unpacked = _unpacked_size(file, layout.compression is not None) or FEWEST_CUTS * size
            reach = max(1, unpacked // size)
            pieces.append(WholeFiles(self.name, self.slot, reach, (file,), access, unpacked))
        return pieces


@dataclass(frozen=True)
class _OfFile(Piece):
    file: RemoteFile
    access: Access

    @property
    def file_names(self) -> Sequence[str]:
        return [self.file.name]


@dataclass(frozen=True)
class RowGroups(_OfFile):
    groups: Cut
    packed: int

    def identity(self) -> object:
        return [self.access.identity(self.file), self.groups.first_record, self.groups.rows]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        try:
            tail = self.access.tail_path(self.file).read_bytes()
        except FileNotFoundError:
            tail = b""
        # In small batches, so that a limit stops before another page is fetched.
        request = self.access.request(self.file.name, columns, share=4)
        with open_stream(self.file, tail=tail) as stream:
            yield from read_rows(cast(BinaryIO, stream), PARQUET, request, self.groups)

    @property
    def size(self) -> int:
        return self.groups.size

    @property
    def download(self) -> int:
        return self.packed

    @property
    def count(self) -> int | None:
        return self.groups.rows

    @property
    def is_long(self) -> bool:
        return self.size > self.access.piece_bytes // 2


@dataclass(frozen=True)
class ByteRange(_OfFile):
    """The records from the first delimiter at or after `start` to the first at or after `stop`."""

    layout: FileType
    start: int
    stop: int

    def identity(self) -> object:
        return [self.access.identity(self.file), self.start, self.stop]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        delimiter = delimiter_of(self.layout, self.access.options)
        assert delimiter is not None
        if content := self._fetch(delimiter):
            request = self.access.request(self.file_names[0], columns)
            cut = Cut(self.start, self.stop, "", len(content))
            yield from read_rows(io.BytesIO(content), self.layout, request, cut)

    def _fetch(self, delimiter: Delimiter) -> bytes:
        with open_stream(self.file) as stream:
            stream.seek(self.start)
            more = max(min(OVERLAP, self.size), delimiter.longest)
            content = stream.read(self.size + more)
            first = delimiter.end_after(content, 1) if self.start else 0
            if self.start and not first:  # it lies within a record that began before it
                return b""
            while not (last := delimiter.end_after(content[self.size :], 1)):
                if len(content) > self.size + 2 * MAX_DOCUMENT_BYTES:
                    raise DataError(
                        f"{self.file.name} has a record far past {LIMIT}, near byte "
                        f"{self.stop:,}. Check its format and its separator."
                    )
                if not (read := stream.read(more := min(more * 4, 1 << 25))):
                    return content[first:]
                content += read
        return content[first : self.size + last]

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def download(self) -> int:
        return self.size

    @property
    def file_names(self) -> Sequence[str]:
        return [self.file.name + range_mark(self.start, self.file.size or 0)]


@dataclass(frozen=True)
class MemberRange(ByteRange):
    """The records that start within the range, of a WARC file that packs each by itself.

    It is fetched at once, but origins count from each `piece_bytes`, as in a local copy.
    """

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        return of_piece(self._read(columns), self.access.piece_bytes)

    @property
    def _starts(self) -> range:
        return range(self.start, self.stop, self.access.piece_bytes)

    @property
    def file_names(self) -> Sequence[str]:
        return [self.file.name + range_mark(start, self.file.size or 0) for start in self._starts]

    def _read(self, columns: Sequence[str]) -> Iterator[Rows]:
        length = self.file.size or 0
        with open_stream(self.file) as stream:
            file = Members(cast(BinaryIO, stream), length, self.size + STEP)
            for name, start in zip(self.file_names, self._starts, strict=True):
                stop = min(start + self._starts.step, self.stop)
                if (first := file.start_within(start, stop)) is not None:
                    packed = file.chunks(first, file.start_within(stop, length) or length)
                    request = self.access.request(name, columns)
                    yield from read_rows(streams.from_chunks(packed), self.layout, request)


def remote_pieces(
    files: Sequence[RemoteFile], options: ReadOptions, listing: Listing
) -> list[Piece]:
    """It asks nothing of the network."""
    size = listing.piece_bytes
    function = options.own_reader(listing.base)
    selection = layouts.selection_of((file.name for file in files), options, listing)
    access = Access(options.for_reading(), size, listing.remote, selection, function)
    pieces: list[Piece] = []
    small: list[RemoteFile] = []
    for file in files:
        unpacked = _unpacked_size(file)
        if file.size is not None and unpacked < size // SMALL_SHARE:
            small.append(file)
            continue
        kind = WholeFiles if access.is_short(file) and not is_named_parquet(file) else Unopened
        name, reach = f"{file.name}#0", max(1, unpacked // size)
        pieces.append(kind(name, name_key(file.name), reach, (file,), access, unpacked))
    for name, slot, members in bundle(small, lambda file: file.name, _unpacked_size, size):
        unpacked = sum(map(_unpacked_size, members))
        pieces.append(WholeFiles(name, slot, 1, tuple(members), access, unpacked))
    return pieces
