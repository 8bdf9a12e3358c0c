"""Uploads a pack under its id, and points the place at it.

The manifest follows all other files, so half a pack never looks whole. The pointer moves last.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from corpus_assets.errors import DataError
from corpus_assets.packs.bucket import url_of
from corpus_assets.packs.errors import MEND
from corpus_assets.packs.files import sha256
from corpus_assets.packs.manifest import MANIFEST_FILE, Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.packs.places import PACK_ID
from corpus_assets.packs.remote import remote
from corpus_assets.publishing.bucket import BucketFolder
from corpus_assets.publishing.destination import Destination, PackFile
from corpus_assets.publishing.folder import LocalFolder
from corpus_assets.publishing.serving import size_of
from corpus_assets.recipe.sections.publish import HUB_URL, Target
from corpus_assets.wording import REBASE, listed

MAX_EARLIER = 32

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Published:
    id: str
    url: str  # of the pack's own folder
    uploaded: int  # files
    skipped: int
    bytes: int  # of the files uploaded
    copied: int = 0  # within the destination, from a pack that this one was appended to


def publish(given: str | Path, target: Target, base: Path, points: bool = True) -> Published:
    """`base` is what a relative folder is relative to. Unless it `points`, `latest` stays."""
    pack = Pack.open(given)
    manifest, files, last = pack.manifest, _files_of(pack), _manifest_file(pack.folder)
    destination = _destination(target, manifest.id, base)
    with destination.explaining():
        destination.prepare()
        lacking = destination.lacking([*files, last])
        skipped, copied = len(files) + 1 - len(lacking), set[PackFile]()
        for earlier, held in _earlier_versions(pack):
            if wanted := [file for file in lacking if file.name in held and file not in copied]:
                copied.update(destination.copy(_destination(target, earlier, base), wanted))
        lacking = [file for file in lacking if file not in copied]
        destination.upload(_checked([file for file in lacking if file != last]))
        if last in lacking:
            destination.upload([last])
        moves = points and not _leads_to(destination, target, manifest.id, base)
        if moves or last in lacking:
            destination.point(pack, moves)
    sent = sum(file.size for file in lacking)
    return Published(manifest.id, destination.url, len(lacking), skipped, sent, len(copied))


def _leads_to(destination: Destination, target: Target, pack_id: str, base: Path) -> bool:
    """Say whether the place points to this pack, or to one that grew from it."""
    if (newest := destination.newest()) in (None, pack_id):
        return newest == pack_id
    place = _destination(target, str(newest), base)
    content = place.read(MANIFEST_FILE)
    return pack_id in (
        Manifest.parse(content, f"{place.url}/{MANIFEST_FILE}").ancestors if content else []
    )


def require_continues(pack: str | Path, target: Target, base: Path, home: str) -> None:
    """Stop where a growing pack would not go on from the one that is published under its name."""
    manifest = Pack.open(pack).manifest
    line = [*manifest.ancestors, manifest.id]
    own = _destination(target, manifest.id, base)
    with own.explaining():
        there = set(filter(PACK_ID.fullmatch, own.neighbours()))
        last = next((each for each in reversed(line) if each in there), None)
        others = [] if last == manifest.id else sorted(there - set(line))
        places = (_destination(target, each, base) for each in others)
        rivals = [
            other
            for place in places
            if (content := place.read(MANIFEST_FILE))
            for other in [Manifest.parse(content, f"{place.url}/{MANIFEST_FILE}")]
            if _name(other) == _name(manifest)
            if last is None or last in other.ancestors
        ]
    if rivals:
        older = {each for other in rivals for each in other.ancestors}
        newest = [other.id for other in rivals if other.id not in older]  # one for each rebase
        urls = listed([f"{target.shown.rstrip('/')}/{each}" for each in newest])
        raise DataError(
            f"Nothing was published, since this pack does not go on from {urls}, and no trainer "
            f"could resume on it. Take over the one that yours reads, with `corpus publish URL "
            f"{home}`, and build again. Or {REBASE}"
        )


def _name(manifest: Manifest) -> tuple[object, object]:
    return manifest.recipe.name, manifest.name


def _earlier_versions(pack: Pack) -> Iterator[tuple[str, set[str]]]:
    """The last few packs that this one grew from, newest first, with the files they may share."""
    for earlier in reversed(pack.manifest.history[-MAX_EARLIER:]):
        names = {name for shard in pack.shards_from(earlier) for name in shard.entry.values()}
        yield earlier.id, {*names, pack.manifest.tokenizer.file}


def is_published(folder: str | Path, target: Target, base: Path, points: bool = True) -> bool:
    """Ask for the manifest, which is there only once all else is, and for the pointer."""
    pack = Pack.open(folder)
    destination = _destination(target, pack.manifest.id, base)
    with destination.explaining():
        if destination.lacking([_manifest_file(pack.folder)]):
            return False
        return not points or _leads_to(destination, target, pack.manifest.id, base)


def _destination(target: Target, pack: str, base: Path) -> Destination:
    url = f"{target.shown.rstrip('/')}/{pack}"
    if found := HUB_URL.fullmatch(target.url):
        from corpus_assets.publishing.hub import HubFolder  # slow to import

        return HubFolder(url, found[1], _inside(found[2], pack), target.public)
    if "://" in target.url:
        return BucketFolder(url, str(url_of(target.url)), pack)
    return LocalFolder(url, base / Path(target.url).expanduser() / pack)


def _inside(folder: str | None, pack: str) -> str:
    return "/".join([*filter(None, (folder or "").split("/")), pack])


def _manifest_file(folder: Path) -> PackFile:
    path = folder / MANIFEST_FILE
    return PackFile(MANIFEST_FILE, path, path.stat().st_size, sha256(path))


def _files_of(pack: Pack) -> list[PackFile]:
    """What the manifest lists, and nothing else that lies in the folder."""
    # An edited manifest would overwrite the pack whose id it still bears.
    if pack.manifest.is_edited:
        file = pack.folder / MANIFEST_FILE
        raise DataError(f"{file} has been edited: it does not match its id. {MEND}")
    files = []
    for name, digest in pack.manifest.sha256.items():
        path = pack.files.path(name)
        if not path.is_file():
            raise DataError(f"{path} is missing. {MEND}")
        files.append(PackFile(name, path, size_of(path), digest))
    return files


def _checked(files: Sequence[PackFile]) -> Iterator[PackFile]:
    """Each is hashed just before it goes, so that it is read once. So is one that is fetched."""
    for number, file in enumerate(files, 1):
        if not remote(file.path) and sha256(file.path) != file.sha256:
            raise DataError(f"{file.path} does not match its hash in the manifest. {MEND}")
        log.info("Uploading %s (%d of %d)", file.name, number, len(files))
        yield file
