"""A pack's folder on a disk, or wherever else fsspec reaches.

These places have no hash in common, so a file of the right size is read back to be compared.
"""

import hashlib
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import fsspec
from fsspec.implementations.local import LocalFileSystem

from corpus_assets.errors import CorpusError, DataError, RecipeError
from corpus_assets.publishing.destination import RESUME, Destination, PackFile
from corpus_assets.store.atomic import link_file, sync


class FsspecFolder(Destination):
    def __init__(self, url: str, parent: str, pack: str) -> None:
        super().__init__(url)
        self._parent, self._pack = parent, pack

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        scheme, is_url, _ = self._parent.partition("://")
        if not is_url:  # fsspec would read "::" in a folder's name as a chain of URLs
            return LocalFileSystem(), posixpath.join(self._parent, self._pack)
        try:
            fsspec.get_filesystem_class(scheme.partition("::")[0])
        except ValueError:
            raise RecipeError(
                f'No file system goes by "{scheme}://". Write s3://, hf://datasets/, a folder, or '
                "another protocol that fsspec knows."
            ) from None
        except ImportError as error:
            raise DataError(f"{self.url} needs another package. {error}") from None
        system, path = fsspec.url_to_fs(self._parent, use_listings_cache=False)
        return system, posixpath.join(path, self._pack)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except CorpusError:
            raise
        except Exception as error:  # each file system has errors of its own
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            cause = cause.replace(self._parent, self.url)
            raise DataError(f"{self.url} cannot be written: {cause}. {RESUME}") from error

    def lacking(self, files: Sequence[PackFile]) -> list[PackFile]:
        return [file for file in files if not self._holds(file)]

    def _holds(self, file: PackFile) -> bool:
        system, folder = self._opened
        path = f"{folder}/{file.name}"
        if not system.isfile(path) or system.size(path) != file.size:
            return False
        with system.open(path, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == file.sha256

    def neighbours(self) -> list[str]:
        system, folder = self._opened
        parent = posixpath.dirname(folder)
        listed = system.ls(parent, detail=False) if system.exists(parent) else []
        return [posixpath.basename(path.rstrip("/")) for path in listed]

    def read(self, name: str) -> bytes | None:
        system, folder = self._opened
        return system.cat_file(path) if system.isfile(path := f"{folder}/{name}") else None

    def upload(self, files: Iterable[PackFile]) -> None:
        for file in files:
            self._put(file, partial(self._opened[0].put_file, str(file.path)))

    def copy(self, earlier: Self, files: Sequence[PackFile]) -> list[PackFile]:
        system, folder = earlier._opened
        copy = _link if isinstance(system, LocalFileSystem) else system.cp_file
        copied = []
        with suppress(NotImplementedError):
            for file in filter(earlier._holds, files):
                self._put(file, partial(copy, f"{folder}/{file.name}"))
                copied.append(file)
        return copied

    def _put(self, file: PackFile, write: Callable[[str], object]) -> None:
        system, folder = self._opened
        path = f"{folder}/{file.name}"
        parent, name = posixpath.split(path)
        system.makedirs(parent, exist_ok=True)
        # An object store shows nothing until it has all, and would rename by copying.
        draft = path if system.async_impl else f"{parent}/.{name}.partial"
        if isinstance(system, LocalFileSystem):
            Path(draft).unlink(missing_ok=True)  # it may be a link to another pack's file
        write(draft)
        if isinstance(system, LocalFileSystem):
            sync(Path(draft))
        if draft != path:
            system.mv(draft, path)


def _link(source: str, target: str) -> None:
    link_file(Path(source), Path(target))
