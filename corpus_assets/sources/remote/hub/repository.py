"""A dataset's repository, on the Hub or in a local folder, and which of its files are wanted.

`datasets` resolves configs and splits against a folder of empty stand-ins for the files, since over
the network it can take a failed request for a missing file, or fall back to a stale cache. So no
code of the dataset's is ever run.
"""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from corpus_assets.errors import DataError, RecipeError, suggest
from corpus_assets.sources.io.cards import CARD
from corpus_assets.sources.io.tables import logs_above, require_no_table
from corpus_assets.sources.local.pieces import list_pieces
from corpus_assets.sources.pieces import Listing, Piece
from corpus_assets.sources.reader import ReadOptions
from corpus_assets.sources.remote.file import remembered
from corpus_assets.sources.remote.globs import fixed_part, matching
from corpus_assets.sources.remote.hub import converted
from corpus_assets.sources.rows.cells import from_json, to_json

CARDS = (CARD, ".huggingface.yaml")  # where a dataset declares its configs

# Older uploads have this. `datasets` parses it, but it has no say in which files are read.
_STAND_INS = {"dataset_infos.json": b"{}"}


class Config(NamedTuple):
    splits: dict[str, list[str]]  # each one's files
    card: dict[str, Any] | None = None  # the reader options that the card sets for it
    defaults: dict[str, Any] | None = None  # their values where a card is silent


class Repository(ABC):
    revision: str | None = None

    def __init__(self, name: str, listing: Listing) -> None:
        self.name, self.listing = name, listing

    @abstractmethod
    def paths(self, folder: str = "") -> Collection[str]:
        """Every file at or below a folder."""

    @abstractmethod
    def content(self, path: str) -> bytes: ...

    @abstractmethod
    def identity(self) -> object:
        """JSON that changes whenever the paths or the cards do."""

    @abstractmethod
    def pieces(self, paths: Sequence[str], options: ReadOptions) -> list[Piece]:
        """Of files that `paths` has listed. Those of one file are in its order."""

    def card_at(self, path: str) -> bytes:
        """The dataset's card, if that is its path."""
        return self.content(path) if path == CARD and path in self.paths() else b""

    def match(self, pattern: str, option: str | None) -> list[str]:
        folder = fixed_part(pattern.removeprefix("./")).rpartition("/")[0]
        present = self.paths(folder)
        if pattern in present:
            return [pattern]
        if found := matching(pattern, present):
            require_no_table(
                found, (p for log in logs_above(folder, found) for p in self.paths(log))
            )
            return found
        shown = [path for path in present or self.paths() if not path.startswith(".")]
        listed = ", ".join(shown[:8]) + (", …" if shown[8:] else "")
        raise DataError(f'"{pattern}" matches no file of {self.name}. It has: {listed}.', option)

    def config(self, name: str | None, data_dir: str | None) -> Config:
        """As `datasets` resolves it, or in the Hub's Parquet copy as the folders say."""
        paths = self.paths()
        is_copy = self.revision == converted.REVISION
        may_be_copy = is_copy or not any(card in paths for card in CARDS)
        configs = converted.converted_configs(paths, is_copy) if may_be_copy else {}
        if configs and not data_dir and (is_copy or name in configs):
            if name is None and len(configs) == 1:
                (name,) = configs
            _require_config(self.name, name, configs, has_default="default" in configs)
            return Config(configs[name or "default"])
        about = ["files of a config", self.identity(), name, data_dir]
        found = remembered(
            self.listing.remote, about, lambda: list(self._resolve(paths, name, data_dir))
        )
        require_no_table([path for files in found[0].values() for path in files], paths)
        if len(configs) > 1 and not data_dir:  # such as a mirror of the copy, or one of its commits
            _require_config(self.name, None, configs, has_default=False)
        return Config(*found)

    def _resolve(self, paths: Collection[str], config: str | None, data_dir: str | None) -> Config:
        if (script := f"{self.name.rpartition('/')[2]}.py") in paths:
            raise DataError(
                f"{self.name} is read by a script, {script}, which is never run. Name its files in "
                '"data_files", or try "revision: refs/convert/parquet".',
                "hub",
            )
        if data_dir and not any(path.startswith(f"{data_dir.strip('/')}/") for path in paths):
            folders = {path.rpartition("/")[0] for path in paths} - {""}
            hint = suggest(data_dir, sorted(folders)[:200])
            raise RecipeError(f'{self.name} has no folder "{data_dir}". {hint}', "data_dir")
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch).resolve() / "stand-ins"
            root.mkdir()
            for path in paths:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                content = self.content(path) if path in CARDS else _STAND_INS.get(path, b"")
                (root / path).write_bytes(content)
            found = _ask_datasets(self.name, root, config, data_dir)
        if stray := {path for files in found.splits.values() for path in files} - set(paths):
            raise DataError(
                f"The card of {self.name} names a file outside its repository, "
                f'{PurePosixPath(min(stray)).name}. Name the files to read in "data_files".',
                "hub",
            )
        return found


