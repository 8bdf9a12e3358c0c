"""Finds a model's file: on this machine, or on the Hub."""

from dataclasses import dataclass
from pathlib import Path

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.recipe.hub_files import HubModel
from corpus_assets.recipe.lock import Lock
from corpus_assets.recipe.sections.scorers import HUB_FILE
from corpus_assets.recipe.user_files import WatchedFile
from corpus_assets.store.fingerprint import fingerprint, hash_file
from corpus_assets.store.stat_cache import StatCache

LOCK_SECTION = "scorers"


@dataclass(frozen=True)
class LocalModel:
    file: WatchedFile

    @property
    def name(self) -> str:
        return self.file.name

    def identity(self) -> object:
        return self.file.digest

    def fetch(self) -> Path:
        self.require_unchanged()
        return self.file.path

    def require_unchanged(self) -> None:
        if self.file.has_changed():
            message = f"{self.name} has changed during the build. Build again once it is written."
            raise DataError(message, "fasttext")


@dataclass(frozen=True)
class HubFile:
    model: HubModel
    file: str
    commit: str

    @property
    def name(self) -> str:
        return self.model.given

    def identity(self) -> object:
        return [self.model.repository, self.file, self.commit]

    def fetch(self) -> Path:
        return self.model.fetch(self.file, self.commit)

    def require_unchanged(self) -> None:
        """A commit's files never change."""


def locate(given: str, base: Path, lock: Lock, cache: Path) -> LocalModel | HubFile:
    if address := HUB_FILE.fullmatch(given):
        repository, revision, file = address.groups()
        model = HubModel(given, "fasttext", repository)
        pin = lock.pinned(LOCK_SECTION, given, lambda: _resolve(model, revision, file))
        return HubFile(model, file, pin["commit"])
    path = base / Path(given).expanduser()
    stamps = StatCache(cache / f"{fingerprint('model', ascii(str(path)))}.json")
    try:
        stamp, digest = stamps.get(path, hash_file, "model")
    except OSError as error:
        raise RecipeError(
            f"{path} cannot be read: {error.strerror}. Name a model's file, relative to the "
            "recipe, or hf://owner/name/file.",
            "fasttext",
        ) from None
    stamps.save()
    return LocalModel(WatchedFile(given, path, digest, stamp or ""))


def _resolve(model: HubModel, revision: str | None, file: str) -> dict[str, str]:
    if not (found := model.resolve([file], revision))["files"]:
        raise DataError(f"{model.repository} has no file {file}. Check its name.", "fasttext")
    return {"commit": found["commit"]}
