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
from corpus_assets.sources.io import layouts, tables
from corpus_assets.sources.io.names import ARCHIVES, extension_of, fits, printable
from corpus_assets.sources.io.streams import CHUNK_BYTES, seekable
from corpus_assets.sources.pieces import Reject
from corpus_assets.sources.reader import Cut, Refused, Request, Selection
from corpus_assets.sources.splits import ALL_SPLITS, NO_SPLIT, Sighting, SplitChoice, named_for
from corpus_assets.store.fingerprint import hash_file

MAGIC = {"zip": rb"PK\x03\x04|PK\x05\x06\0{4}", "tar": rb"(?s:.{257})ustar[ \0]"}
HELD_BYTES = 16 << 20  # of a tar archive's descriptions, which wait for its other members
MOST_CUTS = 64  # of a zip archive, each of which reads its whole directory
_OF_DOCUMENTS = {"[Content_Types].xml", "mimetype"}  # Office's, and OpenDocument's or EPUB's
_OF_WACZ = re.compile(r"archive/.*\.warc(\.\w+)?")
_END_BYTES = 22 + 0xFFFF  # a zip archive's last record, with the longest comment
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError)


class Member(NamedTuple):
    name: str  # as origins name it: the archive's name, and the path within
    chunks: Iterator[bytes]
    selection: Selection  # of its own members, if it is an archive too


Found = Member | Reject | Sighting
_Entry = tuple[str, Callable[[], IO[bytes] | None] | None]


def detect(head: bytes, extension: str) -> str | None:
    if extension == ".tar" and head[99:100] == b"\0":  # the oldest form has no magic
        return "tar"
    return next((name for name, magic in MAGIC.items() if re.match(magic, head)), None)


def members(stream: BinaryIO, kind: str, cut: Cut, request: Request) -> Iterator[Found]:
    """Yield those that a folder of the same files would give. Read each before the next."""
    first, stop = cut.groups or (0, 2**63)
    exclude, split, is_mixed, *_ = request.selection
    # One such as train.tar is all of one split, but for tables that are named for another.
    named = layouts.splits_of(request.file.rpartition("/")[2])
    is_one_split = len(named) == 1
    own_splits = layouts.splits_of(request.file) if split else set()
    excluded = GitIgnoreSpec.from_lines(exclude).match_file
    choice, is_dataset, sighted = SplitChoice(request.file, split), False, set[str]()
    seen: Counter[str] = Counter()
    if is_one_split:
        choice.takes(request.file, named)
    with _reporting(request, kind):
        entries = _of_zip(stream, request) if kind == "zip" else _of_tar(stream, request)
        for index, (stored, open_member) in enumerate(entries):
            if index >= stop:
                return
            parts = [part for part in printable(stored).split("/") if part not in ("", ".")]
            path = "/".join(parts)
            tables.require_no_table([name := f"{request.file}/{path}"], [name])
            if not all(part == ".." or fits(part, "*") for part in parts):
                continue
            if exclude and (excluded(path) or excluded(name)):
                continue
            seen[name] += 1
            if (count := seen[name]) > 1:  # no member's own path begins with a dot and a digit
                name = f"{request.file}/.{count if count > 2 else ''}/{path}"
            if layouts.is_medium(path, request.options):
                yield from [Reject(name, 0, *layouts.MEDIUM)] * (index >= first)
                continue
            is_mixed = is_mixed or layouts.is_mixed([path], request.options)
            is_dataset = is_dataset or layouts.is_dataset([path], request.options)
            describes = is_dataset and not is_mixed and layouts.is_description(path)
            is_titled = is_mixed and not split and layouts.is_titled(path)
            splits = (named_for if is_titled else layouts.splits_of)(path) or own_splits
            if is_one_split:
                splits = named_for(path) - named if layouts.holds_rows(path) else set()
            is_unjudged = not splits and (is_one_split or extension_of(path) in ARCHIVES)
            is_taken = describes or is_unjudged or choice.takes(path, splits)
            if index < first:
                continue
            is_sure = split or (is_dataset and not is_mixed)  # else "test" may be a title's word
            sure = splits if is_sure else splits & named_for(path)
            if not (describes or split == ALL_SPLITS or sure <= sighted):
                sighted |= sure
                yield Sighting(name, sorted(sure))
            if describes:
                yield Reject(name, 0, *layouts.DESCRIPTION)
            elif not is_taken:
                yield from [Reject(name, 0, *NO_SPLIT)] * (not splits)
            elif open_member is None:
                yield Reject(name, 0, "archive.link", "it is not a regular file")
            else:
                is_settled = split and (splits or is_one_split) and not layouts.splits_of(parts[-1])
                within = Selection(exclude, ALL_SPLITS if is_settled else split, is_mixed, True)
                yield Member(name, _chunks(open_member, request, kind), within)


