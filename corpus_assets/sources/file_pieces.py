"""Pieces of files: finding out what a file is, cutting it, and reading the cuts."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from corpus_assets.chance import name_key
from corpus_assets.errors import DataError
from corpus_assets.sources import compression
from corpus_assets.sources.pieces import Listing, Piece, Rows, bundle
from corpus_assets.sources.reader import READERS, Cut, Request
from corpus_assets.store.fingerprint import hash_file
from corpus_assets.store.stat_cache import stamp

HEAD_BYTES = 1 << 16
SMALL_SHARE = 16  # a file under this fraction of a piece is bundled with others


@dataclass(frozen=True)
class Extent:
    """One cut of one file."""

    path: Path
    stamp: str | None
    format: str
    compression: str | None
    cut: Cut
    request: Request

    def identity(self) -> object:
        cut, request = self.cut, self.request
        groups = cut.groups and list(cut.groups)
        return [request.file, self.format, request.separator, cut.digest, cut.first_record, groups]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        reader, request = READERS[self.format], replace(self.request, columns=columns)
        try:
            with compression.open_unpacked(self.path, self.compression, request.file) as stream:
                start, stop = self.cut.start, self.cut.stop
                if self.compression is None and stop - start < self.path.stat().st_size:
                    stream.seek(start)
                    stream = io.BytesIO(stream.read(stop - start))
                yield from reader.read(stream, self.cut, request)
        except DataError:
            self._require_unchanged()
            raise
        self._require_unchanged()

    def _require_unchanged(self) -> None:
        if stamp(self.path.stat()) == self.stamp:
            return
        stop = None if self.compression else self.cut.stop
        if hash_file(self.path, self.cut.start, stop) != self.cut.digest:
            raise DataError(
                f"{self.request.file} changed while it was read. Build again once it is written."
            )


@dataclass(frozen=True)
class FilePiece(Piece):
    extents: tuple[Extent, ...]

    def identity(self) -> object:
        return [extent.identity() for extent in self.extents]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        for extent in self.extents:
            yield from extent.rows(columns)


def list_pieces(
    files: dict[str, Path], format: str | None, separator: str | None, listing: Listing
) -> list[Piece]:
    pieces: list[Piece] = []
    small: list[Extent] = []
    size = listing.piece_bytes
    for name, path in files.items():
        extents = _extents(path, format, Request(name, (), separator, size), listing)
        if len(extents) == 1 and extents[0].cut.size < size // SMALL_SHARE:
            small += extents
            continue
        slot = name_key(name)
        for number, extent in enumerate(extents):
            reach = max(1, extent.cut.size // size)
            pieces.append(FilePiece(f"{name}#{number}", slot, reach, (extent,)))
            slot += reach if extent.cut.groups else 1
    for name, slot, members in bundle(small, lambda e: e.request.file, lambda e: e.cut.size, size):
        pieces.append(FilePiece(name, slot, 1, tuple(members)))
    return pieces


def _extents(path: Path, format: str | None, request: Request, listing: Listing) -> list[Extent]:
    file_stamp, found = listing.files.get(path, lambda path: _scan(path, format, request))
    return [
        Extent(path, file_stamp, found["format"], found["compression"], Cut(*cut), request)
        for cut in found["cuts"]
    ]


def _scan(path: Path, format: str | None, request: Request) -> dict[str, Any]:
    packed = compression.detect(path)
    if format is None:
        with compression.open_unpacked(path, packed, request.file) as stream:
            head = stream.read(HEAD_BYTES)
        format = _detect_format(request, head)
    cuts = None if packed else READERS[format].cut(path, request)
    if cuts is None:
        length = path.stat().st_size
        size = length * (compression.TYPICAL_RATIO if packed else 1)
        cuts = [Cut(0, length, hash_file(path), size)]
    return {"format": format, "compression": packed, "cuts": [list(cut) for cut in cuts]}


def _detect_format(request: Request, head: bytes) -> str:
    """Bytes that are sure of their format decide, then the extension, then the likeliest bytes."""
    name = PurePath(request.file.lower())
    extension = (name.with_suffix("") if name.suffix in compression.SUFFIXES else name).suffix

    def fit(format: str) -> tuple[bool, bool, bool, bool]:
        confidence = READERS[format].confidence(head)
        named = extension in READERS[format].extensions
        return confidence == 2, named, confidence == 1, format != "text"

    return max(READERS, key=fit)
