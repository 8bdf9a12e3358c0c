"""Gives a stored pack its own folder, keeps that folder whole, and removes it when it is old.

Shards are read-only hard links into the store, so they take no room twice. The small files, which
people do edit, are copies. Nothing here deletes what a build did not write.
"""

import logging
import os
import shutil
import stat
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from corpus_assets.errors import DataError
from corpus_assets.packs.files import LATEST, sha256
from corpus_assets.packs.manifest import MANIFEST_FILE
from corpus_assets.packs.pack import Pack
from corpus_assets.store.atomic import DRAFTS, NO_LINKS, beside, link_file, point_link, sync
from corpus_assets.store.fingerprint import hash_file
from corpus_assets.store.results import Result, require_sound
from corpus_assets.store.stat_cache import TICK_SECONDS, StatCache

PACK_FOLDERS = "[0-9a-f]" * 12
SET_ASIDE = "edited"
SLOW_TO_HASH_BYTES = 1 << 26

log = logging.getLogger(__name__)


def is_installed(pack: Result, home: Path) -> bool:
    latest = home / LATEST
    is_latest = latest.is_symlink() and latest.readlink() == Path(pack.stats["id"])
    return is_latest and not _unlike(pack, home)


def install(pack: Result, home: Path) -> None:
    """Give a stored pack its own folder under `home`, or mend it there, then move `latest`."""
    folder = home / pack.stats["id"]
    for leftover in home.glob(DRAFTS):
        if leftover.is_dir() and not leftover.is_symlink():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()
    if names := _unlike(pack, home):
        require_sound(pack)
        _put(pack, names, folder)
    for other in home.glob(PACK_FOLDERS):
        _unshare(other)
    _point_latest(folder)
    if sum(pack.sizes.values()) > SLOW_TO_HASH_BYTES:
        time.sleep(TICK_SECONDS)  # a stamp that is any younger would not be kept
    stamps = StatCache(_stamps_file(home))
    for name, digest in pack.hashes.items():
        stamps.get(folder / name, lambda _, digest=digest: digest)  # type: ignore[misc]
    stamps.save()


def distrust(home: Path) -> None:
    """Have the next build hash the pack in `home`, though no `stat` of it has changed."""
    if len(home.parents) > 2 and home.parents[1].name == "packs":
        with suppress(OSError):
            if _stamps_file(home).exists():
                StatCache(_stamps_file(home)).forget()


def _stamps_file(home: Path) -> Path:
    """It is alone in its folder, since a stat cache borrows from those beside it."""
    return home.parents[2] / "cache" / "packs" / home.parent.name / home.name / "stamps.json"


def _unlike(pack: Result, home: Path) -> list[str]:
    """The files that are missing from the pack's folder, or differ there."""
    stamps, folder = StatCache(_stamps_file(home)), home / pack.stats["id"]

    def matches(name: str) -> bool:
        path = folder / name
        return path.is_file() and str(stamps.get(path, hash_file)[1]) == pack.hashes[name]

    names = [name for name in pack.sizes if not matches(name)]
    with suppress(OSError):  # `corpus plan` may look at a folder that it cannot write to
        if not names:
            stamps.save()
    return names


def _is_shard(name: str, splits: Collection[str]) -> bool:
    of_split = any(name.startswith((f"{split}/", f"{split}.")) for split in splits)
    return of_split and not name.endswith(".json")


def _put(pack: Result, names: list[str], folder: Path) -> None:
    splits = Pack.open(pack.folder).manifest.splits
    draft = beside(folder)
    for name in names:
        if _is_shard(name, splits):
            link_file(pack.folder / name, draft / name)
            _protect(draft / name)
        else:
            _copy(pack.folder / name, draft / name)
    if not folder.exists():
        draft.rename(folder)
        return
    for name in names:
        target = folder / name
        if target.is_dir() or (target.exists() and not _is_shard(name, splits)):
            _set_aside(target, folder.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(target)
    shutil.rmtree(draft)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    sync(target)


def _protect(path: Path) -> None:
    with suppress(OSError):  # some disks have no permissions
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & 0o222:
            path.chmod(mode & ~0o222)


def _set_aside(path: Path, home: Path) -> None:
    kept = home / SET_ASIDE / uuid.uuid4().hex[:8] / path.relative_to(home)
    kept.parent.mkdir(parents=True)
    path.rename(kept)
    log.warning("%s was not as a build wrote it. What stood there is now %s.", path, kept)


def _unshare(folder: Path) -> None:
    """The first release linked every file of a pack, and left them all writable."""
    with suppress(OSError, DataError):
        if (folder / MANIFEST_FILE).stat().st_nlink == 1 and not _links_small_files(folder):
            return
        manifest = Pack.open(folder, trusts_links=True).manifest
        for name, path in _files(folder):
            if name not in (*manifest.sha256, MANIFEST_FILE) or path.stat().st_nlink == 1:
                continue
            if _is_shard(name, manifest.splits):
                _protect(path)
            else:
                _copy(path, draft := beside(folder))
                draft.replace(path)


def _links_small_files(folder: Path) -> bool:
    return any(path.stat().st_nlink > 1 for path in folder.glob("*.json"))


def _point_latest(folder: Path) -> None:
    latest = folder.parent / LATEST
    if latest.is_dir() and not latest.is_symlink():  # a copy that followed the link made it
        remove(latest)
        if latest.exists():
            _set_aside(latest, folder.parent)
    if not latest.is_symlink() or latest.readlink().name != folder.name:
        folder.touch()  # `gc` goes by this
    try:
        point_link(latest, folder.name)
    except OSError as error:
        if error.errno not in NO_LINKS:
            raise
        raise DataError(
            f"The symbolic link {latest} cannot be made: {error.strerror}. The pack is whole in "
            f"{folder}, but a data folder needs a file system with symbolic links. Choose "
            "another with --data."
        ) from error


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            yield path.relative_to(folder).as_posix(), path


def written_files(folder: Path) -> list[Path]:
    """What a build wrote in a pack's folder and nobody has edited since, the manifest first."""
    try:
        manifest = Pack.open(folder, trusts_links=True).manifest
        hashes, splits = manifest.sha256, manifest.splits
        return [folder / MANIFEST_FILE] * (not manifest.is_edited) + [
            path
            for name, path in _files(folder)
            if name in hashes and (_is_shard(name, splits) or sha256(path) == hashes[name])
        ]
    except (OSError, DataError):
        return []


def remove(folder: Path) -> None:
    """Delete a pack. Its folder stays where it holds anything else."""
    written = written_files(folder)
    if len(written) == len(list(_files(folder))):
        # Out of sight first, so that a kill leaves no half of a pack under a pack's name.
        shutil.rmtree(folder.rename(beside(folder)))
        return
    for path in written:
        path.unlink()
    for parent in sorted({path.parent for path in written}, reverse=True):
        with suppress(OSError):
            parent.rmdir()
