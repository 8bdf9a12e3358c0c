"""A bounded folder of fetched files, which all processes of a machine share.

A file is fetched by one process while the others wait, and is checked once by each process that
uses it. Room is made before a fetch, by removing the files that were used longest ago. A file
is never removed while someone holds a lock on it, and stays readable for whoever has it open.
"""

import fcntl
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .errors import DataError
from .sizes import parse_bytes

DEFAULT_SIZE = "20GB"
FETCHES = 3  # of a file that arrives with other bytes than it should have

_checked: set[tuple[Path, int]] = set()  # with its inode


class Held:
    """A lock on a file, which lasts for as long as this object is referred to."""

    _descriptor = -1

    def __init__(self, path: Path, lock: int, create: bool = False) -> None:
        self.path, self._owner = path, os.getpid()
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT * create, 0o666)
        self.lock(lock)

    def lock(self, kind: int) -> None:
        fcntl.flock(self._descriptor, kind)

    @property
    def inode(self) -> int | None:
        """None where the file has lost its name, as it may while the lock is waited for."""
        with suppress(FileNotFoundError):
            if (inode := os.fstat(self._descriptor).st_ino) == self.path.stat().st_ino:
                return inode
        return None

    def __del__(self) -> None:
        if self._descriptor >= 0:
            if self._owner == os.getpid():
                self.lock(fcntl.LOCK_UN)  # a fork has the descriptor too
            os.close(self._descriptor)


@dataclass(frozen=True)
class Cache:
    root: Path
    size: int

    @classmethod
    def of(cls, folder: str | Path | None = None, size: str | int | None = None) -> Self:
        """Take what is not given from `CORPUS_CACHE` and `CORPUS_CACHE_SIZE`."""
        usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "corpus-assets")
        root = Path(folder or os.environ.get("CORPUS_CACHE") or usual).expanduser().absolute()
        try:
            return cls(
                root, parse_bytes(size or os.environ.get("CORPUS_CACHE_SIZE") or DEFAULT_SIZE)
            )
        except ValueError as error:
            raise DataError(f"{'cache_size' if size else 'CORPUS_CACHE_SIZE'}: {error}") from None

    @property
    def _files(self) -> Path:
        return self.root / "fetched"  # nothing but this folder is ever emptied

    def has(self, name: str) -> bool:
        return (self._files / name).exists()

    def hold(
        self, name: str, size: int, fetch: Callable[[Path], bool], is_right: Callable[[Path], bool]
    ) -> Held | None:
        """Give a file, or None where `fetch` does not find it or it is never right."""
        path, draft = self._files / name, self._files / f"{name}.part"
        while not (found := self._found(path, is_right)):
            self._files.mkdir(parents=True, exist_ok=True)
            try:
                held = Held(draft, fcntl.LOCK_EX | fcntl.LOCK_NB, create=True)
            except BlockingIOError:
                with suppress(FileNotFoundError):
                    Held(draft, fcntl.LOCK_SH)  # given once its fetch has ended
                continue
            try:
                if (inode := held.inode) and not path.exists():
                    self._make_room(size, lambda: os.truncate(draft, size))
                    for _ in range(FETCHES):
                        if not fetch(draft):
                            return None
                        if is_right(draft):
                            break
                    else:
                        return None
                    _checked.add((path, inode))
                    held.path = draft.rename(path)
                    held.lock(fcntl.LOCK_SH)
                    if held.inode:
                        return held
            finally:
                if held.path == draft and held.inode:
                    draft.unlink()
                del held
        return found

    def _found(self, path: Path, is_right: Callable[[Path], bool]) -> Held | None:
        with suppress(FileNotFoundError):
            held = Held(path, fcntl.LOCK_SH)
            if inode := held.inode:
                if (path, inode) in _checked or is_right(path):
                    _checked.add((path, inode))
                    os.utime(path)
                    return held
                path.unlink()
        return None

    def adopt(self, name: str, file: Path) -> None:
        """Move in a file of the same disk, since it may be wanted again soon."""
        if (size := file.stat().st_size) <= self.size and not self.has(name):
            self._files.mkdir(parents=True, exist_ok=True)
            os.utime(file)
            self._make_room(size, lambda: file.replace(self._files / name))

    def discard(self, names: Iterable[str]) -> None:
        for name in names:
            (self._files / name).unlink(missing_ok=True)

    def empty(self) -> None:
        """Remove every file that nobody holds."""
        if self._files.exists():
            self._evict(-1)

    def _make_room(self, size: int, take: Callable[[], object]) -> None:
        """Keep a running total, so that the folder is listed only when it is full."""
        with (self.root / "fetched.bytes").open("a+b", buffering=0) as total:
            held = Held(Path(total.name), fcntl.LOCK_EX)
            total.seek(0)
            told = total.read()
            used = int(told) if told.isdigit() else self.size + 1
            if used + size > self.size:
                used = self._evict(self.size - size)
            total.truncate(0)
            total.write(b"%d" % (used + size))
            take()
            del held

    def _evict(self, most: int) -> int:
        found = []
        for entry in os.scandir(self._files):
            with suppress(FileNotFoundError):
                found.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
        used = sum(size for _, size, _ in found)
        for _, size, path in sorted(found):
            # Small files go a little further than they must, or each new one would cost a listing.
            if used <= most and used - size < most - self.size // 16:
                break
            with suppress(BlockingIOError, FileNotFoundError):
                held = Held(Path(path), fcntl.LOCK_EX | fcntl.LOCK_NB)
                if held.inode:
                    held.path.unlink()
                    used -= size
        return used
