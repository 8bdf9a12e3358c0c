"""Packs at a URL. A place holds each under its id, with two small files beside them.

`latest` names the newest pack. `<id>.rows.json` has a pack's sizes of files and counts of rows, so
that a reader can begin with one shard. Without it, those come from a listing and from the spans.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import xxhash

from .bucket import Bucket, side_by_side
from .cache import Cache
from .errors import MEND, DataError
from .files import LATEST
from .hub import HubPlace
from .manifest import MANIFEST_FILE, Manifest
from .remote import Place, RemoteFile, RemotePath

FORMAT_VERSION = 1
PACK_ID = re.compile("[0-9a-f]{12}")


def pointer(pack_id: str) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, "id": pack_id}).encode()


def pointed_at(content: bytes, place: str) -> str:
    with suppress(ValueError, KeyError, TypeError):
        given = json.loads(content)
        if given["format_version"] == FORMAT_VERSION and PACK_ID.fullmatch(given["id"]):
            return str(given["id"])
    raise DataError(f"{place}/{LATEST} is damaged, or from a newer release. Upgrade, or delete it.")


def rows_file(pack_id: str) -> str:
    return f"{pack_id}.rows.json"


def rows_content(pack_id: str, sizes: Mapping[str, int], rows: Mapping[str, int]) -> bytes:
    content = {"format_version": FORMAT_VERSION, "id": pack_id, "sizes": sizes, "rows": rows}
    seal = xxhash.xxh3_64_hexdigest(json.dumps(content).encode())
    return json.dumps(content | {"seal": seal}).encode()


def _counts(content: bytes | None, pack_id: str) -> tuple[dict[str, int], dict[str, int]]:
    with suppress(ValueError, KeyError, TypeError):
        given = json.loads(content or b"")
        if rows_content(pack_id, given["sizes"], given["rows"]) == content:
            return given["sizes"], given["rows"]
    return {}, {}


def _place(url: str) -> Place:
    return HubPlace(url) if url.startswith("hf://") else Bucket(url)


def find_remote(url: str, cache: Cache | None) -> tuple[Manifest, Path, dict[str, int]]:
    """Find a pack from its own URL, its manifest's or its place's. Give its rows by shard too."""
    url = url.removesuffix(f"/{MANIFEST_FILE}").removesuffix(f"/{LATEST}")
    parent, _, name = url.rpartition("/")
    if not (PACK_ID.fullmatch(name) and url.count("/") > (4 if url.startswith("hf") else 2)):
        newest = _place(url).read(LATEST)
        parent, name = url, pointed_at(newest, url) if newest else ""
    place, folder = _place(parent), name and f"{name}/"
    wanted = [folder + MANIFEST_FILE, *[rows_file(name)] * bool(name)]
    content, *counts = side_by_side(place.read, wanted)
    address = f"{parent}/{name}".rstrip("/")
    if content is None:
        raise DataError(
            f"{address} is not a pack: it has neither {MANIFEST_FILE} nor {LATEST}. Packs are in "
            "DATA/packs/RECIPE/PACK, and where they were published to."
            + ' For a private dataset, log in with "hf auth login".'
            * url.startswith("hf")
        )
    manifest = Manifest.parse(content, f"{address}/{MANIFEST_FILE}")
    if manifest.is_edited or name not in ("", manifest.id):
        raise DataError(f"{address}/{MANIFEST_FILE} does not match its id. {MEND}")
    sizes, rows = _counts(counts[0] if counts else None, manifest.id)
    sizes = sizes or place.sizes(name)
    hashes = manifest.sha256 | {MANIFEST_FILE: xxhash.xxh3_128_hexdigest(content)}
    if not all(re.fullmatch("[0-9a-f]{32,64}", digest) for digest in hashes.values()):
        raise DataError(f"{address}/{MANIFEST_FILE} is damaged at sha256. {MEND}")
    files = {n: RemoteFile(digest, sizes.get(n, 1), folder + n) for n, digest in hashes.items()}
    return manifest, RemotePath(place, address, files, cache).as_path(), rows
