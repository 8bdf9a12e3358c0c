"""Finds the documents of a growing pack's old shards among the recipe's, one for one.

They are known by source and content, so a file may be renamed or take another's name. Among equal
texts, the one at the same origin is taken first, and then one at the same record of another file.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.earlier import (
    ABSENT,
    Finished,
    Index,
    hashes_as_read,
    origin_keys,
    source_keys,
    splits_in,
    string_keys,
)
from corpus_assets.packs.chance import Keys, scramble
from corpus_assets.packs.spans import HASHES
from corpus_assets.schemas.earlier import HELD_FILE, PASSAGE, PASSAGES_FILE
from corpus_assets.schemas.verdicts import NO_SPLIT
from corpus_assets.store.results import Stats
from corpus_assets.store.spill import Rows, join_rows
from corpus_assets.text.buffers import Flags, Numbers

SEQUENCE = np.dtype(
    [("text", "<u8"), ("origin", "<u8"), ("record", "<u8"), ("passage", "<u4"), ("split", "i1")]
)


def match_packed(corpus: Corpus, pack: Finished, out: Path) -> Stats:
    """The stats give `faults` where documents are gone or not as they were: a count, and one."""
    names = list(dict.fromkeys(shard.split for shard in pack.shards))
    listed = pack.documents("source", "origin", "hash")
    old = join_rows((_sequences(rows, names.index(s.split)) for s, rows in listed), SEQUENCE)
    # The passages of one document stand or fall together.
    named = old["text"] ^ scramble(old["origin"])
    copies = _counted(named ^ scramble(old["passage"].astype(np.uint64)))
    _, firsts, owners = np.unique(named + scramble(copies), return_index=True, return_inverse=True)

    (hashes,), sources = corpus.columns(hash_high=np.uint64), source_keys(corpus)
    texts, (places, records) = hashes ^ sources, origin_keys(corpus)
    found, is_free = np.full(len(firsts), ABSENT), np.ones(len(corpus), bool)
    for column, own in (("origin", places), ("record", records), ("text", texts)):
        sought, offered = np.flatnonzero(found == ABSENT), np.flatnonzero(is_free)
        if len(sought) and len(offered):
            wanted = old[firsts[sought]]
            at = _pair(wanted["text"] ^ scramble(wanted[column]), (texts ^ scramble(own))[offered])
            found[sought[at != ABSENT]] = taken = offered[at[at != ABSENT]]
            is_free[taken] = False
    numbers, is_passage = found[owners], old["passage"] > 0
    if (strays := is_passage & (numbers == ABSENT)).any():  # packed under an older name
        numbers[strays] = Index(texts).find(old["text"][strays])

    is_there, held = numbers != ABSENT, np.full(len(corpus), NO_SPLIT, np.int8)
    held[numbers[is_there]] = old["split"][is_there]
    passages = np.empty(np.count_nonzero(chosen := is_passage & is_there), PASSAGE)
    passages["document"], passages["passage"] = numbers[chosen], old["passage"][chosen] - 1
    np.save(out / HELD_FILE, held)
    np.save(out / PASSAGES_FILE, passages)
    faults = {} if is_there.all() else _faults(corpus, pack, ~is_there, places ^ sources)
    return {
        "splits": names,
        "used": splits_in(held, names),
        "documents": int((held != NO_SPLIT).sum()),
        "faults": faults,
    }


def _sequences(spans: pa.Table, split: int) -> Rows:
    rows, names = np.zeros(len(spans), SEQUENCE), spans["source"].combine_chunks()
    sources = names.dictionary_encode()
    keys = string_keys(sources.dictionary)[sources.indices.to_numpy()]
    records = pc.struct_field(pc.extract_regex(spans["origin"], r":(?P<n>\d{1,18})$"), "n")
    rows["text"], rows["origin"] = spans["hash"].to_numpy() ^ keys, string_keys(spans["origin"])
    rows["record"], rows["split"] = records.cast(pa.uint64()).fill_null(0), split
    if "passage" in spans.column_names:
        rows["passage"] = spans["passage"].fill_null(0)
    return rows


def _counted(keys: Keys) -> Keys:
    """Count how often each key has come before."""
    order, counts = np.argsort(keys, kind="stable"), np.empty(len(keys), np.uint64)
    ascending = keys[order]
    counts[order] = np.arange(len(keys)) - np.searchsorted(ascending, ascending)
    return counts


def _pair(wanted: Keys, offered: Keys) -> Numbers:
    """Find an equal key for each that is wanted, and use none twice."""
    return Index(offered + scramble(_counted(offered))).find(wanted + scramble(_counted(wanted)))


def _faults(corpus: Corpus, pack: Finished, is_lost: Flags, places: Keys) -> Stats:
    index, (as_read,) = Index(places), corpus.columns(as_read=np.uint64)
    as_read, start = np.append(as_read, np.uint64(0)), 0
    faults: Stats = {}
    for _, rows in pack.documents("source", "origin", *HASHES):
        rows, start = rows.filter(is_lost[start : start + len(rows)]), start + len(rows)
        numbers = index.find(string_keys(rows["origin"]) ^ string_keys(rows["source"]))
        is_there, was_read = numbers != ABSENT, as_read[numbers] == hashes_as_read(rows)
        for fault, flags in (
            ("removed from the input or filtered out", ~is_there),
            ("rewritten in the input", is_there & ~was_read),
            ("cleaned differently", is_there & was_read),
        ):
            if flags.any():
                (first,) = rows.filter(flags).select(["source", "origin"]).slice(0, 1).to_pylist()
                faults.setdefault(fault, {"count": 0, **first})["count"] += int(flags.sum())
    return faults
