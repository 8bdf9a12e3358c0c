"""A dataset's card: the front matter of a README, in the folder that is searched or above it."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import yaml
from pathspec import GitIgnoreSpec

CARD = "README.md"
CARD_BYTES = 1 << 22
MOST_ABOVE = 3  # as from data/en/train

_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?---\r?\n(.*?\n)---", re.DOTALL)
_KEYS_OF_THE_HUB = {
    *("configs", "dataset_info", "license", "pretty_name", "size_categories", "task_categories"),
    *("annotations_creators", "language_creators", "source_datasets"),
}


def card_places(root: str) -> dict[str, str]:
    """Give each path where a folder's card may lie, nearest first, and the way down from there."""
    folder = PurePosixPath(root)
    homes = [folder, *folder.parents[:MOST_ABOVE]]
    return {str(home / CARD): f"{folder.relative_to(home)}/".removeprefix("./") for home in homes}


class Cards:
    """`read` gives the start of the file at a path, or nothing."""

    def __init__(self, root: str, read: Callable[[str], bytes]) -> None:
        self._matters = {way: _front_matter(read(at)) for at, way in card_places(root).items()}

    @property
    def is_of_a_dataset(self) -> bool:
        """Say whether the folder's own README is a card."""
        return not _KEYS_OF_THE_HUB.isdisjoint(self._matters[""])

    def splits(self, paths: list[str]) -> dict[str, set[str]]:
        """Return the splits of each file below the folder that the nearest card puts in any."""
        for way, matter in self._matters.items():
            if "configs" in matter:
                declared = _declared_splits(matter, [way + path for path in paths])
                return {path.removeprefix(way): splits for path, splits in declared.items()}
        return {}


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
