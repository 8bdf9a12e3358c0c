"""Frees what no recipe in a data folder needs: old results, old packs, and half-written files.

It waits for the folder's lock, so it never runs beside a build. A pack's files are hard links into
the store, so a file counts as freed only when its last name goes. `bucket_gc.py` is for a bucket.
"""

import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from corpus_assets.formats import install
from corpus_assets.packs.files import LATEST
from corpus_assets.packs.manifest import MANIFEST_FILE
from corpus_assets.pipeline.bucket_gc import collect_bucket
from corpus_assets.pipeline.in_use import Freed, InUse
from corpus_assets.store.atomic import DRAFTS, beside
from corpus_assets.store.data_folder import BucketData, DataFolder


def collect(
    data: DataFolder,
    keep: int | Literal["all"] | None = None,
    dry_run: bool = False,
    recipe: str | None = None,
    spares: bool = True,
) -> Freed:
    """`keep` is how many of each pack's folders stay besides the latest. By default one does,
    and all that were the latest within two weeks.

    With `recipe`, the packs of other recipes are left alone. Unless it `spares` them, what
    unfinished builds left in a bucket goes too.
    """
    if isinstance(data, BucketData):
        return collect_bucket(data, keep, dry_run, recipe, spares)
    if not data.store.root.is_dir() and not (data.root / "packs").is_dir():
        return Freed(0, 0, [])
    with data.lock():
        used = InUse(data)
        results = [data.store.folder(key) for key in data.store.stored() if key not in used.results]
        packs = list(_old_packs(data, used, keep, recipe))
        doomed = [*results, *_leftovers(data)]
        size = _size([*doomed, *(file for p in packs for file in install.written_files(p))])
        if not dry_run:
            for path in doomed:
                _remove(path)
            for pack in packs:
                install.remove(pack)
    return Freed(size, len(results), [path.relative_to(data.root).as_posix() for path in packs])


def _old_packs(
    data: DataFolder, used: InUse, keep: int | Literal["all"] | None, recipe: str | None
) -> Iterator[Path]:
    for latest in sorted(data.root.glob(f"packs/{recipe or '*'}/*/{LATEST}")):
        if not latest.is_symlink():
            continue  # a copy followed the link, and only a build can tell where it led
        home = latest.parent
        times = {
            folder.name: folder.stat().st_mtime
            for folder in home.glob(install.PACK_FOLDERS)
            if (folder / MANIFEST_FILE).exists()
            and not folder.is_symlink()
            and folder.resolve() != latest.resolve()
        }
        ages = {name: time.time() - then for name, then in times.items()}
        since = time.time() - latest.lstat().st_mtime
        yield from (
            home / n for n in used.old_packs(home.parent.name, home.name, ages, since, keep)
        )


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
