"""The order of documents by source, file and record, which depends on no worker or shard."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.dedup.corpus import BLOCK, Corpus, SignedPart
from corpus_assets.dedup.signatures import SIGNATURES_FILE
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.text.buffers import Numbers

Ranks = npt.NDArray[np.uint32]


def rank_documents(corpus: Corpus) -> Ranks:
    """Each document's place in the order of the recipe's sources, their files and records."""
    ranks = np.empty(len(corpus), np.uint32)
    for source, span in corpus.source_spans():
        if span.start < span.stop:
            order = _order_of([part for part, _ in corpus.spans() if part.source == source])
            ranks[span][order] = np.arange(span.start, span.stop, dtype=np.uint32)
    return ranks


def precedence(corpus: Corpus, ranks: Ranks) -> Ranks:
    """The same, but held-out sources come first, and then those that go into `train`."""

    def tier(entry: tuple[str, slice]) -> tuple[bool, bool]:
        into = corpus.sources[entry[0]].into
        return into is None, into == TRAIN

    places = np.empty(len(ranks), np.uint32)
    start = 0
    for _, span in sorted(corpus.source_spans(), key=tier):
        places[span] = ranks[span] - np.uint32(span.start) + np.uint32(start)
        start += span.stop - span.start
    return places


def by_tiers(places: Ranks, tiers: npt.NDArray[np.uint8]) -> Ranks:
    """Number the documents tier by tier, and within a tier in the order of their places."""
    ordered = np.empty(len(places), np.uint8)
    ordered[places] = tiers
    moved, start = np.empty(len(places), np.uint32), 0
    for number in range(int(tiers.max(initial=0)) + 1):
        count = int(np.count_nonzero(ordered == number))
        moved[ordered == number] = np.arange(start, start := start + count, dtype=np.uint32)
    return moved[places]


def _order_of(parts: list[SignedPart]) -> Numbers:
    """Sorts one number for each document: its record, counted on through the files in order."""
    count, stop = sum(part.documents for part in parts), 0
    files, records = np.empty(count, np.uint32), np.empty(count, np.int64)
    names, named = [], 0
    for part in parts:
        with pq.ParquetFile(part.folder / SIGNATURES_FILE, read_dictionary=["file"]) as stored:
            table = stored.read(["file", "record"], use_threads=False)
        records[stop : stop + part.documents] = table["record"].to_numpy()
        for chunk in table["file"].chunks:
            names.append(chunk.dictionary)
            files[stop : (stop := stop + len(chunk))] = chunk.indices.to_numpy() + named
            named += len(chunk.dictionary)
    alphabetical = pc.rank(pa.concat_arrays(names), tiebreaker="dense").to_numpy()
    firsts = alphabetical.astype(np.int64) * (records.max() + 1)
    for start in range(0, count, BLOCK):
        records[start : start + BLOCK] += firsts[files[start : start + BLOCK]]
    del files
    return np.argsort(records, kind="stable")
