"""The files and folders that a source passes over, as a piece that holds only ledger entries."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from corpus_assets.sources.pieces import Piece, Reject, Rows
from corpus_assets.sources.reader import Request


@dataclass(frozen=True)
class Skipped(Piece):
    """They are no rows, so a `limit` never draws this piece."""

    rejects: tuple[Reject, ...]

    @classmethod
    def of(cls, rejects: Iterable[Reject]) -> list[Piece]:
        ordered = tuple(sorted(rejects, key=lambda reject: reject.file))
        return [cls("skipped files", 0, 1, ordered)] if ordered else []

    def identity(self) -> object:
        return [[reject.file, reject.reason, reject.detail] for reject in self.rejects]

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        yield Request(self.name, columns, None, 0).only(list(self.rejects))

    @property
    def size(self) -> int:
        return 0

    @property
    def count(self) -> int:
        return len(self.rejects)

    @property
    def file_names(self) -> Sequence[str]:
        return [reject.file for reject in self.rejects]
