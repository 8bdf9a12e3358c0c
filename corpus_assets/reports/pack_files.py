"""What the reports read of a pack's shards."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.errors import DataError
from corpus_assets.formats.format import Entry, Manifest
from corpus_assets.schemas.shards import HASHES, SPANS

PLACES = [name for name in SPANS.names if name not in HASHES]  # which every release has written


def read_spans(folder: Path, entry: Entry, *columns: str) -> pl.DataFrame:
    path = folder / entry["spans"]
    wanted = list(columns) or PLACES
    try:
        if path.is_file() and len(spans := pl.read_parquet(path, columns=wanted, glob=False)):
            return spans
    except (OSError, pl.exceptions.PolarsError):
        pass
    raise DataError(f"{path} is missing or damaged. Copy or build the pack again.")


def has_hashes(folder: Path, entry: Entry) -> bool:
    """Older spans have none. Of a damaged file, `read_spans` says so."""
    with suppress(OSError, pa.ArrowException):
        return "hash" in pq.read_schema(folder / entry["spans"]).names
    return False


def passage_of(manifest: Manifest) -> pl.Expr:
    """Over spans: a passage's number, as in "#2", or nothing for a whole document."""
    chunked = [name for name in manifest["ledger"] if options_of(manifest, name).get("chunk")]
    is_passage = pl.col("source").is_in(pl.Series(chunked, dtype=pl.String).implode())
    return pl.when(is_passage).then(pl.col("origin").str.extract(r"(#\d+)$")).fill_null("")


def count_rows(spans: pl.DataFrame, seq_len: int | None) -> int:
    """As `open_pack` counts them: where ids are flat, each document is a row."""
    return -(-int(spans["start"][-1] + spans["length"][-1]) // seq_len) if seq_len else len(spans)


def options_of(manifest: Manifest, source: str) -> dict[str, Any]:
    options: dict[str, Any] = manifest["recipe"]["sources"].get(source, {})
    return options
