"""`<recipe>.lock`, beside the recipe: what was resolved on first use, such as Hub commits."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from corpus_assets.errors import RecipeError
from corpus_assets.store.atomic import write_file

FORMAT_VERSION = 1

log = logging.getLogger(__name__)


class Lock:
    """With `upgrade`, each pin is resolved anew the first time that it is asked for.

    A variant starts from the pins of its `bases`, the nearest first, and never writes to theirs.
    """

    def __init__(self, recipe: Path, upgrade: bool = False, bases: Sequence[Path] = ()) -> None:
        self.path = recipe.with_suffix(".lock")
        self._bases = [base.with_suffix(".lock") for base in bases]
        self._upgrade = upgrade
        self._renewed: set[str] = set()
        self._resolved: dict[str, dict[str, Any]] = defaultdict(dict)

    def renew(self, section: str) -> None:
        """As `upgrade`, for one section."""
        self._renewed.add(section)

    def pinned(self, section: str, name: str, resolve: Callable[[], Any]) -> Any:
        """The JSON value pinned under a name. `resolve` gives it where there is none yet."""
        if (value := self.known(section, name)) is None:
            self.pin(section, {name: (value := resolve())})
        elif self._bases:
            self.pin(section, {name: value})
        self._resolved[section][name] = value
        return value

    def known(self, section: str, name: str) -> Any:
        """What is pinned under a name, or None."""
        return self._resolved[section].get(name) or self.section(section).get(name)

    def section(self, section: str) -> dict[str, Any]:
        """All of a section's pins. With `upgrade`, only those that were made just now."""
        is_moving = self._upgrade or section in self._renewed
        pins: dict[str, Any] = {}
        for path in () if is_moving else (*reversed(self._bases), self.path):
            pins |= _read(path).get(section, {})
        return pins | self._resolved[section]

    def pin(self, section: str, values: dict[str, Any]) -> None:
        """Pin values by name, in place of any before."""
        if not values:
            return
        self._resolved[section].update(values)
        content = _read(self.path)
        pins = content.setdefault(section, {})
        if all(pins.get(name) == value for name, value in values.items()):
            return
        pins.update(values)
        try:
            write_file(self.path, json.dumps(content, indent=2, sort_keys=True).encode() + b"\n")
        except OSError as error:
            log.warning("%s is not pinned: %s: %s.", min(values), self.path, error.strerror)


def _read(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        version = content["format_version"]
    except FileNotFoundError:
        return {"format_version": FORMAT_VERSION}
    except (ValueError, KeyError, TypeError):
        raise RecipeError(
            f"{path} is not a lock file. Restore it, or delete it to pin anew."
        ) from None
    if version != FORMAT_VERSION:
        raise RecipeError(f"{path} is from a newer release. Upgrade corpus-assets.")
    return content
