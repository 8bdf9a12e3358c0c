"""The dedup stage: one verdict for every document of every pool.

It sees every document, but only as fixed-width columns: about 100 bytes of memory for each.
"""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.chance import scramble
from corpus_assets.dedup.corpus import Corpus, Numbers
from corpus_assets.dedup.identical import find_copies
from corpus_assets.dedup.precedence import precedence, rank_documents
from corpus_assets.dedup.splits import assign_splits, real_shares, split_names, split_warnings
from corpus_assets.recipe.dedup import DedupOptions
from corpus_assets.schemas.documents import DROPPED_FILE, TEXT
from corpus_assets.schemas.tables import count_values, fill_table, write_table
from corpus_assets.schemas.verdicts import (
    DROPPED_VERDICTS,
    EXACT,
    LEAK,
    NO_SPLIT,
    VERDICT,
    write_verdicts,
)
from corpus_assets.store.results import Stats

VERSION = 2


def decide(corpus: Corpus, options: DedupOptions, seed: int, out: Path) -> Stats:
    verdicts = np.empty(len(corpus), VERDICT)
    verdicts["rank"] = rank_documents(corpus)
    high, low = corpus.columns(hash_high=np.uint64, hash_low=np.uint64)
    copies = find_copies(high, low, precedence(corpus, verdicts["rank"]))
    low[copies.documents] ^= scramble(copies.counts.astype(np.uint64))
    verdicts["key"] = low
    del low

    originals = np.ones(len(corpus), bool)
    originals[copies.documents] = False
    splits = verdicts["split"] = assign_splits(corpus, high, originals, options, seed)
    del high

    is_duplicate = corpus.deduplicated()[copies.documents] & (options.dedup != "none")
    is_leak = ~is_duplicate & (splits[copies.documents] != splits[copies.originals])
    dropped = [twinned(copies.documents[is_duplicate], EXACT, copies.originals[is_duplicate])]
    warnings = []
    if options.leaks == "drop":
        dropped.append(twinned(copies.documents[is_leak], LEAK, copies.originals[is_leak]))
    elif is_leak.any():
        warnings.append(f"Documents that repeat one in another split, and stay: {is_leak.sum():,}.")
    return _conclude(corpus, options, verdicts, pa.concat_tables(dropped), warnings, out)


def twinned(documents: Numbers, reason: str, twins: Numbers, similarity: Any = 1.0) -> pa.Table:
    columns = {
        "document": documents,
        "reason": pa.repeat(pa.scalar(reason, TEXT), len(documents)),
        "twin": twins,
        "similarity": np.full(len(documents), similarity, np.float64),
    }
    return fill_table(DROPPED_VERDICTS, columns)


def _conclude(
    corpus: Corpus,
    options: DedupOptions,
    verdicts: npt.NDArray[Any],
    dropped: pa.Table,
    warnings: list[str],
    out: Path,
) -> Stats:
    dropped = dropped.sort_by("document")
    numbers = dropped["document"].to_numpy()
    verdicts["split"][numbers] = NO_SPLIT
    names = split_names(corpus, options)
    layout = [(part.source, part.name, part.documents) for part in corpus.parts]
    write_verdicts(out, verdicts, names, layout)
    write_table(dropped, out / DROPPED_FILE)

    (sizes,) = corpus.columns(bytes=np.uint32)
    sources: Stats = {}
    for source, span in corpus.source_spans():
        first, last = np.searchsorted(numbers, [span.start, span.stop])
        kept = verdicts["split"][span] != NO_SPLIT
        splits = verdicts["split"][span][kept]
        counted = zip(
            names, np.bincount(splits), np.bincount(splits, sizes[span][kept]), strict=False
        )
        sources[source] = {
            "dropped": count_values(dropped["reason"][first:last]),
            "splits": {
                name: {"documents": int(n), "bytes": int(size)} for name, n, size in counted if n
            },
        }
    return {
        "sources": sources,
        "splits": names,
        "shares": real_shares(sources, names),
        "warnings": [*warnings, *split_warnings(corpus, sources, options)],
    }
