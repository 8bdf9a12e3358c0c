"""`hub`: a dataset on the Hugging Face Hub, at a pinned commit."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from corpus_assets.errors import RecipeError, suggest
from corpus_assets.recipe.lock import Lock
from corpus_assets.recipe.options import Mistake
from corpus_assets.recipe.values import Strings
from corpus_assets.sources.io.cards import Cards
from corpus_assets.sources.io.layouts import holds_rows, is_description, splits_of
from corpus_assets.sources.pieces import Listing, Piece, Source
from corpus_assets.sources.reader import ReadOptions
from corpus_assets.sources.remote.file import remembered
from corpus_assets.sources.remote.globs import below, root_of
from corpus_assets.sources.remote.hub.card_options import with_card
from corpus_assets.sources.remote.hub.on_hub import LOCK_SECTION, OnHub, pin_name
from corpus_assets.sources.remote.hub.repository import Config, Mirrored, Repository
from corpus_assets.sources.remote.hub.splits import Term, parse_split, sliced
from corpus_assets.sources.remote.urls import MirrorOptions
from corpus_assets.sources.rows.content import content_columns
from corpus_assets.sources.splits import SplitChoice
from corpus_assets.sources.views import InStratum, renamed

_TEXT_FILE = re.compile(r"\.te?xt(\.\w+)?$", re.IGNORECASE)


def _by_split(given: Any) -> Any:
    return given if given is None or isinstance(given, dict) else {"train": given}


class Hub(Source, ReadOptions, MirrorOptions):
    hub: str
    """A dataset's name on the Hub, as `owner/name`."""
    config: Strings = Field(default_factory=list)
    """The dataset's config, or several, from which a `limit` draws evenly."""
    split: str = "train"
    """A split's name, a slice such as `train[:10%]`, or several joined by `+`."""
    data_dir: Strings = Field(default_factory=list)
    """The folder of the repository to read, or several, from which a `limit` draws evenly."""
    data_files: Annotated[dict[str, Strings] | None, BeforeValidator(_by_split)] = None
    """The files that make the split `train`: a path, a glob or a list. Or one for each split."""
    revision: str | None = None
    """A branch, tag or commit. Its commit is pinned in the lock file on first use."""

    @field_validator("hub")
    @classmethod
    def _dataset_name(cls, name: str) -> str:
        if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name, re.ASCII) or re.search(
            r"\.\.|--", name
        ):
            inside = re.search(r"datasets/(\w[\w.-]*/\w[\w.-]*)", name)
            example = inside[1] if inside else "HuggingFaceFW/fineweb-edu"
            raise Mistake(f'Name a dataset by its owner and name alone, as in "{example}".')
        return name

    @field_validator("split")
    @classmethod
    def _valid_split(cls, split: str) -> str:
        parse_split(split)
        return split

    def pieces(self, listing: Listing) -> list[Piece]:
        mirror = self.mirror_folder(listing)
        repository = (
            Mirrored(self.hub, mirror, listing)
            if mirror
            else OnHub(self.hub, self.revision, listing)
        )
        terms = parse_split(self.split)
        pieces: list[Piece] = []
        seen: set[str] = set()  # a file that two configs or splits share is read once
        for label, config in self.strata(repository).items():
            splits = config.splits
            options = with_card(self, self.hub, config.card or {}, config.defaults or {})
            for split in dict.fromkeys(term.split for term in terms):
                if split not in splits:
                    raise self._no_split(split, splits)
                paths = [path for path in dict.fromkeys(splits[split]) if path not in seen]
                seen.update(paths)
                of_split = [term for term in terms if term.split == split]
                self._require_told(paths, options)
                found = self._of_split(repository, paths, options, of_split)
                if len(terms) > 1:
                    found = [renamed(piece, f"{split}: ") for piece in found]
                pieces += [InStratum.of(piece, label, self.has_subsets) for piece in found]
        return pieces

    def _no_split(self, split: str, splits: Collection[str]) -> RecipeError:
        if f"partial-{split}" not in splits:
            hint = suggest(split, splits)
            return RecipeError(f'{self.hub} has no split "{split}". {hint}', "split")
        return RecipeError(
            f'The Hub converted only the first 5 GB or so of the split "{split}" of {self.hub}. '
            f'To read that much, set "split: partial-{split}". To read it all, remove "revision" '
            'and name the original files in "data_files".',
            "split",
        )

    def _require_told(self, paths: list[str], options: ReadOptions) -> None:
        is_told = options.separator or options.format or options.read
        if not is_told and (path := next(filter(_TEXT_FILE.search, paths), None)):
            raise RecipeError(
                f"{self.hub} has text files, such as {path}, and nothing says what divides their "
                'documents. For a row a line, as "datasets" reads them, set separator: "\\n". For '
                'a document a file, set "format: text".',
                "hub",
            )

    def _data_files(self, repository: Repository, pattern: str) -> list[str]:
        """Return what a pattern finds, less descriptions. It may not mix splits."""
        found = repository.match(pattern, "data_files")
        if not (paths := below(pattern, found)):
            return found
        declared = Cards(root_of(pattern, found), repository.card_at).splits(paths, holds_rows)
        choice = SplitChoice(f'"{pattern}"', None, "data_files")
        data = [
            path
            for at, path in paths.items()
            if not is_description(at) and choice.takes(at, declared.get(at) or splits_of(at))
        ]
        return data or found

    @property
    def has_subsets(self) -> bool:
        """Whether a row's stratum is given to it as the column `subset`."""
        return False

    def strata(self, repository: Repository) -> dict[str, Config]:
        strata = {}
        for config in self.config or [""]:
            for folder in self.data_dir or [""]:
                label = "/".join(filter(None, (config, folder)))
                if self.data_files is None:
                    strata[label] = repository.config(config or None, folder or None)
                    continue
                splits = {
                    split: [
                        path
                        for pattern in patterns
                        for path in self._data_files(
                            repository, f"{folder.strip('/')}/{pattern}".lstrip("/")
                        )
                    ]
                    for split, patterns in self.data_files.items()
                }
                strata[label] = Config(splits)
        return strata

    def of_files(
        self, repository: Repository, paths: Sequence[str], options: ReadOptions
    ) -> list[Piece]:
        return repository.pieces(paths, options)

    def _of_split(
        self, repository: Repository, paths: list[str], options: ReadOptions, terms: list[Term]
    ) -> list[Piece]:
        if any(term.is_whole for term in terms):
            return self.of_files(repository, paths, options)

        def in_order() -> Iterator[Piece]:
            for path in paths:
                for piece in self.of_files(repository, [path], options):
                    yield from (renamed(cut, f"{path}: ") for cut in piece.cut())

        def count(piece: Piece) -> int:
            def read() -> int:
                batches = piece.rows(list(content_columns(self))[:1])
                return sum(len(rows.records) + len(rows.rejects) for rows in batches)

            if piece.count is not None:
                return piece.count
            return int(remembered(repository.listing.remote, ["rows", piece.identity()], read))

        return list(sliced(in_order(), terms, count))

    def describe(self) -> str:
        within = ", ".join([*self.config, *self.data_dir, self.split])
        return f"the Hub dataset {self.hub} ({within})"

    def provenance(self, lock: Lock) -> dict[str, str]:
        pin = (
            {} if self.mirror else lock.known(LOCK_SECTION, pin_name(self.hub, self.revision)) or {}
        )
        known = {"dataset": self.hub, "revision": pin.get("commit"), "license": pin.get("license")}
        return {key: value for key, value in known.items() if value} | super().provenance(lock)

    def portable(self) -> dict[str, object]:
        return self.portable_mirror()
