"""The signatures stage: a few fixed-width columns that stand for each document of a part."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.hashes import AS_READ_FILE, hash_documents, hash_strings
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.store.results import Stats

VERSION = 8
SIGNATURES_FILE = "signatures.parquet"
SKETCHES_FILE = "sketches.npy"  # a column for each document, so that a band is read in one go
MATCHES_FILE = "matches.parquet"  # only where a document is contaminated
NO_GROUP = 0


def sign_part(sketched: bool, benchmarks: Path | None, pool: Path, out: Path) -> Stats:
    columns = ["file", "record", "doc_id", "text", "segments", "tools", "group"]
    documents = read_table(pool / DOCUMENTS_FILE, columns)
    hashes = hash_documents(documents)
    groups = np.full(documents.num_rows, NO_GROUP, np.uint64)
    grouped = documents["group"].is_valid().to_numpy()
    groups[grouped] = hash_strings(documents["group"].drop_null())[:, 0]
    as_read = pool / AS_READ_FILE
    signatures = {
        "file": documents["file"],
        "record": documents["record"],
        "bytes": pc.binary_length(documents["text"]),
        "hash_high": hashes[:, 0].copy(),
        "hash_low": hashes[:, 1].copy(),
        "as_read": np.load(as_read) if as_read.exists() else hashes[:, 0].copy(),
        "doc_id": hash_strings(documents["doc_id"])[:, 0].copy(),
        "group": groups,
    }
    write_table(pa.table(signatures), out / SIGNATURES_FILE)
    # Imported here, so that a recipe with neither does not wait for numba.
    if sketched:
        from corpus_assets.dedup.shingles import sketch

        sketches = sketch(documents, hashes[:, 1].copy())
        np.save(out / SKETCHES_FILE, np.ascontiguousarray(sketches.T))
    if benchmarks is not None:
        from corpus_assets.dedup.decontaminate.matches import find_items

        if len(matches := find_items(documents["text"], benchmarks)):
            write_table(matches, out / MATCHES_FILE)
    return {"documents": documents.num_rows}
