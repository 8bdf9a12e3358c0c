"""The layout of the data folder, on a disk or in a bucket, and the lock that a build holds."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from os.path import normpath
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.packs.bucket import Bucket, url_of
from corpus_assets.packs.cache import Cache
from corpus_assets.store.atomic import write_file
from corpus_assets.store.bucket_store import BucketStore, local_home
from corpus_assets.store.leases import LEASES, Leases, leased, read_leases
from corpus_assets.store.results import Store
from corpus_assets.store.stat_cache import stamp

BUILD_LOCK = "build.lock"
_OUTPUTS = ("store", "cache", "dagster", "recipes", "packs", "reports", "answers", BUILD_LOCK)

log = logging.getLogger(__name__)


def open_data(given: str | Path) -> "DataFolder":
    """Open a data folder by its path or its URL. Nothing is read or written."""
    if not (url := url_of(given)):
        return DataFolder(Path(normpath(Path(given).expanduser().absolute())))
    try:
        bucket = Bucket(url)
    except DataError as error:
        raise RecipeError(f'"data": {error}') from None
    return BucketData(local_home(url), bucket)


def named_through(data: str | Path, name: str) -> str:
    """Name a file of the data folder through that folder as a person wrote it."""
    return f"{url}/{name}" if (url := url_of(data)) else str(Path(data).expanduser() / name)


@dataclass(frozen=True)
class DataFolder:
    root: Path  # absolute, and always on this machine

    @cached_property
    def store(self) -> Store:
        return Store(self.root / "store")

    @property
    def address(self) -> str:
        """What `open_data` takes."""
        return str(self.root)

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def dagster_home(self) -> Path:
        return self.root / "dagster"

    @property
    def outputs(self) -> tuple[str, ...]:
        """All that builds write. Users may keep their input in the data folder beside it."""
        return tuple(f"{self.address}/{name}/" for name in _OUTPUTS)

    def last_build(self, recipe: str) -> str:
        return f"recipes/{recipe}.json"

    def journal(self, recipe: str) -> Path:
        """The keys of results that builds have used since the recipe's last whole one."""
        return self.root / "recipes" / f"{recipe}.journal"

    def recipes(self) -> list[str]:
        """The names of those that have built here, or begun to."""
        files = map(Path, self.names("recipes"))
        return sorted({file.stem for file in files if file.suffix in (".json", ".journal")})

    def pack(self, recipe: str, pack: str) -> str:
        """The path or URL of the folder that holds a pack's ids and its `latest`."""
        return f"{self.address}/packs/{recipe}/{pack}"

    # Small files, by their names from the data folder.

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.root / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        write_file(self.root / name, content)

    def version(self, name: str) -> str | None:
        """Give what changes whenever the file does, or None where there is none."""
        with suppress(FileNotFoundError):
            return stamp((self.root / name).stat())
        return None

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
        lock = FileLock(self.root / BUILD_LOCK, is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Another build is using %s. Waiting for it to finish.", self.address)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def is_used_elsewhere(self) -> bool:
        """Say, to whoever holds the lock and would delete, whether another machine builds here."""
        return False


@dataclass(frozen=True)
class BucketData(DataFolder):
    """Results, records and packs are in the bucket. `root` has this machine's history and notes."""

    bucket: Bucket
    _lease: list[str] = field(default_factory=list, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return open_data, (self.address,)

    @cached_property
    def store(self) -> BucketStore:
        return BucketStore(self.root / "store", self.bucket)

    @property
    def address(self) -> str:
        return self.bucket.url

    @property
    def outputs(self) -> tuple[str, ...]:
        local = (f"{Cache.of().root}/{name}/" for name in ("fetched", "fetched.bytes", "folders"))
        return (*super().outputs, f"{self.address}/{LEASES}/", *local)

    def read(self, name: str) -> bytes | None:
        return self.bucket.read(name)

    def write(self, name: str, content: bytes) -> None:
        self.bucket.write(name, content)

    def version(self, name: str) -> str | None:
        return found[0].version if (found := self.bucket.head(name)) else None

    def names(self, folder: str) -> list[str]:
        return sorted(f"{folder}/{name}" for name in self.bucket.listing(folder))

    def delete(self, names: Iterable[str]) -> None:
        self.bucket.delete(names)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep out this machine's other builds, and show those of other machines a lease."""
        with super().lock():
            if self._lease:
                yield
                return
            with leased(self.bucket) as name:
                self.store.refresh()
                self._lease.append(name)
                try:
                    yield
                finally:
                    self._lease.clear()

    def is_used_elsewhere(self) -> bool:
        if is_busy := self.leases().is_busy:
            log.warning(
                "A build is using %s, or was killed there within two minutes, so no more is freed.",
                self.address,
            )
        return is_busy

    def leases(self) -> Leases:
        """Read the leases of others. Call it while holding the lock."""
        return read_leases(self.bucket, self._lease[0])
