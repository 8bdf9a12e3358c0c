"""From a source's globs and folders to its files, each with the relative name that origins use."""

import contextlib
import glob
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

import orjson
from pathspec import GitIgnoreSpec

from corpus_assets.errors import DataError
from corpus_assets.sources.io.cards import CARD_BYTES, Cards
from corpus_assets.sources.io.layouts import Picker
from corpus_assets.sources.io.names import fits, printable
from corpus_assets.sources.io.tables import LOGS, require_no_table
from corpus_assets.sources.pieces import Listing

SAVED_DATASET = frozenset(("state.json", "dataset_info.json"))  # what marks a `save_to_disk` folder


def without_root(pattern: str) -> str:
    """An absolute path or glob, less the folders that only say where this machine keeps it."""
    path = PurePath(os.path.expanduser(pattern))  # noqa: PTH111
    if not path.is_absolute():
        return pattern
    wild = list(itertools.dropwhile(lambda part: not glob.has_magic(part), path.parts))
    return "/".join(wild or [path.name if path.suffix else "."])


def relative_names(paths: Sequence[Path], roots: Sequence[Path], listing: Listing) -> list[str]:
    """Relative to the folder that the roots share, or with none to the recipe."""
    origin = os.path.commonpath(roots) if roots else listing.base
    return [printable(os.path.relpath(path, origin)) for path in paths]


def find_files(patterns: Sequence[str], listing: Listing, picker: Picker) -> dict[str, Path]:
    """Names are relative to the recipe, or for an absolute pattern to where its search began.

    No entry changes the names that the entries before it gave.
    """
    found: dict[str, Path] = {}
    seen: dict[Path, str] = {}
    exclude = picker.options.selection.exclude
    for pattern in patterns:
        given = Path(pattern).expanduser()
        root, matches = _match(given, listing)
        if not matches:
            raise DataError(
                f'"{pattern}" matches no file in {root}. Paths are relative to the recipe; '
                "correct the pattern, or put the files there.",
                "files",
            )
        kept = _not_excluded(matches, exclude, root, listing) if exclude else matches
        named = relative_names(kept, [root] if given.is_absolute() else [], listing)
        names = dict(zip(kept, named, strict=True))
        is_search = kept != [root / given.name]  # a file that is named by itself is taken as meant
        if is_search:
            _require_no_table(kept)
            start = len(os.path.join(root, ""))  # noqa: PTH118
            below = {str(path)[start:]: path for path in kept}
            cards = Cards(root.as_posix(), read_card)
            picked = picker.pick(pattern, {at: names[below[at]] for at in below}, cards)
            kept = [below[at] for at in picked]
        folders = root.parts[1:] if given.is_absolute() else ()
        for path in sorted(set(kept) - seen.keys(), key=str):
            spellings = _spellings(names[path], folders)
            seen[path] = next(each for each in spellings if each not in found)
            found[seen[path]] = path
        if is_search:
            picker.choices[-1].rename({names[path]: seen[path] for path in kept})
    if not found:
        raise DataError('"exclude" leaves out every file. Narrow it.', "exclude")
    for path in found.values():
        if not path.exists():
            raise DataError(
                f'{path} is a link to nothing. Restore its target, or leave it out with "exclude".'
            )
    return dict(sorted(found.items()))


