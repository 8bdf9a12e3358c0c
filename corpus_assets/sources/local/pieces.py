"""Pieces of local files: cutting them, bundling the small ones, and reading the cuts."""

import io
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.packs.chance import name_key
from corpus_assets.recipe.user_code import UserFunction
from corpus_assets.sources import reader, sandbox
from corpus_assets.sources.io import archives, compression, layouts, streams
from corpus_assets.sources.io.detection import FileType, detect, prepared, read_rows
from corpus_assets.sources.io.json_records import SEARCH_BYTES
from corpus_assets.sources.pieces import Listing, Piece, Rows, bundle
from corpus_assets.sources.reader import (
    READERS,
    Cut,
    MissingColumn,
    ReadOptions,
    Request,
    Selection,
)
from corpus_assets.store.fingerprint import fingerprint, hash_file
from corpus_assets.store.stat_cache import stamp

SMALL_SHARE = 16  # a file under this fraction of a piece is bundled with others
LARGE_BYTES, HASHING_THREADS = 1 << 20, 8


@lru_cache(maxsize=16)
def _hash_at_rest(path: Path, start: int, stop: int | None, file_stamp: str) -> str:
    return hash_file(path, start, stop)


@dataclass(frozen=True)
class Extent:
    """One cut of one file."""

    path: Path
    stamp: str | None
    layout: FileType
    cut: Cut
    request: Request
    is_whole: bool  # whether the cut depends on all of the file's bytes
    depends_on: Sequence[object] = ()  # code and options that only some formats use

    def identity(self) -> object:
        cut, request = self.cut, self.request
        place = [cut.start == 0, cut.first_record, cut.groups and list(cut.groups)]
        told = [request.separator, request.csv_form and list(request.csv_form)]
        usual = [request.file, *self.layout, *told, cut.digest, *place]
        return [reader.versions(self.layout.format), *usual, *self.depends_on]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        request = replace(self.request, columns=columns)
        try:
            with self.path.open("rb") as file:
                try:
                    yield from read_rows(self._window(file), self.layout, request, self.cut)
                except MissingColumn:
                    if self.is_whole or READERS[self.layout.format].binary:
                        raise
                    # The column may begin in a later cut. This raises again where it does not.
                    file.seek(0)
                    for _ in read_rows(file, self.layout, request):
                        if file.tell() > 2 * SEARCH_BYTES:
                            break
        except DataError:
            self.require_unchanged()
            raise
        self.require_unchanged()

    def _window(self, file: BinaryIO) -> BinaryIO:
        if self.is_whole:
            return file
        file.seek(self.cut.start)
        length = self.cut.stop - self.cut.start
        if length <= self.request.record_bytes:
            return io.BytesIO(file.read(length))
        return streams.from_chunks(streams.chunks_of(file, 1 << 20, length))

    def require_unchanged(self) -> None:
        status = self.path.stat()
        if stamp(status) == self.stamp:
            return
        stop = None if self.is_whole else self.cut.stop
        # Each cut of a Parquet file depends on all of it, so a file at rest is hashed only once.
        at_rest = time.time() - status.st_ctime > 2
        hashed = _hash_at_rest if at_rest else _hash_at_rest.__wrapped__
        if hashed(self.path, self.cut.start, stop, stamp(status)) != self.cut.digest:
            raise DataError(
                f"{self.request.file} changed while it was read. Build again once it is written, "
                'or set "settle: 10m" to leave out files that are still being written.'
            )


@dataclass(frozen=True)
class FilePiece(Piece):
    extents: tuple[Extent, ...]

    def identity(self) -> object:
        return [extent.identity() for extent in self.extents]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        batches = itertools.chain.from_iterable(each.rows(columns) for each in self.extents)
        return of_piece(batches, self.extents[0].request.batch_bytes)

    @property
    def size(self) -> int:
        return sum(extent.cut.size for extent in self.extents)

    @property
    def count(self) -> int | None:
        counts = [extent.cut.rows for extent in self.extents]
        return None if None in counts else sum(filter(None, counts))

    @property
    def file_names(self) -> Sequence[str]:
        return [extent.request.file for extent in self.extents]


