"""Keeps each generated document on its parent's side of every split.

A generated part has the name of its parent's part, and each document has its parent's record and
hash as read.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.dedup.corpus import Corpus, SignedPart
from corpus_assets.dedup.settled import Splits
from corpus_assets.dedup.signatures import SIGNATURES_FILE
from corpus_assets.dedup.ties import Ties, units_of
from corpus_assets.packs.chance import Keys, scramble
from corpus_assets.schemas.documents import TEXT
from corpus_assets.schemas.tables import fill_table, read_table
from corpus_assets.schemas.verdicts import CONTAMINATED, DROPPED_VERDICTS, LEAK, NO_SPLIT
from corpus_assets.text.buffers import Flags, Numbers

STRAYED = "its parent, or the twin that was kept for its parent, does not lie in its split"
SHARES_PROMPT = "its prompt lies in another split than its parent"


def _keys(part: SignedPart) -> Keys:
    table = read_table(part.folder / SIGNATURES_FILE, ["as_read", "record"])
    keys: Keys = table["as_read"].to_numpy() ^ scramble(table["record"].to_numpy().view(np.uint64))
    return keys


def find_parents(corpus: Corpus) -> Iterator[tuple[slice, Numbers]]:
    """Yield the documents of each generated part, with their parents' numbers."""
    spans = {(part.source, part.name): (part, span) for part, span in corpus.spans()}
    for (source, name), (part, span) in spans.items():
        if source in corpus.parents:
            parent, theirs = spans[corpus.parents[source], name]
            yield span, theirs.start + pc.index_in(_keys(part), pa.array(_keys(parent))).to_numpy()


def follow_parents(corpus: Corpus, splits: Splits, is_drawn: Flags) -> None:
    for span, parents in find_parents(corpus):
        np.copyto(splits[span], splits[parents], where=is_drawn[span])


def _apart_from_prompts(corpus: Corpus, splits: Splits, is_generated: Flags) -> Flags:
    """Flag the generated documents that lie in another split than the rest of their unit.

    A unit is at home where it has a document that was read, and else in its first split.
    """
    units, has_group = units_of(corpus, Ties(corpus))
    members = np.flatnonzero(has_group & (splits != NO_SPLIT))
    members = members[np.isin(units[members], units[members[is_generated[members]]])]
    members = members[np.lexsort((splits[members], is_generated[members], units[members]))]
    firsts = members[np.searchsorted(units[members], units[members])]
    is_apart = np.zeros(len(corpus), bool)
    is_apart[members] = splits[members] != splits[firsts]
    return is_apart


def with_strays(corpus: Corpus, splits: Splits, dropped: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Add to each block's dropped documents the generated ones that could leak.

    A rewrite of a contaminated text is contaminated, though it may share no run of words with the
    benchmark. The child of a duplicate stays if it lies in the split of the twin that was kept.
    """
    if not corpus.parents:
        yield from dropped
        return
    homes, parents = splits.copy(), np.zeros(len(corpus), np.uint32)
    is_generated = np.zeros(len(corpus), bool)
    for span, found in find_parents(corpus):
        parents[span], is_generated[span] = found, True
    is_apart = _apart_from_prompts(corpus, splits, is_generated)
    tainted: dict[int, tuple[str, str | None]] = {}
    for (source, span), table in zip(corpus.blocks(), dropped, strict=True):
        if source in corpus.parents:
            is_stray = (splits[span] != homes[parents[span]]) | is_apart[span]
            is_stray[table["document"].to_numpy() - span.start] = False
            strays = span.start + np.flatnonzero(is_stray)
            told = [
                tainted.get(int(parents[at]), (LEAK, SHARES_PROMPT if is_apart[at] else STRAYED))
                for at in strays.tolist()
            ]
            reasons, details = (pa.array([each[n] for each in told], TEXT) for n in (0, 1))
            columns = {"document": strays, "reason": reasons, "detail": details}
            table = pa.concat_tables([table, fill_table(DROPPED_VERDICTS, columns)])
        homes[table["document"].to_numpy()] = NO_SPLIT
        twinned = table.filter(pc.field("twin").is_valid() & (pc.field("reason") != LEAK))
        homes[twinned["document"].to_numpy()] = splits[twinned["twin"].to_numpy()]
        matched = table.filter(pc.starts_with(table["reason"], CONTAMINATED)).to_pylist()
        tainted |= {each["document"]: (each["reason"], each["detail"]) for each in matched}
        yield table
