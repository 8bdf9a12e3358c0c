"""Deletes what a data folder still holds of forgotten documents, after a build without them.

A result's key follows from its inputs, so none that this build used can hold one. All results that
no recipe uses go, as in `gc`. Of the packs, only those go that hold one. Each step can be repeated.
"""

import logging
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass

from corpus_assets.forgetting.marks import Marks
from corpus_assets.forgetting.packed import is_in
from corpus_assets.packs.cache import Cache
from corpus_assets.packs.files import LATEST
from corpus_assets.packs.manifest import MANIFEST_FILE
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.places import rows_file
from corpus_assets.pipeline.gc import collect
from corpus_assets.pipeline.in_use import InUse
from corpus_assets.publishing.serving import served_id
from corpus_assets.sources.remote.access import remove_tails
from corpus_assets.store.data_folder import BucketData, DataFolder

WAIT_SECONDS = 5
_IN_PACK = re.compile(rf"(packs/[^/]+/[^/]+/(?:[0-9a-f]{{12}}|{LATEST}))/(.+)")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class KeptPack:
    """A pack's folder in the data folder."""

    name: str  # from the data folder
    pack: Pack
    files: set[str]  # those that are there

    def whole_shards(self) -> list[Shard]:
        is_spelt = self.files.issuperset(self.pack.manifest.tokenizer.files)
        return [s for s in self.pack.shards() if is_spelt and self.files >= {*s.entry.values()}]

    def holds(self, marks: Marks) -> bool:
        """One that lacks files cannot show that it does not. A kill may have left it so."""
        return self.whole_shards() != self.pack.shards() or is_in(self.pack, marks)


def packs_of(data: DataFolder, recipe: str) -> list[KeptPack]:
    return [
        KeptPack(name, Pack.open(f"{data.address}/{name}", trusts_links=True), files)
        for name, files in _folders(data, recipe).items()
        if MANIFEST_FILE in files
    ]


def doomed_packs(data: DataFolder, recipe: str, marks: Marks) -> list[KeptPack]:
    """List the packs that hold a marked document, except those that a recipe comes `after`."""
    read = InUse(data).read
    return [p for p in packs_of(data, recipe) if p.pack.manifest.id not in read and p.holds(marks)]


def remove_excerpts(data: DataFolder, recipe: str) -> None:
    """Delete the report, and what was fetched of remote files. Both are made on demand."""
    data.delete([name := f"reports/{recipe}.html"])
    for path in (data.root / name, *data.root.glob(f"reports/.{recipe}.html.*")):
        path.unlink(missing_ok=True)
    remove_tails(data.cache / "remote")
    if (data.cache / "samples").exists():
        shutil.rmtree(data.cache / "samples")


def purge(data: DataFolder, recipe: str, marks: Marks) -> tuple[list[str], int]:
    """Return the packs that were deleted, and the number of results. Call it under the lock."""
    _wait_for_others(data)
    packs = doomed_packs(data, recipe, marks)
    for each in packs:
        _remove(data, each)
    data.store.clear_drafts()
    results = collect(data, "all", spares=False).results
    while _wait_for_others(data):  # `collect` stops when it sees a build
        results += collect(data, "all", spares=False).results
    if isinstance(data, BucketData):
        for name, files in _folders(data, recipe).items():
            if MANIFEST_FILE not in files:  # a killed build was copying it
                data.delete(f"{name}/{file}" for file in files)
        Cache.of().empty()
    return [each.name for each in packs], results


def _folders(data: DataFolder, recipe: str) -> dict[str, set[str]]:
    folders: dict[str, set[str]] = {}
    for found in filter(None, map(_IN_PACK.fullmatch, data.names(f"packs/{recipe}"))):
        folders.setdefault(found[1], set()).add(found[2])
    return folders


def _remove(data: DataFolder, kept: KeptPack) -> None:
    """Delete the files that a build wrote. The manifest goes last, since it names the others."""
    home, _, folder = kept.name.rpartition("/")
    # `latest` leads here only where the recipe no longer has that pack.
    if data.store.is_remote:
        is_latest = served_id(f"{data.address}/{home}") == folder
        data.delete([f"{home}/{rows_file(folder)}", *[f"{home}/{LATEST}"] * is_latest])
    elif (latest := data.root / home / LATEST).is_symlink() and latest.readlink().name == folder:
        latest.unlink()
    data.delete(f"{kept.name}/{name}" for name in kept.pack.manifest.sha256)
    data.delete([f"{kept.name}/{MANIFEST_FILE}"])
    for path in (*(data.root / kept.name).glob("*/"), data.root / kept.name):
        with suppress(OSError):  # it holds files of the user's
            path.rmdir()


def _wait_for_others(data: DataFolder) -> bool:
    """Wait while a build on another machine has a lease, and say whether one had."""
    if not (isinstance(data, BucketData) and data.leases().is_busy):
        return False
    log.info("A build is using %s, or was killed there just now. Waiting.", data.address)
    while data.leases().is_busy:
        time.sleep(WAIT_SECONDS)
    return True
