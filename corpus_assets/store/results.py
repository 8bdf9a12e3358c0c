"""The store: each result is a folder named by its fingerprint.

`result.json` lists the folder's files with their sizes and hashes. Finding a result costs one
small read and a `stat` of each file, and only a file written to since is hashed again. Damage that
no `stat` shows is found by `is_sound`, which a build asks before it reads a result.
"""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import orjson

from corpus_assets.packs.errors import Damaged
from corpus_assets.packs.remote import remote
from corpus_assets.store.activity import at_work
from corpus_assets.store.atomic import beside, replace_folder, sync, write_file
from corpus_assets.store.fingerprint import fingerprint, hash_file
from corpus_assets.store.sealed import seal, unseal

FORMAT_VERSION = 1
RECORD = "result.json"
ALWAYS_HASHED = "tokenizer/"  # small, and read wherever a build is planned
ALWAYS_KEPT = "trial/"  # a few numbers and no text, which may have taken hours to get

Stats = dict[str, Any]
Work = Callable[[Path], Stats]
"""A stage's function with its inputs bound: it fills a folder and returns counts, as JSON."""


@dataclass(frozen=True)
class Result:
    key: str  # "<stage>/<fingerprint>"
    folder: Path
    sizes: dict[str, int]
    hashes: dict[str, str]
    stats: Stats
    seconds: float  # CPU time that the work took


def is_sound(result: Result, names: Iterable[str] | None = None) -> bool:
    """Whether its files, or those named, still have the hashes that they were stored with."""
    try:
        wanted = result.hashes if names is None else names
        return all(hash_file(result.folder / name) == result.hashes[name] for name in wanted)
    except (OSError, Damaged):
        return False


def require_sound(result: Result, *names: str) -> None:
    """For a plan that reads stored files itself. Those that a task reads are checked for it.

    So are those of a bucket, when they are opened.
    """
    if not remote(result.folder) and not is_sound(result, names or None):
        message = f"A file in {result.folder} is damaged. Build again to mend it."
        raise Damaged.of(result.key, message)


@dataclass(frozen=True)
class Part:
    """What an asset hands on: a result, or one of the sections of a result that has `parts`.

    A part keeps its name from source to tokens, which is how the stages line up.
    """

    name: str
    result: Result
    section: str = ""

    @property
    def folder(self) -> Path:
        return self.result.folder / self.section

    @property
    def stats(self) -> Stats:
        stats: Stats = self.result.stats
        return stats["parts"][self.section] if self.section else stats

    def hash_of(self, file: str) -> str | None:
        """The content hash of one file, or None where the part has no such file."""
        return self.result.hashes.get(f"{self.section}/{file}" if self.section else file)

    @property
    def digest(self) -> str:
        """A hash of all that the part holds."""
        hashes = self.result.hashes.items()
        own = [digest for name, digest in hashes if name.startswith(self.section)]
        return fingerprint(own, self.stats)


