"""What a reader of one input format provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.plugins import Plugins
from corpus_assets.schemas.documents import TEXT
from corpus_assets.sources.pieces import Reject, Rows


class Cut(NamedTuple):
    """A stretch of a file that can be read by itself."""

    start: int  # the bytes that it depends on
    stop: int
    digest: str  # of those bytes
    size: int  # about how many bytes it holds, unpacked
    first_record: int = 1
    groups: Sequence[int] | None = None  # row groups, in a format that has them


@dataclass(frozen=True)
class Request:
    file: str  # relative, as origins name it
    columns: Sequence[str]  # dotted paths; the first holds the text
    separator: str | None
    batch_bytes: int

    def rows(self, table: pa.Table, records: Sequence[int], rejects: list[Reject]) -> Rows:
        files = pa.repeat(pa.scalar(self.file, TEXT), table.num_rows)
        if isinstance(records, range):
            numbers = np.arange(records.start, records.stop, dtype=np.int64)
        else:
            numbers = np.array(records, np.int64)
        return Rows(table, files, numbers, rejects)

    def lacks(self, column: str, present: Sequence[str]) -> DataError:
        shown = ", ".join(present[:20]) + (", …" if len(present) > 20 else "")
        option = "text" if column == self.columns[0] else None
        fix = 'Set "text:" to the one that holds the text' if option else "Name one of those"
        return DataError(
            f'{self.file} has no column "{column}". It has: {shown or "none"}. {fix}.', option
        )


class Reader(ABC):
    extensions: ClassVar[tuple[str, ...]]

    @abstractmethod
    def confidence(self, head: bytes) -> int:
        """How well a file's first bytes, unpacked, fit: 0 not at all, 1 possibly, 2 surely."""

    @abstractmethod
    def cut(self, path: Path, request: Request) -> list[Cut] | None:
        """Cut an uncompressed file. None where it cannot be entered in the middle."""

    @abstractmethod
    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        """Read a cut. The stream is unpacked, and holds the cut's bytes alone."""


READERS: Plugins[Reader] = Plugins("corpus_assets.sources.readers")
