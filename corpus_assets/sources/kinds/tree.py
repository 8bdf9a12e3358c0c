"""`tree`: a folder of code. Each file is a document, and files are read in bundles."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import xxhash
from pydantic import Field, model_validator

from corpus_assets.errors import DataError
from corpus_assets.recipe.options import require_known
from corpus_assets.recipe.values import ByteSize, Strings
from corpus_assets.schemas.documents import MAX_DOCUMENT_BYTES, TEXT
from corpus_assets.sources.io.streams import UNMARKED_UTF16, marked_encoding
from corpus_assets.sources.io.tabular import rows_of
from corpus_assets.sources.local.globs import without_root
from corpus_assets.sources.local.walk import SKIPPED, TreeFile, unreadable, walk
from corpus_assets.sources.pieces import Listing, Piece, Reject, Rows, Source, bundle
from corpus_assets.sources.reader import VERSION, Request
from corpus_assets.sources.skipped import Skipped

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
SKIP_DIRS = ("node_modules", "bower_components", "site-packages", "third_party", "DerivedData")
# What only a tool leaves in a folder of its own.
_WITHIN = {
    **dict.fromkeys(("pyvenv.cfg", "conda-meta"), "it is a Python environment"),
    "CACHEDIR.TAG": "it is a cache",
    "CMakeCache.txt": "CMake built it",
    "build.lock": "it is another data folder",
}
# Source folders have these names too, so they count only beside their tool's own file.
_BESIDE = {
    "vendor": ("go.mod", "composer.json", "Gemfile", "Cargo.toml"),
    "target": ("Cargo.toml", "pom.xml", "build.sbt"),
    "build": ("build.gradle", "build.gradle.kts", "setup.py", "pubspec.yaml"),
    "dist": ("package.json",),
    "Pods": ("Podfile",),
    "Carthage": ("Cartfile",),
}
# In the first two lines, as Python, Ruby, Emacs, Vim and XML have it.
_CODING = re.compile(rb"(?:[^\n]*\n)??[^\n]*?coding[:=][ \t\"']*([-\w.]+)")
COLUMNS = ("text", "path", "repository", "language")


class File(NamedTuple):
    name: str
    path: str
    repository: str
    size: int
    digest: str


def code_rows(
    files: Sequence[tuple[str, str, str, str]], columns: Sequence[str], rejects: list[Reject]
) -> Rows:
    """Rows of whole files, each given as its values of COLUMNS."""
    values = [pa.array([file[at] for file in files], TEXT) for at in range(len(COLUMNS))]
    batch = pa.record_batch(values, names=COLUMNS)
    records = np.zeros(len(files), np.int64)
    rows = rows_of(batch, records, Request("A code tree", columns, None, 0))
    return Rows(rows.table, batch["path"], records, rejects)


@dataclass(frozen=True)
class TreePiece(Piece):
    files: tuple[File, ...]
    rejects: tuple[Reject, ...]

    def identity(self) -> object:
        files = [[file.name, file.repository, file.digest] for file in self.files]
        return [
            VERSION,
            files,
            [[reject.file, reject.reason, reject.detail] for reject in self.rejects],
        ]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def count(self) -> int:
        return len(self.files) + len(self.rejects)

    @property
    def file_names(self) -> Sequence[str]:
        return [*(file.name for file in self.files), *(reject.file for reject in self.rejects)]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        read, rejects = [], list(self.rejects)
        for file in self.files:
            with open(file.path, "rb", buffering=0) as stream:  # noqa: PTH123
                content = stream.read(file.size + 1)
            if xxhash.xxh3_128_hexdigest(content) != file.digest:
                raise DataError(f"{file.name} changed while it was read. Build again.")
            try:
                text = _decoded(content)
            except UnicodeError as error:
                detail = f"it states no encoding that fits it: {error}"
                rejects.append(Reject(file.name, 0, "tree.not_utf8", detail))
                continue
            extension = _extension(file.name)
            read.append((text, file.name, file.repository, LANGUAGES.get(extension, extension)))
        yield code_rows(read, columns, rejects)


class Tree(Source):
    tree: str = Field(min_length=1)
    """A folder of code, relative to the recipe. Its columns: text, path, repository, language."""
    path: str | None = "path"
    """The column that holds a code file's path."""
    extensions: Strings = Field(default_factory=lambda: list(LANGUAGES))
    """The kinds of file to read."""
    skip_dirs: Strings = Field(default_factory=lambda: list(SKIP_DIRS))
    """Folders to leave out, by name. Hidden ones, whatever git ignores, and environments,
    caches and a build tool's own folders are left out in any case."""
    max_file_bytes: ByteSize = Field(default=1_000_000, le=MAX_DOCUMENT_BYTES)
    """Larger files go in the ledger as `tree.too_large`."""

    @model_validator(mode="after")
    def _known_columns(self) -> Self:
        for option in ("text", "id", "group", "path"):
            if isinstance(column := getattr(self, option), str) and "{" not in column:
                require_known("column", column, COLUMNS, option)
        return self

    def pieces(self, listing: Listing) -> list[Piece]:
        root = Path(os.path.normpath(listing.base / Path(self.tree).expanduser()))
        if not root.is_dir():
            raise DataError(f"There is no folder {root}. Paths are relative to the recipe.", "tree")
        extensions = {extension.lower().lstrip(".") for extension in self.extensions}

        def skips(folder: Path) -> str | None:
            if folder.name in (".git", "__pycache__") or listing.is_output(folder):
                return ""
            if listing.is_output(folder / "store"):  # it must not count once a build has made it
                return "" if folder.name.startswith(".") else None
            if folder.name in self.skip_dirs:
                return '"skip_dirs" names it'
            return "it is hidden" if folder.name.startswith(".") else _made_by_tool(folder)

        found, skipped = list[File | Reject](), []
        for entry in walk(root, skips, lambda name: _extension(name) in extensions):
            if entry.fault and entry.fault[0] == SKIPPED:
                skipped.append(Reject(entry.name, 0, *entry.fault))
            else:
                found.append(self._learn(entry, listing))
        bundles = bundle(
            found,
            lambda each: each.name if isinstance(each, File) else each.file,
            lambda each: each.size if isinstance(each, File) else 0,
            listing.piece_bytes,
        )
        pieces = Skipped.of(skipped)
        for name, slot, members in bundles:
            files = tuple(each for each in members if isinstance(each, File))
            rejects = tuple(each for each in members if isinstance(each, Reject))
            pieces.append(TreePiece(name, slot, 1, files, rejects))
        return pieces

    def _learn(self, entry: TreeFile, listing: Listing) -> File | Reject:
        if entry.status is None:
            assert entry.fault is not None
            return Reject(entry.name, 0, *entry.fault)
        if (size := entry.status.st_size) > self.max_file_bytes:
            return Reject(entry.name, 0, "tree.too_large", f"{size:,} bytes")
        try:
            _, (size, digest) = listing.files.get(Path(entry.path), _measure, "#1", entry.status)
        except OSError as error:
            return Reject(entry.name, 0, *unreadable(error))
        return File(entry.name, entry.path, entry.repository, size, digest)

    def describe(self) -> str:
        return f"the code under {self.tree}"

    def portable(self) -> dict[str, object]:
        return {"tree": without_root(self.tree)}


def _made_by_tool(folder: Path) -> str | None:
    """Say what shows a folder to hold dependencies, a cache or a build's output, if anything."""
    signs = {f"{folder}/{name}": why for name, why in _WITHIN.items()}
    for name in _BESIDE.get(folder.name, ()):
        signs[f"{folder.parent}/{name}"] = f"it belongs to the tool of {name}"
    return next((why for path, why in signs.items() if os.path.lexists(path)), None)


def _decoded(content: bytes) -> str:
    """Decode by a byte order mark, or as UTF-8, or else in the encoding that the file states."""
    if UNMARKED_UTF16.match(content):
        raise UnicodeError("it looks like UTF-16 with no byte order mark")
    try:
        return content.decode(marked_encoding(content) or "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError:
        if stated := _CODING.match(content[:1000]):
            with contextlib.suppress(LookupError):
                text = content.decode(stated[1].decode())
                if stated[1] in text.encode():  # else it could not have been read to say so
                    return text
        raise


def _extension(name: str) -> str:
    stem, _, extension = name.rpartition("/")[2].rpartition(".")
    return extension.lower() if stem else ""


def _measure(path: Path) -> list[object]:
    content = path.read_bytes()
    return [len(content), xxhash.xxh3_128_hexdigest(content)]
