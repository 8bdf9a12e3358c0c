"""`files`: data files, cut into pieces."""

import re
import time
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from corpus_assets.errors import DataError
from corpus_assets.recipe.values import Strings
from corpus_assets.sources.file_pieces import list_pieces
from corpus_assets.sources.paths import find_files, without_root
from corpus_assets.sources.pieces import Listing, Piece, Source
from corpus_assets.sources.reader import ReadOptions

_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def _parse_duration(value: object) -> float:
    match = re.fullmatch(r"(\d+\.?\d*)\s*([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in _SECONDS:
        raise ValueError(f'"{value}" is not a time such as 30s, 10m, 2h or 1d.')
    return float(match[1]) * _SECONDS[match[2]]


class Files(Source, ReadOptions):
    files: Strings = Field(min_length=1)
    """A file, a folder, a glob, or a list of them; relative to the recipe."""
    exclude: Strings = Field(default_factory=list)
    """Files to leave out, written as in .gitignore."""
    settle: Annotated[float, BeforeValidator(_parse_duration)] | None = None
    """Leaves out files modified within this time, such as `10m`: they may still be written to."""

    def pieces(self, listing: Listing) -> list[Piece]:
        files = find_files(self.files, listing, self.exclude)
        return list_pieces(self._settled(files), self, listing)

    def _settled(self, files: dict[str, Path]) -> dict[str, Path]:
        if not self.settle:
            return files
        latest = time.time() - self.settle
        settled = {name: path for name, path in files.items() if path.stat().st_mtime <= latest}
        if files and not settled:
            raise DataError(
                f"Every file of this source was modified in the last {self.settle:g} seconds. "
                'Build again later, or shorten "settle".',
                "settle",
            )
        return settled

    def describe(self) -> str:
        return f"the files {', '.join(self.files)}"

    def portable(self) -> dict[str, object]:
        paths = {"files": self.files, "exclude": self.exclude}
        return {key: list(map(without_root, given)) for key, given in paths.items() if given}


PLUGIN = Files
