"""Writes a shard with its spans, and joins shards into a pack."""

from collections.abc import Iterable
from pathlib import Path

from corpus_assets.formats.card import data_card
from corpus_assets.formats.files import write_tables
from corpus_assets.formats.format import FORMATS
from corpus_assets.packs.files import Files, sha256
from corpus_assets.packs.growth import appended
from corpus_assets.packs.manifest import CARD_FILE, MANIFEST_FILE, Entry, Json, Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.schemas.shards import NewShard
from corpus_assets.store.bucket_store import refer
from corpus_assets.store.results import Part, Stats

VERSION = 6


def write_shard(shard: NewShard, format: str, out: Path) -> Stats:
    (out / shard.stem).parent.mkdir()
    entry: Entry = {**FORMATS[format].write(shard, out), "spans": f"{shard.stem}.spans.parquet"}
    write_tables(shard.spans(), out / entry["spans"])
    # Shards that will be joined are not in the pack, so only the joined file is hashed.
    found = [] if FORMATS[format].joined_suffix else out.rglob("*")
    files = sorted(path for path in found if path.is_file())
    return {
        "entry": entry,
        "sha256": {path.relative_to(out).as_posix(): sha256(path) for path in files},
    }


class _Draft(Files):
    """The files of a pack that is being assembled. Most of them are still where they were made."""

    def __init__(self, folder: Path, given: dict[str, Path]) -> None:
        super().__init__(folder)
        self._given = given

    def path(self, name: str) -> Path:
        return self._given.get(name, self.folder / name)


def assemble(
    described: Json,
    tokenizer: Part,
    shards: Iterable[Part],
    replaced: dict[str, str],
    warnings: list[str],
    more: dict[str, Path],
    old: Pack | None,
    out: Path,
) -> Stats:
    """Let the format join the shards, link the files into `out`, and add the card and the manifest.

    `replaced` holds files that take the place of the tokenizer's. `warnings` are passed on,
    with the format's own. `more` are further files, and `old` is the pack that the shards add to.
    """
    manifest, hashes, given = Manifest.draft(described), {}, dict(more)
    if old:
        manifest = appended(old.manifest, manifest)
        for name in (name for shard in old.shards() for name in shard.entry.values()):
            given[name], hashes[name] = old.files.path(name), old.manifest.sha256[name]
    for part in (tokenizer, *shards):
        hashes |= part.stats.get("sha256", {})
        given |= {name: part.folder / name for name in part.result.sizes.keys() - replaced}
    for name, content in replaced.items():
        (out / name).write_text(content, "utf-8")
    format, files = FORMATS[manifest.format], _Draft(out, given)
    version = format.format_version(Pack(manifest, files))
    manifest = manifest.replaced(format_version=version, sha256=hashes)
    for name in [name for name, split in manifest.splits.items() if split.shards]:
        (out / name).mkdir()
        manifest = manifest.with_shards(name, format.join(Pack(manifest, files), name))
        if format.joined_suffix:
            (out / name).rmdir()
            given = {each: path for each, path in given.items() if not each.startswith(f"{name}/")}
    (out / CARD_FILE).write_text(data_card(manifest), "utf-8")
    warnings = [*warnings, *format.warnings(manifest)]
    written = {path.relative_to(out).as_posix(): path for path in out.rglob("*") if path.is_file()}
    paths = sorted((given | written).items())
    manifest = manifest.sealed({name: hashes.get(name) or sha256(path) for name, path in paths})
    for name in given.keys() - written:
        refer(given[name], out / name)
    (out / MANIFEST_FILE).write_text(manifest.text, "utf-8")
    return {"id": manifest.id, **({"warnings": warnings} if warnings else {})}


def keep(old: Pack, out: Path) -> Stats:
    """Store the same pack again."""
    for name in old.manifest.sha256:
        refer(old.files.path(name), out / name)
    (out / MANIFEST_FILE).write_text(old.manifest.text, "utf-8")
    return {"id": old.manifest.id}
