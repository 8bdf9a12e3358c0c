"""Verdicts: what deduplication decided about each document of every pool. They hold no text.

Documents are numbered through all parts, in the order of `parts.json`. `verdicts.npy` has one
fixed-width row for each; `dropped.parquet` says why for those that have no split.
"""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import orjson
import pyarrow as pa

from corpus_assets.schemas.documents import TEXT
from corpus_assets.schemas.tokens import map_array

VERDICTS_FILE = "verdicts.npy"
LAYOUT_FILE = "parts.json"
IDENTITIES_FILE = "identities.npy"  # two rows: each document's text as read, and its name
CONTENTS_FILE = "contents.npy"

NO_SPLIT = -1

# Reasons, as in the ledger. The last is followed by a dot and the benchmark's name.
EXACT, NEAR, LEAK, CONTAMINATED = "duplicate.exact", "duplicate.near", "leak", "contaminated"

MOST_DROPPED = 0.95  # a build warns of a source that loses more than this share

VERDICT = np.dtype(
    [
        ("key", "<u8"),  # stands for the document in every draw; differs between copies of a text
        ("rank", "<u4"),  # its place in order of source, file and record
        ("split", "i1"),  # an index into the splits' names, where train is 0; or NO_SPLIT
    ]
)

CONTENT = np.dtype([("hash", "<u8"), ("bytes", "<u4")])  # of a document's cleaned text

DROPPED_VERDICTS = pa.schema(
    [
        ("document", pa.int64()),
        ("reason", TEXT),
        ("twin", pa.int64()),  # the document that was kept in its place
        ("similarity", pa.float64()),  # to the twin
        ("detail", TEXT),  # where contaminated: the doc_id of the benchmark's item
    ]
)


def write_verdicts(
    folder: Path, verdicts: npt.NDArray[Any], splits: list[str], parts: list[tuple[str, str, int]]
) -> None:
    """`parts` gives each part's source, name and number of documents."""
    np.save(folder / VERDICTS_FILE, verdicts)
    (folder / LAYOUT_FILE).write_bytes(orjson.dumps({"splits": splits, "parts": parts}))


class Verdicts:
    def __init__(self, folder: Path) -> None:
        layout = orjson.loads((folder / LAYOUT_FILE).read_bytes())
        self.splits: list[str] = layout["splits"]
        self.parts: list[tuple[str, str]] = [(source, name) for source, name, _ in layout["parts"]]
        self.starts = np.cumsum([0, *(count for _, _, count in layout["parts"])])
        self.rows = map_array(folder / VERDICTS_FILE)
        self._numbers = {part: number for number, part in enumerate(self.parts)}

    def span(self, source: str, name: str) -> slice:
        """The numbers of a part's documents."""
        number = self._numbers[source, name]
        return slice(int(self.starts[number]), int(self.starts[number + 1]))

    def of_part(self, source: str, name: str) -> npt.NDArray[Any]:
        return self.rows[self.span(source, name)]

    def locate(self, document: int) -> tuple[str, str, int]:
        """A document's source, part and row."""
        number = int(np.searchsorted(self.starts, document, side="right")) - 1
        return *self.parts[number], document - int(self.starts[number])
