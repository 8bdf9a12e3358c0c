"""Turns JSON into dataclasses, and names the first field that does not fit its annotation."""

from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

_NAMES = {dict: "an object", list: "a list", str: "a text", int: "a count", float: "a number"}


class Misfit(ValueError):
    """Its message begins with the path of the field."""


def typed(kind: Any, value: Any, path: str = "") -> Any:
    """Convert `value` to `kind`. Keys that a dataclass lacks are passed over."""
    origin, inner = get_origin(kind), get_args(kind)
    if kind is Any or (value is None and NoneType in inner):
        return value
    if origin is UnionType:
        return typed(inner[0], value, path)
    if origin is Literal:
        if value not in inner:
            raise Misfit(f"{path}: it should be one of {', '.join(map(str, inner))}")
        return value
    wanted = dict if is_dataclass(kind) else origin or kind
    is_number = wanted is float and type(value) is int
    if not (type(value) is wanted or is_number) or (wanted is int and value < 0):
        raise Misfit(f"{path}: it should be {_NAMES[wanted]}")
    within = f"{path}." if path else ""
    if origin is list:
        return [typed(inner[0], each, f"{within}{n}") for n, each in enumerate(value)]
    if origin is dict:
        return {key: typed(inner[1], each, within + key) for key, each in value.items()}
    if not isinstance(kind, type) or not is_dataclass(kind):
        return value
    given = {}
    for name, hint, is_required in _fields(kind):
        if name in value:
            given[name] = typed(hint, value[name], within + name)
        elif is_required:
            raise Misfit(f"{within}{name}: it is missing")
    return kind(**given)


@cache
def _fields(kind: Any) -> list[tuple[str, Any, bool]]:
    hints = get_type_hints(kind)
    return [
        (each.name, hints[each.name], each.default is each.default_factory is MISSING)
        for each in fields(kind)
    ]
