"""`--set KEY=VALUE`: one value of a recipe, given on the command line."""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from corpus_assets.errors import RecipeError, suggest
from corpus_assets.recipe.written import Written
from corpus_assets.recipe.yaml_file import MAX_DEPTH, YamlFile
from corpus_assets.wording import visible


def as_arguments(overrides: Iterable[str]) -> list[str]:
    return [word for each in overrides for word in ("--set", each)]


def shown(overrides: Iterable[str]) -> str:
    """For messages and records. A URL is left out, since it may hold a secret."""
    safe = (f"{each.partition('=')[0]}=URL" if "://" in each else each for each in overrides)
    return visible(shlex.join(as_arguments(safe)).encode(errors="replace").decode())


def override(recipe: Written, argument: str, folder: Path) -> None:
    """The value takes the place of what was there, a mapping too. Null removes it."""
    file = YamlFile(shown([argument]), has_lines=False)
    name, has_value, text = argument.partition("=")
    *above, last = keys = name.strip().split(".")
    if not (has_value and text.strip() and all(keys)) or len(keys) > MAX_DEPTH:
        raise RecipeError(
            f'{file.label}: Write KEY=VALUE, as in "tokenizer.vocab_size=32768". The value null '
            "removes a key."
        )
    if keys[0] == "extends":
        raise RecipeError(f'{file.label}: "extends" can only stand in a file. Name another recipe.')
    new = Written.of(file.parse(text), file, folder)
    holder = recipe
    for number, key in enumerate(above):
        holder = _enter(holder, key, new, is_steps=_is_steps(keys[: number + 1]))
    if not isinstance(holder.value, list):
        holder.put(last, new)
    elif new.value is None:
        del holder.value[_position(holder, last, new)]
    elif last.isdecimal():
        holder.value[_position(holder, last, new)] = new
    else:
        _named_entry(holder, last, new).put(last, new)


def _is_steps(keys: list[str]) -> bool:
    return len(keys) == 3 and keys[0] in ("sources", "decontaminate") and keys[2] == "clean"


def _enter(holder: Written, key: str, new: Written, is_steps: bool) -> Written:
    """What `holder` has under `key`, made ready to hold keys itself."""
    inner: Written
    if isinstance(holder.value, list) and key.isdecimal():
        inner = holder.value[_position(holder, key, new)]
        if isinstance(inner.value, str):
            inner = _named_entry(holder, key, new)
    else:
        if isinstance(holder.value, list):
            holder = _named_entry(holder, key, new)
        inner = holder.value.setdefault(key, replace(new, value=None))
    if is_steps and not isinstance(inner.value, list):
        inner.value = [] if inner.value is None else [replace(inner)]
    if inner.value is None:
        inner.value, inner.said = {}, new.said
    elif not isinstance(inner.value, dict | list):
        raise RecipeError(
            f'{new.said}: "{key}" is one value ({inner.said}), with no keys in it. Set it whole.'
        )
    elif inner.said != new.said:
        inner.said = f"{new.said}, over {inner.said}"
    return inner


def _named_entry(listed: Written, key: str, new: Written) -> Written:
    """A step that is written as its name alone becomes a mapping of that name."""
    entry: Written = listed.value[_position(listed, key, new)]
    if isinstance(entry.value, str):
        entry.value = {entry.value: replace(entry, value=None)}
    return entry


def _position(listed: Written, key: str, new: Written) -> int:
    """An entry of a list goes by its number, from 0, or by its name, as a cleaning step does."""
    names = [[each.value] if isinstance(each.value, str) else each.entries for each in listed.items]
    if key.isdecimal():
        found = [number for number in range(len(names)) if str(number) == key]
    else:
        found = [number for number, own in enumerate(names) if key in own]
    if len(found) == 1:
        return found[0]
    if found:
        hint = f"Name one by its number: {' or '.join(map(str, found))}."
        raise RecipeError(f'{new.said}: "{key}" is in this list more than once. {hint}')
    hint = suggest(key, (name for own in names for name in own))
    raise RecipeError(
        f'{new.said}: This list has no entry "{key}". {hint} To add one, set the whole list.'
    )
