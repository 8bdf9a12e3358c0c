"""Writes a shard with its spans, and joins shards into a pack."""

import copy
from collections.abc import Iterable
from pathlib import Path

from corpus_assets.formats.card import data_card
from corpus_assets.formats.files import write_tables
from corpus_assets.formats.format import FORMATS, Entry, Manifest
from corpus_assets.formats.growth import Version, grow
from corpus_assets.formats.manifest import CARD_FILE, MANIFEST_FILE, manifest_text, pack_id, sha256
from corpus_assets.schemas.shards import Shard
from corpus_assets.store.atomic import link_file
from corpus_assets.store.results import Part, Stats

VERSION = 5


def write_shard(shard: Shard, format: str, out: Path) -> Stats:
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
    described: Manifest,
    tokenizer: Part,
    shards: Iterable[Part],
    replaced: dict[str, str],
    warnings: list[str],
    more: dict[str, Path],
    old: Version | None,
    out: Path,
) -> Stats:
    """Link the files into `out`, let the format join them, and add the card and the manifest.

    `replaced` holds files that take the place of the tokenizer's. `warnings` are passed on,
    with the format's own. `more` are further files, and `old` is the pack that the shards add to.
    """
    described, hashes = grow(old, described, out) if old else (described, {})
    for name, path in more.items():
        link_file(path, out / name)
    for part in (tokenizer, *shards):
        hashes |= part.stats.get("sha256", {})
        for name in part.result.sizes.keys() - replaced:
            link_file(part.folder / name, out / name)
    for name, content in replaced.items():
        (out / name).write_text(content, "utf-8")
    format = FORMATS[described["format"]]
    version = format.format_version(out, described)
    manifest = {"format_version": version, "id": None, **copy.deepcopy(described)}
    for name, split in manifest["splits"].items():
        if split["shards"]:
            hashed = manifest | {"sha256": hashes}
            split["shards"] = format.join(out, name, hashed)
    (out / CARD_FILE).write_text(data_card(manifest), "utf-8")
    warnings = [*warnings, *format.warnings(manifest)]
    files = sorted(path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file())
    manifest["sha256"] = {name: hashes.get(name) or sha256(out / name) for name in files}
    manifest["id"] = pack_id(manifest)
    (out / MANIFEST_FILE).write_text(manifest_text(manifest), "utf-8")
    return {"id": manifest["id"], **({"warnings": warnings} if warnings else {})}
