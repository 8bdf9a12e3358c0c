"""Frees what no recipe in a data folder needs: old results, old packs, and half-written files.

It waits for the folder's lock, so it never runs beside a build. A pack's files are hard links into
the store, so a file counts as freed only when its last name goes.
"""

import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from corpus_assets.errors import DataError
from corpus_assets.formats import install
from corpus_assets.packs.files import LATEST
from corpus_assets.packs.manifest import MANIFEST_FILE
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.store.atomic import DRAFTS, beside
from corpus_assets.store.data_folder import DataFolder

KEEP_DAYS = 14  # since a newer pack took its place: a trainer may still be reading it


@dataclass(frozen=True)
class Freed:
    bytes: int
    results: int
    packs: list[str]  # folders, relative to the data folder


def collect(
    data: DataFolder,
    keep: int | Literal["all"] | None = None,
    dry_run: bool = False,
    recipe: str | None = None,
) -> Freed:
    """`keep` is how many of each pack's folders stay besides the latest. By default one does,
    and all that were the latest within `KEEP_DAYS`.

    With `recipe`, the packs of other recipes are left alone.
    """
    if not data.store.root.is_dir() and not (data.root / "packs").is_dir():
        return Freed(0, 0, [])
    with data.lock():
        builds = {name: LastBuild(data, name) for name in data.recipes()}
        for name, build in builds.items():
            if build.is_unreadable:
                raise DataError(
                    f"{data.last_build(name)} is damaged or from another release, so what that "
                    "recipe needs is unknown. Build it again, or delete the file."
                )
        needed = {key for build in builds.values() for key in build.needed()}
        results = [data.store.folder(key) for key in data.store.stored() if key not in needed]
        packs = [] if keep == "all" else list(_old_packs(data, builds, keep, recipe))
        doomed = [*results, *_leftovers(data)]
        size = _size([*doomed, *(file for p in packs for file in install.written_files(p))])
        if not dry_run:
            for path in doomed:
                _remove(path)
            for pack in packs:
                install.remove(pack)
    return Freed(size, len(results), [path.relative_to(data.root).as_posix() for path in packs])


def _old_packs(
    data: DataFolder, builds: dict[str, LastBuild], keep: int | None, recipe: str | None
) -> Iterator[Path]:
    # An asset whose settings name packs under "after" reads them in every build.
    recorded = (asset for build in builds.values() for asset in build.assets.values())
    read = {each for asset in recorded for each in asset.get("settings", {}).get("after", ())}
    for latest in sorted(data.root.glob(f"packs/{recipe or '*'}/*/{LATEST}")):
        if not latest.is_symlink():
            continue  # a copy followed the link, and only a build can tell where it led
        home, build = latest.parent, builds.get(latest.parents[1].name)
        served = build.notes.get("served", {}).get(home.name, []) if build else []
        places = {name: place for place, name in enumerate(served)}
        folders = [
            folder
            for folder in home.glob(install.PACK_FOLDERS)
            if (folder / MANIFEST_FILE).exists()
            and not folder.is_symlink()
            and folder.resolve() != latest.resolve()
        ]
        folders.sort(key=lambda each: (places.get(each.name, -1), each.stat().st_mtime_ns))
        # A folder's time is when it last became the latest, and so when the one before ceased to.
        ceased = [each.lstat().st_mtime for each in (*folders[1:], latest)]
        for number, folder in enumerate(folders[: -(1 if keep is None else keep) or None]):
            is_recent = keep is None and ceased[number] > time.time() - KEEP_DAYS * 86400
            if not is_recent and folder.name not in read:
                yield folder


def _leftovers(data: DataFolder) -> Iterator[Path]:
    for pattern in ("store/drafts", "store/.drafts.*", ".dagster.*.tmp"):
        yield from data.root.glob(pattern)
    for folder in ("store/*/??", "packs/*/*", "recipes"):
        yield from data.root.glob(f"{folder}/{DRAFTS}")


def _size(paths: list[Path]) -> int:
    names: Counter[tuple[int, int]] = Counter()
    size = 0
    for path in paths:
        within = [Path(folder, name) for folder, _, files in os.walk(path) for name in files]
        for file in within if path.is_dir() and not path.is_symlink() else [path]:
            status = file.lstat()
            names[status.st_dev, status.st_ino] += 1
            size += status.st_size * (names[status.st_dev, status.st_ino] == status.st_nlink)
    return size


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    if not path.name.startswith("."):
        # Out of sight first, so that a kill leaves no half of a result under its key.
        path = path.rename(beside(path))
    shutil.rmtree(path)
