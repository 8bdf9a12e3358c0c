"""From a source's globs and folders to its files, each with the relative name that origins use."""

import glob
import itertools
import os
from collections.abc import Sequence
from pathlib import Path, PurePath

from corpus_assets.errors import DataError
from corpus_assets.sources.pieces import Listing


def printable(name: str) -> str:
    """A file name as valid text, whatever its bytes."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def without_root(pattern: str) -> str:
    """An absolute path or glob, less the folders that only say where this machine keeps it."""
    path = PurePath(os.path.expanduser(pattern))  # noqa: PTH111
    if not path.is_absolute():
        return pattern
    wild = list(itertools.dropwhile(lambda part: not glob.has_magic(part), path.parts))
    return "/".join(wild or [path.name if path.suffix else "."])


def find_files(patterns: Sequence[str], listing: Listing) -> dict[str, Path]:
    """Names are relative to the recipe, or with absolute patterns to the folder that they share."""
    found: list[Path] = []
    roots: list[Path] = []
    given = [Path(pattern).expanduser() for pattern in patterns]
    for pattern, path in zip(patterns, given, strict=True):
        root, matches = _match(path, listing)
        if not matches:
            raise DataError(
                f'"{pattern}" matches no file in {root}. Paths are relative to the recipe; '
                "correct the pattern, or put the files there.",
                "files",
            )
        roots.append(root)
        found += matches
    anchored = any(path.is_absolute() for path in given)
    origin = os.path.commonpath(roots) if anchored else listing.base
    names = {printable(os.path.relpath(path, origin)): path for path in found}
    return dict(sorted(names.items()))


def _match(pattern: Path, listing: Listing) -> tuple[Path, list[Path]]:
    whole = Path(os.path.normpath(listing.base / pattern))
    if whole.is_file():
        return whole.parent, [whole]
    if whole.is_dir():
        root, wild = whole, "**/*"
    else:
        fixed = list(itertools.takewhile(lambda part: not glob.has_magic(part), pattern.parts[:-1]))
        root = Path(os.path.normpath(listing.base.joinpath(*fixed)))
        wild = "/".join(pattern.parts[len(fixed) :])
    # Unlike Path.glob, glob.glob leaves out hidden files, as a shell does.
    paths = (root / name for name in glob.glob(wild, root_dir=root, recursive=True))  # noqa: PTH207
    return root, [path for path in paths if path.is_file() and not listing.is_output(path)]
