"""A pack that grows: the files and figures that it takes over from its last version."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from corpus_assets.errors import DataError
from corpus_assets.formats.format import Entry, Manifest
from corpus_assets.formats.manifest import MANIFEST_FILE, manifest_text, open_manifest, sha256
from corpus_assets.store.atomic import link_file
from corpus_assets.store.results import Stats
from corpus_assets.wording import REBASE

SUMMED = ("planned_tokens", "tokens", "padding", "documents", "bytes")
RESTORE = f"Restore what is damaged from a copy of the pack, or {REBASE}"


class Version(NamedTuple):
    manifest: Manifest
    folders: list[Path]  # where its files may be, the likeliest first


def history(manifest: Manifest) -> list[dict[str, Any]]:
    """The `id` of each pack that this one grew from, and its `shards` by split; oldest first."""
    return list(manifest.get("growth", {}).get("history", ()))


def current_folder(folder: Path, manifest: Manifest) -> Path:
    """Where an open pack's shards are: in `latest`, once it has grown and `gc` has taken it."""
    if not (folder / MANIFEST_FILE).exists():
        with suppress(DataError):
            latest, grown = open_manifest(folder.parent)
            if manifest["id"] in (each["id"] for each in history(grown)):
                return latest
    return folder


def shards_before(manifest: Manifest) -> dict[str, list[Entry]]:
    """The shards that it took over."""
    counts: dict[str, int] = next((each["shards"] for each in reversed(history(manifest))), {})
    return {name: manifest["splits"][name]["shards"][:count] for name, count in counts.items()}


def grow(old: Version, added: Manifest, out: Path) -> tuple[Manifest, dict[str, str]]:
    """Link the old shards into `out`. Gives a manifest of old and new, and the shards' hashes."""
    splits = old.manifest["splits"]
    names = [
        name for split in splits.values() for entry in split["shards"] for name in entry.values()
    ]
    _link(old, names, out)
    step = {"id": old.manifest["id"], "shards": {n: len(s["shards"]) for n, s in splits.items()}}
    grown = added | {
        "splits": {name: _joined(splits.get(name), new) for name, new in added["splits"].items()},
        "growth": added["growth"] | {"history": [*history(old.manifest), step]},
    }
    return grown, {name: old.manifest["sha256"][name] for name in names}


def keep(old: Version, out: Path) -> Stats:
    """The same pack again, as a stored result."""
    _link(old, list(old.manifest["sha256"]), out)
    (out / MANIFEST_FILE).write_text(manifest_text(old.manifest), "utf-8")
    return {"id": old.manifest["id"]}


def sound_file(old: Version, name: str) -> Path:
    """Find a copy of one of its files that still has its hash."""
    for path in (folder / name for folder in old.folders):
        if path.is_file() and sha256(path) == old.manifest["sha256"][name]:
            return path
    raise DataError(
        f"Nothing was appended, since {old.folders[-1] / name} is missing or damaged, and a build "
        f"does not write old shards again. {RESTORE}",
        "append",
    )


def _link(old: Version, names: list[str], out: Path) -> None:
    for name in names:
        link_file(sound_file(old, name), out / name)


def _joined(old: dict[str, Any] | None, new: dict[str, Any]) -> dict[str, Any]:
    if old is None:
        return new
    sources = {}
    for name, entry in new["sources"].items():
        before = old["sources"].get(name, {})
        sources[name] = entry = entry | _sums(before, entry)
        entry["available_tokens"] += before.get("tokens", 0)
        entry["epochs"] = round(entry["tokens"] / max(entry["available_tokens"], 1), 6)
    return new | _sums(old, new) | {"sources": sources, "shards": old["shards"] + new["shards"]}


def _sums(old: dict[str, Any], new: dict[str, Any]) -> dict[str, int]:
    return {key: old.get(key, 0) + new[key] for key in SUMMED if key in new}