def of_piece(batches: Iterable[Rows], piece_bytes: int) -> Iterator[Rows]:
    """The batches of all of a piece's files, which share one process for extracting pages."""
    try:
        yield from joined(batches, piece_bytes // 4)
    finally:
        sandbox.release()


def joined(batches: Iterable[Rows], size: int) -> Iterator[Rows]:
    """Small batches as larger ones, since each costs a millisecond however few its rows."""
    held: list[Rows] = []
    weight = 0
    for rows in batches:
        if held and rows.table.schema != held[0].table.schema:
            yield _concatenate(held)
            held, weight = [], 0
        held.append(rows)
        if (weight := weight + rows.table.nbytes + 100 * len(rows.rejects)) >= size:
            yield _concatenate(held)
            held, weight = [], 0
    if held:
        yield _concatenate(held)


def _concatenate(batches: list[Rows]) -> Rows:
    if len(batches) == 1:
        return batches[0]
    return Rows(
        pa.concat_tables(rows.table for rows in batches),
        pa.concat_arrays(rows.files for rows in batches),
        np.concatenate([rows.records for rows in batches]),
        [reject for rows in batches for reject in rows.rejects],
        [origin for rows in batches for origin in rows.partly_scanned],
        [sighting for rows in batches for sighting in rows.sightings],
    )


def list_pieces(files: dict[str, Path], options: ReadOptions, listing: Listing) -> list[Piece]:
    pieces: list[Piece] = []
    small: list[Extent] = []
    size, function = listing.piece_bytes, options.own_reader(listing.base)
    selection = layouts.selection_of(files, options, listing)
    look = partial(
        list_extents, options=options, listing=listing, function=function, selection=selection
    )
    for name, extents in _each_listed(files, look, listing).items():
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


def _each_listed(
    files: dict[str, Path], look: Callable[[str, Path], list[Extent]], listing: Listing
) -> dict[str, list[Extent]]:
    """Large files are hashed side by side. For small ones, threads would cost more than that."""
    threads, listed = ThreadPoolExecutor(min(HASHING_THREADS, os.cpu_count() or 1)), {}
    try:
        large = (name for name, path in files.items() if _is_large(path))
        begun = {name: threads.submit(look, name, files[name]) for name in large}
        for name, path in files.items():
            try:
                listed[name] = begun[name].result() if name in begun else look(name, path)
            except (DataError, OSError) as error:
                if listing.unreadable is None:
                    raise
                listing.unreadable[name] = error
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    return listed


def _is_large(path: Path) -> bool:
    try:
        return path.stat().st_size >= LARGE_BYTES
    except OSError:
        return False


def list_extents(
    name: str,
    path: Path,
    options: ReadOptions,
    listing: Listing,
    function: UserFunction | None = None,
    selection: Selection | None = None,
) -> list[Extent]:
    selection = selection or options.selection
    request = Request.of(name, options, listing.piece_bytes, selection, function)
    given = [options.format, options.encoding, options.separator, options.field, bool(options.read)]
    key = fingerprint(reader.versions(), name, given, selection.is_mixed, listing.piece_bytes)[:16]
    file_stamp, found = listing.files.get(path, lambda path: _scan(path, options, request), key)
    layout, length, cuts = FileType(*found[0]), found[1], [Cut(*cut) for cut in found[2]]
    request, depends_on = prepared(request, layout.format)
    return [
        Extent(
            path,
            file_stamp,
            layout,
            cut,
            replace(request, file=name + cut.mark),
            cut.stop - cut.start == length,
            depends_on,
        )
        for cut in cuts
    ]


def _cut(path: Path, layout: FileType, request: Request) -> list[Cut] | None:
    if layout == ("zip", None, None):
        return archives.cut_zip(path, request)
    if layout.format not in READERS or layout.encoding:
        return None
    if layout.compression:
        return READERS[layout.format].cut_packed(path, layout.compression, request)
    return READERS[layout.format].cut(path, request)


def _scan(path: Path, options: ReadOptions, request: Request) -> list[Any]:
    with path.open("rb") as file:
        layout = detect(file, request.file, options, request.selection)
    length = path.stat().st_size
    if (cuts := _cut(path, layout, request)) is None:
        size = length * (compression.TYPICAL_RATIO if layout.compression else 1)
        cuts = [Cut(0, length, hash_file(path), size)]
    return [list(layout), length, [list(cut) for cut in cuts]]
