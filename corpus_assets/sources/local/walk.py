"""Walks a code tree in a stable order, leaving out what git ignores and following no link."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from corpus_assets.sources.io.names import printable

SKIPPED = "tree.skipped"
LOOKED_AT = 10_000  # names in a skipped folder; past these it is taken to hold code


class TreeFile(NamedTuple):
    name: str  # relative to the tree's root
    path: str
    repository: str
    status: os.stat_result | None
    fault: tuple[str, str] | None = None  # the ledger's reason and detail, where there is no status


def unreadable(error: OSError) -> tuple[str, str]:
    return "tree.unreadable", error.strerror or type(error).__name__


class _IgnoreFile:
    def __init__(self, path: Path, prefix: str) -> None:
        self._prefix = prefix  # the folder that it applies to
        self._rules: list[tuple[re.Pattern[str], bool, bool]] = []
        try:
            text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
        except OSError:  # git passes over a file that it cannot read, and a pattern too
            text = ""
        for line in reversed(text.split("\n")):
            only_folders = line.rstrip().endswith("/")
            try:
                written = line.rstrip()[:-1] if only_folders else line
                for pattern in GitIgnoreSpec.from_lines([written]).patterns:
                    if regex := getattr(pattern, "regex", None):
                        self._rules.append((_itself(regex), only_folders, bool(pattern.include)))
            except (ValueError, re.error):
                continue
        # Most names match no rule, which one search can tell.
        self._any = re.compile("|".join(f"(?:{rule.pattern})" for rule, _, _ in self._rules))

    def ignores(self, name: str, is_folder: bool) -> bool | None:
        name = name[len(self._prefix) :]
        if not self._any.match(name):
            return None
        for rule, only_folders, verdict in self._rules:
            if (is_folder or not only_folders) and rule.match(name):
                return verdict
        return None


def _itself(regex: re.Pattern[str]) -> re.Pattern[str]:
    """pathspec matches all that lies under a name. Git asks of each folder on the way down."""
    pattern = re.sub(r"\(\?P<\w+>/\)", "(?!)", regex.pattern)
    return re.compile(pattern if pattern.startswith("^") else f".*?{pattern}")


def _holds_any(folder: str, wants: Callable[[str], bool]) -> bool:
    names = (name for _, _, files in os.walk(folder) for name in files)
    return any(wants(name) or count == LOOKED_AT for count, name in enumerate(names))


def walk(
    root: Path, skips: Callable[[Path], str | None], wants: Callable[[str], bool]
) -> Iterator[TreeFile]:
    """Yield the wanted files, and with its fault whatever is passed over and may hold one.

    `skips` says why a folder is left out: None if it is not, and "" if that is not worth an entry.
    """
    waiting: list[tuple[Path, str, str | None, tuple[_IgnoreFile, ...]]] = [(root, "", None, ())]
    while waiting:
        folder, prefix, repository, rules = waiting.pop()  # the innermost rules come first
        try:
            with os.scandir(folder) as scan:
                entries = {entry.name: entry for entry in scan}
        except OSError as error:
            if not prefix:
                raise
            yield TreeFile(prefix.rstrip("/"), str(folder), "", None, unreadable(error))
            continue
        if ".git" in entries:
            repository = prefix.rstrip("/") or "."
            rules = (_IgnoreFile(folder / ".git/info/exclude", prefix),)
        if ".gitignore" in entries and not entries[".gitignore"].is_symlink():
            rules = (_IgnoreFile(folder / ".gitignore", prefix), *rules)
        # Outside any repository, each folder at the top counts as one.
        owner = repository or (prefix.partition("/")[0] or ".")
        for base, entry in sorted(entries.items()):
            name, is_link = prefix + printable(base), entry.is_symlink()
            # Unlike the entry's own test, this is false for a link that loops.
            is_folder = os.path.isdir(entry) if is_link else entry.is_dir()  # noqa: PTH112
            if (why := skips(folder / base) if is_folder else None if wants(base) else "") == "":
                continue
            verdicts = (each.ignores(name, is_folder and not is_link) for each in rules)
            if next((verdict for verdict in verdicts if verdict is not None), False):
                why = "git ignores it"
            if why:
                if not is_folder or is_link or _holds_any(entry.path, wants):
                    yield TreeFile(name, entry.path, owner, None, (SKIPPED, why))
            elif is_link:
                yield TreeFile(
                    name, entry.path, owner, None, ("tree.symlink", "links are not followed")
                )
            elif is_folder:
                waiting.append((folder / base, f"{name}/", repository, rules))
            elif entry.is_file():
                try:
                    yield TreeFile(name, entry.path, owner, entry.stat())
                except OSError as error:
                    yield TreeFile(name, entry.path, owner, None, unreadable(error))
