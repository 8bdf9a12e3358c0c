"""What a dataset's folder holds besides its training rows: other splits, and descriptions.

Splits are told by the names that `datasets` goes by, but each file is judged by itself, so that the
members of an archive can be judged as they stream past.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import Any

import yaml
from pathspec import GitIgnoreSpec

from corpus_assets.errors import DataError
from corpus_assets.sources.io.names import ARCHIVES, MEDIA, extension_of
from corpus_assets.sources.reader import ALL_SPLITS, READERS, ReadOptions, Selection
from corpus_assets.wording import listed

CARD = "README.md"
CARD_BYTES = 1 << 22
DESCRIPTION = ("description", "it describes the dataset")
MEDIUM = ("file.media", "it is a picture, sound or video")

_KEYWORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "dev", "val"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_ANY_KEYWORD = re.compile("train|val|dev|test")
_SHARDED = re.compile(r"(?:^|/)data/(\w+(?:\.\w+)*)-\d{5}-of-\d{5}[^/]*\.[^/]*$")
_DESCRIPTION = re.compile(
    r"(readme|licen[cs]e|copying|copyright|notice|citation|changelog|authors|contributing|datasheet"
    r"|data(set)?[-_]?card|requirements|checksums?|(md5|sha\d*)sums?)([-_.].*)?|.*\.(md5|sha\d*|cff|bib|cdxj?|py|sh|ya?ml)",
    re.IGNORECASE,
)
_METADATA = ("datapackage.json", "dataset-metadata.json", "croissant.json", "config.json")
_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?---\r?\n(.*?\n)---", re.DOTALL)


def splits_of(path: str) -> set[str]:
    """Return the splits that a path names. A folder that is named for one alone comes first."""
    if found := _SHARDED.search(path):
        return {found[1]}
    if not _ANY_KEYWORD.search(path.lower()):
        return set()
    if is_document(path):  # whose name is a title, such as "Training plan"
        return named_for(path.rpartition("/")[0] + "/")
    *folders, name = path.split("/")
    bare = re.sub(r"(?<=[a-z])(?:[sS]et|[dD]ata)(?![a-z])", "", name)  # as in trainset.jsonl
    return named_for(path) or _named_in(bare) or _named_in("-".join(folders))


def named_for(path: str) -> set[str]:
    """Return the split that is the whole name of the file, or of a folder above it."""
    *folders, name = path.lower().split("/")
    wholes = (*folders, name.partition(".")[0])
    return next(({_KEYWORDS[whole]} for whole in wholes if whole in _KEYWORDS), set())


def _named_in(name: str) -> set[str]:
    return {_KEYWORDS[word] for word in re.split(r"[-._ 0-9=]+", name) if word in _KEYWORDS}


class SplitChoice:
    """Judges the files of one folder, glob or archive by the option `split`."""

    def __init__(self, place: str, split: str | None, option: str = "files") -> None:
        self._place, self._split, self._option = place, split, option
        self._wanted = set(map(str.strip, (split or "").split("+")))
        self._found: set[str] = set()
        self._examples: dict[bool, str] = {}  # a file of training data, and one that is held out

    def takes(self, path: str, splits: Collection[str]) -> bool:
        self._found.update(splits)
        if self._split is not None:
            return self._split == ALL_SPLITS or not self._wanted.isdisjoint(splits)
        if splits and (roles := _named_in("-".join(splits))):
            self._examples.setdefault("train" in roles, path)
        if len(self._examples) == 2:
            fix = "Give each split a pattern of its own, or list the files one by one."
            if self._option == "files":
                fix = (
                    'Set "split: train" to read one, or list the files one by one. To read them '
                    'all, set "split: all".'
                )
            raise DataError(
                f"{self._place} holds the splits {listed(sorted(self._found))}, as in "
                f"{self._examples[True]} and {self._examples[False]}. {fix}",
                self._option,
            )
        return True

    def require_found(self) -> None:
        if self._split not in (None, ALL_SPLITS) and not self._wanted <= self._found:
            raise DataError(
                f'{self._place} has no split "{min(self._wanted - self._found)}". It has: '
                f'{", ".join(sorted(self._found)) or "none"}. Correct "split", or remove it and '
                "list the files one by one.",
                "split",
            )


def holds_rows(path: str) -> bool:
    """Say whether a file's name is that of a table, a crawl or an archive."""
    extension = extension_of(path)
    return extension in ARCHIVES or extension in _table_extensions()


@cache
def _table_extensions() -> set[str]:
    return {each for reader in READERS.values() if reader.holds_rows for each in reader.extensions}


