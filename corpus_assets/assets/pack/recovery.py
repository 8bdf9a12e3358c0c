"""Recovers the texts of a finished pack from its ids, for documents that the recipe's inputs lack.

The result looks like a signed part of a pool, so the search for near-duplicates takes it as one.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.dedup import signatures
from corpus_assets.dedup.earlier import string_keys
from corpus_assets.packs.manifest import Manifest
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.spans import PLACES
from corpus_assets.packs.tokenizer import TOKENIZER_FILE
from corpus_assets.pipeline.partitions import Task
from corpus_assets.schemas.documents import DOCUMENTS, DOCUMENTS_FILE, TEXT
from corpus_assets.schemas.earlier import RECOVERED_FILE
from corpus_assets.schemas.tables import fill_table, write_table
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Stats
from corpus_assets.tokenization.files import read_spec

VERSION = 1
PART_TOKENS = 1 << 21


def unrecoverable(manifest: Manifest) -> list[str]:
    """List the sources whose ids do not spell whole documents."""
    if manifest.tokenizer.is_of_words:
        return list(manifest.recipe.sources)
    return manifest.recipe.sources_with("messages", "prompt", "chosen", "parallel", "chunk", "fim")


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


def recovery_task(shard: Shard) -> Task:
    manifest = shard.pack.manifest
    tokenizer, skipped = manifest.sha256.get(manifest.tokenizer.file), unrecoverable(manifest)
    key = fingerprint(VERSION, signatures.VERSION, shard.hashes, tokenizer, skipped)
    return Task(f"earlier/{key}", partial(_recover, shard), f"the texts of {shard.name}")


def _recover(shard: Shard, out: Path) -> Stats:
    from corpus_assets.dedup.shingles import sketch  # numba

    manifest = shard.pack.manifest
    spans = shard.spans(*PLACES, *["hash"] * manifest.has_hashes)
    is_wanted = ~pc.field("source").isin(pa.array(unrecoverable(manifest), pa.string()))
    parts: Stats = {}
    for rows in (_decoded if shard.pack.layout.has_ids else _stored)(shard, spans):
        rows = rows.filter(is_wanted & (pc.field("epoch") == 0))
        (part := out / f"{len(parts):06}").mkdir()
        texts = rows["text"].cast(TEXT)
        keys = rows["hash"] if "hash" in rows.column_names else string_keys(texts).copy()
        known = {name: rows[name] for name in ("source", "origin")}
        known |= {"hash": keys, "hash_as_read": keys, "bytes": pc.binary_length(texts)}
        write_table(pa.table(known), part / RECOVERED_FILE)
        write_table(documents := fill_table(DOCUMENTS, {"text": texts}), part / DOCUMENTS_FILE)
        sketches = sketch(documents, np.array(keys, np.uint64))
        np.save(part / signatures.SKETCHES_FILE, np.ascontiguousarray(sketches.T))
        parts[part.name] = {"documents": len(rows)}
    return {"parts": parts}


def _stored(shard: Shard, spans: pa.Table) -> Iterator[pa.Table]:
    """Yield each document's span with its `text`, from a pack of texts."""
    at_once, start = max(PART_TOKENS * len(spans) // pc.sum(spans["length"]).as_py(), 1), 0
    for batch in shard.table(["text"], at_once):
        yield spans.slice(start, len(batch)).append_column("text", batch["text"])
        start += len(batch)


def _decoded(shard: Shard, spans: pa.Table) -> Iterator[pa.Table]:
    """Yield each document's first span with its `text`, from a pack of ids."""
    ids, decode, tokenizer = shard.ids(), shard.pack.decoder(), shard.pack.manifest.tokenizer
    spans = spans.sort_by([(key, "ascending") for key in ("source", "origin", "epoch", "offset")])
    starts, lengths = spans["start"].to_numpy(), spans["length"].to_numpy()
    firsts = np.flatnonzero(spans["offset"].to_numpy() == 0)
    edges = np.append(firsts, len(spans))

    def text(document: int) -> str:
        own = slice(edges[document], edges[document + 1])
        whole = np.concatenate(
            [ids[s : s + n] for s, n in zip(starts[own], lengths[own], strict=True)]
        )
        return decode(whole[(whole != tokenizer.bos_id) & (whole != tokenizer.eos_id)].tolist())

    cuts = np.unique((np.cumsum(lengths) - lengths)[firsts] // PART_TOKENS, return_index=True)[1]
    for first, stop in pairwise([*cuts.tolist(), len(firsts)]):
        texts = pa.array(map(text, range(first, stop)), TEXT)
        yield spans.take(firsts[first:stop]).append_column("text", texts)
