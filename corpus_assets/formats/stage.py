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
from corpus_assets.store.atomic import link_file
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
    """Link the files into `out`, let the format join them, and add the card and the manifest.

    `replaced` holds files that take the place of the tokenizer's. `warnings` are passed on,
    with the format's own. `more` are further files, and `old` is the pack that the shards add to.
    """
    manifest, hashes = Manifest.draft(described), {}
    if old:
        manifest = appended(old.manifest, manifest)
        hashes = _link(old, [name for shard in old.shards() for name in shard.entry.values()], out)
    for name, path in more.items():
        link_file(path, out / name)
    for part in (tokenizer, *shards):
        hashes |= part.stats.get("sha256", {})
        for name in part.result.sizes.keys() - replaced:
            link_file(part.folder / name, out / name)
    for name, content in replaced.items():
        (out / name).write_text(content, "utf-8")
    format, files = FORMATS[manifest.format], Files(out)
    version = format.format_version(Pack(manifest, files))
    manifest = manifest.replaced(format_version=version, sha256=hashes)
    for name in [name for name, split in manifest.splits.items() if split.shards]:
        manifest = manifest.with_shards(name, format.join(Pack(manifest, files), name))
    (out / CARD_FILE).write_text(data_card(manifest), "utf-8")
    warnings = [*warnings, *format.warnings(manifest)]
    names = sorted(path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file())
    manifest = manifest.sealed({name: hashes.get(name) or sha256(out / name) for name in names})
    (out / MANIFEST_FILE).write_text(manifest.text, "utf-8")
    return {"id": manifest.id, **({"warnings": warnings} if warnings else {})}


def keep(old: Pack, out: Path) -> Stats:
    """Store the same pack again."""
    _link(old, list(old.manifest.sha256), out)
    (out / MANIFEST_FILE).write_text(old.manifest.text, "utf-8")
    return {"id": old.manifest.id}


def _link(old: Pack, names: list[str], out: Path) -> dict[str, str]:
    """Link these files of a pack into `out`, and give their hashes."""
    for name in names:
        link_file(old.files.path(name), out / name)
    return {name: old.manifest.sha256[name] for name in names}
