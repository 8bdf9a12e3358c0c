"""`tree`: a folder of code. Each file is a document, and files are read in bundles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Self

import numpy as np
import pyarrow as pa
import xxhash
from pydantic import Field, model_validator

from corpus_assets.errors import DataError
from corpus_assets.recipe.options import require_known
from corpus_assets.recipe.values import ByteSize, Strings
from corpus_assets.schemas.documents import MAX_DOCUMENT_BYTES, TEXT
from corpus_assets.sources.paths import without_root
from corpus_assets.sources.pieces import Listing, Piece, Reject, Rows, Source, bundle
from corpus_assets.sources.walk import Entry, walk
from corpus_assets.store.fingerprint import hash_file

LANGUAGES = {
    "py": "python",
    "js": "javascript",
    "jsx": "javascript",
    "ts": "typescript",
    "tsx": "typescript",
    "go": "go",
    "rs": "rust",
    "java": "java",
    "kt": "kotlin",
    "c": "c",
    "h": "c",
    "cc": "cpp",
    "cpp": "cpp",
    "hpp": "cpp",
    "m": "objective-c",
    "mm": "objective-cpp",
    "swift": "swift",
    "sh": "shell",
    "zsh": "shell",
    "bash": "shell",
    "sql": "sql",
    "md": "markdown",
    "toml": "toml",
    "yaml": "yaml",
    "yml": "yaml",
}
SKIP_DIRS = (
    *("node_modules", "__pycache__", "site-packages", "vendor", "third_party", "venv", "dist"),
    *("build", "target", "out", "data", "shards", "checkpoints", "Pods", "DerivedData", "Carthage"),
)
COLUMNS = ("text", "path", "repository", "language")


@dataclass(frozen=True)
class TreePiece(Piece):
    files: tuple[tuple[Entry, str], ...]  # each with its content hash
    rejects: tuple[Reject, ...]

    def identity(self) -> object:
        files = [[entry.name, entry.repository, digest] for entry, digest in self.files]
        return [files, [[reject.file, reject.reason, reject.detail] for reject in self.rejects]]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        read, rejects = [], list(self.rejects)
        for entry, digest in self.files:
            content = entry.path.read_bytes()
            if xxhash.xxh3_128_hexdigest(content) != digest:
                raise DataError(f"{entry.name} changed while it was read. Build again.")
            try:
                text = content.decode("utf-8-sig")
            except UnicodeDecodeError as error:
                detail = f"byte {error.start + 1} is not UTF-8"
                rejects.append(Reject(entry.name, 0, "tree.not_utf8", detail))
                continue
            extension = _extension(entry.name)
            read.append((text, entry.name, entry.repository, LANGUAGES.get(extension, extension)))
        table = pa.table({c: pa.array([r[i] for r in read], TEXT) for i, c in enumerate(COLUMNS)})
        yield Rows(table, table["path"].combine_chunks(), np.zeros(len(read), np.int64), rejects)


class Tree(Source):
    tree: str = Field(min_length=1)
    """A folder of code, relative to the recipe. Its columns: text, path, repository, language."""
    path: str | None = "path"
    """The column that holds a code file's path."""
    extensions: Strings = Field(default_factory=lambda: list(LANGUAGES))
    """The kinds of file to read."""
    skip_dirs: Strings = Field(default_factory=lambda: list(SKIP_DIRS))
    """Folders to leave out, besides hidden ones and whatever git ignores."""
    max_file_bytes: ByteSize = Field(default=1_000_000, le=MAX_DOCUMENT_BYTES)
    """Larger files go in the ledger as `tree.too_large`."""

    @model_validator(mode="after")
    def _known_columns(self) -> Self:
        for option in ("text", "id", "group", "path"):
            if isinstance(column := getattr(self, option), str) and "{" not in column:
                require_known("column", column, COLUMNS, option)
        return self

    def pieces(self, listing: Listing) -> list[Piece]:
        root = listing.base / Path(self.tree).expanduser()
        if not root.is_dir():
            raise DataError(f"There is no folder {root}. Paths are relative to the recipe.", "tree")
        extensions = {extension.lower().lstrip(".") for extension in self.extensions}

        def skips(folder: Path) -> bool:
            hidden = folder.name.startswith(".")
            return hidden or folder.name in self.skip_dirs or listing.is_output(folder)

        def size(entry: Entry) -> int:
            return entry.size if entry.size <= self.max_file_bytes else 0

        entries = walk(root, skips, lambda name: _extension(name) in extensions)
        bundles = bundle(entries, lambda entry: entry.name, size, listing.piece_bytes)
        return [self._piece(name, slot, members, listing) for name, slot, members in bundles]

    def _piece(self, name: str, slot: int, entries: list[Entry], listing: Listing) -> TreePiece:
        files, rejects = [], []
        for entry in entries:
            if entry.is_link:
                rejects.append(Reject(entry.name, 0, "tree.symlink", "links are not followed"))
            elif entry.size > self.max_file_bytes:
                rejects.append(Reject(entry.name, 0, "tree.too_large", f"{entry.size:,} bytes"))
            else:
                files.append((entry, listing.files.get(entry.path, hash_file)[1]))
        return TreePiece(name, slot, 1, tuple(files), tuple(rejects))

    def describe(self) -> str:
        return f"the code under {self.tree}"

    def portable(self) -> dict[str, object]:
        return {"tree": without_root(self.tree)}


def _extension(name: str) -> str:
    return PurePath(name).suffix[1:].lower()


PLUGIN = Tree
