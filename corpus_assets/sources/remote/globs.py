"""Matching a glob against a listing, by the rules that hold for local files."""

import re
from collections.abc import Iterable, Sequence

from corpus_assets.sources.io.names import fits
from corpus_assets.sources.io.tables import require_no_table
from corpus_assets.sources.local.globs import SAVED_DATASET, glob_parts


def fixed_part(pattern: str) -> str:
    """What comes before the first wildcard."""
    return re.split(r"[*?\[]", pattern, maxsplit=1)[0]


def matching(pattern: str, paths: Iterable[str]) -> list[str]:
    """The file of that name, or all in the folder of that name, or else what the glob matches.

    Hidden files and markers such as `_SUCCESS` are left out unless the pattern spells them.
    """
    pattern, listed = pattern.removeprefix("./").strip("/"), set(paths)
    if pattern in listed:
        return [pattern]
    folder = f"{pattern}/".lstrip("/")
    inside = [path for path in listed if path.startswith(folder)]
    if inside:
        found = [path for path in inside if _fit(path[len(folder) :].split("/"), ("**", "*"))]
    else:
        parts = glob_parts(pattern.split("/"))
        found = [path for path in listed if _fit(path.split("/"), parts)]
    require_no_table(found, listed)
    return sorted(path for path in found if not _is_beside_saved_dataset(path, listed))


def below(pattern: str, found: Sequence[str]) -> dict[str, str]:
    """Key what a folder or a glob has found by its path from where the search began.

    A file that is named by itself gives nothing.
    """
    pattern = pattern.removeprefix("./").strip("/")
    if list(found) == [pattern]:
        return {}
    root = root_of(pattern, found)
    return {path[len(root) :].lstrip("/"): path for path in found}


def root_of(pattern: str, found: Sequence[str]) -> str:
    """The folder in which the search began."""
    pattern = pattern.removeprefix("./").strip("/")
    is_folder = found and found[0].startswith(f"{pattern}/")
    return pattern if is_folder else fixed_part(pattern).rpartition("/")[0]


def _fit(names: Sequence[str], parts: Sequence[str]) -> bool:
    if not (names and parts):
        return not (names or parts)
    if parts[0] == "**":
        return _fit(names, parts[1:]) or (fits(names[0], "**") and _fit(names[1:], parts))
    return fits(names[0], parts[0]) and _fit(names[1:], parts[1:])


def _is_beside_saved_dataset(path: str, listed: set[str]) -> bool:
    """A `save_to_disk` folder holds its state, and may hold caches of its rows."""
    name = path.rpartition("/")[2]
    is_extra = name == "state.json" or (name.startswith("cache-") and name.endswith(".arrow"))
    return is_extra and all(path.removesuffix(name) + each in listed for each in SAVED_DATASET)
