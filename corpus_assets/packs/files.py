"""How a pack reaches its files. Every read asks `Files.path`."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from .errors import DataError
from .manifest import MANIFEST_FILE, Manifest
from .remote import remote

LATEST = "latest"  # the link to the newest of a pack's folders


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_folder(given: str | Path) -> Path:
    """Find a pack's own folder from that, its manifest, or the folder that holds `latest`."""
    if remote(given):  # a stored result
        return cast(Path, given)
    path = Path(given)
    for folder in (path.parent if path.name == MANIFEST_FILE else path, path / LATEST):
        if (folder / MANIFEST_FILE).is_file():
            return folder.resolve()
    raise DataError(
        f"{given} is not a pack: it has neither {MANIFEST_FILE} nor {LATEST}. "
        "Packs are in DATA/packs/RECIPE/PACK."
    )


def lies_in(folder: Path, name: str, trusts_links: bool) -> bool:
    if {"", ".", ".."} & set(name.split("/")) or re.search(r"[\x00\\\ud800-\udfff]", name):
        return False
    try:
        return (
            trusts_links or bool(remote(folder)) or (folder / name).resolve().is_relative_to(folder)
        )
    except (OSError, RuntimeError):  # a loop of links
        return False


class Files:
    """Those in a pack's folder. Once that is removed, those of the pack that grew from it."""

    def __init__(self, folder: Path, pack_id: str = "") -> None:
        self.folder, self.folders, self._id = folder, [folder], pack_id

    def path(self, name: str) -> Path:
        if self._id and not (self.folder / MANIFEST_FILE).exists():
            with suppress(DataError):
                latest = find_folder(self.folder.parent)
                grown = Manifest.parse((latest / MANIFEST_FILE).read_bytes(), latest)
                if any(each.id == self._id for each in grown.history):
                    return latest / name
        return self.folder / name


class CheckedFiles(Files):
    """Gives a file only if it has its hash, from the first of several folders where it does.

    A remote file is checked when it is fetched.
    """

    def __init__(self, folders: Sequence[Path], hashes: Mapping[str, str], advice: str) -> None:
        super().__init__(folders[-1])
        self.folders, self._hashes, self._advice = list(folders), hashes, advice

    def path(self, name: str) -> Path:
        for path in (folder / name for folder in self.folders):
            if path.is_file() and (remote(path) or sha256(path) == self._hashes.get(name)):
                return path
        raise DataError(f"{self.folder / name} is missing or damaged. {self._advice}")
