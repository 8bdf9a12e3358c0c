"""Walks a code tree in a stable order, leaving out what git ignores and following no link."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from corpus_assets.sources.paths import printable

Rules = tuple[tuple[str, GitIgnoreSpec], ...]
"""Ignore files from the outermost in, each with the folder that it applies to."""


@dataclass(frozen=True)
class Entry:
    name: str  # relative to the tree's root
    path: Path
    repository: str
    size: int
    is_link: bool


def walk(
    root: Path, skips: Callable[[Path], bool], wants: Callable[[str], bool]
) -> Iterator[Entry]:
    """Wanted files, and the links that stand for a wanted file or a folder."""

    def visit(folder: Path, prefix: str, repository: str | None, rules: Rules) -> Iterator[Entry]:
        with os.scandir(folder) as scan:
            entries = {entry.name: entry for entry in scan}
        if ".git" in entries:
            repository = prefix.rstrip("/") or "."
            rules = _rules(folder / ".git/info/exclude", prefix)
        if ".gitignore" in entries:
            rules += _rules(folder / ".gitignore", prefix)
        for base, entry in sorted(entries.items()):
            name, path = prefix + printable(base), folder / base
            is_folder = os.path.isdir(entry)  # noqa: PTH112 - false, not an error, for a loop
            if skips(path) if is_folder else not wants(base):
                continue
            if _ignored(name + "/" * is_folder, rules):
                continue
            # Outside any repository, each folder at the top counts as one.
            owner = repository or (prefix.partition("/")[0] or ".")
            if entry.is_symlink():
                yield Entry(name, path, owner, 0, True)
            elif is_folder:
                yield from visit(path, f"{name}/", repository, rules)
            elif entry.is_file():
                yield Entry(name, path, owner, entry.stat().st_size, False)

    return visit(root, "", None, ())


def _rules(path: Path, prefix: str) -> Rules:
    if not path.is_file():
        return ()
    patterns: list[Any] = []
    for line in path.read_text("utf-8-sig", "replace").splitlines():
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except ValueError:  # git passes over a pattern that it cannot read
            continue
    return ((prefix, GitIgnoreSpec(patterns)),)


def _ignored(name: str, rules: Rules) -> bool:
    for prefix, spec in reversed(rules):
        if (verdict := spec.check_file(name.removeprefix(prefix)).include) is not None:
            return verdict
    return False
