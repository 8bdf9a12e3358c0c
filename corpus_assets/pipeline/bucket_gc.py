"""Frees what no recipe needs of a data folder in a bucket.

No lock reaches other machines, so it looks for their leases before every few deletions, and stops
when it sees a build. A build that begins in between makes again whatever it then finds gone. What a
failed or killed build wrote is spared for a week, so that the next can go on from it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from corpus_assets.packs.bucket import Object
from corpus_assets.packs.files import LATEST
from corpus_assets.packs.manifest import MANIFEST_FILE, Manifest
from corpus_assets.packs.places import rows_file
from corpus_assets.pipeline.in_use import Freed, InUse
from corpus_assets.publishing.serving import served_id
from corpus_assets.store.bucket_store import FILES, RESULTS
from corpus_assets.store.data_folder import BucketData

GRACE_DAYS = 7
AT_ONCE = 256
_IN_PACK = re.compile(r"([^/]+/[^/]+)/([0-9a-f]{12})/(.+)")


def collect_bucket(
    data: BucketData,
    keep: int | Literal["all"] | None,
    dry_run: bool,
    recipe: str | None,
    spares: bool,
) -> Freed:
    with data.lock():
        # Listed before the leases are read, so that whoever wrote these has one or has finished.
        records, store = data.store.records, data.store
        files, packs = data.bucket.listing(FILES), data.bucket.listing("packs")
        if data.is_used_elsewhere():
            return Freed(0, 0, [])
        leases, used = data.leases(), InUse(data)
        recent = [each for each in leases.others if leases.now - each.ends < GRACE_DAYS * 86400]

        def is_spared(found: Object) -> bool:
            return spares and any(
                each.began - 1 <= found.modified <= each.ends + 1 for each in recent
            )

        results = {
            k for k, each in records.items() if k not in used.results and not is_spared(each)
        }
        store.refresh()
        kept = {file.object for file in store.files_of(set(store.stored()) - results)}
        doomed = {f"{RESULTS}/{key}.json": records[key].size for key in results} | {
            name: each.size
            for digest, each in files.items()
            if (name := f"{FILES}/{digest}") not in kept and not is_spared(each)
        }
        doomed |= dict.fromkeys((each.name for each in leases.others if each not in recent), 0)
        doomed |= dict.fromkeys(data.names("store/drafts"), 0)
        old, size = [], 0
        for folder, names in _old_packs(data, packs, used, keep, recipe, leases.now):
            if names and not any(is_spared(packs[name]) for name in names):
                home, _, pack_id = f"{data.address}/{folder}".rpartition("/")
                if served_id(home) != pack_id:
                    old.append(folder)
                    size += _delete(data, {f"packs/{n}": packs[n].size for n in names}, dry_run)
        size += _delete(data, doomed, dry_run)
        store.refresh()
    return Freed(size, len(results), old)


def _delete(data: BucketData, sizes: dict[str, int], dry_run: bool) -> int:
    """Delete in this order, for as long as no build runs. Give the bytes that are freed."""
    names, freed = list(sizes), 0
    for batch in (names[:1], *(names[at : at + AT_ONCE] for at in range(1, len(names), AT_ONCE))):
        if batch and not dry_run:
            if data.is_used_elsewhere():
                break
            data.delete(batch)
        freed += sum(sizes[name] for name in batch)
    return freed


def _old_packs(
    data: BucketData,
    listed: dict[str, Object],
    used: InUse,
    keep: int | Literal["all"] | None,
    recipe: str | None,
    now: float,
) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder that may go, with the files that a build wrote, the manifest first."""
    homes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for found in filter(None, map(_IN_PACK.fullmatch, listed)):
        homes[found[1]][found[2]].append(found[3])
    for home, folders in sorted(homes.items()):
        of_recipe, _, pack = home.partition("/")
        if recipe not in (None, of_recipe) or not (latest := listed.get(f"{home}/{LATEST}")):
            continue
        newest = served_id(f"{data.address}/packs/{home}")
        ages = {
            each: now - counts.modified
            for each in folders.keys() - {newest}
            if (counts := listed.get(f"{home}/{rows_file(each)}"))
        }
        for each in used.old_packs(of_recipe, pack, ages, now - latest.modified, keep):
            own = folders[each]
            if content := data.read(f"packs/{home}/{each}/{MANIFEST_FILE}"):
                written = Manifest.parse(content, f"{data.address}/packs/{home}/{each}").sha256
                own = [MANIFEST_FILE, *(name for name in own if name in written)]
            names = [*(f"{each}/{name}" for name in own), rows_file(each)]
            yield f"packs/{home}/{each}", [f"{home}/{name}" for name in names]
