"""The dedup stage: one verdict for every document of every pool.

It sees every document, but only as fixed-width columns. Precedence is by source, then file, then
record, so the verdicts depend on neither workers nor `shards`.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from corpus_assets.chance import scramble
from corpus_assets.dedup.signatures import SIGNATURES_FILE
from corpus_assets.dedup.splits import assign_splits
from corpus_assets.recipe.dedup import DedupOptions
from corpus_assets.schemas.documents import DROPPED_FILE
from corpus_assets.schemas.tables import fill_table, write_table
from corpus_assets.schemas.verdicts import (
    DROPPED_VERDICTS,
    NO_SPLIT,
    TRAIN,
    VERDICT,
    write_verdicts,
)
from corpus_assets.store.results import Part, Stats

VERSION = 1


def decide(
    signatures: Mapping[str, list[Part]], options: DedupOptions, seed: int, out: Path
) -> Stats:
    documents = _in_order_of_precedence(signatures)
    splits = assign_splits(documents["split_key"].to_numpy(), options.holdout, seed)
    text = ["hash_high", "hash_low"]
    documents = documents.with_columns(split=splits).with_columns(
        twin=pl.col("document").first().over(text),
        twin_split=pl.col("split").first().over(text),
        copy=pl.int_range(pl.len(), dtype=pl.UInt64).over(text),
    )
    if options.dedup == "exact":
        reason, is_dropped = "duplicate.exact", pl.col("copy") > 0
    else:
        reason, is_dropped = "leak", pl.col("split") != pl.col("twin_split")
    documents = documents.with_columns(split=pl.when(is_dropped).then(NO_SPLIT).otherwise("split"))

    verdicts = np.empty(len(documents), VERDICT)
    numbers = documents["document"].to_numpy()
    keys = documents["hash_low"].to_numpy() ^ scramble(documents["copy"].to_numpy())
    verdicts["key"][numbers] = keys
    verdicts["rank"][numbers] = np.arange(len(documents))
    verdicts["split"][numbers] = documents["split"].to_numpy()
    names = [TRAIN, *options.holdout]
    layout = [
        (source, part.name, part.stats["documents"])
        for source, parts in signatures.items()
        for part in parts
    ]
    write_verdicts(out, verdicts, names, layout)

    dropped = documents.filter(pl.col("split") == NO_SPLIT).sort("document")
    dropped = dropped.select("document", "twin", reason=pl.lit(reason), similarity=pl.lit(1.0))
    columns = {column.name: column.to_arrow() for column in dropped}
    write_table(fill_table(DROPPED_VERDICTS, columns), out / DROPPED_FILE)

    sources: Stats = {name: {"dropped": {}, "splits": {}} for name in signatures}
    totals = documents.group_by("source", "split").agg(pl.len(), pl.col("bytes").sum())
    for source, split, count, size in totals.sort("source", "split").iter_rows():
        entry = sources[list(signatures)[source]]
        if split == NO_SPLIT:
            entry["dropped"][reason] = count
        else:
            entry["splits"][names[split]] = {"documents": count, "bytes": size}
    return {"sources": sources, "splits": names}


def _in_order_of_precedence(signatures: Mapping[str, list[Part]]) -> pl.DataFrame:
    scans = [
        pl.scan_parquet([part.folder / SIGNATURES_FILE for part in parts], glob=False).with_columns(
            source=pl.lit(number, pl.UInt16)
        )
        for number, parts in enumerate(signatures.values())
    ]
    everything = pl.concat(scans)
    files = everything.select(pl.col("file").unique().sort()).collect(engine="streaming")["file"]
    return (
        everything.with_row_index("document")
        .with_columns(pl.col("file").cast(pl.Enum(files)).to_physical())
        .collect(engine="streaming")
        .sort("source", "file", "record")
        .drop("file", "record")
    )
