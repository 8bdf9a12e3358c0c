"""Keeps a dataset's held-out splits apart from its training data.

Files are judged as they are listed. What an archive holds is known only once it is read, so its
members are reported as sightings, and judged together with the files beside it.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Literal, NamedTuple

from corpus_assets.errors import DataError
from corpus_assets.wording import listed

ALL_SPLITS = "all"
NO_SPLIT = ("file.no_split", "it is in none of the splits")

Extent = Literal["all", "start", "sample"]
"""How much of a source was read: all, only as much as is used, or some of what will be read."""

_KEYWORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "dev", "val"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


def named_for(path: str) -> set[str]:
    """Return the split that is the whole name of the file, or of a folder above it."""
    *folders, name = path.lower().split("/")
    wholes = (*folders, name.partition(".")[0])
    return next(({_KEYWORDS[whole]} for whole in wholes if whole in _KEYWORDS), set())


def named_in(name: str) -> set[str]:
    return {_KEYWORDS[word] for word in re.split(r"[-._ 0-9=]+", name) if word in _KEYWORDS}


def loosely_named_in(name: str) -> set[str]:
    """Also in capitals and before brackets, as in "drugsTest_raw (1).csv"."""
    return named_in(" ".join(re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower())


class Sighting(NamedTuple):
    """The first member of an archive that is of some split."""

    member: str
    splits: list[str]
    archive: str = ""  # the outermost


class SplitChoice:
    """Judges the files of one folder, glob or archive by the option `split`."""

    def __init__(self, place: str, split: str | None, option: str = "files") -> None:
        self._place, self._split, self._option = place, split, option
        self._wanted = set(map(str.strip, split.split("+"))) - {ALL_SPLITS} if split else set()
        self._found: set[str] = set()
        self._examples: dict[bool, str] = {}  # a file of training data, and one that is held out
        self.files: set[str] = set()  # those that are read, as origins name them
        self.whole: set[str] = set()  # the archives among them that a card puts in the split

    def rename(self, names: Mapping[str, str]) -> None:
        self.files, self.whole = ({names[n] for n in each} for each in (self.files, self.whole))

    def takes(self, path: str, splits: Collection[str]) -> bool:
        self._found.update(splits)
        if self._split is not None:
            return self._split == ALL_SPLITS or not self._wanted.isdisjoint(splits)
        if splits and (roles := named_in("-".join(splits))):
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
        if missing := self._wanted - self._found:
            raise DataError(
                f'{self._place} has no split "{min(missing)}". It has: '
                f'{", ".join(sorted(self._found)) or "none"}. Correct "split", or remove it and '
                "list the files one by one.",
                "split",
            )


def judge_sightings(
    choices: Sequence[SplitChoice], sightings: Iterable[Sighting], split: str | None, extent: Extent
) -> None:
    """Go on with each choice through the members of its archives. Named ones are judged too."""
    choices, seen = deepcopy(list(choices)), sorted(sightings)
    named = {each.archive for each in seen}.difference(*(choice.files for choice in choices))
    groups = [[archive] for archive in sorted(named)]
    if split:  # one that is named for a split is taken as meant
        groups = [[each for each in sorted(named) if not named_in(each.rpartition("/")[2])]]
    for group in groups:
        choices.append(SplitChoice(listed(group), split))
        choices[-1].files = set(group)
    for choice in choices:
        for member, splits, archive in seen:
            if archive in choice.files:
                choice.takes(member, splits)
        if extent == "all" and choice.files:
            choice.require_found()
    for member, splits, _ in seen if extent == "start" and not split else ():
        if "train" not in splits:
            raise DataError(
                f"{member} is of the split {splits[0]}, and training data may lie in what is not "
                'yet read. Set "split" to the one that you want, or to "all".',
                "files",
            )
