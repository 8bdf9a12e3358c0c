"""Recovers the texts of a finished pack from its ids, for documents that the recipe's inputs lack.

The result looks like a signed part of a pool, so the search for near-duplicates takes it as one.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.dedup import signatures
from corpus_assets.dedup.earlier import string_keys
from corpus_assets.forgetting.marks import Marks
from corpus_assets.formats.decoding import marked_up, spelt
from corpus_assets.packs.manifest import Manifest
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.spans import PLACES
from corpus_assets.packs.tokenizer import TOKENIZER_FILE
from corpus_assets.pipeline.partitions import Task
from corpus_assets.schemas.documents import DOCUMENTS, DOCUMENTS_FILE
from corpus_assets.schemas.earlier import RECOVERED_FILE
from corpus_assets.schemas.tables import fill_table, write_table
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Stats
from corpus_assets.tokenization.files import read_spec

VERSION = 1


def unrecoverable(manifest: Manifest) -> list[str]:
    """List the sources whose ids do not spell whole documents."""
    if manifest.tokenizer.is_of_words:
        return list(manifest.recipe.sources)
    hidden = {*marked_up(manifest), *manifest.chunked}
    return [name for name in manifest.recipe.sources if name in hidden]


def decodes_exactly(pack: Pack) -> bool:
    """Say whether every document comes back byte for byte."""
    if unrecoverable(pack.manifest):
        return False
    if not pack.layout.has_ids:
        return True
    spec = read_spec(pack.files.path(TOKENIZER_FILE).parent)
    is_of_bytes = (spec["decoder"] or {}).get("type") == "ByteLevel"
    adds_space = (spec["pre_tokenizer"] or {}).get("add_prefix_space")
    return is_of_bytes and not spec["normalizer"] and not adds_space


def recovery_task(shard: Shard, forgotten: Marks) -> Task:
    manifest = shard.pack.manifest
    tokenizer, skipped = manifest.sha256.get(manifest.tokenizer.file), unrecoverable(manifest)
    key = fingerprint(
        VERSION, signatures.VERSION, shard.hashes, tokenizer, skipped, *forgotten.inputs
    )
    return Task(f"earlier/{key}", partial(_recover, shard, forgotten), f"the texts of {shard.name}")


def _recover(shard: Shard, forgotten: Marks, out: Path) -> Stats:
    from corpus_assets.dedup.shingles import sketch  # numba

    manifest = shard.pack.manifest
    spans = shard.spans(*PLACES, *["hash"] * manifest.has_hashes)
    is_hidden = pc.is_in(spans["source"], pa.array(unrecoverable(manifest), pa.string()))
    parts: Stats = {}
    for rows in spelt(shard, spans, ~np.asarray(is_hidden) & (spans["epoch"].to_numpy() == 0)):
        if not manifest.has_hashes:
            rows = rows.append_column("hash", pa.array(string_keys(rows["text"]).copy()))
        if forgotten:
            plain = fill_table(DOCUMENTS, {"text": rows["text"]})
            rows = rows.filter(~forgotten.holds(plain, rows["hash"].to_numpy()))
        (part := out / f"{len(parts):06}").mkdir()
        texts, keys = rows["text"], rows["hash"]
        known = {name: rows[name] for name in ("source", "origin")}
        known |= {"hash": keys, "hash_as_read": keys, "bytes": pc.binary_length(texts)}
        write_table(pa.table(known), part / RECOVERED_FILE)
        write_table(documents := fill_table(DOCUMENTS, {"text": texts}), part / DOCUMENTS_FILE)
        sketches = sketch(documents, np.array(keys, np.uint64))
        np.save(part / signatures.SKETCHES_FILE, np.ascontiguousarray(sketches.T))
        parts[part.name] = {"documents": len(rows)}
    return {"parts": parts}
