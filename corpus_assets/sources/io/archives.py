"""The members of a tar or zip archive, as streams. None is ever written under its own name."""

import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from stat import S_ISLNK
from typing import IO, BinaryIO, NamedTuple, Self

from pathspec import GitIgnoreSpec

from corpus_assets.errors import DataError
from corpus_assets.sources.io import tables
from corpus_assets.sources.io.names import fits, printable
from corpus_assets.sources.io.streams import CHUNK_BYTES, seekable
from corpus_assets.sources.reader import Cut, Request
from corpus_assets.store.fingerprint import hash_file

MAGIC = {"zip": rb"PK\x03\x04|PK\x05\x06\0{4}", "tar": rb"(?s:.{257})ustar[ \0]"}
SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tzst")
MOST_CUTS = 64  # of a zip archive, each of which reads its whole directory
_OF_DOCUMENTS = {"[Content_Types].xml", "mimetype"}  # Office's, and OpenDocument's or EPUB's
_END_BYTES = 22 + 0xFFFF  # a zip archive's last record, with the longest comment
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError)


class Member(NamedTuple):
    name: str  # as origins name it: the archive's name, and the path within
    chunks: Iterator[bytes] | None  # None for a link or a device


_Entry = tuple[str, Callable[[], IO[bytes] | None] | None]


def detect(head: bytes, extension: str) -> str | None:
    if extension == ".tar" and head[99:100] == b"\0":  # the oldest form has no magic
        return "tar"
    return next((name for name, magic in MAGIC.items() if re.match(magic, head)), None)


def members(stream: BinaryIO, kind: str, cut: Cut, request: Request) -> Iterator[Member]:
    """Those that a folder of the same files would give. Read each before asking for the next."""
    first, stop = cut.groups or (0, 2**63)
    excluded = GitIgnoreSpec.from_lines(request.exclude).match_file
    seen: Counter[str] = Counter()
    with _reporting(request, kind):
        entries = _of_zip(stream, request) if kind == "zip" else _of_tar(stream, request)
        for index, (stored, open_member) in enumerate(entries):
            if index >= stop:
                return
            parts = [part for part in printable(stored).split("/") if part not in ("", ".")]
            path = "/".join(parts)
            tables.require_no_delta([name := f"{request.file}/{path}"], [name])
            if not all(part == ".." or fits(part, "*") for part in parts):
                continue
            if request.exclude and (excluded(path) or excluded(name)):
                continue
            seen[name] += 1
            if seen[name] > 1:
                name = f"{request.file}/{'./' * (seen[name] - 1)}{path}"
            if index >= first:
                yield Member(name, open_member and _chunks(open_member, request, kind))


def cut_zip(path: Path, request: Request) -> list[Cut]:
    """Runs of members."""
    with _reporting(request, "zip"), zipfile.ZipFile(path) as archive:
        sizes = [entry.file_size for entry in archive.infolist() if not entry.is_dir()]
    length, digest = path.stat().st_size, hash_file(path)
    enough = max(request.batch_bytes, sum(sizes) // MOST_CUTS)
    cuts, first, held = [], 0, 0
    for stop, size in enumerate(sizes, 1):
        if (held := held + size) >= enough or stop == len(sizes):
            cuts.append(Cut(0, length, digest, held, groups=[first, stop]))
            first, held = stop, 0
    return cuts


def _chunks(
    open_member: Callable[[], IO[bytes] | None], request: Request, kind: str
) -> Iterator[bytes]:
    with _reporting(request, kind):
        file = open_member()
        while file and (chunk := file.read(16 * CHUNK_BYTES)):
            yield chunk


@contextmanager
def _reporting(request: Request, kind: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise DataError(f"{request.file} cannot be read here ({error}). Unpack it.") from None
    except (*_DAMAGE, UnicodeDecodeError, OSError) as error:
        if isinstance(error, OSError) and (type(error) is not OSError or error.errno):
            raise  # of the disk or the network; bzip2 reports damage as a bare OSError
        raise request.damaged(f"{kind} archive: {error}") from None


def _of_zip(stream: BinaryIO, request: Request) -> Iterator[_Entry]:
    with seekable(stream) as source, zipfile.ZipFile(source) as archive:
        _require_whole_directory(source, archive.infolist())
        if _OF_DOCUMENTS.intersection(archive.namelist()):
            raise DataError(
                f"{request.file} is a spreadsheet, a document or a book. Save it as CSV or text, "
                'or name a reader of your own in "read".'
            )
        for entry in archive.infolist():
            if entry.flag_bits & 1:
                raise DataError(f"{request.file} is locked with a password. Unpack it.")
            if not entry.is_dir():
                is_link = S_ISLNK(entry.external_attr >> 16)
                yield entry.filename, None if is_link else partial(archive.open, entry)


def _require_whole_directory(file: BinaryIO, entries: list[zipfile.ZipInfo]) -> None:
    """The directory has no checksum, and the library does not count its entries."""
    file.seek(max(file.seek(0, io.SEEK_END) - _END_BYTES, 0))
    stated = int.from_bytes(file.read().rpartition(b"PK\x05\x06")[2][6:8], "little")
    if stated not in (len(entries) & 0xFFFF, 0xFFFF) or any(e.header_offset < 0 for e in entries):
        raise zipfile.BadZipFile("its directory does not fit its members")


def _of_tar(stream: BinaryIO, request: Request) -> Iterator[_Entry]:
    has_ended = False

    class Strict(tarfile.TarInfo):
        """The library takes a header that is missing or damaged for the end of the archive."""

        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
            nonlocal has_ended
            try:
                entry = super().fromtarfile(archive)
            except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
                has_ended = True
                raise
            except tarfile.HeaderError as error:
                if has_ended and isinstance(error, tarfile.EmptyHeaderError):  # type: ignore[attr-defined]
                    raise
                raise request.damaged(f"tar archive: {error}") from None
            has_ended = False
            return entry

    # With `ignore_zeros`, archives that were joined with cat are read to the end of the last.
    with tarfile.open(
        fileobj=stream, mode="r|", bufsize=CHUNK_BYTES, tarinfo=Strict, ignore_zeros=True
    ) as archive:
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # or it keeps every header
            if not entry.isdir():
                yield entry.name, partial(archive.extractfile, entry) if entry.isfile() else None
