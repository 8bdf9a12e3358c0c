"""`catalog`: a built-in source. It is a `hub` source whose options are filled in from its entry."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, Self

from pydantic import Field, model_validator

from corpus_assets.errors import DataError, RecipeError, suggest
from corpus_assets.recipe.lock import Lock
from corpus_assets.recipe.options import Mistake, require_known
from corpus_assets.recipe.values import Strings
from corpus_assets.sources.catalog import Entry, entries
from corpus_assets.sources.catalog.runs import RunRule, runs_of
from corpus_assets.sources.kinds.hub import Hub
from corpus_assets.sources.pieces import Piece
from corpus_assets.sources.reader import ReadOptions
from corpus_assets.sources.remote.hub.repository import Config, Repository

# Setting the first of these sets aside what an entry says of the others.
_DISPLACES = {
    "text": ("messages", "speakers", "chat_template"),
    "messages": ("text",),
    **dict.fromkeys(("prompt", "chosen"), ("text", "messages", "speakers")),
    "data_files": ("config",),
    "data_dir": ("config",),
}
_SPELLINGS = {"cpp": "cplusplus", "jupyternotebook": "jupyter", "golang": "go"}


def language_of(name: str) -> str:
    """One spelling for `C#`, `c-sharp` and `csharp`."""
    plain = re.sub(r"[\s_-]", "", name.lower().replace("#", "sharp").replace("++", "plusplus"))
    return _SPELLINGS.get(plain, plain)


class Catalog(Hub):
    catalog: str
    """The name of a built-in source. Any other key replaces the entry's, except `clean`, which is
    added after the entry's own steps."""
    hub: str = ""
    """The dataset, where it is not the entry's own: a copy in the same layout."""
    languages: Strings = Field(default_factory=list)
    """For `starcoderdata` and `atlas_code`: the languages to read. By default all."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        require_known("built-in source", name := given.get("catalog"), entries(), "catalog")
        displaced = {
            key for option, keys in _DISPLACES.items() if given.get(option) for key in keys
        }
        own = {k: v for k, v in entries()[str(name)].source.items() if k not in displaced}
        added = given.get("clean") or []
        added = [added] if isinstance(added, str) else added
        steps = [*own.get("clean", ()), *added] if isinstance(added, list) else added
        return own | given | {"clean": steps}

    @model_validator(mode="after")
    def _has_such_languages(self) -> Self:
        if self.languages and not self.entry.languages:
            able = " and ".join(name for name, entry in entries().items() if entry.languages)
            raise Mistake(f'Only {able} take "languages". Remove it.', "languages")
        for number, language in enumerate(self.languages if self.entry.known_languages else ()):
            known = self.entry.known_languages
            require_known("language", language_of(language), known, "languages", number)
        return self

    @property
    def entry(self) -> Entry:
        return entries()[self.catalog]

    @property
    def has_subsets(self) -> bool:
        return bool(self.entry.languages or self.entry.genres)

    def strata(self, repository: Repository) -> dict[str, Config]:
        if self.entry.languages and not (self.data_dir or self.data_files):
            return self._by_language(repository)
        strata = super().strata(repository)
        if not self.entry.genres or self.data_dir:
            return strata
        by_genre: dict[str, Config] = {}
        config = next(iter(strata.values()))
        for split, paths in config.splits.items():
            for path in paths:
                # The longest, since "textbook" holds "book".
                named = [g for g in self.entry.genres if g in PurePosixPath(path).name.lower()]
                if genre := max(named, key=len, default=None):
                    own = by_genre.setdefault(genre, config._replace(splits={}))
                    own.splits.setdefault(split, []).append(path)
        if not by_genre:
            raise DataError(
                f"No file of {self.hub} is named for one of: {', '.join(self.entry.genres)}."
            )
        return by_genre

    def _by_language(self, repository: Repository) -> dict[str, Config]:
        found: dict[str, list[str]] = {}
        for path in repository.paths():
            folder, _, name = path.rpartition("/")
            is_code = folder and not folder.startswith(tuple(self.entry.not_languages))
            if self.entry.languages == "files" and ".jsonl" in name.lower():
                found.setdefault(language_of(name[: name.lower().index(".jsonl")]), []).append(path)
            elif self.entry.languages == "folders" and is_code and name.endswith(".parquet"):
                found.setdefault(language_of(folder.partition("/")[0]), []).append(path)
        for language in self.languages:
            if language_of(language) not in found:
                hint = suggest(language, found)
                raise RecipeError(f'{self.hub} has no files for "{language}". {hint}', "languages")
        wanted = map(language_of, self.languages) if self.languages else found
        return {language: Config({"train": found[language]}) for language in wanted}

    def of_files(
        self, repository: Repository, paths: Sequence[str], options: ReadOptions
    ) -> list[Piece]:
        if not (lengths := self.entry.runs):
            return super().of_files(repository, paths, options)
        own = self.entry.source
        rule = RunRule(own["text"], own["group"], lengths[0], lengths[1], repository.listing.seed)
        pieces = []
        for path in paths:
            cuts = [cut for piece in repository.pieces([path], options) for cut in piece.cut()]
            pieces += runs_of(cuts, rule, f"{path}: " if len(paths) > 1 else "")
        return pieces

    def describe(self) -> str:
        return f"the built-in source {self.catalog}, from {self.hub}"

    def provenance(self, lock: Lock) -> dict[str, str]:
        known = super().provenance(lock)
        if self.entry.license and self.hub == self.entry.source["hub"]:
            known.setdefault("license", self.entry.license)
        return known

    def portable(self) -> dict[str, object]:
        """So that the copy reads back the same: the entry's steps are not added twice, and an
        option of the entry's that the recipe turned off stays off."""
        written = self.model_dump(mode="json", exclude_defaults=True)
        own = self.entry.source
        off = {key: getattr(self, key) for key in own if key not in written}
        steps = written.get("clean", [])[len(own.get("clean", ())) :]
        return super().portable() | off | ({"clean": steps} if "clean" in written else {})
