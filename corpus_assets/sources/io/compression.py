"""Unpacking a file by what its first bytes are, whatever its name says."""

import bz2
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.sources.io.streams import CHUNK_BYTES, chunks_of, from_chunks

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # or a skippable frame, as pzstd writes
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
}
SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".bzip2", ".xz")
TYPICAL_RATIO = 3


def detect(head: bytes) -> str | None:
    return next((name for name, magic in _MAGIC.items() if re.match(magic, head)), None)


def unpacked(
    stream: BinaryIO, compression: str | None, label: str, window: int | None = None
) -> BinaryIO:
    """All members or frames, as one stream. Damage is reported, never read as an early end.

    `window` is the memory that zstd may take, where that is not its own limit.
    """
    if compression is None:
        return stream
    return from_chunks(_unpack(stream, compression, label, window))


def _unpack(stream: BinaryIO, compression: str, label: str, window: int | None) -> Iterator[bytes]:
    failures: list[OSError] = []  # the stream's own, which say nothing of the file

    def packed() -> Iterator[bytes]:
        try:
            yield from chunks_of(stream)
        except OSError as error:
            failures.append(error)
            raise

    try:
        if compression in ("bzip2", "xz"):
            start = bz2.BZ2Decompressor if compression == "bzip2" else lzma.LZMADecompressor
            yield from _members(packed(), start)
        elif compression == "zstd" and window:
            yield from _long_frames(packed(), window)
        else:
            source = from_chunks(packed())
            is_gzip = compression == "gzip"
            file = gzip.open(source) if is_gzip else pa.CompressedInputStream(source, "zstd")  # noqa: SIM115
            yield from chunks_of(file, 4 * CHUNK_BYTES)  # type: ignore[arg-type,unused-ignore]
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if failures:
            raise failures[0] from None
        if "too much memory" in str(error):
            raise DataError(
                f"{label} was packed with a window of over {(window or 1 << 27) >> 20:,} MiB, as "
                'by zstd --long=31. Set "zstd_window: 2GiB" to let each worker take that much '
                "memory."
            ) from None
        raise DataError(
            f"{label} is cut off or damaged ({compression}: {error}). Fetch it again."
        ) from None


def _long_frames(chunks: Iterator[bytes], window: int) -> Iterator[bytes]:
    """Arrow's zstd takes no limit for the window."""
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    limit: dict[int, int] = {zstd.DecompressionParameter.window_log_max: (window - 1).bit_length()}
    try:
        yield from _members(chunks, partial(zstd.ZstdDecompressor, options=limit))
    except zstd.ZstdError as error:
        raise OSError(error) from None


def _members(chunks: Iterator[bytes], start: Callable[[], Any]) -> Iterator[bytes]:
    """The standard library's readers take a damaged later member for the end of the file."""
    member = None
    for chunk in chunks:
        while member or (chunk := chunk.lstrip(b"\0")):  # zeros may pad a member
            member = member or start()
            yield member.decompress(chunk, 4 * CHUNK_BYTES)
            chunk = b""
            if member.eof:
                chunk, member = member.unused_data, None
            elif member.needs_input:
                break
    if member:
        raise EOFError("the file ends in the middle of a stream")
