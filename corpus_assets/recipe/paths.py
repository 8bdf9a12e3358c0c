"""Rewrites the paths of a recipe that was merged from several folders, as one folder sees them.

An option that names a file must be listed here, or a variant in another folder would not find it.
"""

import glob
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from corpus_assets.recipe.sections.encoding import BUILT_IN_TEMPLATES
from corpus_assets.recipe.user_code import is_beside
from corpus_assets.recipe.written import Written

_OF_A_SOURCE = ("urls", "mirror", "tree", "clean.blocklist.words", "clean.blocklist.domains")
_OTHERS = (
    *("scorers.*.fasttext", "tokenizer.source.load", "tokenizer.target.load"),
    *("packs.*.publish", "packs.*.publish.url"),
)


def move_paths(recipe: Written, base: Path) -> None:
    def foreign(holder: Written, *patterns: str) -> list[Written]:
        found = (each for pattern in patterns for each in _at(holder, pattern))
        return [each for each in found if _is_relative(each.value) and each.folder != base]

    def seen(each: Written, path: str) -> str:
        return Path(os.path.relpath(each.folder / path, base)).as_posix()

    paths, callers = (
        foreign(recipe, *_OTHERS),
        [*_at(recipe, "scorers.*"), *_at(recipe, "trials.*.trainer")],
    )
    for source in (*_at(recipe, "sources.*"), *_at(recipe, "decontaminate.*")):
        paths += foreign(source, *_OF_A_SOURCE)
        paths += (t for t in foreign(source, "chat_template") if t.value not in BUILT_IN_TEMPLATES)
        if source.entries.keys().isdisjoint(("files", "hub", "catalog")):  # else they are columns
            paths += foreign(source, "parallel.*")
        callers += (*_at(source, "*"), *_at(source, "clean.call"))
        for each in foreign(source, "files"):
            is_plain = not glob.has_magic(each.value) or (each.folder / each.value).exists()
            moved = f"{glob.escape(seen(each, '.'))}/{each.value}"
            each.value = seen(each, each.value) if is_plain else os.path.normpath(moved)
        if "files" in source.entries and (patterns := foreign(source, "exclude")):
            excluded = source.entries["exclude"]
            excluded.value = [
                replace(each, value=pattern)
                for each in excluded.items
                for pattern in (_excludes(each, base) if each in patterns else [each.value])
            ]
    for caller in callers:
        paths += foreign(caller, "depends")
        for each in foreign(caller, "call", "function"):
            if is_beside(each.value, each.folder):  # else it is installed
                module, _, function = each.value.rpartition(":")
                each.value = f"{seen(each, module)}:{function}"
    packs = recipe.nearest(("packs",)).entries
    finished = foreign(recipe, "packs.*.after", "trials.*.compare")
    paths += (each for each in finished if each.value not in packs)
    for each in foreign(recipe, "tokenizer.load"):  # or else a model on the Hub
        is_local = each.value.startswith(".") or each.value.endswith(".json")
        paths += [each] * (is_local or (each.folder / each.value).exists())
    for each in paths:
        each.value = seen(each, each.value)


def _at(holder: Written, pattern: str) -> Iterator[Written]:
    """The values under some keys, of which `*` stands for any. Lists are looked through."""
    key, _, rest = pattern.partition(".")
    for name, found in holder.entries.items():
        for each in found.items if key in (name, "*") else ():
            yield from _at(each, rest) if rest else [each]


def _is_relative(path: object) -> bool:
    return isinstance(path, str) and path[:1] not in ("", "/", "~") and "://" not in path


def _excludes(written: Written, base: Path) -> list[str]:
    """A pattern with a folder in it is seen from its file, and from where the search began."""
    sign, pattern = "!" * written.value.startswith("!"), written.value.removeprefix("!")
    if "/" not in pattern.rstrip("/") or pattern.startswith(("**", "/", "~")):
        return [written.value]
    moved = os.path.relpath(written.folder / pattern, base) + "/" * pattern.endswith("/")
    return [written.value] * (not pattern.startswith("../")) + [sign + moved]
