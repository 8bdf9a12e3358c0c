"""A dataset's card: the front matter of a README in a folder that is searched, or near it."""

import re
from collections.abc import Callable, Collection
from functools import cache
from pathlib import PurePosixPath
from typing import Any

import yaml
from pathspec import GitIgnoreSpec

CARD = "README.md"
CARD_BYTES = 1 << 22
MOST_ABOVE = 3  # as from data/en/train

_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?---\r?\n(.*?\n)---", re.DOTALL)
_OF_A_DATASET = {"configs", "dataset_info", "pretty_name", "size_categories", "task_categories"}


def card_places(root: str) -> list[str]:
    """Give the paths at which a card may lie that speaks for all of a folder."""
    folder = PurePosixPath(root)
    return [str(home / CARD) for home in (folder, *folder.parents[:MOST_ABOVE])]


class Cards:
    """Those of one search. `read` gives the start of the file at a path, or nothing."""

    def __init__(self, root: str, read: Callable[[str], bytes]) -> None:
        self._root = PurePosixPath(root)
        self._matter = cache(lambda home: _front_matter(read(str(home / CARD))))

    @property
    def is_of_a_dataset(self) -> bool:
        """Say whether the README where the search began is a dataset's card."""
        return not _OF_A_DATASET.isdisjoint(self._matter(self._root))

    @property
    def states_a_license(self) -> bool:
        """Many a card says no more. So do those of models and apps, whose scripts are data."""
        return "license" in self._matter(self._root)

    def splits(self, paths: Collection[str], is_data: Callable[[str], bool]) -> dict[str, set[str]]:
        """Return the splits, if any, of each file that lies under a card which names splits.

        Below the search's root, cards are looked for only on the way to files that are data.
        """
        folders = {path.rpartition("/")[0] for path in paths if is_data(path)}
        below = {self._root / way for each in folders for way in PurePosixPath(each, CARD).parents}
        homes = below.union(PurePosixPath(at).parent for at in card_places(str(self._root)))
        found: dict[str, set[str]] = {}
        for home in sorted(each for each in homes if "configs" in self._matter(each)):
            wholes = ((self._root / path, path) for path in paths)
            own = {str(w.relative_to(home)): path for w, path in wholes if w.is_relative_to(home)}
            if declared := _declared_splits(self._matter(home), list(own)):
                found |= {path: declared.get(at, set()) for at, path in own.items()}
        return found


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
