"""The sequences that a mix may take, kept on disk so that memory does not follow their number."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from corpus_assets.packs.chance import Keys, scramble
from corpus_assets.schemas.tokens import loss_lengths, map_array, read_index
from corpus_assets.schemas.verdicts import CONTENTS_FILE, IDENTITIES_FILE, NO_SPLIT, Verdicts
from corpus_assets.store.results import Part
from corpus_assets.store.spill import Rows, Spill, join_rows
from corpus_assets.text.buffers import Numbers

CANDIDATE = np.dtype(
    [
        ("order", "<u8"),  # whatever it is being sorted by
        ("key", "<u8"),
        ("hash", "<u8"),
        ("hash_as_read", "<u8"),
        ("document", "<u4"),  # as the verdicts number it
        ("rank", "<u4"),
        ("part", "<i4"),
        ("sequence", "<i4"),
        ("length", "<i4"),
        ("loss", "<i4"),  # how many of its tokens have loss
        ("bytes", "<u4"),  # of text
        ("epoch", "<u2"),
        ("split", "i1"),
    ],
    align=True,
)


def read_candidates(
    source: str, parts: Iterable[tuple[int, Part]], verdicts: Verdicts, dedup: Path
) -> Iterator[Rows]:
    """Every sequence whose document was kept. Each part comes with its number in the plans."""
    contents, as_read = map_array(dedup / CONTENTS_FILE), map_array(dedup / IDENTITIES_FILE)[0]
    for number, part in parts:
        index = read_index(part.folder)
        rows = index["row"].to_numpy()
        documents = verdicts.span(source, part.name).start + rows
        decided, content = verdicts.rows.take(documents), contents.take(documents)
        batch = np.zeros(len(rows), CANDIDATE)
        batch["sequence"] = np.arange(len(rows))
        passage = batch["sequence"] - np.searchsorted(rows, rows)
        batch["key"] = sequence_keys(decided["key"], passage)
        batch["document"], batch["rank"], batch["split"] = (
            documents,
            decided["rank"],
            decided["split"],
        )
        batch["part"], batch["length"] = number, index["length"].to_numpy()
        batch["loss"] = loss_lengths(part.folder, index)
        batch["hash"], batch["hash_as_read"] = content["hash"], as_read[documents]
        passages = pc.subtract(index["text_stop"], index["text_start"])
        batch["bytes"] = pc.coalesce(passages, content["bytes"].astype(np.int64))
        yield batch.compress(batch["split"] != NO_SPLIT)


def sequence_keys(documents: Keys, passages: Numbers) -> Keys:
    """From each document's key, and the number of the passage within it, counted from 0."""
    return documents + scramble(scramble(passages.astype(np.uint64)))


@dataclass
class Stock:
    """Some candidates, and their totals."""

    spill: Spill
    bucket: int
    documents: int = 0
    tokens: int = 0
    loss_tokens: int = 0
    bytes: int = 0

    def add(self, rows: Rows) -> None:
        self.spill.add(rows, self.bucket)
        self.documents += len(rows)
        self.tokens += tokens_in(rows)
        self.loss_tokens += int(rows["loss"].sum(dtype=np.int64))
        self.bytes += int(rows["bytes"].sum())

    def blocks(self) -> Iterator[Rows]:
        """Copies, which may be written to."""
        return (join_rows([block], CANDIDATE) for block in self.spill.blocks(self.bucket))


def tokens_in(rows: Rows) -> int:
    return int(rows["length"].sum(dtype=np.int64))
