"""A pack's folder on a disk. A file of the right size is read back to be compared."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from corpus_assets.errors import DataError
from corpus_assets.packs.files import LATEST, sha256
from corpus_assets.packs.manifest import MANIFEST_FILE
from corpus_assets.packs.pack import Pack
from corpus_assets.publishing.destination import RESUME, Destination, PackFile
from corpus_assets.store.atomic import NO_LINKS, link_file, point_link, sync


class LocalFolder(Destination):
    def __init__(self, url: str, folder: Path) -> None:
        super().__init__(url)
        self._folder, self._latest = folder, folder.parent / LATEST

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DataError(f"{self.url} cannot be written: {error.strerror}. {RESUME}") from error

    def lacking(self, files: Sequence[PackFile]) -> list[PackFile]:
        return [file for file in files if not self._holds(file)]

    def _holds(self, file: PackFile) -> bool:
        path = self._folder / file.name
        return path.is_file() and path.stat().st_size == file.size and sha256(path) == file.sha256

    def neighbours(self) -> list[str]:
        return [path.name for path in self._folder.parent.glob("*")]

    def read(self, name: str) -> bytes | None:
        return path.read_bytes() if (path := self._folder / name).is_file() else None

    def newest(self) -> str | None:
        if self._latest.is_symlink():
            return self._latest.readlink().name
        is_copy = (self._latest / MANIFEST_FILE).is_file()  # of a place, with its link followed
        return Pack.open(self._latest).manifest.id if is_copy else None

    def point(self, pack: Pack, moves: bool) -> None:
        if moves and self._latest.exists() and not self._latest.is_symlink():
            raise DataError(
                f"{self._latest} is no link, so it cannot be pointed at the new pack. Move it "
                "away, and run the same command again."
            )
        try:
            if moves:
                point_link(self._latest, self._folder.name)
        except OSError as error:
            if error.errno not in NO_LINKS:  # else the pack is opened by its own folder
                raise

    def upload(self, files: Iterable[PackFile]) -> None:
        for file in files:
            self._put(file.path, file.name, shutil.copyfile)

    def copy(self, earlier: Self, files: Sequence[PackFile]) -> list[PackFile]:
        for file in (held := list(filter(earlier._holds, files))):
            self._put(earlier._folder / file.name, file.name, link_file)
        return held

    def _put(self, source: Path, name: str, write: Callable[[Path, Path], object]) -> None:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.partial")
        draft.unlink(missing_ok=True)  # it may be a link to another pack's file
        write(source, draft)
        sync(draft)
        draft.replace(path)
