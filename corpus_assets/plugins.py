"""A package of modules as a table, so that adding a step, reader or format is one new file."""

import pkgutil
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib import import_module
from typing import TypeVar, cast

T = TypeVar("T")


class Plugins(Mapping[str, T]):
    """Maps each module's name to its `PLUGIN`, importing the module only when asked for it."""

    def __init__(self, package: str) -> None:
        self._package = package

    @cached_property
    def _names(self) -> list[str]:
        found = pkgutil.iter_modules(import_module(self._package).__path__)
        return sorted(module.name for module in found if not module.name.startswith("_"))

    def __getitem__(self, name: str) -> T:
        if name not in self:
            raise KeyError(name)
        return cast(T, import_module(f"{self._package}.{name}").PLUGIN)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
