"""`<recipe>.lock`, beside the recipe: what was resolved on first use, such as Hub commits."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from corpus_assets.errors import RecipeError
from corpus_assets.store.atomic import write_file

FORMAT_VERSION = 1

log = logging.getLogger(__name__)


class Lock:
    """With `upgrade`, each pin is resolved anew the first time that it is asked for."""

    def __init__(self, recipe: Path, upgrade: bool = False) -> None:
        self.path = recipe.with_suffix(".lock")
        self._upgrade = upgrade
        self._resolved: dict[tuple[str, str], Any] = {}

    def pinned(self, section: str, name: str, resolve: Callable[[], Any]) -> Any:
        """The JSON value pinned under a name. `resolve` gives it where there is none yet."""
        if (section, name) not in self._resolved:
            value = None if self._upgrade else self._read().get(section, {}).get(name)
            if value is None:
                value = resolve()
                self._write(section, name, value)
            self._resolved[section, name] = value
        return self._resolved[section, name]

    def _read(self) -> dict[str, Any]:
        try:
            content: dict[str, Any] = json.loads(self.path.read_bytes())
            version = content["format_version"]
        except FileNotFoundError:
            return {"format_version": FORMAT_VERSION}
        except (ValueError, KeyError, TypeError):
            raise RecipeError(
                f"{self.path} is not a lock file. Restore it, or delete it to pin anew."
            ) from None
        if version != FORMAT_VERSION:
            raise RecipeError(f"{self.path} is from a newer release. Upgrade corpus-assets.")
        return content

    def _write(self, section: str, name: str, value: Any) -> None:
        content = self._read()
        content.setdefault(section, {})[name] = value
        try:
            write_file(self.path, json.dumps(content, indent=2, sort_keys=True).encode() + b"\n")
        except OSError as error:
            log.warning("%s is not pinned: %s: %s.", name, self.path, error.strerror)