@dataclass(frozen=True)
class Store:
    root: Path

    is_remote: ClassVar[bool] = False

    @property
    def drafts(self) -> Path:
        return self.root / "drafts"

    def stored(self) -> list[str]:
        """The key of every result, whole or not."""
        folders = sorted(self.root.glob("*/??/" + "[0-9a-f]" * 32))
        return [f"{folder.parents[1].name}/{folder.name}" for folder in folders]

    def folder(self, key: str) -> Path:
        stage, digest = key.split("/")
        return self.root / stage / digest[:2] / digest

    def key_of(self, path: Path) -> str | None:
        """The key of the result that a path lies in."""
        parts, depth = path.parts, len(self.root.parts)
        is_within = len(parts) > depth + 2 and parts[:depth] == self.root.parts
        return f"{parts[depth]}/{parts[depth + 2]}" if is_within else None

    def look_up(self, keys: Iterable[str]) -> None:
        """Get ready to `find` all of these."""

    def find(self, key: str) -> Result | None:
        """The result under `key`, if it is there and whole."""
        folder = self.folder(key)
        try:
            record = unseal((folder / RECORD).read_bytes())
            if record.pop("format_version") != FORMAT_VERSION:
                return None
            written = record.pop("written")
            result = Result(key, folder, **record)
            found = {name: (folder / name).stat() for name in result.sizes}
            if any(found[name].st_size != size for name, size in result.sizes.items()):
                return None
            times = {name: status.st_mtime_ns for name, status in found.items()}
            touched = [name for name in times if times[name] != written[name]]
            if not is_sound(result, None if key.startswith(ALWAYS_HASHED) else touched):
                return None
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            return None
        if touched:  # as after a copy of the data folder, which is then hashed only once
            with suppress(OSError):
                write_file(folder / RECORD, _sealed(record, times))
        return result

    def job(self, key: str, work: Work) -> Callable[[], Result]:
        """Give what a worker calls to `produce` a result, which is then passed to `note`."""
        return partial(self.produce, key, work)

    def note(self, result: Result) -> None:
        """Learn of a result that another process has stored."""

    @contextmanager
    def _drafted(self, key: str, work: Work) -> Iterator[tuple[Path, dict[str, Any]]]:
        """Run `work` in a folder aside, and give that folder with the result's record."""
        started = _cpu_seconds()
        draft = self.drafts / uuid.uuid4().hex
        draft.mkdir(parents=True)
        try:
            with at_work(self.drafts, key):
                stats = orjson.loads(orjson.dumps(work(draft), option=orjson.OPT_SERIALIZE_NUMPY))
            paths = sorted(p for p in draft.rglob("*") if not p.is_symlink() and p.is_file())
            files = {path.relative_to(draft).as_posix(): path for path in paths}
            record: dict[str, Any] = {
                "sizes": {name: path.stat().st_size for name, path in files.items()},
                "hashes": {name: hash_file(path) for name, path in files.items()},
                "stats": stats,
                "seconds": _cpu_seconds() - started,
            }
            yield draft, record
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def produce(self, key: str, work: Work) -> Result:
        """Run `work` in a folder aside, then put that folder under `key`."""
        with self._drafted(key, work) as (draft, record):
            if standing := self._find_same(key, record["hashes"], record["stats"]):
                return standing
            for name in record["sizes"]:
                sync(draft / name)
            written = {name: (draft / name).stat().st_mtime_ns for name in record["sizes"]}
            (draft / RECORD).write_bytes(_sealed(record, written))
            sync(draft / RECORD)
            try:
                replace_folder(draft, self.folder(key))
            except OSError:
                # A cluster may give one task to two workers, and the other was first.
                if not self._find_same(key, record["hashes"], record["stats"]):
                    raise
        return Result(key, self.folder(key), **record)

    def remove(self, keys: Iterable[str]) -> None:
        for folder in filter(Path.exists, map(self.folder, keys)):
            # Out of sight first, so that a kill leaves no half of a result under its key.
            shutil.rmtree(folder.rename(beside(folder)))

    def _find_same(self, key: str, hashes: dict[str, str], stats: Stats) -> Result | None:
        """Work done again leaves a sound result in place, for its readers and its hard links."""
        found = self.find(key)
        if found is None or (found.hashes, found.stats) != (hashes, stats):
            return None
        return found if is_sound(found) else None

    def clear_drafts(self) -> None:
        """Remove what killed builds left. Call it only while holding the data folder's lock."""
        drafts = self.drafts
        if drafts.exists():
            # Renamed first, so that a killed build's last worker fails rather than finish a
            # result whose files are being removed under it.
            drafts.rename(beside(drafts))
        for old in self.root.glob(".drafts.*"):
            shutil.rmtree(old, ignore_errors=True)


def _sealed(record: dict[str, Any], written: dict[str, int]) -> bytes:
    return seal({"format_version": FORMAT_VERSION, **record, "written": written})


def _cpu_seconds() -> float:
    """With that of the processes that a task started and waited for."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