def read_card(path: str) -> bytes:
    """Return the start of a README, or nothing."""
    with contextlib.suppress(PermissionError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.read(CARD_BYTES)
    return b""


def _require_no_table(paths: Sequence[Path]) -> None:
    folders = {path.parent for path in paths}
    listed = list(map(str, paths))
    for folder in folders.union(*(each.parents for each in folders)):
        for log, _ in LOGS.values():
            with contextlib.suppress(OSError):  # mostly because there is none
                listed += [f"{folder / log}/", *map(str, (folder / log).iterdir())]
    require_no_table(listed[: len(paths)], listed)


def _spellings(name: str, folders: Sequence[str]) -> Iterator[str]:
    """A file's name, and then longer ones for where an earlier entry has taken it."""
    yield name
    for folder in itertools.chain(reversed(folders), itertools.repeat(".")):
        yield (name := f"{printable(folder)}/{name}")


def _not_excluded(
    paths: list[Path], exclude: Sequence[str], root: Path, listing: Listing
) -> list[Path]:
    """Patterns are as in .gitignore, seen from the recipe and from where the search began."""
    lines = [os.path.expanduser(pattern).removeprefix("./") for pattern in exclude]  # noqa: PTH111
    try:
        relative = GitIgnoreSpec.from_lines(lines)
        absolute = GitIgnoreSpec.from_lines(line for line in lines if line.startswith("/"))
    except ValueError as error:
        raise DataError(f"This is not a pattern: {error}.", "exclude") from None
    # From afar, a name such as "tmp" would match the folders that lead to the data.
    from_recipe = root.is_relative_to(listing.base) or any(n.startswith("../") for n in lines)
    origins = (root, listing.base) if from_recipe else (root,)
    return [
        path
        for path in paths
        if not absolute.match_file(path)
        and not any(relative.match_file(os.path.relpath(path, origin)) for origin in origins)
    ]


def _match(pattern: Path, listing: Listing) -> tuple[Path, list[Path]]:
    whole = Path(os.path.normpath(listing.base / pattern))
    if whole.is_file():
        return whole.parent, [whole]
    wild: tuple[str, ...]
    if whole.is_dir():
        root, wild = whole, ("**", "*")
    else:
        fixed = list(itertools.takewhile(lambda part: not glob.has_magic(part), pattern.parts[:-1]))
        root = Path(os.path.normpath(listing.base.joinpath(*fixed)))
        wild = glob_parts(pattern.parts[len(fixed) :])
    return root, list(_search(root, wild, (), listing)) if root.is_dir() else []


def glob_parts(parts: Sequence[str]) -> tuple[str, ...]:
    """With `**` only ever for folders: `**.jsonl` is `**/*.jsonl`, as it is on the Hub."""
    deep = PurePath(*(re.sub(r"^\*\*(?=.)", "**/*", part) for part in parts))
    return (*deep.parts, *("*",) * (deep.name == "**"))


def _search(
    folder: Path, parts: Sequence[str], above: tuple[Path, ...], listing: Listing
) -> Iterator[Path]:
    """As a shell would, but a link that loops is not followed round, and errors are not hidden."""
    if (real := folder.resolve()) in above or (above and listing.is_output(folder)):
        return
    part, rest = parts[0], parts[1:]
    if part == "**":
        yield from _search(folder, rest, above, listing)
    elif part == ".." and rest:
        yield from _search(folder.parent, rest, (), listing)
        return
    with os.scandir(folder) as scan:
        entries = {entry.name: entry for entry in scan}
    for name in _saved_dataset(folder, entries) or entries:
        if not fits(name, part):
            continue
        if os.path.isdir(entry := entries[name]):  # noqa: PTH112 - false, not an error, for a loop
            if rest:
                inside = parts if part == "**" else rest
                yield from _search(folder / name, inside, (*above, real), listing)
        elif not rest and (entry.is_symlink() or entry.is_file()):
            yield folder / name


def _saved_dataset(folder: Path, entries: dict[str, os.DirEntry[str]]) -> list[str]:
    """The data files of a `save_to_disk` folder, which may hold caches of their rows too."""
    if not SAVED_DATASET.issubset(entries):
        return []
    try:
        state = orjson.loads((folder / "state.json").read_bytes())
        names = [str(file["filename"]) for file in state["_data_files"]]
    except (ValueError, KeyError, TypeError):
        return []
    if missing := [name for name in names if name not in entries]:
        raise DataError(f"{folder} lacks {missing[0]}, which its state.json lists. Copy it again.")
    return names