def _listed(names: Collection[str]) -> str:
    return ", ".join(list(names)[:30]) + (", …" if len(names) > 30 else "")


def _require_config(
    dataset: str, config: str | None, names: Collection[str], has_default: bool
) -> None:
    if config is not None and config not in names:
        raise RecipeError(f'{dataset} has no config "{config}". {suggest(config, names)}', "config")
    if not (config or has_default) and len(names) > 1:
        raise RecipeError(
            f'{dataset} has several configs. Set "config" to one of: {_listed(names)}.', "hub"
        )


def _ask_datasets(name: str, root: Path, config: str | None, data_dir: str | None) -> Config:
    import datasets

    bars_were_off = datasets.are_progress_bars_disabled()
    datasets.disable_progress_bars()
    try:
        module = datasets.load.dataset_module_factory(str(root), data_dir=data_dir)
        declared = module.builder_configs_parameters
        names = [each.name for each in declared.builder_configs]
        _require_config(name, config, names, bool(data_dir or declared.default_config_name))
        builder = datasets.load_dataset_builder(
            str(root), config, data_dir=data_dir, cache_dir=str(root.with_name("cache"))
        )
        splits = {
            str(split): [Path(os.path.relpath(path, root)).as_posix() for path in files]
            for split, files in builder.config.data_files.items()
        }
        # `datasets` too passes over an option that its reader of these files does not have.
        kind, written = type(builder.config), declared.metadata_configs.get(builder.config.name, {})
        card = {key: value for key, value in written.items() if hasattr(kind, key)}
        card, defaults = _as_json(card), _as_json({key: getattr(kind, key) for key in card})
        return Config(splits, card, defaults)
    except RecipeError:
        raise
    except Exception as error:  # a card may be wrong in any way
        cause = str(error).replace(str(root), name).partition("\n")[0][:300].rstrip(".")
        raise DataError(
            f"The files of {name} could not be told from its card and layout: {cause}. "
            'Name them in "data_files".',
            "hub",
        ) from None
    finally:
        if not bars_were_off:
            datasets.enable_progress_bars()


def _as_json(options: dict[str, Any]) -> dict[str, Any]:
    return dict(from_json(to_json(options)))


class Mirrored(Repository):
    """The folder holds the repository's files: itself, or under `owner/name` or `name`."""

    def __init__(self, name: str, mirror: Path, listing: Listing) -> None:
        super().__init__(name, listing)
        places = (mirror / name, mirror / name.rpartition("/")[2], mirror)
        self._root = next((place for place in places if place.is_dir()), mirror)
        if not self._root.is_dir():
            raise DataError(
                f"There is no folder {mirror}. Paths are relative to the recipe.", "mirror"
            )
        found = (
            Path(folder, file)
            for folder, _, files in os.walk(self._root, followlinks=True)
            for file in files
        )
        own = (path for path in found if not listing.is_output(path))
        names = (path.relative_to(self._root).as_posix() for path in own)
        self._paths = sorted(name for name in names if not name.startswith((".git/", ".cache/")))
        # A folder of other datasets' copies must not pass for one dataset with many folders.
        cards = [
            path
            for path in self._paths
            if path.rpartition("/")[2] in ("README.md", ".gitattributes")
        ]
        if self._root == mirror and cards and all("/" in path for path in cards):
            raise DataError(
                f"The mirror has other datasets, but no copy of {name}. Put it in {mirror / name}.",
                "mirror",
            )

    def identity(self) -> object:
        cards = [
            self.content(path).decode(errors="replace") for path in CARDS if path in self._paths
        ]
        return [self._paths, cards]

    def paths(self, folder: str = "") -> list[str]:
        return [path for path in self._paths if path.startswith(f"{folder}/".lstrip("/"))]

    def content(self, path: str) -> bytes:
        return (self._root / path).read_bytes()

    def pieces(self, paths: Sequence[str], options: ReadOptions) -> list[Piece]:
        return list_pieces({path: self._root / path for path in paths}, options, self.listing)
