"""Completes the stored verdicts with the splits and the drops, and counts them."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.dedup.corpus import BLOCK, Corpus
from corpus_assets.dedup.parents import with_strays
from corpus_assets.dedup.settled import Splits
from corpus_assets.dedup.sized import size_warnings
from corpus_assets.dedup.splits import (
    real_shares,
    split_names,
    split_warnings,
    write_groups,
)
from corpus_assets.recipe.sections.dedup import DedupOptions
from corpus_assets.schemas.documents import DROPPED_FILE, TEXT
from corpus_assets.schemas.tables import count_values, fill_table, table_writer
from corpus_assets.schemas.tokens import map_array
from corpus_assets.schemas.verdicts import (
    CONTAMINATED,
    CONTENTS_FILE,
    DROPPED_VERDICTS,
    MOST_DROPPED,
    NO_SPLIT,
    VERDICTS_FILE,
)
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Numbers


def twinned(documents: Numbers, reason: str, twins: Numbers, similarity: Any = 1.0) -> pa.Table:
    columns = {
        "document": documents,
        "reason": pa.repeat(pa.scalar(reason, TEXT), len(documents)),
        "twin": twins,
        "similarity": np.full(len(documents), similarity, np.float64),
    }
    return fill_table(DROPPED_VERDICTS, columns)


def conclude(
    corpus: Corpus,
    options: DedupOptions,
    splits: Splits,
    dropped: Iterable[pa.Table],
    warnings: list[str],
    out: Path,
) -> Stats:
    """`dropped` has a table for each of the corpus's blocks, which becomes a row group."""
    names, sizes = split_names(corpus, options), map_array(out / CONTENTS_FILE)["bytes"]
    spans = dict(corpus.source_spans())
    stops = [span.stop for span in spans.values()]
    reasons = {source: Counter[str]() for source in spans}
    totals = {source: np.zeros((2, len(names)), np.int64) for source in spans}
    winners = {source: np.zeros(len(spans), np.int64) for source in spans}  # where the twins lie
    dropped = with_strays(corpus, splits, dropped)
    with table_writer(DROPPED_VERDICTS, out / DROPPED_FILE) as writer:
        for (source, span), table in zip(corpus.blocks(), dropped, strict=True):
            writer.write_table(table.sort_by("document").combine_chunks(), BLOCK)
            splits[table["document"].to_numpy()] = NO_SPLIT
            reasons[source].update(count_values(table["reason"]))
            owners = np.searchsorted(stops, table["twin"].drop_null().to_numpy(), "right")
            winners[source] += np.bincount(owners, minlength=len(spans))
            kept = splits[span] != NO_SPLIT
            for total, weights in zip(totals[source], (None, sizes[span][kept]), strict=True):
                total += np.bincount(splits[span][kept], weights, len(names)).astype(np.int64)
    np.load(out / VERDICTS_FILE, mmap_mode="r+")["split"] = splits
    write_groups(corpus, splits, names, out)

    sources: Stats = {}
    losses = []
    for source, span in spans.items():
        counts = dict(sorted(reasons[source].items()))
        winner = list(spans)[winners[source].argmax()]
        losses.append(loss_warning(source, span.stop - span.start, Counter(counts), winner))
        kept_in = zip(names, *totals[source].tolist(), strict=True)
        sources[source] = {
            "dropped": counts,
            "splits": {name: {"documents": n, "bytes": size} for name, n, size in kept_in if n},
        }
    return {
        "sources": sources,
        "splits": names,
        "shares": real_shares(sources, names),
        "lasting_warnings": len(warnings),  # the first ones, which no later verdict changes
        "warnings": [
            *warnings,
            *filter(None, losses),
            *split_warnings(corpus, sources, options),
            *size_warnings(corpus, sources, options),
        ],
    }


def loss_warning(source: str, documents: int, dropped: Counter[str], winner: str) -> str | None:
    """The source had so many `documents` after cleaning, and most twins lie in `winner`."""
    if dropped.total() <= MOST_DROPPED * documents:
        return None
    reason, count = dropped.most_common(1)[0]
    lost = (
        f'Source "{source}" loses {dropped.total():,} of its {documents:,} documents, '
        f"{count:,} of them as {reason}."
    )
    if reason.startswith(CONTAMINATED):
        return f"{lost} Is it the benchmark itself, or do the items share boilerplate with it?"
    if winner == source:
        return f'{lost} They repeat each other. Does its "text" name the right column?'
    return f'{lost} Most repeat those of "{winner}", which takes precedence.'
