"""A recipe together with the data folder that it builds into."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from corpus_assets.cleaning.step import STEPS
from corpus_assets.errors import require_local
from corpus_assets.forgetting.marks import Marks, files_of
from corpus_assets.formats.format import FORMATS
from corpus_assets.recipe.loading import AnyRecipe, GivenRecipe, copied, load_recipe
from corpus_assets.recipe.lock import Lock
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.options import Choices
from corpus_assets.recipe.starters import DEFAULT_RECIPE, find_recipe
from corpus_assets.recipe.written import Written
from corpus_assets.sources.pieces import PIECE_BYTES, SOURCES
from corpus_assets.store.data_folder import DataFolder, open_data

CHOICES = Choices(SOURCES, STEPS, FORMATS)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Project:
    recipe: Recipe
    path: Path  # absolute; the lock file and frozen models are named for it
    file: Written  # says where each option stands
    data: DataFolder
    lock: Lock
    base: Path  # what the recipe's paths are relative to
    given: GivenRecipe
    files: list[Path]  # the recipe's and its bases'
    piece_bytes: int = PIECE_BYTES
    unattended: bool = False  # a schedule or a sensor started the build
    rebase: bool = False  # packs that append start anew

    @property
    def forget_files(self) -> list[Path]:
        """Its own list of what is forgotten, and then those of its bases."""
        return files_of([self.path, *self.files])

    @cached_property
    def forgotten(self) -> Marks:
        return Marks.read(self.forget_files)

    def reopened(self) -> "Project":
        """With the recipe and its bases, and the data folder, as they are now."""
        return _open(self.given, open_data(self.data.address), upgrade=False)


def open_project(
    recipe: AnyRecipe,
    data: str | Path = "data",
    upgrade: bool = False,
    overrides: Sequence[str] | None = None,
) -> Project:
    """Load and validate a recipe. Nothing is read or written besides."""
    require_local(recipe, '"recipe"')
    if recipe is None and not DEFAULT_RECIPE.exists():
        log.info("There is no %s here, so this is the built-in demo.", DEFAULT_RECIPE)
    found = copied(recipe) if isinstance(recipe, Mapping) else find_recipe(recipe)
    return _open(GivenRecipe(found, tuple(overrides or ())), open_data(data), upgrade)


def _open(given: GivenRecipe, data: DataFolder, upgrade: bool) -> Project:
    loaded = load_recipe(given, CHOICES)
    lock = Lock(loaded.path, upgrade, [file for file in loaded.files if file != loaded.path])
    return Project(
        loaded.options, loaded.path, loaded.written, data, lock, loaded.base, given, loaded.files
    )
