"""The dedup stage: one verdict for every document of every pool.

It sees every document, but only as fixed-width columns: about 100 bytes of memory for each.
"""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chance import scramble
from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.exact import Copies, find_copies
from corpus_assets.dedup.precedence import precedence, rank_documents
from corpus_assets.dedup.signatures import MATCHES_FILE
from corpus_assets.dedup.sized import size_warnings
from corpus_assets.dedup.split_changes import write_identities
from corpus_assets.dedup.splits import assign_splits, real_shares, split_names, split_warnings
from corpus_assets.recipe.sections.dedup import DedupOptions
from corpus_assets.schemas.documents import DROPPED_FILE, TEXT
from corpus_assets.schemas.tables import count_values, fill_table, read_table, write_table
from corpus_assets.schemas.verdicts import (
    CONTAMINATED,
    CONTENT,
    CONTENTS_FILE,
    DROPPED_VERDICTS,
    EXACT,
    IDENTITIES_FILE,
    LEAK,
    MOST_DROPPED,
    NEAR,
    NO_SPLIT,
    VERDICT,
    Verdicts,
    write_verdicts,
)
from corpus_assets.store.atomic import link_file
from corpus_assets.store.results import Result, Stats
from corpus_assets.text.buffers import Numbers

VERSION = 4


def decide(
    corpus: Corpus, options: DedupOptions, seed: int, warnings: list[str], out: Path
) -> Stats:
    """All but the near-duplicates. `warnings` are passed on, to be printed with its own."""
    verdicts = np.empty(len(corpus), VERDICT)
    verdicts["rank"] = rank_documents(corpus)
    high, low = corpus.columns(hash_high=np.uint64, hash_low=np.uint64)
    copies = find_copies(high, low, precedence(corpus, verdicts["rank"]))
    low[copies.documents] ^= scramble(copies.counts.astype(np.uint64))
    verdicts["key"] = low
    del low

    contaminated = _contaminated(corpus)
    originals = np.ones(len(corpus), bool)
    originals[contaminated["document"].to_numpy()] = False
    # A copy of a contaminated text is contaminated too, and no kept document is its twin.
    copies = Copies(*(column[originals[copies.documents]] for column in copies))
    originals[copies.documents] = False
    del high
    write_identities(corpus, out)
    _write_contents(corpus, out)

    is_duplicate = corpus.deduplicated()[copies.documents] & (options.dedup != "none")
    kept = originals.copy()
    kept[copies.documents[~is_duplicate]] = True
    splits = verdicts["split"] = assign_splits(corpus, originals, kept, options, seed)
    is_leak = ~is_duplicate & (splits[copies.documents] != splits[copies.originals])
    duplicates = twinned(copies.documents[is_duplicate], EXACT, copies.originals[is_duplicate])
    dropped = [contaminated, duplicates]
    if options.leaks == "drop":
        dropped.append(twinned(copies.documents[is_leak], LEAK, copies.originals[is_leak]))
    elif is_leak.any():
        stay = f"Documents that repeat one in another split, and stay: {is_leak.sum():,}."
        warnings = [*warnings, stay]
    return _conclude(corpus, options, verdicts, pa.concat_tables(dropped), warnings, out)


def amend(
    corpus: Corpus, options: DedupOptions, seed: int, draft: Result, verified: list[Path], out: Path
) -> Stats:
    """Add the near-duplicates to the verdicts of `decide`."""
    near = pa.concat_tables(read_table(folder / DROPPED_FILE) for folder in verified)
    earlier = read_table(draft.folder / DROPPED_FILE)
    # Where a text is dropped now, its copies are as near to its twin, which is the one kept.
    passed_on = pc.index_in(earlier["twin"], near["document"])
    copies, heirs = earlier.filter(passed_on.is_valid()), near.take(passed_on.drop_null())
    redirected = {
        "document": copies["document"],
        "reason": pc.if_else(pc.equal(copies["reason"], EXACT), NEAR, copies["reason"]),
        "twin": heirs["twin"],
        "similarity": heirs["similarity"],
    }
    dropped = [earlier.filter(passed_on.is_null()), fill_table(DROPPED_VERDICTS, redirected), near]
    verdicts = np.array(Verdicts(draft.folder).rows)
    if options.held_sizes and all(source.dedup for source in corpus.sources.values()):
        # No kept document has a kept twin now, so drawing again among them leaks nothing.
        originals = verdicts["split"] != NO_SPLIT
        kept = originals.copy()
        kept[near["document"].to_numpy()] = False
        verdicts["split"] = assign_splits(corpus, originals, kept, options, seed)
    for name in (IDENTITIES_FILE, CONTENTS_FILE):
        link_file(draft.folder / name, out / name)
    warnings = draft.stats["warnings"][: draft.stats["lasting_warnings"]]
    return _conclude(corpus, options, verdicts, pa.concat_tables(dropped), warnings, out)


def _write_contents(corpus: Corpus, out: Path) -> None:
    contents = np.empty(len(corpus), CONTENT)
    contents["hash"], contents["bytes"] = corpus.columns(hash_high=np.uint64, bytes=np.uint32)
    np.save(out / CONTENTS_FILE, contents)


def _contaminated(corpus: Corpus) -> pa.Table:
    tables = [DROPPED_VERDICTS.empty_table()]
    for part, span in corpus.spans():
        if (part.folder / MATCHES_FILE).exists():
            matches = read_table(part.folder / MATCHES_FILE)
            columns = {name: matches[name] for name in ("reason", "detail")}
            columns["document"] = pc.add(matches["row"], span.start)
            tables.append(fill_table(DROPPED_VERDICTS, columns))
    return pa.concat_tables(tables)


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
    losses = []
    for source, span in corpus.source_spans():
        first, last = np.searchsorted(numbers, [span.start, span.stop])
        losses.append(loss_warning(corpus, source, span.stop - span.start, dropped[first:last]))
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
        "lasting_warnings": len(warnings),  # the first ones, which no later verdict changes
        "warnings": [
            *warnings,
            *filter(None, losses),
            *split_warnings(corpus, sources, options),
            *size_warnings(corpus, sources, options),
        ],
    }


def loss_warning(corpus: Corpus, source: str, documents: int, dropped: pa.Table) -> str | None:
    """`dropped` are the verdicts on that source, which had so many `documents` after cleaning."""
    if len(dropped) <= MOST_DROPPED * documents:
        return None
    reason, count = Counter(count_values(dropped["reason"])).most_common(1)[0]
    lost = (
        f'Source "{source}" loses {len(dropped):,} of its {documents:,} documents, '
        f"{count:,} of them as {reason}."
    )
    if reason.startswith(CONTAMINATED):
        return f"{lost} Is it the benchmark itself, or do the items share boilerplate with it?"
    twins = dropped["twin"].drop_null().to_numpy()
    winner, _ = max(
        corpus.source_spans(), key=lambda s: ((twins >= s[1].start) & (twins < s[1].stop)).sum()
    )
    if winner == source:
        return f'{lost} They repeat each other. Does its "text" name the right column?'
    return f'{lost} Most repeat those of "{winner}", which takes precedence.'
