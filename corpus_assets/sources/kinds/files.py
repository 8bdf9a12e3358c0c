"""`files`: data files, cut into pieces."""

from pydantic import Field, field_validator

from corpus_assets.recipe.options import require_known
from corpus_assets.recipe.values import Strings
from corpus_assets.sources.file_pieces import list_pieces
from corpus_assets.sources.paths import find_files, without_root
from corpus_assets.sources.pieces import Listing, Piece, Source
from corpus_assets.sources.reader import READERS


class Files(Source):
    files: Strings = Field(min_length=1)
    """A file, a folder, a glob, or a list of them; relative to the recipe."""
    format: str | None = None
    """The files' format. By default it is told from each file's bytes and name."""
    separator: str | None = Field(default=None, min_length=1)
    """For plain text: what divides documents. By default a file is one document."""

    @field_validator("format")
    @classmethod
    def _known_format(cls, name: str | None) -> str | None:
        if name is not None:
            require_known("format", name, READERS)
        return name

    def pieces(self, listing: Listing) -> list[Piece]:
        return list_pieces(find_files(self.files, listing), self.format, self.separator, listing)

    def describe(self) -> str:
        return f"the files {', '.join(self.files)}"

    def portable(self) -> dict[str, object]:
        return {"files": [without_root(pattern) for pattern in self.files]}


PLUGIN = Files
