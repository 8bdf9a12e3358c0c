"""The store in a bucket, with this machine's cache in front of it.

`store/files/<hash>` holds each file under the hash of its content, and goes up first. A result's
record, `store/results/<key>.json`, goes last, and never over one that another build has stored.
Where a result has many small files, they share one object, and each is fetched as a range.

One listing says which results there are. A result's folder is a `RemotePath`, so a file is fetched
when it is opened, and raises `Damaged` then if it is gone or does not have its hash.
"""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from corpus_assets.errors import DataError
from corpus_assets.packs.bucket import NEW, Bucket, Object, side_by_side
from corpus_assets.packs.cache import Cache
from corpus_assets.packs.client import aws_endpoint
from corpus_assets.packs.remote import RemoteFile, RemotePath, remote
from corpus_assets.store.atomic import link_file
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Result, Store, Work
from corpus_assets.store.sealed import seal, unseal

FORMAT_VERSION = 1
FILES, RESULTS = "store/files", "store/results"
MANY_FILES, SMALL_BYTES = 16, 4 << 20


def local_home(url: str) -> Path:
    """Give the folder in which this machine keeps its own files about a data folder in a bucket."""
    server = aws_endpoint() if url.startswith("s3") else None
    return Cache.of().root / "folders" / f"{url.split('/')[2]}-{fingerprint(url, server)[:12]}"


def refer(source: Path, target: Path) -> None:
    """Make a stored file part of a new result, whose task does not read it.

    In a bucket it is neither fetched nor sent again: a link that leads nowhere says where it is.
    But a file that shares an object is copied, or it would keep a forgotten one there.
    """
    if (stored := remote(source)) and (file := stored.file) and file.result and file.offset is None:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(json.dumps(stored.file))
    else:
        link_file(source, target)


