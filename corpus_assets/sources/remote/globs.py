"""Matching a glob against a listing, by the rules that hold for local files."""

import re
from collections.abc import Iterable


def fixed_part(pattern: str) -> str:
    """What comes before the first wildcard."""
    return re.split(r"[*?\[]", pattern, maxsplit=1)[0]


def matching(pattern: str, paths: Iterable[str]) -> list[str]:
    """The file of that name, or all in the folder of that name, or else what the glob matches.

    Hidden files are left out unless the pattern spells them.
    """
    from fsspec.utils import glob_translate

    pattern, paths = pattern.removeprefix("./").strip("/"), sorted(paths)
    if pattern in paths:
        return [pattern]
    folder = f"{pattern}/".lstrip("/")
    if not (found := [path for path in paths if path.startswith(folder)]):
        glob = re.compile(glob_translate(re.sub(r"\*\*(?=[^/])", "**/*", pattern) or "**"))
        found = [path for path in paths if glob.match(path)]
    dots = f"/{pattern}".count("/.")
    return [path for path in found if f"/{path}".count("/.") <= dots]
