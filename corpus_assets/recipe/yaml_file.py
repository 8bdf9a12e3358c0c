"""Reads YAML into plain values, noting the line of each.

Only `true`, `false`, `null` and decimal numbers are anything but text, so `no` stays a language
code and `2024-01-01` a folder. Aliases are expanded within a budget, which defuses alias bombs.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from corpus_assets.errors import RecipeError
from corpus_assets.recipe.options import Place

MAX_VALUES = 100_000
MAX_DEPTH = 32


@dataclass
class YamlFile:
    label: str  # how messages name the file
    lines: dict[Place, int] = field(default_factory=dict)
    has_lines: bool = True  # a dict has none, nor has an argument

    def where(self, place: Place) -> str:
        """The file and the line of `place`, or of the nearest thing that holds it."""
        found: Place = ()
        for key in place:
            if (*found, key) in self.lines:
                found = (*found, key)
        return self._at(self.lines.get(found, 1))

    def _at(self, line: int) -> str:
        return f"{self.label}, line {line}" if self.has_lines else self.label

    def read(self, path: Path) -> Any:
        try:
            with path.open("rb") as file:
                return self.parse(file)
        except FileNotFoundError:
            raise RecipeError(
                f'There is no recipe at {self.label}. "corpus init" writes one to begin from.'
            ) from None
        except OSError as error:
            raise RecipeError(f"{self.label} cannot be read: {error.strerror}.") from None

    def parse(self, text: str | BinaryIO) -> Any:
        try:
            root = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            raise self._error(
                mark.line if mark else 0,
                f"This is not valid YAML: {error.problem}. Indent with spaces, and put quotes "
                'around a value that starts with "*" or "{", or that holds ": ".',
            ) from None
        except yaml.YAMLError:
            raise RecipeError(f"{self.label} is not UTF-8 text. Save it as UTF-8.") from None
        except RecursionError:
            raise self._error(0, f"It nests deeper than {MAX_DEPTH} levels.") from None
        self._budget = MAX_VALUES
        return None if root is None else self._value(root, (), 0)

    def _error(self, line: int, message: str) -> RecipeError:
        return RecipeError(f"{self._at(line + 1)}: {message}")

    def _value(self, node: yaml.Node, place: Place, depth: int) -> Any:
        self._budget -= 1
        line = node.start_mark.line
        if self._budget < 0 or depth > MAX_DEPTH:
            raise self._error(
                line,
                f"With its aliases expanded, the recipe has over {MAX_VALUES:,} values or nests "
                f"deeper than {MAX_DEPTH} levels. Use fewer aliases.",
            )
        if not re.fullmatch(r"tag:yaml.org,2002:[a-z]+", node.tag):
            raise self._error(line, f'A recipe takes no tags. Remove "{node.tag}", or quote it.')
        self.lines.setdefault(place, line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*place, i), depth + 1) for i, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        return node.value if node.style else _plain_scalar(node.value)

    def _mapping(self, node: yaml.MappingNode, place: Place, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = key_node.value, key_node.start_mark.line
            if not isinstance(key, str):
                raise self._error(line, "A key must be a plain name. Put quotes around it.")
            if key == "<<":
                listed = isinstance(value_node, yaml.SequenceNode)
                for base in value_node.value if listed else [value_node]:
                    if not isinstance(inherited := self._value(base, place, depth), dict):
                        raise self._error(line, 'Only keys with values can be merged by "<<".')
                    merged = inherited | merged
                continue
            if key in own:
                first = self.lines[(*place, key)]
                raise self._error(line, f'"{key}" is given twice, first on line {first}. Keep one.')
            self.lines[(*place, key)] = line + 1
            own[key] = self._value(value_node, (*place, key), depth)
        return merged | own


def _plain_scalar(text: str) -> Any:
    if text.lower() in ("", "~", "null"):
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,30})", text):
        return int(text)
    if re.fullmatch(r"-?(0|[1-9][0-9]*)\.[0-9]+", text):
        return float(text)
    return text
