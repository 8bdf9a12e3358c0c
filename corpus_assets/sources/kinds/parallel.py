"""`parallel`: two line-aligned files. One worker streams both, and cuts them into parts.

Only LF ends a line, so no other character can shift the alignment. A line that cannot be read
takes its pair to the ledger.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.packs.chance import name_key
from corpus_assets.recipe.sections.rows import Sides
from corpus_assets.schemas.documents import TEXT
from corpus_assets.sources.io import compression, streams
from corpus_assets.sources.io.delimited import LINES, blocks, is_utf8, unix_lines
from corpus_assets.sources.local.globs import relative_names, without_root
from corpus_assets.sources.local.pieces import Extent, list_extents
from corpus_assets.sources.pieces import Listing, Piece, Reject, Rows, Source
from corpus_assets.sources.reader import Encoding, ReadOptions
from corpus_assets.sources.rows.cells import WHOLE_ROW

SIDES = ("source", "target")


class _Lines:
    """One side's lines, handed out in any number at a time. One with a fault is null."""

    def __init__(self, extent: Extent) -> None:
        self.name = extent.request.file
        self.count = 0  # handed out so far
        self.faults: dict[int, Reject] = {}  # by line, until they are taken
        self._blocks = self._read(extent)
        self._held = pa.array([], TEXT)

    def _read(self, extent: Extent) -> Iterator[pa.Array]:
        with extent.path.open("rb") as file:
            stream = compression.unpacked(file, extent.layout.compression, self.name)
            stream = streams.as_utf8(stream, extent.layout.encoding)
            for block, _, first in blocks(stream, LINES, extent.request):
                if block is None:
                    self.faults[first] = extent.request.too_large(first)
                    yield pa.nulls(1, TEXT)
                    continue
                joined = pa.array([unix_lines(block)], pa.large_binary())
                lines = pc.split_pattern(joined, b"\n").flatten()
                lines = lines[:-1] if block.endswith(b"\n") else lines
                if not is_utf8(block):
                    numbered = enumerate(lines.to_pylist(), first)
                    lines = pa.array([self._decoded(*each, extent) for each in numbered], TEXT)
                yield lines.view(TEXT)

    def _decoded(self, number: int, line: bytes, extent: Extent) -> str | None:
        try:
            return line.decode()
        except UnicodeDecodeError as error:
            self.faults[number] = extent.request.undecodable(number, error)
            return None

    def ready(self) -> int:
        """How many lines can be taken now; 0 at the end of the file."""
        if not len(self._held):
            self._held = next(self._blocks, self._held)
        return len(self._held)

    def take(self, count: int) -> pa.Array:
        taken, self._held = self._held[:count], self._held[count:]
        self.count += count
        return taken


@dataclass(frozen=True)
class ParallelPiece(Piece):
    sides: tuple[Extent, Extent]
    given: tuple[str, str]  # the files as the recipe names them, which name their columns too

    def identity(self) -> object:
        return ["parallel", *(side.identity() for side in self.sides)]

    @property
    def size(self) -> int:
        return sum(side.cut.size for side in self.sides)

    @property
    def file_names(self) -> Sequence[str]:
        return [self.sides[0].request.file]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        source, target = map(_Lines, self.sides)
        while count := min(source.ready(), target.ready()):
            records = np.arange(source.count + 1, source.count + count + 1)
            texts, rejects = [source.take(count), target.take(count)], []
            if any(side.null_count for side in texts):
                sound = pc.and_(*(side.is_valid() for side in texts)).to_numpy(zero_copy_only=False)
                rejects = [self._reject(line, source, target) for line in records[~sound].tolist()]
                texts, records = [side.filter(sound) for side in texts], records[sound]
            yield replace(self._pairs(texts, records, columns), rejects=rejects)
        for side, extent in zip((source, target), self.sides, strict=True):
            while count := side.ready():
                side.take(count)
            extent.require_unchanged()
        if source.count != target.count:
            raise DataError(
                f"{source.name} has {source.count} lines and {target.name} has {target.count}. "
                "Parallel files need one line each for every pair; align them again.",
                "parallel",
            )

    def _reject(self, line: int, source: _Lines, target: _Lines) -> Reject:
        """Name a pair by its source side, as a document is named, and say which side is bad."""
        fault, *_ = filter(None, [side.faults.pop(line, None) for side in (source, target)])
        return Reject(source.name, line, fault.reason, f"in {fault.file}, {fault.detail}")

    def _pairs(
        self, texts: list[pa.Array], records: npt.NDArray[np.int64], columns: Sequence[str]
    ) -> Rows:
        request = self.sides[0].request
        known = dict(zip((*SIDES, *self.given), texts * 2, strict=True))
        known[WHOLE_ROW] = pa.StructArray.from_arrays(texts, SIDES)
        if missing := [column for column in columns if column not in known]:
            raise request.lacks(missing[0], SIDES)
        return request.rows(pa.table({name: known[name] for name in columns}), records, [])


def _whole(name: str, extents: list[Extent]) -> Extent:
    if [extent.layout.format for extent in extents] != ["text"]:
        raise DataError(f"{name} is an archive. Unpack it, and name the file of lines in it.")
    return extents[0]


class Parallel(Source):
    parallel: Sides
    """Two files, plain or compressed, with a pair on each line. Its columns: source, target."""
    encoding: Encoding | None = None
    """The encoding of files that have no byte order mark. By default UTF-8."""

    def pieces(self, listing: Listing) -> list[Piece]:
        given = (self.parallel.source, self.parallel.target)
        paths = [listing.base / Path(name).expanduser() for name in given]
        for name, path in zip(given, paths, strict=True):
            if not path.is_file():
                raise DataError(
                    f'There is no file {path}. Paths are relative to the recipe. If "{name}" is '
                    'a column, say where its data is too, as with "files".',
                    "parallel",
                )
        anchored = any(Path(name).expanduser().is_absolute() for name in given)
        names = relative_names(paths, [path.parent for path in paths] if anchored else [], listing)
        options = ReadOptions(format="text", encoding=self.encoding)
        source, target = (
            _whole(name, list_extents(name, path, options, listing))
            for name, path in zip(names, paths, strict=True)
        )
        reach = max(1, (source.cut.size + target.cut.size) // listing.piece_bytes)
        return [ParallelPiece(names[0], name_key(names[0]), reach, (source, target), given)]

    def describe(self) -> str:
        return f"the parallel files {self.parallel.source} and {self.parallel.target}"

    def portable(self) -> dict[str, object]:
        return {"parallel": {side: without_root(getattr(self.parallel, side)) for side in SIDES}}
