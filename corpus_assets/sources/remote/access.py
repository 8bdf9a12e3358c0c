"""How remote files are opened, and the one look into a file that tells how it can be cut."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import pyarrow.parquet as pq

from corpus_assets.recipe.user_code import UserFunction
from corpus_assets.sources import reader
from corpus_assets.sources.crawl.members import is_packed_by_record
from corpus_assets.sources.io.detection import FileType, detect, likely_format, prepared
from corpus_assets.sources.io.tabular import reporting_damage
from corpus_assets.sources.reader import READERS, ReadOptions, Request, Selection
from corpus_assets.sources.readers.parquet import cut_groups
from corpus_assets.sources.remote.file import RemoteFile
from corpus_assets.store.atomic import write_file
from corpus_assets.store.fingerprint import fingerprint

if TYPE_CHECKING:
    from corpus_assets.sources.remote.stream import RemoteStream

FEWEST_CUTS = 32  # of a file that can be cut so often, so that a limit fetches little more
FOOTER_GUESS = 1 << 16  # what Arrow reads of a Parquet file's end before it knows the footer's size
PARQUET = FileType("parquet", None, None)


def open_stream(file: RemoteFile, ahead: bool = False, tail: bytes = b"") -> "RemoteStream":
    from corpus_assets.sources.remote.stream import RemoteStream  # imports the HTTP client

    return RemoteStream(file, ahead, tail)


@dataclass(frozen=True)
class Access:
    """How a source's remote files are read."""

    options: ReadOptions
    piece_bytes: int
    cache: Path
    selection: Selection = field(default_factory=Selection)
    function: UserFunction | None = None
    format: str | None = None  # of the one file that it is for, once that was looked into

    def identity(self, file: RemoteFile) -> list[object]:
        told = {k: v for k, v in self.options.settings().items() if k != "zstd_window"}
        return [reader.versions(), file.identity(), told, *self._prepared(file.name, 1)[1]]

    def request(self, name: str, columns: Sequence[str], share: int = 1) -> Request:
        return replace(self._prepared(name, share)[0], columns=columns)

    def _prepared(self, name: str, share: int) -> tuple[Request, list[object]]:
        size = max(self.piece_bytes // share, 1)
        request = Request.of(name, self.options, size, self.selection, self.function)
        return prepared(request, self.format or likely_format(name, self.options))

    def tail_path(self, file: RemoteFile) -> Path:
        return self.cache / f"{fingerprint(file.identity())}.footer"

    def is_short(self, file: RemoteFile) -> bool:
        return file.size is not None and file.size <= self.piece_bytes * 3 // 2


def remove_tails(cache: Path) -> None:
    """Delete the cached ends of Parquet files, whose pages and statistics hold documents."""
    for path in cache.glob("*.footer*"):
        path.unlink(missing_ok=True)


def is_named_parquet(file: RemoteFile) -> bool:
    return file.name.lower().endswith(READERS["parquet"].extensions)


def look_into(file: RemoteFile, access: Access) -> dict[str, Any]:
    with open_stream(file) as stream:
        may_be = is_named_parquet(file) and likely_format(file.name, access.options) in (
            None,
            "parquet",
        )
        if may_be and stream.read(4) == b"PAR1":
            layout = PARQUET
        else:
            stream.seek(0)
            layout = detect(cast(BinaryIO, stream), file.name, access.options, access.selection)
        found: dict[str, Any] = {"layout": list(layout), "ranged": stream.honours_range}
        if layout.format in ("warc", "wet") and layout.compression == "gzip":
            found["by_record"] = is_packed_by_record(cast(BinaryIO, stream))
        if layout != PARQUET or not stream.honours_range or file.size is None:
            return found
        stream.seek(-FOOTER_GUESS, io.SEEK_END)
        tail = stream.read()
        missing = int.from_bytes(tail[-8:-4], "little") + 8 - len(tail)
        if tail.endswith(b"PAR1") and 0 < missing <= file.size - len(tail):
            stream.seek(-len(tail) - missing, io.SEEK_END)
            tail = stream.read(missing) + tail
    with reporting_damage(access.request(file.name, ()), "Parquet"):
        metadata = pq.read_metadata(io.BytesIO(tail))
    write_file(access.tail_path(file), tail)
    total = sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups))
    cuts = cut_groups(metadata, min(access.piece_bytes, total // FEWEST_CUTS), file.size, "")
    return {**found, "cuts": [[list(c), file.size * c.size // max(total, 1)] for c in cuts]}
