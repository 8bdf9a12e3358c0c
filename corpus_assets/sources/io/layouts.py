"""What a dataset's folder holds besides its training rows: other splits, and descriptions.

Splits are told by the names that `datasets` goes by, but each file is judged by itself, so that the
members of an archive can be judged as they stream past.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, cached_property

from pathspec import GitIgnoreSpec

from corpus_assets.sources.io.cards import CARD, Cards
from corpus_assets.sources.io.names import ARCHIVES, MEDIA, extension_of
from corpus_assets.sources.pieces import Listing
from corpus_assets.sources.reader import READERS, ReadOptions, Selection
from corpus_assets.sources.splits import (
    NO_SPLIT,
    SplitChoice,
    loosely_named_in,
    named_for,
    named_in,
)

DESCRIPTION = ("description", "it describes the dataset")
MEDIUM = ("file.media", "it is a picture, sound or video")

_ANY_KEYWORD = re.compile("train|val|dev|test")
_SHARDED = re.compile(r"(?:^|/)data/(\w+(?:\.\w+)*)-\d{5}-of-\d{5}[^/]*\.[^/]*$")
_DESCRIPTION = re.compile(
    r"(readme|licen[cs]e|copying|copyright|notice|citation|changelog|authors|contributing|datasheet"
    r"|data(set)?[-_]?card|requirements|checksums?|(md5|sha\d*)sums?)([-_.].*)?|.*\.(md5|sha\d*|cff|bib|cdxj?|py|sh|ya?ml)",
    re.IGNORECASE,
)
_METADATA = ("datapackage.json", "dataset-metadata.json", "croissant.json", "config.json")


def splits_of(path: str) -> set[str]:
    """Return the splits that a path names. A folder that is named for one alone comes first."""
    if shard := _SHARDED.search(path):
        return {shard[1]}
    if not _ANY_KEYWORD.search(path.lower()):
        return set()
    if is_document(path):  # whose name is a title, such as "Training plan"
        return named_for(path.rpartition("/")[0] + "/")
    *folders, name = path.split("/")
    bare = re.sub(r"(?<=[a-z])(?:[sS]et|[dD]ata)(?![a-z])", "", name)  # as in trainset.jsonl
    found = named_for(path) or named_in(bare) or named_in("-".join(folders))
    if not holds_rows(name):
        return found
    if found == {"train"}:  # as for train/dev.jsonl
        return named_for(name) or found
    return found or loosely_named_in(name)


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


def selection_of(paths: Iterable[str], options: ReadOptions, listing: Listing) -> Selection:
    whole = sorted(name for choice in listing.choices for name in choice.whole)
    return options.selection._replace(is_mixed=is_mixed(paths, options), whole=tuple(whole))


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
        self.choices: list[SplitChoice] = []

    @cached_property
    def excludes(self) -> Callable[[str], bool]:
        """Whether `exclude` leaves out a remote file of that name."""
        return GitIgnoreSpec.from_lines(self.options.selection.exclude).match_file

    def pick(
        self, entry: str, names: Mapping[str, str], cards: Cards, on_hub: bool = False
    ) -> list[str]:
        """Return the paths to read. `names` has each path below the search's root, and its name."""
        paths = [path for path in names if not is_medium(path, self.options)] or list(names)
        if on_hub or cards.is_of_a_dataset or is_dataset(paths, self.options):
            paths = [path for path in paths if not is_description(path)] or paths
        elif cards.states_a_license:
            paths = [path for path in paths if path != CARD] or paths
        for path in names.keys() - set(paths):
            self.passed[names[path]] = MEDIUM if is_medium(path, self.options) else DESCRIPTION
        split, declared = self.options.selection.split, cards.splits(paths, holds_rows)
        splits = {path: splits_of(path) for path in paths}
        is_library = not is_dataset(paths, self.options) and split is None
        if is_library and 2 * sum(map(bool, splits.values())) < len(paths):
            # "test" is a word of a title
            splits |= {path: named_for(path) for path in paths if is_titled(path)}
        splits |= {path: own for path, own in declared.items() if own or split}
        choice = SplitChoice(f'"{entry}"', split)
        taken = {path for path in sorted(paths) if choice.takes(path, splits.get(path, ()))}
        unnamed = {path for path in paths if not splits.get(path)}
        archives = {path for path in paths if extension_of(path) in ARCHIVES}
        if closed := (archives & unnamed) - declared.keys():
            taken |= closed  # the splits may lie inside
        elif paths:
            choice.require_found()
        self.passed |= {names[path]: NO_SPLIT for path in unnamed - taken}
        choice.files = {names[path] for path in taken}
        choice.whole = {names[path] for path in taken & archives & declared.keys() if split}
        self.choices.append(choice)
        return sorted(taken)
