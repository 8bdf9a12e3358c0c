"""A finished pack and its shards. `Pack.open` is the one way to open one."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from .arrays import Counts, Ids, Labels, Mask
from .bucket import url_of
from .cache import Cache
from .errors import MEND, DataError
from .files import CheckedFiles, Files, find_folder, lies_in
from .layouts import LAYOUTS, Layout, Stored, Text
from .manifest import MANIFEST_FILE, Ancestor, Entry, Json, Manifest
from .places import find_remote
from .remote import remote
from .spans import PLACES
from .tokenizer import CONFIG_FILE, Decode, decoder

T = TypeVar("T")


@dataclass(frozen=True)
class Pack:
    manifest: Manifest
    files: Files
    rows: Mapping[str, int] = field(default_factory=dict)  # of each shard, where it is known

    @classmethod
    def open(
        cls, given: str | Path, trusts_links: bool = False, cache: Cache | None = None
    ) -> Self:
        """Open a pack's folder or URL, or one that holds its `latest`, which is followed once.

        Unless it `trusts_links`, a file of the pack may not be a link to one outside it.
        """
        if not remote(given) and (url := url_of(given)):
            manifest, folder, rows = find_remote(url, cache)
        else:
            folder, rows = find_folder(given), {}
            manifest = Manifest.parse((folder / MANIFEST_FILE).read_bytes(), folder / MANIFEST_FILE)
        if manifest.format not in LAYOUTS:
            raise DataError(
                f'{given} is in the format "{manifest.format}". Upgrade to a newer release.'
            )
        for name in dict.fromkeys([*manifest.sha256, *manifest.named_files(), CONFIG_FILE]):
            if not lies_in(folder, name, trusts_links):
                raise DataError(
                    f'{folder / MANIFEST_FILE} names "{name}", which leads out of the pack, so it '
                    "was not opened. "
                    "If it is a link, copy the pack with its links followed (cp -rL)."
                )
        return cls(manifest, Files(folder, manifest.id), rows)

    @property
    def folder(self) -> Path:
        return self.files.folder

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.manifest.format]

    def checked(self, folders: Sequence[Path] = (), advice: str = MEND) -> Self:
        """Give the same pack, whose every read is first checked against the manifest's hash.

        `folders` are those in which its files may be, if not its own.
        """
        if self.manifest.is_edited:
            raise DataError(f"{self.folder / MANIFEST_FILE} was edited. {advice}")
        files = CheckedFiles(folders or [self.folder], self.manifest.sha256, advice)
        return replace(self, files=files)

    def shards(self, split: str | None = None) -> list["Shard"]:
        """List the shards of one split, or of all. A split that it lacks has none."""
        splits = self.manifest.splits.items()
        return [Shard(self, n, e) for n, each in splits if split in (None, n) for e in each.shards]

    def shards_from(self, earlier: Ancestor) -> list["Shard"]:
        """List the shards that it has taken over from a pack that it grew from."""
        return [each for split, n in earlier.shards.items() for each in self.shards(split)[:n]]

    def decoder(self, side: str = "source") -> Decode:
        """Load what spells ids. `side` matters only to a tokenizer of words."""
        tokenizer = self.manifest.tokenizer
        file = tokenizer.target_file if side == "target" else None
        return decoder(self.files.path(file or tokenizer.file), tokenizer.is_of_words)


@dataclass(frozen=True)
class Shard:
    """Its ids, mask and labels are flat, as its spans count them, and mapped where they can be."""

    pack: Pack
    split: str
    entry: Entry

    @property
    def name(self) -> str:
        return self.entry["tokens"]

    @property
    def path(self) -> Path:
        return self.pack.files.path(self.name)

    @property
    def number(self) -> int:
        """The number in its files' names. Empty shards are not listed, so it is not its place."""
        numbered = re.search(r"/([0-9]{1,9})\.", self.entry["spans"])
        return int(numbered[1]) if numbered else 0  # a split that is one file

    @property
    def hashes(self) -> list[str]:
        return [self.pack.manifest.sha256.get(name, "") for name in self.entry.values()]

    def spans(self, *columns: str) -> pa.Table:
        """Read these columns of its spans, or all that every release has written."""
        path, wanted = self.pack.files.path(self.entry["spans"]), list(columns or PLACES)
        try:
            with pq.ParquetFile(path) as file:
                spans = file.read(wanted, use_threads=False)
            if len(spans) and spans.num_columns == len(wanted):
                return spans.select(wanted)
        except (OSError, pa.ArrowException):
            pass
        raise DataError(f"{path} is missing or damaged. {MEND}")

    def ids(self) -> Ids:
        return self._read(self.pack.layout.ids)

    def mask(self) -> Mask | None:
        """Read its loss mask, or None where loss applies to every document."""
        return self._read(self.pack.layout.mask)

    def labels(self) -> Labels | None:
        return self._read(self.pack.layout.labels)

    def source_lengths(self) -> Counts | None:
        """Count the ids of each pair's source side, or give None where it has no pairs."""
        return self._read(self.pack.layout.source_lengths)

    def count_ids(self) -> int:
        """Count its ids with their padding, from its spans alone."""
        spans, seq_len = self.spans("start", "length"), self.pack.manifest.seq_len or 1
        return (
            -(-int(spans["start"][-1].as_py() + spans["length"][-1].as_py()) // seq_len) * seq_len
        )

    def count_rows(self) -> int:
        """Count its rows. Where ids are flat, each document is one."""
        seq_len = self.pack.manifest.seq_len
        if self.name in self.pack.rows:
            return self.pack.rows[self.name]
        if seq_len and remote(self.path):
            return self.count_ids() // seq_len
        if seq_len:
            return self._read(self.pack.layout.count_rows) or len(self.ids()) // seq_len
        return len(self.spans("start"))

    def table(self, columns: list[str], rows: int = 1 << 16) -> Iterator[pa.RecordBatch]:
        """Yield columns of a pack of texts, which has a row for each span."""
        self._read(lambda stored: stored.path().stat())
        return self._of_texts.batches(self._stored, columns, rows)

    def row(self, number: int) -> Json:
        """Read one row of a pack of texts."""
        return self._read(lambda stored: self._of_texts.row(stored, number))

    def rows(self) -> Iterator[Json]:
        """Read every row of a pack of texts."""
        return self._of_texts.rows(self._stored)

    @property
    def _of_texts(self) -> Text:
        assert isinstance(self.pack.layout, Text)
        return self.pack.layout

    @property
    def _stored(self) -> Stored:
        return Stored(self.pack.manifest, self.entry, self.pack.files)

    def _read(self, read: Callable[[Stored], T]) -> T:
        try:
            return read(self._stored)
        except (FileNotFoundError, ValueError, EOFError) as error:
            raise DataError(
                f"A file of the shard {self.pack.folder / self.name} is missing or cut short "
                f'({error}). "corpus verify" says which. {MEND}'
            ) from error
