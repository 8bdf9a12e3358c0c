"""Finds the files of a tokenizer to load: in a folder, beside a file, or on the Hub."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.packs.tokenizer import CONFIG_FILE, TOKENIZER_FILE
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
    model: str
    commit: str
    names: list[str]

    def identity(self) -> object:
        return [self.model, self.commit, self.names]

    def fetch(self) -> dict[str, Path]:
        from huggingface_hub import hf_hub_download

        try:
            return {
                name: Path(hf_hub_download(self.model, name, revision=self.commit))
                for name in self.names
            }
        except Exception as error:  # the Hub's client passes on its HTTP library's errors
            raise _unreachable(self.model, error) from None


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
    pin = lock.pinned("tokenizers", given, lambda: _resolve(given))
    return HubFiles(
        given, pin["commit"], [n for n in (TOKENIZER_FILE, *COMPANIONS) if n in pin["files"]]
    )


_HOW_TO_SAVE = "AutoTokenizer.from_pretrained(...).save_pretrained(FOLDER) writes one."


def _resolve(model: str) -> dict[str, Any]:
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError

    try:
        info = hub.model_info(model, timeout=30)
        commit, present = info.sha, {file.rfilename for file in info.siblings or ()}
    except Exception as error:  # the Hub's client passes on its HTTP library's errors
        cached = hub.try_to_load_from_cache(model, TOKENIZER_FILE)
        refused = isinstance(error, HfHubHTTPError) and error.response.status_code < 429
        if refused or not isinstance(cached, str):
            raise _unreachable(model, error) from None
        snapshot = Path(cached).parent
        commit = snapshot.name
        present = {name for name in (TOKENIZER_FILE, *COMPANIONS) if (snapshot / name).exists()}
    if TOKENIZER_FILE not in present:
        raise DataError(f"{model} has no {TOKENIZER_FILE}. {_HOW_TO_SAVE}", "load")
    return {"commit": commit, "files": sorted(present & {TOKENIZER_FILE, *COMPANIONS})}


def _unreachable(model: str, error: Exception) -> DataError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return DataError(
            f'"{model}" is no folder beside the recipe, and the Hub does not give it out (HTTP '
            f"{status}). Check the name. For a gated or private model, ask for access on its "
            'page and run "hf auth login".',
            "load",
        )
    return DataError(
        f'The Hub could not be reached for "{model}" ({status or type(error).__name__}). '
        "Check the network, or load a local copy.",
        "load",
    )
