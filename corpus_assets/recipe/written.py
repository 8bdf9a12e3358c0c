"""A recipe's values, each with where it was written: in a file, a dict or a `--set` argument."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from corpus_assets.errors import RecipeError
from corpus_assets.recipe.options import Place
from corpus_assets.recipe.yaml_file import MAX_DEPTH, YamlFile


@dataclass(eq=False)
class Written:
    value: Any  # a dict or a list of `Written`, or a plain value
    said: str  # as messages name it: "base.yaml, line 3"
    folder: Path  # what a path in it is relative to
    instead: list[str] | None = None  # for a null with nothing to remove: the keys

    @classmethod
    def of(cls, value: Any, file: YamlFile, folder: Path, place: Place = ()) -> "Written":
        if len(place) > MAX_DEPTH:
            raise RecipeError(f"{file.label}: It nests deeper than {MAX_DEPTH} levels.")
        if isinstance(value, Mapping):
            if odd := [key for key in value if not isinstance(key, str)]:
                raise RecipeError(f"{file.label}: The key {odd[0]!r} must be a string.")
            value = {k: cls.of(each, file, folder, (*place, k)) for k, each in value.items()}
        elif isinstance(value, list | tuple):
            value = [cls.of(each, file, folder, (*place, i)) for i, each in enumerate(value)]
        elif isinstance(value, os.PathLike):
            value = os.fspath(value)
        return cls(value, file.where(place), folder)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: each.plain() for key, each in self.value.items()}
        if isinstance(self.value, list):
            return [each.plain() for each in self.value]
        return self.value

    @property
    def entries(self) -> dict[str, "Written"]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> list["Written"]:
        """A value alone stands for a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def nearest(self, place: Place) -> "Written":
        """The value at `place`, or the nearest thing that holds it."""
        found = self
        for key in place:
            if isinstance(key, str):
                found = found.entries.get(key, found)
            elif key < len(found.items):
                found = found.items[key]
        return found

    def where(self, place: Place) -> str:
        return self.nearest(place).said

    def under(self, over: "Written") -> "Written":
        """Mappings merge, lists and values replace, and null removes a key."""
        if not (isinstance(self.value, dict) and isinstance(over.value, dict)):
            return over
        merged = replace(over, value=dict(self.value), said=f"{over.said}, over {self.said}")
        for key, each in over.value.items():
            merged.put(key, self.value[key].under(each) if key in self.value else each)
        return merged

    def put(self, key: str, new: "Written") -> None:
        """A null with nothing to remove stays: it may turn off a default, or be a misspelling."""
        if new.value is not None:
            self.value[key] = new
        elif self.entries.get(key, new).value is not None:
            del self.value[key]
        else:
            self.value[key] = replace(new, instead=[each for each in self.value if each != key])