@dataclass(frozen=True)
class BucketStore(Store):
    bucket: Bucket
    _known: dict[str, Result | None] = field(default_factory=dict, compare=False)
    _listings: list[dict[str, Object]] = field(default_factory=list, compare=False)

    is_remote = True

    @classmethod
    def at(cls, url: str) -> "BucketStore":
        return cls(local_home(url) / "store", Bucket(url))

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker has a cache of its own, and drafts there."""
        return self.at, (self.bucket.url,)

    @property
    def records(self) -> dict[str, Object]:
        """The results that were there when this was first asked, by key."""
        if not self._listings:
            found = self.bucket.listing(RESULTS).items()
            self._listings.append({name.removesuffix(".json"): each for name, each in found})
        return self._listings[0]

    def refresh(self) -> None:
        self._known.clear()
        self._listings.clear()

    def stored(self) -> list[str]:
        return sorted({*self.records, *(key for key, found in self._known.items() if found)})

    def look_up(self, keys: Iterable[str]) -> None:
        cache, new = Cache.of(), (key for key in keys if key not in self._known)
        lacking = {k for k in new if k in self.records and not cache.has(self._copy_of(k))}
        side_by_side(self.find, lacking)

    def find(self, key: str) -> Result | None:
        if key not in self._known and key in self.records:
            fetch = partial(self.bucket.download, _record(key))
            name, size = self._copy_of(key), self.records[key].size
            held = Cache.of().hold(
                name, size, fetch, lambda p: bool(self._parse(key, p.read_bytes()))
            )
            self._known[key] = self._parse(key, held.path.read_bytes()) if held else None
        return self._known.get(key)

    def _copy_of(self, key: str, version: str | None = None) -> str:
        """Name a record in the cache."""
        return f"{fingerprint(self.bucket.url, key, version or self.records[key].version)}.json"

    def _parse(self, key: str, content: bytes | None) -> Result | None:
        with suppress(ValueError, KeyError, TypeError):
            record = unseal(content or b"")
            if record["format_version"] == FORMAT_VERSION:
                files = {name: RemoteFile(*each) for name, each in record["files"].items()}
                folder = RemotePath(self.bucket, f"{self.bucket.url}/{RESULTS}/{key}", files)
                sizes = {name: file.size for name, file in files.items()}
                hashes = {name: file.digest for name, file in files.items()}
                stats, seconds = record["stats"], record["seconds"]
                return Result(key, folder.as_path(), sizes, hashes, stats, seconds)
        return None

    def job(self, key: str, work: Work) -> Callable[[], Result]:
        """What was there is only ever made again because it is damaged, or by force."""
        return partial(self.produce, key, work, key in self.records or key in self._known)

    def note(self, result: Result) -> None:
        self._known[result.key] = result

    def produce(self, key: str, work: Work, replaces: bool = False) -> Result:
        with self._drafted(key, work) as (draft, made):
            files, objects = _placed(key, made["hashes"], made["sizes"])
            side_by_side(
                lambda name: self.bucket.upload(name, [draft / each for each in objects[name]]),
                objects,
            )
            for name, file in files.items():
                Cache.of().adopt(file.digest, draft / name)
            for link in filter(Path.is_symlink, draft.rglob("*")):
                described = json.loads(os.readlink(link))  # noqa: PTH115 - it is no path
                files[link.relative_to(draft).as_posix()] = RemoteFile(*described)
            ordered = sorted(files, key=lambda name: name.split("/"))  # as a local result has them
            record = {"format_version": FORMAT_VERSION, "files": {n: [*files[n]] for n in ordered}}
            content = seal(record | {"stats": made["stats"], "seconds": made["seconds"]})
            version = self.bucket.write(_record(key), content, None if replaces else NEW)
            if version is None:  # another worker or build was first, and all go on from its result
                if standing := self._parse(key, self.bucket.read(_record(key))):
                    return standing
                version = self.bucket.write(_record(key), content)
            (copy := draft / self._copy_of(key, version)).write_bytes(content)
            Cache.of().adopt(copy.name, copy)
        result = self._parse(key, content)
        assert result is not None
        return result

    def files_of(self, keys: Iterable[str]) -> list[RemoteFile]:
        self.look_up(keys := list(keys))
        folders = (remote(found.folder) for found in map(self.find, keys) if found)
        return [file for folder in folders if folder for file in folder.files.values()]

    def remove(self, keys: Iterable[str]) -> None:
        """Delete these results, and the files of theirs that no other result has."""
        gone = set(keys)
        kept, files = self.files_of(set(self.stored()) - gone), self.files_of(gone)
        copies = [self._copy_of(key) for key in gone if key in self.records]
        self.bucket.delete(map(_record, gone))
        self.bucket.delete({file.object for file in files} - {file.object for file in kept})
        Cache.of().discard([*copies, *{f.digest for f in files} - {f.digest for f in kept}])
        self.refresh()

    def send(self, path: Path, digest: str) -> Path:
        """Put a local file where workers can fetch it, and give the path that they will."""
        file = RemoteFile(digest, path.stat().st_size, f"{FILES}/{digest}")
        if not file.is_at(path):
            raise DataError(f"{path} changed during the build. Build again.")
        if not self.bucket.head(file.object):
            self.bucket.upload(file.object, [path])
        return (RemotePath(self.bucket, str(path.parent), {path.name: file}) / path.name).as_path()


def _record(key: str) -> str:
    return f"{RESULTS}/{key}.json"


def _placed(
    key: str, hashes: dict[str, str], sizes: dict[str, int]
) -> tuple[dict[str, RemoteFile], dict[str, list[str]]]:
    """Decide where each file of a result goes, and which files make up each object."""
    small = [name for name, size in sizes.items() if size < SMALL_BYTES]
    joined = small if len(small) > MANY_FILES else []
    files = {n: RemoteFile(hashes[n], sizes[n], f"{FILES}/{hashes[n]}", None, key) for n in sizes}
    shared, offset = f"{FILES}/{fingerprint([hashes[name] for name in joined])}", 0
    for name in joined:
        files[name] = files[name]._replace(object=shared, offset=offset)
        offset += sizes[name]
    objects = {file.object: [name] for name, file in files.items()}
    return files, objects | ({shared: joined} if joined else {})
