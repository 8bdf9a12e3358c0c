"""A few MB of a source, read as a build would read them, for `preview` and `plan`.

Only the start of a long piece is read. What was fetched from the network is kept in the cache, so
that tuning a recipe fetches it once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.assets.source.asset import SourceAsset
from corpus_assets.errors import CorpusError
from corpus_assets.forgetting.screening import read_screened
from corpus_assets.packs.chance import draw, name_key
from corpus_assets.pipeline.execution.failures import explain
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.schemas.documents import (
    DOCUMENTS,
    DOCUMENTS_FILE,
    DROPPED,
    DROPPED_FILE,
    text_bytes,
)
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.sources.pieces import PIECE_BYTES, Piece, Rows
from corpus_assets.sources.stage import store_piece
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Result, Stats, Store

VERSION = 1
REMOTE_PIECES = 2
LOCAL_PIECES = 64  # bundles of small files may hold little each
READ_BYTES = 4 * PIECE_BYTES  # of a source, and of one piece
FEWEST_DOCUMENTS = 8
SAMPLE_BYTES = 2_000_000  # for a preview


@dataclass(frozen=True)
class SourceStart:
    parts: list[Part]
    size: float  # how much of the pieces' listed size these parts stand for
    rows: int
    bytes: int  # of the columns in use
    is_rough: bool  # a piece was left unfinished, so `size` rests on a guess at its rows


@dataclass(frozen=True)
class Sample:
    documents: pa.Table
    dropped: pa.Table  # what the source stage dropped among them

    @property
    def read(self) -> int:
        return int(self.documents.num_rows + self.dropped.num_rows)


@dataclass(frozen=True)
class _Start(Piece):
    """A piece's first batches. `seen` says how far they reach."""

    piece: Piece
    seen: Stats = field(default_factory=lambda: {"rows": 0, "bytes": 0, "whole": True})

    def identity(self) -> object:
        return self.piece.identity()

    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        for rows in self.piece.rows(columns):
            yield rows
            self.seen["rows"] += len(rows.records) + len(rows.rejects)
            self.seen["bytes"] += rows.table.nbytes + 64 * len(rows.rejects)
            if self.seen["bytes"] > (PIECE_BYTES if self.piece.download else READ_BYTES):
                self.seen["whole"] = False
                return


def read_some(asset: SourceAsset, scratch: Path) -> SourceStart:
    try:
        pieces = asset.sample(REMOTE_PIECES)
        if not any(piece.download for piece in pieces):
            pieces = asset.sample(LOCAL_PIECES)
        parts: list[Part] = []
        size, rows, read, is_rough = 0.0, 0, 0, False
        for number, piece in enumerate(pieces):
            if number >= REMOTE_PIECES and (read >= READ_BYTES or piece.download):
                break
            if number and piece.count and piece.download > READ_BYTES:
                break  # a large row group is fetched whole, so one will do
            result = _read(asset, piece, scratch)
            parts += (Part(f"{piece.name}+{n}", result, n) for n in result.stats["parts"])
            seen = result.stats["seen"]
            rows, read = rows + seen["rows"], read + seen["bytes"]
            if seen["whole"] or piece.count:
                size += piece.size * (seen["rows"] / piece.count if piece.count else 1)
            else:
                size, is_rough = size + min(seen["bytes"], piece.size), True
    except (CorpusError, OSError) as error:
        raise explain(error, asset) from error
    return SourceStart(parts, size, rows, read, is_rough)


def _read(asset: SourceAsset, piece: Piece, scratch: Path) -> Result:
    store = Store(asset.project.data.cache / "samples" if piece.download else scratch)
    forgotten, work = asset.reader.forgotten, partial(_store_start, piece, asset.row_options)
    read = fingerprint(VERSION, asset.reader.settings, piece.identity(), *forgotten.inputs)
    screened = partial(read_screened, work, forgotten, None) if forgotten else work
    return store.find(key := f"source/{read}") or store.produce(key, screened)


def _store_start(piece: Piece, options: RowOptions, out: Path) -> Stats:
    start = _Start(piece.name, piece.slot, piece.reach, piece)
    return {**store_piece(start, options, PIECE_BYTES, out), "seen": start.seen}


def thin(parts: Sequence[Part], budget: int, seed: int) -> Sample:
    """A seeded choice of these parts' rows, with about `budget` bytes of text."""
    documents, dropped = (
        pa.concat_tables(
            [schema.empty_table(), *(read_table(p.folder / file) for p in parts if p.hash_of(file))]
        )
        for schema, file in ((DOCUMENTS, DOCUMENTS_FILE), (DROPPED, DROPPED_FILE))
    )
    sizes = pc.binary_length(documents["text"]).to_numpy()
    if sizes.sum() <= budget or len(sizes) <= FEWEST_DOCUMENTS:
        return Sample(documents, dropped)
    draws = _draws(documents, seed)
    order = np.argsort(draws)
    last = max(int(np.searchsorted(np.cumsum(sizes[order]), budget)), FEWEST_DOCUMENTS - 1)
    edge = draws[order[last]]
    return Sample(documents.filter(draws <= edge), dropped.filter(_draws(dropped, seed) <= edge))


def store_sample(sample: Sample, out: Path) -> Stats:
    """Store it with no bad rows: whether a source has too many is told from all of it."""
    write_table(sample.documents, out / DOCUMENTS_FILE)
    count, size = sample.documents.num_rows, text_bytes(sample.documents)
    return {"read": count, "documents": count, "bytes": size, "dropped": {}, "bad_rows": []}


def _draws(rows: pa.Table, seed: int) -> np.ndarray:
    files = pc.dictionary_encode(rows["file"].combine_chunks())
    keys = np.array([name_key(name) for name in files.dictionary.to_pylist()], np.uint64)
    records = rows["record"].to_numpy().astype(np.uint64)
    return draw(keys[files.indices.to_numpy()] + records, seed, "preview")
