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
import pyarrow.parquet as pq

from corpus_assets.dedup import signatures
from corpus_assets.errors import DataError
from corpus_assets.formats.format import FORMATS, Entry, Manifest
from corpus_assets.formats.manifest import sha256
from corpus_assets.pipeline.partitions import Task
from corpus_assets.schemas.documents import DOCUMENTS, DOCUMENTS_FILE, TEXT
from corpus_assets.schemas.earlier import RECOVERED_FILE
from corpus_assets.schemas.hashes import hash_strings
from corpus_assets.schemas.tables import fill_table, read_table, write_table
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Stats
from corpus_assets.tokenization.decoding import decoder
from corpus_assets.tokenization.files import TOKENIZER_FILE, read_spec

VERSION = 1
PART_TOKENS = 1 << 21


def unrecoverable(manifest: Manifest) -> list[str]:
    """List the sources whose ids do not spell whole documents."""
    has_words = manifest["tokenizer"]["file"] != TOKENIZER_FILE
    return [
        name
        for name, options in manifest["recipe"]["sources"].items()
        if has_words or any(options.get(key) for key in ("messages", "parallel", "chunk", "fim"))
    ]


def decodes_exactly(folder: Path, manifest: Manifest) -> bool:
    """Say whether every document comes back byte for byte."""
    if unrecoverable(manifest):
        return False
    if not FORMATS[manifest["format"]].tokens:
        return True
    spec = read_spec(folder)
    is_of_bytes = (spec["decoder"] or {}).get("type") == "ByteLevel"
    adds_space = (spec["pre_tokenizer"] or {}).get("add_prefix_space")
    return is_of_bytes and not spec["normalizer"] and not adds_space


def recovery_tasks(folder: Path, manifest: Manifest, spans: list[str]) -> dict[str, Task]:
    """Give a task for each shard that has one of these files of spans, by its split and name."""
    entries = {e["spans"]: e for split in manifest["splits"].values() for e in split["shards"]}
    tasks, skipped = {}, unrecoverable(manifest)
    for name in spans:
        files = [entries[name]["tokens"], name, manifest["tokenizer"]["file"]]
        hashes = {file: manifest["sha256"].get(file, "") for file in files}
        key = fingerprint(VERSION, signatures.VERSION, hashes, skipped)
        work = partial(_recover, folder, manifest, entries[name], hashes)
        tasks[name] = Task(f"earlier/{key}", work, f"the texts of {files[0]}")
    return tasks


def _recover(
    folder: Path, manifest: Manifest, entry: Entry, hashes: dict[str, str], out: Path
) -> Stats:
    from corpus_assets.dedup.shingles import sketch  # numba

    for name, digest in hashes.items():
        if not (folder / name).is_file() or sha256(folder / name) != digest:
            raise DataError(
                f"{folder / name} is missing or damaged. Copy or build that pack again."
            )
    spans = read_table(folder / entry["spans"])
    is_wanted = ~pc.field("source").isin(pa.array(unrecoverable(manifest), pa.string()))
    read = _decoded if FORMATS[manifest["format"]].tokens else _stored
    parts: Stats = {}
    for rows in read(folder, manifest, entry, spans):
        rows = rows.filter(is_wanted & (pc.field("epoch") == 0))
        (part := out / f"{len(parts):06}").mkdir()
        texts = rows["text"].cast(TEXT)
        keys = rows["hash"] if "hash" in rows.column_names else hash_strings(texts)[:, 0].copy()
        known = {name: rows[name] for name in ("source", "origin")}
        known |= {"hash": keys, "hash_as_read": keys, "bytes": pc.binary_length(texts)}
        write_table(pa.table(known), part / RECOVERED_FILE)
        write_table(documents := fill_table(DOCUMENTS, {"text": texts}), part / DOCUMENTS_FILE)
        sketches = sketch(documents, np.array(keys, np.uint64))
        np.save(part / signatures.SKETCHES_FILE, np.ascontiguousarray(sketches.T))
        parts[part.name] = {"documents": len(rows)}
    return {"parts": parts}


def _stored(folder: Path, manifest: Manifest, entry: Entry, spans: pa.Table) -> Iterator[pa.Table]:
    """Yield each document's span with its `text`, from a pack of texts."""
    at_once, start = max(PART_TOKENS * len(spans) // pc.sum(spans["length"]).as_py(), 1), 0
    with pq.ParquetFile(folder / entry["tokens"]) as file:
        for batch in file.iter_batches(at_once, columns=["text"], use_threads=False):
            yield spans.slice(start, len(batch)).append_column("text", batch["text"])
            start += len(batch)


def _decoded(folder: Path, manifest: Manifest, entry: Entry, spans: pa.Table) -> Iterator[pa.Table]:
    """Yield each document's first span with its `text`, from a pack of ids."""
    ids, decode = (
        FORMATS[manifest["format"]].read(folder, entry, manifest),
        decoder(folder, manifest),
    )
    frame = [manifest["tokenizer"][key] for key in ("bos_id", "eos_id")]
    spans = spans.sort_by([(key, "ascending") for key in ("source", "origin", "epoch", "offset")])
    starts, lengths = spans["start"].to_numpy(), spans["length"].to_numpy()
    firsts = np.flatnonzero(spans["offset"].to_numpy() == 0)
    edges = np.append(firsts, len(spans))

    def text(document: int) -> str:
        own = slice(edges[document], edges[document + 1])
        whole = np.concatenate(
            [ids[s : s + n] for s, n in zip(starts[own], lengths[own], strict=True)]
        )
        return decode(whole[(whole != frame[0]) & (whole != frame[1])].tolist())

    cuts = np.unique((np.cumsum(lengths) - lengths)[firsts] // PART_TOKENS, return_index=True)[1]
    for first, stop in pairwise([*cuts.tolist(), len(firsts)]):
        texts = pa.array(map(text, range(first, stop)), TEXT)
        yield spans.take(firsts[first:stop]).append_column("text", texts)
