"""The dedup stage: one verdict for every document of every pool.

It sees every document, but holds under 30 bytes for each. Sorts go through the disk, and the
table of what is dropped is made a block at a time.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.dedup.conclusion import conclude, twinned
from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.exact import copies_in
from corpus_assets.dedup.precedence import by_tiers, precedence, rank_documents
from corpus_assets.dedup.settled import Settled, settle
from corpus_assets.dedup.signatures import MATCHES_FILE
from corpus_assets.dedup.split_changes import write_identities
from corpus_assets.dedup.splits import assign_splits, split_names
from corpus_assets.packs.chance import scramble
from corpus_assets.recipe.sections.dedup import DedupOptions
from corpus_assets.schemas.documents import DROPPED_FILE, TEXT
from corpus_assets.schemas.tables import fill_table, read_table
from corpus_assets.schemas.verdicts import (
    CONTENT,
    CONTENTS_FILE,
    DROPPED_VERDICTS,
    EXACT,
    IDENTITIES_FILE,
    LAYOUT_FILE,
    LEAK,
    NEAR,
    NO_SPLIT,
    VERDICT,
    VERDICTS_FILE,
    Verdicts,
    write_verdicts,
)
from corpus_assets.store.atomic import link_file
from corpus_assets.store.results import Result, Stats
from corpus_assets.store.spill import Rows, join_rows

VERSION = 5
NO_TWIN = 2**32 - 1
BOUND_ELSEWHERE = 'an earlier pack, or a source with "into", has its text or group in another split'
LIKE_ELSEWHERE = 'it is like a document of a pack under "after"'

FOUND = np.dtype([("document", "<u4"), ("twin", "<u4"), ("similarity", "<f8"), ("is_leak", "?")])


def decide(
    corpus: Corpus, options: DedupOptions, seed: int, warnings: list[str], out: Path
) -> Stats:
    """All but the near-duplicates. `warnings` are passed on, to be printed with its own."""
    write_identities(corpus, out)
    _write_contents(corpus, out)
    settled = settle(corpus, split_names(corpus, options))
    twins = _write_keys(corpus, settled, options, out)

    contaminated = _contaminated(corpus)
    matched = contaminated["document"].to_numpy()
    # A copy of a contaminated text is contaminated too, and no kept document is its twin.
    twins[matched] = NO_TWIN
    originals = twins == NO_TWIN
    stays = ~originals & ~(corpus.deduplicated() & (options.dedup != "none"))
    originals[matched] = False
    kept = originals | stays
    crosses = settled.is_leak & kept if settled else np.zeros(len(corpus), bool)
    if options.leaks == "drop":
        originals, kept = originals & ~crosses, kept & ~crosses
    splits = assign_splits(corpus, settled, originals, kept, options, seed, out)
    is_leak = np.zeros(len(corpus), bool)
    is_leak[stays] = splits[stays] != splits[twins[stays]]
    crosses &= ~is_leak
    if options.leaks == "keep" and (count := is_leak.sum() + crosses.sum()):
        stay = f"Documents that have a twin or a group in another split, and stay: {count:,}."
        warnings, is_leak[:], crosses[:] = [*warnings, stay], False, False

    def dropped() -> Iterator[pa.Table]:
        for _, span in corpus.blocks():
            duplicates = span.start + np.flatnonzero((twins[span] != NO_TWIN) & ~stays[span])
            leaks = span.start + np.flatnonzero(is_leak[span])
            bound = span.start + np.flatnonzero(crosses[span])
            told = {"reason": LEAK, "detail": BOUND_ELSEWHERE}
            columns = {k: pa.repeat(pa.scalar(v, TEXT), len(bound)) for k, v in told.items()}
            yield pa.concat_tables(
                [
                    fill_table(DROPPED_VERDICTS, {"document": bound, **columns}),
                    contaminated[slice(*np.searchsorted(matched, [span.start, span.stop]))],
                    twinned(duplicates, EXACT, twins[duplicates].astype(np.int64)),
                    twinned(leaks, LEAK, twins[leaks].astype(np.int64)),
                ]
            )

    return conclude(corpus, options, splits, dropped(), warnings, out)


def amend(
    corpus: Corpus, options: DedupOptions, seed: int, draft: Result, verified: list[Path], out: Path
) -> Stats:
    """Add the near-duplicates to the verdicts of `decide`."""
    near = join_rows(map(_found, verified), FOUND)
    near = near.take(np.argsort(near["document"]))
    numbers = near["document"].copy()
    splits = Verdicts(draft.folder).rows["split"].copy()
    if options.held_sizes and all(source.dedup for source in corpus.sources.values()):
        # No kept document has a kept twin now, so drawing again among them leaks nothing.
        originals = splits != NO_SPLIT
        kept = originals.copy()
        kept[numbers] = False
        settled = settle(corpus, split_names(corpus, options))
        splits = assign_splits(corpus, settled, originals, kept, options, seed, out)
    for name in (IDENTITIES_FILE, CONTENTS_FILE, LAYOUT_FILE):
        link_file(draft.folder / name, out / name)
    shutil.copyfile(draft.folder / VERDICTS_FILE, out / VERDICTS_FILE)

    def dropped() -> Iterator[pa.Table]:
        with pq.ParquetFile(draft.folder / DROPPED_FILE) as file:
            for group, (_, span) in enumerate(corpus.blocks()):
                tables = _passed_on(file.read_row_group(group, use_threads=False), near, numbers)
                first, last = np.searchsorted(numbers, np.array([span.start, span.stop], np.uint32))
                own = near[first:last]
                for reason, rows in ((NEAR, own[~own["is_leak"]]), (LEAK, own[own["is_leak"]])):
                    documents, twins = (rows[n].astype(np.int64) for n in ("document", "twin"))
                    tables.append(twinned(documents, reason, twins, rows["similarity"]))
                yield _without_outsiders(pa.concat_tables(tables), len(corpus))

    warnings = draft.stats["warnings"][: draft.stats["lasting_warnings"]]
    return conclude(corpus, options, splits, dropped(), warnings, out)


def _without_outsiders(dropped: pa.Table, documents: int) -> pa.Table:
    """Name no twin that only an earlier pack holds, since the verdicts do not number those."""
    is_outside = pc.fill_null(pc.greater_equal(dropped["twin"], documents), False)
    columns = {name: dropped[name] for name in dropped.column_names}
    columns["twin"] = pc.if_else(is_outside, None, dropped["twin"])
    columns["detail"] = pc.if_else(is_outside, pa.scalar(LIKE_ELSEWHERE, TEXT), dropped["detail"])
    return fill_table(DROPPED_VERDICTS, columns)


def _found(verified: Path) -> Rows:
    table = read_table(verified / DROPPED_FILE)
    rows = np.empty(len(table), FOUND)
    for name in ("document", "twin", "similarity"):
        rows[name] = table[name].to_numpy()
    rows["is_leak"] = pc.equal(table["reason"], LEAK).to_numpy()
    return rows


def _passed_on(earlier: pa.Table, near: Rows, numbers: npt.NDArray[np.uint32]) -> list[pa.Table]:
    """Where a text is dropped now, its copies are as near to its twin, which is the one kept."""
    if not len(near):
        return [earlier]
    twins = pc.fill_null(earlier["twin"], NO_TWIN).to_numpy().astype(np.uint32)
    places = np.searchsorted(numbers, twins).clip(max=len(numbers) - 1)
    is_passed_on = numbers[places] == twins
    copies, heirs = earlier.filter(is_passed_on), near[places[is_passed_on]]
    redirected = {
        "document": copies["document"],
        "reason": pc.if_else(pc.equal(copies["reason"], EXACT), NEAR, copies["reason"]),
        "twin": heirs["twin"].astype(np.int64),
        "similarity": heirs["similarity"].copy(),
    }
    return [earlier.filter(~is_passed_on), fill_table(DROPPED_VERDICTS, redirected)]


def _write_keys(
    corpus: Corpus, settled: Settled | None, options: DedupOptions, out: Path
) -> npt.NDArray[np.uint32]:
    """Write the verdicts but for their splits, and give the earliest copy of each later one."""
    ranks = rank_documents(corpus)
    places, verdicts = precedence(corpus, ranks), np.zeros(len(corpus), VERDICT)
    verdicts["rank"] = ranks
    del ranks
    if settled and corpus.earlier:
        places = by_tiers(places, settled.tiers)
    twins = np.full(len(corpus), NO_TWIN, np.uint32)
    for copies in copies_in(corpus, places, verdicts["key"], out):
        twins[copies.documents] = copies.originals
        verdicts["key"][copies.documents] ^= scramble(copies.counts.astype(np.uint64))
    layout = [(part.source, part.name, part.documents) for part in corpus.parts]
    write_verdicts(out, verdicts, split_names(corpus, options), layout)
    return twins


def _write_contents(corpus: Corpus, out: Path) -> None:
    contents = np.empty(len(corpus), CONTENT)
    for span, table in corpus.tables("hash_high", "bytes"):
        contents["hash"][span], contents["bytes"][span] = (c.to_numpy() for c in table.columns)
    np.save(out / CONTENTS_FILE, contents)


def _contaminated(corpus: Corpus) -> pa.Table:
    tables = [DROPPED_VERDICTS.empty_table()]
    for part, span in corpus.spans():
        if (part.folder / MATCHES_FILE).exists():
            matches = read_table(part.folder / MATCHES_FILE)
            columns = {name: matches[name] for name in ("reason", "detail")}
            columns["document"] = pc.add(matches["row"], span.start)
            tables.append(fill_table(DROPPED_VERDICTS, columns))
    return pa.concat_tables(tables).sort_by("document")
