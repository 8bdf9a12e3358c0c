"""`RemotePath` stands for a file that lies elsewhere, and fetches it when it is opened.

Whatever opens a path asks `os.fspath` for it first. That is when the file comes into the cache,
checked against its hash. So code that reads local folders reads remote ones as it is, and fetches
only what it opens. `str` gives the URL, for messages.
"""

import hashlib
import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol, Self, cast

import xxhash

from .bucket import side_by_side
from .cache import Cache, Held
from .errors import MEND, Damaged, DataError

_last = threading.local()  # the file that a thread was last given, held until it has opened that


class Mismatch(DataError):
    """The server answered, and has no such file as the manifest describes."""


class Place(Protocol):
    """A folder of a bucket, or of a dataset on the Hub."""

    @property
    def url(self) -> str: ...

    def read(self, name: str) -> bytes | None: ...

    def sizes(self, folder: str) -> dict[str, int]: ...

    def download(self, name: str, target: Path, span: tuple[int, int] | None = None) -> bool: ...


class RemoteFile(NamedTuple):
    digest: str  # SHA-256, or the store's shorter hash
    size: int
    object: str  # its name in the place
    offset: int | None = None  # where the object holds several files
    result: str = ""  # the key of the stored result that made it

    def is_at(self, path: Path) -> bool:
        kind: Any = hashlib.sha256 if len(self.digest) == 64 else xxhash.xxh3_128
        with path.open("rb") as file:
            return bool(hashlib.file_digest(file, kind).hexdigest() == self.digest)


@dataclass(frozen=True)
class RemotePath:
    place: Place
    url: str  # of the folder that `files` are named from
    files: Mapping[str, RemoteFile] = field(compare=False, repr=False)
    cache: Cache | None = None  # by default, that of the machine where it is opened
    inner: str = ""

    def as_path(self) -> Path:
        return cast(Path, self)

    def __truediv__(self, name: str) -> Self:
        return replace(self, inner="/".join(filter(None, [self.inner, name])))

    def __str__(self) -> str:
        return f"{self.url}/{self.inner}".rstrip("/")

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return replace(self, inner=self.inner.rpartition("/")[0])

    @property
    def file(self) -> RemoteFile | None:
        return self.files.get(self.inner)

    def resolve(self) -> Self:
        return self

    def glob(self, pattern: str) -> list[Self]:
        names = (name.removeprefix(self.inner and f"{self.inner}/") for name in self._below())
        return [self / name for name in names if "/" not in name and fnmatchcase(name, pattern)]

    def is_file(self) -> bool:
        return self.inner in self.files

    def exists(self) -> bool:
        return self.is_file() or bool(self._below())

    def _below(self) -> dict[str, RemoteFile]:
        start = self.inner and f"{self.inner}/"
        return {name: file for name, file in self.files.items() if name.startswith(start)}

    def hold(self) -> Held:
        """Fetch the file unless the cache has it, and keep it there while the result is kept."""
        if (file := self.file) is None:
            raise FileNotFoundError(2, "No such file or directory", str(self))
        span = None if file.offset is None else (file.offset, file.offset + file.size)

        def fetch(target: Path) -> bool:
            return not file.size or self.place.download(file.object, target, span)

        if held := (self.cache or Cache.of()).hold(file.digest, file.size, fetch, file.is_at):
            return held
        if not file.result:
            raise Mismatch(f"{self} is missing, or does not have its hash. {MEND}")
        raise Damaged.of(
            file.result, f'{self} is missing or damaged. "corpus build --force" mends it.'
        )

    def __fspath__(self) -> str:
        _last.held = None
        _last.held = self.hold()
        return str(_last.held.path)

    def open(self, *how: Any, **options: Any) -> IO[Any]:
        return cast(IO[Any], Path(os.fspath(self)).open(*how, **options))

    def read_bytes(self) -> bytes:
        return Path(os.fspath(self)).read_bytes()

    def read_text(self, encoding: str) -> str:
        return Path(os.fspath(self)).read_text(encoding)

    def stat(self) -> os.stat_result:
        return Path(os.fspath(self)).stat()

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out the other parts of a long result. A file keeps its neighbours, for `parent`."""
        files = (self.parent if self.is_file() else self)._below()
        return RemotePath, (self.place, self.url, files, self.cache, self.inner)


def remote(path: object) -> RemotePath | None:
    return path if isinstance(path, RemotePath) else None


def fetch_ahead(paths: Iterable[Path]) -> None:
    """Fetch side by side what will be opened one by one, as far as half of the cache holds it."""

    def fetch(path: RemotePath) -> None:
        with suppress(DataError):  # it is raised when the file is opened
            path.hold()

    wanted, size = [], 0
    for path in filter(None, map(remote, paths)):
        if path.file:
            size += path.file.size
            if size * 2 > (path.cache or Cache.of()).size:
                break
            wanted.append(path)
    side_by_side(fetch, wanted)
