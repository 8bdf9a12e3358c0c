"""A pack's manifest: finding and reading it, and giving a pack its id."""

import hashlib
import json
import re
from pathlib import Path

from corpus_assets.errors import DataError
from corpus_assets.formats.format import Entry, Manifest

# A pack states the lowest version that describes it. In 2, a `parquet` pack of documents may have
# `labels`, which a reader of version 1 would take for the targets of pairs. In 3, its rows are
# stored without their padding.
FORMAT_VERSIONS = (1, 2, 3)
MANIFEST_FILE = "manifest.json"
CARD_FILE = "README.md"
LATEST = "latest"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def pack_id(manifest: Manifest) -> str:
    """A hash of the manifest, which holds the hash of every other file."""
    content = {key: value for key, value in manifest.items() if key != "id"}
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]


def open_manifest(given: str | Path) -> tuple[Path, Manifest]:
    """A pack's own folder and its manifest. `latest` is followed here, once."""
    path = Path(given)
    folder = path.parent if path.name == MANIFEST_FILE else path
    if not (folder / MANIFEST_FILE).is_file():
        folder = folder / LATEST
    folder = folder.resolve()
    try:
        manifest: Manifest = json.loads((folder / MANIFEST_FILE).read_bytes())
        version = manifest["format_version"]
    except (FileNotFoundError, NotADirectoryError):
        raise DataError(
            f"{given} is not a pack: it has neither {MANIFEST_FILE} nor {LATEST}. "
            "Packs are in DATA/packs/RECIPE/PACK."
        ) from None
    except (ValueError, KeyError, TypeError):
        raise DataError(f"{folder / MANIFEST_FILE} is damaged. Copy or build it again.") from None
    if version not in FORMAT_VERSIONS:
        raise DataError(f"{given} is in pack format {version}. Upgrade corpus-assets to read it.")
    return folder, manifest


def shard_number(entry: Entry) -> int:
    """The number in a shard's file names. Empty shards are not listed, so it is not its place."""
    numbered = re.search(r"/([0-9]{1,9})\.", entry["spans"])
    return int(numbered[1]) if numbered else 0  # a split that is one file


def manifest_text(manifest: Manifest) -> str:
    return json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"
