"""`python`: the running Python's own code or documentation, for a build that needs no input."""

import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from corpus_assets.errors import DataError
from corpus_assets.sources.kinds.tree import SKIP_DIRS, Tree, code_rows
from corpus_assets.sources.pieces import Listing, Piece, Rows, Source
from corpus_assets.sources.skipped import Skipped

# Not every installation has the test suite, and it is twice the size of the rest.
NOT_LIBRARY = ("test", "tests", "idle_test", "dist-packages", "pydoc_data")


@dataclass(frozen=True)
class TopicsPiece(Piece):
    topics: dict[str, str]

    def identity(self) -> object:
        return self.topics

    @property
    def size(self) -> int:
        return sum(map(len, self.topics.values()))

    @property
    def count(self) -> int:
        return len(self.topics)

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        files = [(text, f"topics/{name}", "topics", "text") for name, text in self.topics.items()]
        yield code_rows(files, columns, [])


class Python(Source):
    python: Literal["stdlib", "docs"]
    """`stdlib`: the standard library's code. `docs`: the topics that `help()` shows."""
    path: str | None = "path"
    """The column that holds a code file's path."""

    def pieces(self, listing: Listing) -> list[Piece]:
        if self.python == "stdlib":
            skipped = [*SKIP_DIRS, *NOT_LIBRARY]
            root = sysconfig.get_path("stdlib")
            pieces = Tree(tree=root, extensions=["py"], skip_dirs=skipped).pieces(listing)
            return [piece for piece in pieces if not isinstance(piece, Skipped)]  # not the library
        try:
            from pydoc_data.topics import topics
        except ImportError:
            raise DataError("This Python has no documentation topics.", "python") from None
        return [TopicsPiece("topics", 0, 1, dict(sorted(topics.items())))]

    def describe(self) -> str:
        return "Python's " + ("standard library" if self.python == "stdlib" else "help topics")
