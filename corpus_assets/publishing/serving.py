"""Gives a pack that is stored in a bucket its own folder there, and moves `latest` to it.

The server copies the files from the store. The manifest follows them, and the pointer moves last,
by a conditional write.
"""

from pathlib import Path

from corpus_assets.errors import DataError
from corpus_assets.packs.bucket import NEW, Bucket, side_by_side
from corpus_assets.packs.files import LATEST
from corpus_assets.packs.manifest import MANIFEST_FILE
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.places import pointed_at, pointer, rows_content, rows_file
from corpus_assets.packs.remote import remote
from corpus_assets.store.results import Result


def size_of(path: Path) -> int:
    stored = remote(path)
    return stored.file.size if stored and stored.file else path.stat().st_size


def describe_rows(pack: Pack, known: Pack | None = None) -> bytes:
    """Write a pack's file of sizes and counts. `known` is a pack that may have the same shards."""

    def count(shard: Shard) -> int:
        spans = shard.entry["spans"]
        is_known = known and known.manifest.sha256.get(spans) == pack.manifest.sha256[spans]
        return (known.rows.get(shard.name, 0) if known and is_known else 0) or shard.count_rows()

    names, shards = [*pack.manifest.sha256, MANIFEST_FILE], pack.shards() * pack.layout.has_ids
    rows = dict(zip((each.name for each in shards), side_by_side(count, shards), strict=True))
    return rows_content(pack.manifest.id, {n: size_of(pack.files.path(n)) for n in names}, rows)


def served_id(home: str) -> str | None:
    content = Bucket(home).read(LATEST)
    return pointed_at(content, home) if content else None


def _lacking(pack: Result, home: str) -> list[str]:
    there = Bucket(home).sizes(pack.stats["id"])
    return [name for name, size in pack.sizes.items() if there.get(name) != size]


def is_served(pack: Result, home: str) -> bool:
    return served_id(home) == pack.stats["id"] and not _lacking(pack, home)


def serve(stored: Result, home: str, grows: bool, anew: bool) -> None:
    """Copy what is lacking, or `anew` all. A pack that `grows` must go on from the latest."""
    pack, place, folder = Pack.open(stored.folder), Bucket(home), remote(stored.folder)
    assert folder is not None and isinstance(folder.place, Bucket)
    pack_id, files, data = pack.manifest.id, folder.files, folder.place

    def copy(name: str, is_checked: bool = False) -> None:
        file, target = files[name], f"{home}/{pack_id}/{name}".removeprefix(f"{data.url}/")
        if is_checked or file.offset is not None or not data.copy(file.object, target, file.size):
            held = (folder / name).hold()
            data.upload(target, [held.path])

    side_by_side(copy, set(_lacking(stored, home)) - {MANIFEST_FILE})
    for name in set(stored.sizes if anew else _lacking(stored, home)) - {MANIFEST_FILE}:
        copy(name, is_checked=True)  # the server copies a damaged file as it is
    earlier = pack.manifest.appended_to
    known = Pack.open(f"{home}/{earlier}") if earlier and earlier == served_id(home) else None
    place.write(rows_file(pack_id), describe_rows(pack, known))  # `gc` goes by its time
    copy(MANIFEST_FILE, is_checked=True)
    while True:
        content, version = place.get(LATEST) or (b"", NEW)
        newest = pointed_at(content, home) if content else None
        if newest == pack_id:
            return
        if grows and newest not in (None, *pack.manifest.ancestors):
            raise DataError(
                f"Another build has added to {home} meanwhile, so this one's shards were not "
                "added. Build again, to add to that one's.",
                "append",
            )
        if place.write(LATEST, pointer(pack_id), version):
            return
