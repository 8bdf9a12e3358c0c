"""The store: each result is a folder named by its fingerprint.

`result.json` lists the folder's files with their sizes and hashes. Finding a result costs one
small read and a `stat` of each file. Only a file written to since is hashed again: packs share
their files with the store, so an edit of a pack must not pass for a stored result.
"""

import shutil
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from corpus_assets.store.atomic import beside, replace_folder, sync
from corpus_assets.store.fingerprint import fingerprint, hash_file

FORMAT_VERSION = 1
RECORD = "result.json"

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

    def find(self, key: str) -> Result | None:
        """The result under `key`, if it is there and whole."""
        folder = self.folder(key)
        try:
            record = orjson.loads((folder / RECORD).read_bytes())
            if record.pop("format_version") != FORMAT_VERSION:
                return None
            written = record.pop("written")
            result = Result(key, folder, **record)
            for name, size in result.sizes.items():
                status = (folder / name).stat()
                if status.st_size != size:
                    return None
                touched = status.st_mtime_ns != written[name]
                if touched and hash_file(folder / name) != result.hashes[name]:
                    return None
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            return None
        return result

    def produce(self, key: str, work: Work) -> Result:
        """Run `work` in a folder aside, then put that folder under `key`."""
        started = time.process_time()
        draft = self.drafts / uuid.uuid4().hex
        draft.mkdir(parents=True)
        try:
            stats = orjson.loads(orjson.dumps(work(draft), option=orjson.OPT_SERIALIZE_NUMPY))
            paths = sorted(path for path in draft.rglob("*") if path.is_file())
            files = {path.relative_to(draft).as_posix(): path for path in paths}
            record: dict[str, Any] = {
                "sizes": {name: path.stat().st_size for name, path in files.items()},
                "hashes": {name: hash_file(path) for name, path in files.items()},
                "stats": stats,
                "seconds": time.process_time() - started,
            }
            if standing := self._find_same(key, record["hashes"], stats):
                return standing
            for path in paths:
                sync(path)
            written = {name: path.stat().st_mtime_ns for name, path in files.items()}
            content = {"format_version": FORMAT_VERSION, **record, "written": written}
            (draft / RECORD).write_bytes(orjson.dumps(content))
            sync(draft / RECORD)
            try:
                replace_folder(draft, self.folder(key))
            except OSError:
                # A cluster may give one task to two workers, and the other was first.
                if not self._find_same(key, record["hashes"], stats):
                    raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return Result(key, self.folder(key), **record)

    def _find_same(self, key: str, hashes: dict[str, str], stats: Stats) -> Result | None:
        """Work done again leaves a sound result in place, for its readers and its hard links."""
        found = self.find(key)
        if found is None or (found.hashes, found.stats) != (hashes, stats):
            return None
        is_sound = all(hash_file(found.folder / name) == each for name, each in hashes.items())
        return found if is_sound else None

    def clear_drafts(self) -> None:
        """Remove what killed builds left. Call it only while holding the data folder's lock."""
        drafts = self.drafts
        if drafts.exists():
            # Renamed first, so that a killed build's last worker fails rather than finish a
            # result whose files are being removed under it.
            drafts.rename(beside(drafts))
        for old in self.root.glob(".drafts.*"):
            shutil.rmtree(old, ignore_errors=True)
