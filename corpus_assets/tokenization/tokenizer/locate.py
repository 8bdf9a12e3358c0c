"""Finds the files of a tokenizer to load: in a folder, beside a file, or on the Hub."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.packs.tokenizer import CONFIG_FILE, TOKENIZER_FILE
from corpus_assets.recipe.hub_files import HubModel
from corpus_assets.recipe.lock import Lock
from corpus_assets.store.fingerprint import hash_file

TEMPLATE_FILES = {
    "default": "chat_template.jinja",
    "tool_use": "additional_chat_templates/tool_use.jinja",
}
MODEL_CONFIGS = ("generation_config.json", "config.json")
COMPANIONS = (CONFIG_FILE, "special_tokens_map.json", *MODEL_CONFIGS, *TEMPLATE_FILES.values())


@dataclass(frozen=True)
class LocalFiles:
    paths: dict[str, Path]

    def identity(self) -> object:
        return {name: hash_file(path) for name, path in self.paths.items()}

    def fetch(self) -> dict[str, Path]:
        return self.paths


@dataclass(frozen=True)
class HubFiles:
    model: HubModel
    commit: str
    names: list[str]

    def identity(self) -> object:
        return [self.model.repository, self.commit, self.names]

    def fetch(self) -> dict[str, Path]:
        return {name: self.model.fetch(name, self.commit) for name in self.names}


def locate(given: str, base: Path, lock: Lock) -> LocalFiles | HubFiles:
    path = base / Path(given).expanduser()
    if path.exists():
        main = path / TOKENIZER_FILE if path.is_dir() else path
        if not main.is_file():
            raise DataError(f"{given} has no {TOKENIZER_FILE}. {_HOW_TO_SAVE}", "load")
        beside = {name: main.parent / name for name in COMPANIONS if (main.parent / name).is_file()}
        return LocalFiles({TOKENIZER_FILE: main, **beside})
    if given.endswith(".json") or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", given):
        raise RecipeError(f"There is no {path}. Paths are relative to the recipe.", "load")
    model = HubModel(given, "load", given)
    pin = lock.pinned("tokenizers", given, lambda: _resolve(model))
    names = [name for name in (TOKENIZER_FILE, *COMPANIONS) if name in pin["files"]]
    return HubFiles(model, pin["commit"], names)


_HOW_TO_SAVE = "AutoTokenizer.from_pretrained(...).save_pretrained(FOLDER) writes one."


def _resolve(model: HubModel) -> dict[str, Any]:
    if TOKENIZER_FILE not in (pin := model.resolve([TOKENIZER_FILE, *COMPANIONS]))["files"]:
        raise DataError(f"{model.given} has no {TOKENIZER_FILE}. {_HOW_TO_SAVE}", "load")
    return pin
