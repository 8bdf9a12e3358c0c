"""From a recipe, its bases and `--set` to validated options, or to mistakes with their lines."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from corpus_assets.errors import RecipeError, suggest
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.options import Choices, Mistake
from corpus_assets.recipe.overrides import as_arguments, override, shown
from corpus_assets.recipe.paths import move_paths
from corpus_assets.recipe.values import as_name
from corpus_assets.recipe.written import Written
from corpus_assets.recipe.yaml_file import YamlFile

MAX_REPORTED = 5
MAX_BASES = 32
A_DICT = "a dict"

AnyRecipe = str | Path | Mapping[str, Any] | None
"""What the Python functions take: a file, a dict, or None for the default file."""


@dataclass(frozen=True)
class GivenRecipe:
    """All that it takes to load a recipe again, later and from any folder."""

    recipe: Path | dict[str, Any]
    overrides: tuple[str, ...] = ()
    folder: Path = field(default_factory=Path.cwd)

    @property
    def file(self) -> Path | None:
        return absolute(self.folder / self.recipe) if isinstance(self.recipe, Path) else None

    @property
    def variation(self) -> str:
        """What sets it apart from the file of its name, if anything does."""
        return shown(self.overrides) if self.file else A_DICT

    def command(self, name: str, data: str) -> str | None:
        """A command line for this recipe. A dict has none."""
        words = ["corpus", name, str(self.file), *as_arguments(self.overrides), "--data", data]
        return shlex.join(words) if self.file else None


@dataclass(frozen=True)
class LoadedRecipe:
    options: Recipe
    path: Path  # its lock file and frozen models are named for this, which need not exist
    files: list[Path]  # those that it was read from, the farthest base last
    base: Path  # the folder that the paths in `options` are relative to
    written: Written


class _Layer(NamedTuple):
    path: Path | None
    label: str
    written: Written


def absolute(path: str | Path) -> Path:
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def copied(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """In plain values, and safe from the caller's later edits."""
    plain: dict[str, Any] = _of_dict(recipe, Path()).plain()
    return plain


def _of_dict(recipe: Mapping[str, Any], folder: Path) -> Written:
    return Written.of(recipe, YamlFile("the dict", has_lines=False), folder)


def load_recipe(given: GivenRecipe, choices: Choices) -> LoadedRecipe:
    layers = _layers(given)
    own, *bases = layers
    names = [_take_name(layer) for layer in layers]
    merged = reduce(Written.under, (layer.written for layer in reversed(layers)))
    merged.said = own.written.said
    merged.value = {"name": names[0], **merged.value}
    for argument in given.overrides:
        override(merged, argument, own.written.folder)
    if merged.entries.get("name") is names[0] and names[0].said == _BY_DEFAULT:
        _require_own_name(own, names[0].value, dict(zip(bases, names[1:], strict=True)))
    # Files are known by their paths from here, so a variant anywhere shares its base's work.
    first = next((each for each in reversed(layers) if "sources" in each.written.entries), own)
    move_paths(merged, first.written.folder)
    try:
        options = Recipe.model_validate(merged.plain(), context=choices)
    except ValidationError as error:
        raise mistakes_in(merged, error) from None
    path = own.path or given.folder / f"{options.name}.yaml"
    if own.path and options.name != names[0].value:
        path = path.with_name(f"{path.stem}.{options.name}.yaml")
    files = [layer.path for layer in layers if layer.path]
    return LoadedRecipe(options, path, files, first.written.folder, merged)


def _read(path: Path, label: str) -> _Layer:
    file = YamlFile(label)
    if not isinstance(values := file.read(path), dict):
        raise RecipeError(
            f'{file.where(())}: A recipe is a set of keys, with "sources" and "packs" at least. '
            '"corpus init" writes one to begin from.'
        )
    return _Layer(path, label, Written.of(values, file, path.parent))


