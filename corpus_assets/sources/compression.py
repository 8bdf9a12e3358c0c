"""Opening a file by what its first bytes are, whatever its name says."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa

from corpus_assets.errors import DataError

_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
SUFFIXES = (".gz", ".gzip", ".zst", ".zstd")
TYPICAL_RATIO = 3


def detect(path: Path) -> str | None:
    with path.open("rb") as file:
        head = file.read(8)
    return next((name for magic, name in _MAGIC.items() if head.startswith(magic)), None)


@contextmanager
def open_unpacked(path: Path, compression: str | None, label: str) -> Iterator[BinaryIO]:
    """All members or frames, as one stream. Damage is reported, never read as an early end."""
    with path.open("rb") as file:
        if compression is None:
            yield file
            return
        stream: io.BufferedIOBase
        if compression == "gzip":
            stream = gzip.GzipFile(fileobj=file)
        else:
            stream = io.BufferedReader(pa.CompressedInputStream(file, compression))
        try:
            yield cast(BinaryIO, stream)
        except (EOFError, zlib.error, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise DataError(
                f"{label} is cut off or damaged ({compression}: {error}). Fetch it again."
            ) from None
