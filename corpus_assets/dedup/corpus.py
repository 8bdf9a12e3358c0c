"""The signed parts of all sources, with their documents numbered as the verdicts number them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.dedup.signatures import SIGNATURES_FILE
from corpus_assets.recipe.sections.source import SplitOptions
from corpus_assets.schemas.earlier import Held
from corpus_assets.schemas.tables import read_table
from corpus_assets.text.buffers import Flags, Numbers

BLOCK = 1 << 20


class SignedPart(NamedTuple):
    source: str
    name: str
    folder: Path
    documents: int


@dataclass(frozen=True)
class Corpus:
    sources: dict[str, SplitOptions]
    parts: Sequence[SignedPart]  # source by source
    earlier: Sequence[Held] = ()  # the finished packs that the verdicts must agree with
    parents: dict[str, str] = field(default_factory=dict)  # of the generated sources

    @property
    def drawn(self) -> list[str]:
        """Name the sources whose documents are drawn for the held-out splits."""
        return [n for n, s in self.sources.items() if s.into is None and n not in self.parents]

    def __len__(self) -> int:
        return sum(part.documents for part in self.parts)

    def spans(self) -> Iterator[tuple[SignedPart, slice]]:
        """Each part that holds documents, with their numbers."""
        start = 0
        for part in self.parts:
            if part.documents:
                yield part, slice(start, start + part.documents)
            start += part.documents

    def source_spans(self) -> Iterator[tuple[str, slice]]:
        start = 0
        for source in self.sources:
            count = sum(part.documents for part in self.parts if part.source == source)
            yield source, slice(start, start + count)
            start += count

    def deduplicated(self) -> Flags:
        """For each document, whether it may be dropped as a duplicate."""
        flags = np.empty(len(self), bool)
        for source, span in self.source_spans():
            flags[span] = self.sources[source].dedup
        for each in self.earlier:
            if each.is_own:
                flags &= ~each.flags()
        return flags

    def columns(self, **dtypes: npt.DTypeLike) -> list[npt.NDArray[Any]]:
        """Columns of the signatures, for all documents."""
        columns = [np.empty(len(self), dtype) for dtype in dtypes.values()]
        for span, table in self.tables(*dtypes):
            for column, name in zip(columns, dtypes, strict=True):
                column[span] = table[name].to_numpy()
        return columns

    def tables(self, *columns: str) -> Iterator[tuple[slice, pa.Table]]:
        """The same, part by part."""
        for part, span in self.spans():
            yield span, read_table(part.folder / SIGNATURES_FILE, columns)

    def blocks(self) -> Iterator[tuple[str, slice]]:
        """Each source's documents, so many at a time that working on them takes little memory."""
        for source, span in self.source_spans():
            for start in range(span.start, span.stop, BLOCK):
                yield source, slice(start, min(start + BLOCK, span.stop))

    def by_part(self, documents: Numbers) -> Iterator[tuple[SignedPart, Numbers, Numbers]]:
        """Each part that holds some of `documents`, their places among those, and their rows."""
        order = np.argsort(documents)
        ascending = documents[order]
        starts = np.cumsum([0, *(part.documents for part in self.parts)])
        edges = np.searchsorted(ascending, starts)
        for number in np.flatnonzero(np.diff(edges)).tolist():
            own = slice(edges[number], edges[number + 1])
            yield self.parts[number], order[own], ascending[own] - starts[number]
