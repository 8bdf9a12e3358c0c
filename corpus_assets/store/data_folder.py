"""The layout of the data folder, and the lock that lets one build write to it at a time."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from corpus_assets.store.atomic import write_file
from corpus_assets.store.results import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DataFolder:
    root: Path  # absolute

    @property
    def store(self) -> Store:
        return Store(self.root / "store")

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def dagster_home(self) -> Path:
        return self.root / "dagster"

    @property
    def outputs(self) -> tuple[str, ...]:
        """All that builds write. Users may keep their input in the data folder beside it."""
        names = (
            "store",
            "cache",
            "dagster",
            "recipes",
            "packs",
            "reports",
            "answers",
            "build.lock",
        )
        return tuple(f"{self.root / name}/" for name in names)

    def last_build(self, recipe: str) -> Path:
        return self.root / "recipes" / f"{recipe}.json"

    def journal(self, recipe: str) -> Path:
        """The keys of results that builds have used since the recipe's last whole one."""
        return self.root / "recipes" / f"{recipe}.journal"

    def recipes(self) -> list[str]:
        """The names of those that have built here, or begun to."""
        files = (self.root / "recipes").glob("[!.]*")
        return sorted({file.stem for file in files if file.suffix in (".json", ".journal")})

    def pack(self, recipe: str, pack: str) -> Path:
        """The folder that holds a pack's ids and its `latest` link."""
        return self.root / "packs" / recipe / pack

    # Small files, by their names from the data folder.

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.root / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        write_file(self.root / name, content)

    def names(self, folder: str) -> list[str]:
        files = (path for path in (self.root / folder).rglob("[!.]*") if path.is_file())
        return sorted(path.relative_to(self.root).as_posix() for path in files)

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self.root / name).unlink(missing_ok=True)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held while writing. One thread may take it twice; it ends with its process."""
        self.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.root / "build.lock", is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Another build is using %s. Waiting for it to finish.", self.root)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
