"""The signatures stage: a few fixed-width columns that stand for each document of a part."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.packs.chance import Keys
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.hashes import AS_READ_FILE, hash_documents, hash_strings
from corpus_assets.schemas.prompts import NO_PROMPT, prompt_keys, searched_texts
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.store.results import Stats

VERSION = 8
PROMPTS_VERSION = 3
SIGNATURES_FILE = "signatures.parquet"
SKETCHES_FILE = "sketches.npy"  # a column for each document, so that a band is read in one go
MATCHES_FILE = "matches.parquet"  # only where a document is contaminated
TIES_FILE = "ties.npy"  # a row and two of its keys, as `ties.py` explains; only where there are any
NO_GROUP = NO_PROMPT


def sign_part(
    sketched: bool, benchmarks: Path | None, pool: Path, source: Path | None, out: Path
) -> Stats:
    """`source` has the part as it was read, where prompts decide splits."""
    columns = ["file", "record", "doc_id", "text", "segments", "tools", "group"]
    documents = read_table(pool / DOCUMENTS_FILE, columns)
    hashes = hash_documents(documents)
    groups = np.full(documents.num_rows, NO_GROUP, np.uint64)
    grouped = documents["group"].is_valid().to_numpy()
    groups[grouped] = hash_strings(documents["group"].drop_null())[:, 0]
    as_read = _as_read(pool, hashes)
    if source is not None:
        groups = _tie_prompts(groups, prompt_keys(documents), as_read, source, pool, out)
    signatures = {
        "file": documents["file"],
        "record": documents["record"],
        "bytes": pc.binary_length(documents["text"]),
        "hash_high": hashes[:, 0].copy(),
        "hash_low": hashes[:, 1].copy(),
        "as_read": as_read,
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

        if len(matches := find_items(searched_texts(documents), benchmarks)):
            write_table(matches, out / MATCHES_FILE)
    return {"documents": documents.num_rows}


def _as_read(folder: Path, hashes: Keys) -> Keys:
    return np.load(file) if (file := folder / AS_READ_FILE).exists() else hashes[:, 0].copy()


def _tie_prompts(
    groups: Keys, cleaned: Keys, as_read: Keys, source: Path, pool: Path, out: Path
) -> Keys:
    """Make each prompt as it was read the group of a document that has none, and tie the rest."""
    prompts = cleaned
    if (pool / AS_READ_FILE).exists():
        read = read_table(source / DOCUMENTS_FILE, ["text", "segments", "tools"])
        order = np.argsort(hashes := _as_read(source, hash_documents(read)))
        prompts = prompt_keys(read)[order[np.searchsorted(hashes[order], as_read)]]
    groups = np.where(groups == NO_GROUP, prompts, groups)
    rows = np.arange(len(groups), dtype=np.uint64)
    ties = np.concatenate([np.stack([rows, groups, each], axis=1) for each in (prompts, cleaned)])
    if len(ties := ties[(ties[:, 1] != ties[:, 2]) & (ties[:, 2] != NO_PROMPT)]):
        np.save(out / TIES_FILE, np.unique(ties, axis=0))
    return groups