def _layers(given: GivenRecipe) -> list[_Layer]:
    """The recipe, the base that it extends, that one's base, and so on."""
    if isinstance(given.recipe, dict):
        layers = [_Layer(None, "", _of_dict(given.recipe, given.folder))]
    else:
        layers = [_read(absolute(given.folder / given.recipe), str(given.recipe))]
    while (link := layers[-1].written.entries.pop("extends", None)) and link.value is not None:
        at = f"{link.said}: extends:"
        if not isinstance(link.value, str) or not link.value.isprintable():
            raise RecipeError(f'{at} This takes the path of one recipe, as in "base.yaml".')
        named = Path(link.value).expanduser()
        path = absolute(link.folder / named)
        label = os.path.normpath(Path(layers[-1].label).parent / named)
        if not path.is_file():
            raise RecipeError(f"{at} There is no file {label}. The path is relative to the recipe.")
        for start, layer in enumerate(layers):
            if layer.path and layer.path.samefile(path):
                circle = " extends ".join([*(each.label for each in layers[start:]), label])
                raise RecipeError(f"{at} This goes in a circle: {circle}. Remove one of them.")
        if len(layers) > MAX_BASES:
            raise RecipeError(f"{at} A recipe can have {MAX_BASES} bases at most. Merge some.")
        layers.append(_read(path, label))
    return layers


_BY_DEFAULT = "the default name"


def _take_name(layer: _Layer) -> Written:
    """A name is not inherited, or a variant would take the place of its base's packs."""
    default = as_name(layer.path.stem) if layer.path else "recipe"
    return layer.written.entries.pop("name", Written(default, _BY_DEFAULT, layer.written.folder))


def _require_own_name(own: _Layer, name: str, bases: dict[_Layer, Written]) -> None:
    for base, taken in bases.items():
        if str(taken.value).lower() == name.lower():
            raise RecipeError(
                f'{own.written.said}: This variant would be called "{name}", as {base.label} is, '
                'and take the place of its packs. Give it a "name" of its own.'
            )


def mistakes_in(written: Written, error: ValidationError) -> RecipeError:
    mistakes = dict.fromkeys(_describe(detail, written) for detail in error.errors())
    return RecipeError("\n".join(list(mistakes)[:MAX_REPORTED]))


def _describe(detail: ErrorDetails, written: Written) -> str:
    place = tuple(key for key in detail["loc"] if key != "[key]")
    context = detail.get("ctx", {})
    given = detail["input"]
    if isinstance(cause := context.get("error"), ValueError):
        place += cause.at if isinstance(cause, Mistake) else ()
        message = str(cause)
    elif detail["type"] == "missing":
        message = f'"{place[-1]}" is missing. Add it.'
    elif detail["type"] == "literal_error":
        valid = re.findall(r"'([^']*)'", context["expected"])
        message = f'"{given}" is not a choice here. {suggest(given, valid)}'
    elif detail["type"] in ("dict_type", "model_type"):
        message = 'This takes keys with values, as in "{key: value}".'
    elif detail["type"] == "too_short":
        message = "This is empty. Give it at least one entry."
    elif given is None:
        message = "This has no value. Give it one, or remove it."
    elif detail["type"] == "int_type" and isinstance(given, str):
        message = f'This takes a whole number in plain digits and no quotes, not "{given[:60]}".'
    elif detail["type"] == "string_type" and not isinstance(given, list):
        message = "This takes text. Put quotes around the value."
    elif detail["type"] == "string_type":
        message = "This takes one value, not a list."
    else:
        shown = f'"{str(given)[:60]}"'
        message = f"{detail['msg'].replace('Input should', 'This should')}, not {shown}."
    found = written.nearest(place)
    if found.instead is not None:
        while written.nearest(place[:-1]) is found:
            place = place[:-1]
        key = place[-1]
        message = f'There is no "{key}" here for null to remove. {suggest(key, found.instead)}'
    path = ".".join(key for key in place if isinstance(key, str))
    return f"{found.said}: {path + ': ' if path else ''}{message}"