def is_document(path: str) -> bool:
    """Say whether a file's name is that of a PDF, an office file, a book, a notebook or mail."""
    return extension_of(path) in _document_extensions()


@cache
def _document_extensions() -> set[str]:
    readers = (each for each in READERS.values() if each.is_document and not each.holds_rows)
    return {extension for reader in readers for extension in reader.extensions}


def is_titled(path: str) -> bool:
    """Say whether a file among documents may have "test" in its name without being a split."""
    is_casual = extension_of(path) in (".csv", ".xlsx", ".xls", ".zip") or not holds_rows(path)
    return is_casual and not is_document(path)


def is_mixed(paths: Iterable[str], options: ReadOptions) -> bool:
    """Say whether files are a folder of documents. A dataset's LICENSE.pdf does not make it one."""
    return not options.read and any(is_document(p) and not is_description(p) for p in paths)


def selection_of(paths: Iterable[str], options: ReadOptions) -> Selection:
    return options.selection._replace(is_mixed=is_mixed(paths, options))


def is_medium(path: str, options: ReadOptions) -> bool:
    return not options.read and extension_of(path) in MEDIA


def is_description(path: str) -> bool:
    """Say whether a file would describe a dataset that it lay beside."""
    name = path.rpartition("/")[2]
    return name in _METADATA or (bool(_DESCRIPTION.fullmatch(name)) and not holds_rows(name))


def is_dataset(paths: Collection[str], options: ReadOptions) -> bool:
    """Say whether files hold rows. Otherwise each is a document, and so is a README."""
    if is_mixed(paths, options):
        return False
    if options.separator or options.read or options.format not in (None, "text", "html"):
        return any(not is_description(path) for path in paths)
    return any(holds_rows(path) and not is_description(path) for path in paths)


class Picker:
    """Picks the data from what each folder or glob of a source finds."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.passed: dict[str, tuple[str, str]] = {}  # as origins name them, with the reasons

    @cached_property
    def excludes(self) -> Callable[[str], bool]:
        """Whether `exclude` leaves out a remote file of that name."""
        return GitIgnoreSpec.from_lines(self.options.selection.exclude).match_file

    def pick(
        self, entry: str, names: Mapping[str, str], card: bytes, on_hub: bool = False
    ) -> list[str]:
        """Return the paths to read. `names` has each path below the search's root, and its name."""
        matter = _front_matter(card)
        paths = [path for path in names if not is_medium(path, self.options)] or list(names)
        if on_hub or matter.keys() & {"configs", "dataset_info"} or is_dataset(paths, self.options):
            paths = [path for path in paths if not is_description(path)] or paths
        for path in names.keys() - set(paths):
            self.passed[names[path]] = MEDIUM if is_medium(path, self.options) else DESCRIPTION
        split, declared = self.options.selection.split, _declared_splits(matter, paths)
        splits = {path: splits_of(path) for path in paths}
        is_library = not is_dataset(paths, self.options) and split is None
        if is_library and 2 * sum(map(bool, splits.values())) < len(paths):
            # "test" is a word of a title
            splits |= {path: named_for(path) for path in paths if is_titled(path)}
        splits = declared if declared and split else splits | declared
        choice = SplitChoice(f'"{entry}"', split)
        taken = [path for path in sorted(paths) if choice.takes(path, splits.get(path, ()))]
        archives = [path for path in paths if extension_of(path) in ARCHIVES]
        if archives and not (taken or any(splits.values())):
            return archives  # the splits may lie inside
        if paths:
            choice.require_found()
        return taken


def _front_matter(card: bytes) -> dict[str, Any]:
    try:
        matter = (found := _FRONT_MATTER.match(card)) and yaml.safe_load(found[1])
    except (yaml.YAMLError, ValueError):
        return {}
    return matter if isinstance(matter, dict) else {}


def _declared_splits(matter: dict[str, Any], paths: list[str]) -> dict[str, set[str]]:
    """Return the splits of each file that a dataset's card puts in any."""
    splits: dict[str, set[str]] = {}
    try:
        for config in matter.get("configs", ()):
            for files in config.get("data_files", ()):
                if isinstance(files, dict):
                    globs = [files["path"]] if isinstance(files["path"], str) else files["path"]
                    folder = PurePosixPath("/", config.get("data_dir", ""))
                    spec = GitIgnoreSpec.from_lines(str(folder / glob) for glob in globs)
                    for path in spec.match_files(paths):
                        splits.setdefault(str(path), set()).add(str(files["split"]))
    except (AttributeError, KeyError, TypeError, ValueError):  # `datasets` could not read it either
        return {}
    return splits