def cut_zip(path: Path, request: Request) -> list[Cut] | None:
    """Runs of members."""
    try:
        with _reporting(request, "zip"), zipfile.ZipFile(path) as archive:
            sizes = [entry.file_size for entry in _zip_entries(archive, request)]
    except Refused:
        if request.selection.is_mixed:
            return None  # reading it gives its entry in the ledger
        raise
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
        for entry in _zip_entries(archive, request):
            opens = (
                partial(_locked, request) if entry.flag_bits & 1 else partial(archive.open, entry)
            )
            yield entry.filename, None if S_ISLNK(entry.external_attr >> 16) else opens


class Locked(Refused):
    reason = "document.encrypted"


def _locked(request: Request) -> None:
    raise Locked(f"{request.file} is locked with a password. Unpack it.")


def _zip_entries(archive: zipfile.ZipFile, request: Request) -> list[zipfile.ZipInfo]:
    """Return its files, with documents first and descriptions last. A WACZ's are its crawls."""
    if _OF_DOCUMENTS.intersection(archive.namelist()):
        raise Refused(
            f"{request.file} is an office file of a kind that has no reader. Save it as DOCX, "
            'PPTX or XLSX, or name a reader of your own in "read".'
        )
    _require_whole(archive, request)
    files = [entry for entry in archive.infolist() if not entry.is_dir()]
    crawls = [entry for entry in files if _OF_WACZ.fullmatch(entry.filename)]
    if crawls and (request.file.endswith(".wacz") or "datapackage.json" in archive.namelist()):
        return crawls

    def rank(entry: zipfile.ZipInfo) -> int:
        return layouts.is_description(entry.filename) - layouts.is_mixed(
            [entry.filename], request.options
        )

    return sorted(files, key=rank)


def _require_whole(archive: zipfile.ZipFile, request: Request) -> None:
    """The library reads only the last directory, which has no checksum, and does not count it."""
    file, entries = archive.fp, archive.infolist()
    assert file is not None
    file.seek(max(file.seek(0, io.SEEK_END) - _END_BYTES, 0))
    end = file.read().rpartition(b"PK\x05\x06")[2]
    start = min((entry.header_offset for entry in entries), default=archive.start_dir)
    if int.from_bytes(end[6:8], "little") not in (len(entries) & 0xFFFF, 0xFFFF) or start < 0:
        raise zipfile.BadZipFile("its directory does not fit its members")
    if start or b"PK\x03\x04" in end[18:]:
        raise DataError(
            f"{request.file} has members that its directory does not list, as when zip archives "
            'are joined with cat. Keep them apart, and name them all in "files".'
        )


def _of_tar(stream: BinaryIO, request: Request) -> Iterator[_Entry]:
    has_ended, room = False, HELD_BYTES
    descriptions: list[_Entry] = []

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
            opens = partial(archive.extractfile, entry) if entry.isfile() else None
            if opens and entry.size < room and layouts.is_description(entry.name):
                content = b"".join(_chunks(opens, request, "tar"))
                descriptions.append((entry.name, partial(io.BytesIO, content)))
                room -= entry.size + tarfile.BLOCKSIZE
            elif not entry.isdir():
                yield entry.name, opens
    yield from descriptions
