"""A pack's spans, as the reports query them."""

import polars as pl

from corpus_assets.packs.manifest import Manifest
from corpus_assets.packs.pack import Shard


def read_spans(shard: Shard, *columns: str) -> pl.DataFrame:
    return pl.DataFrame(shard.spans(*columns))


def passage_of(manifest: Manifest) -> pl.Expr:
    """Give each span's number of a passage, as in "#2", or nothing for a whole document."""
    is_passage = pl.col("source").is_in(pl.Series(manifest.chunked, dtype=pl.String).implode())
    return pl.when(is_passage).then(pl.col("origin").str.extract(r"(#\d+)$")).fill_null("")


def count_rows(spans: pl.DataFrame, seq_len: int | None) -> int:
    """Count rows as `open_pack` does: where ids are flat, each document is one."""
    return -(-int(spans["start"][-1] + spans["length"][-1]) // seq_len) if seq_len else len(spans)
