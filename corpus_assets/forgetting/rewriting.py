"""Takes forgotten documents out of a pack that grows, and leaves its other shards as they are.

A shard is written again from its own content. What is left moves up: through the whole shard, or
with `best_fit` within each row. So rows get other numbers, and the earlier packs that had the shard
leave the history, by which a saved order is resumed.
"""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.forgetting.marks import Marks
from corpus_assets.forgetting.packed import hashes_in
from corpus_assets.formats.decoding import spelt
from corpus_assets.formats.files import write_tables
from corpus_assets.formats.format import FORMATS
from corpus_assets.formats.tables import RowsFormat
from corpus_assets.packing.gather import block_edges
from corpus_assets.packing.placement import count_within
from corpus_assets.packs.arrays import Counts
from corpus_assets.packs.files import Files, sha256
from corpus_assets.packs.manifest import Entry, Json, Manifest
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.spans import SPANS
from corpus_assets.schemas.shards import Block, NewShard
from corpus_assets.schemas.tokens import Vocabulary
from corpus_assets.store.results import Result, Stats
from corpus_assets.text.buffers import Flags

VERSION = 1
_FIGURES = ("tokens", "planned_tokens", "loss_tokens", "documents", "bytes")


def rewrite_shard(shard: Shard, marks: Marks, out: Path) -> Stats:
    """Write a shard without the marked documents, and count those. If it has none, do nothing."""
    manifest, spans = shard.pack.manifest, shard.spans(*SPANS.names)
    if not (goes := marks.knows(*hashes_in(spans))).any():
        return {}
    left = spans.filter(~goes)
    starts = _moved_up(left["start"].to_numpy(), left["length"].to_numpy(), manifest)
    left = left.set_column(0, "start", pa.array(starts))
    stats: Stats = {"lost": _counts(shard, spans, goes, marks), "entry": None, "sha256": {}}
    stats["padding"] = _padding(left, manifest) - _padding(spans, manifest)
    if len(left):
        (out / shard.split).mkdir()
        entry = _write(shard, spans, ~goes, left, out)
        stats |= {"entry": entry, "sha256": {name: sha256(out / name) for name in entry.values()}}
    return stats


def without_forgotten(pack: Pack, rewritten: Mapping[str, Result], advice: str) -> Pack:
    """Return the pack that is left, given the results of `rewrite_shard` by the shards' names.

    It is stored nowhere: the build's next step adds to it, even if that is nothing.
    """
    if not (changed := {name: result for name, result in rewritten.items() if result.stats}):
        return pack
    content, hashes = deepcopy(pack.manifest.json), dict(pack.manifest.sha256)
    for split in content["splits"].values():
        for entry in [entry for entry in split["shards"] if entry["tokens"] in changed]:
            stats, at = changed[entry["tokens"]].stats, split["shards"].index(entry)
            split["shards"][at : at + 1] = [stats["entry"]] if stats["entry"] else []
            hashes = {n: hashes[n] for n in hashes if n not in entry.values()} | stats["sha256"]
            split["padding"] += stats["padding"]
            for source, lost in stats["lost"].items():
                _subtract(split, lost)
                _subtract(split["sources"][source], lost)
            if not pack.layout.has_ids:  # which has no mask, so what is left is not known
                for figures in (split, *split["sources"].values()):
                    figures.pop("loss_tokens", None)
    history, growth = pack.manifest.history, content["growth"]
    whole = sum(not changed.keys() & {s.name for s in pack.shards_from(each)} for each in history)
    ended = [*growth.get("rewritten", ()), *(each.id for each in history[whole:]), content["id"]]
    growth |= {"inputs": "", "history": growth["history"][:whole], "rewritten": ended}
    manifest = Manifest.of(content | {"ledger": {}}).sealed(hashes)
    folders = [*(result.folder for result in changed.values()), *pack.files.folders]
    return replace(pack, manifest=manifest).checked(folders, advice)


def _subtract(figures: Json, lost: Mapping[str, int]) -> None:
    for key in figures.keys() & lost.keys():
        figures[key] = max(figures[key] - lost[key], 0)


def _moved_up(starts: Counts, lengths: Counts, manifest: Manifest) -> Counts:
    moved = np.cumsum(lengths) - lengths
    if manifest.seq_len and manifest.packing == "best_fit":
        _, firsts, rows = np.unique(starts // manifest.seq_len, True, True)
        moved += rows * manifest.seq_len - moved[firsts][rows]
    return moved


def _size(spans: pa.Table, manifest: Manifest) -> int:
    end = spans["start"][-1].as_py() + spans["length"][-1].as_py() if len(spans) else 0
    return int(end + -end % (manifest.seq_len or 1))


def _padding(spans: pa.Table, manifest: Manifest) -> int:
    return _size(spans, manifest) - int(spans["length"].to_numpy().sum())


def _counts(shard: Shard, spans: pa.Table, goes: Flags, marks: Marks) -> Stats:
    """Count what each source loses, under the names of the manifest's figures."""
    manifest, lost = shard.pack.manifest, spans.filter(goes)
    mask = shard.mask() if shard.pack.layout.has_ids else None
    counts: Stats = {}
    for span in lost.to_pylist():
        start, length = span["start"], span["length"]
        own = counts.setdefault(span["source"], dict.fromkeys(_FIGURES, 0))
        own["tokens"] = own["planned_tokens"] = own["tokens"] + length
        own["loss_tokens"] += length if mask is None else int(mask[start : start + length].sum())
    for row in (row for rows in spelt(shard, spans, goes) for row in rows.to_pylist()):
        size = None if row["source"] in manifest.chunked else marks.sizes.get(row["hash"])
        counts[row["source"]]["bytes"] += size or len(row["text"].encode())
        counts[row["source"]]["documents"] += 1
    return counts


def _write(shard: Shard, spans: pa.Table, stays: Flags, left: pa.Table, out: Path) -> Entry:
    manifest, format = shard.pack.manifest, FORMATS[shard.pack.manifest.format]
    if isinstance(format, RowsFormat):
        entry = {"tokens": shard.name}
        format.keep_rows(shard.path, stays, out / shard.name)
    else:
        entry = format.write(_new_shard(shard, spans["start"].to_numpy()[stays], stays, left), out)
    entry["spans"] = shard.entry["spans"]
    write_tables([left], out / entry["spans"])
    # A format may add files to an entry as it joins a split.
    splits = {name: each | {"shards": []} for name, each in manifest.json["splits"].items()}
    alone = manifest.replaced(splits=splits, sha256={shard.name: ""})
    (entry,) = format.join(Pack(alone.with_shards(shard.split, [entry]), Files(out)), shard.split)
    return entry


def _new_shard(shard: Shard, firsts: Counts, stays: Flags, left: pa.Table) -> NewShard:
    """Hand the format the stretches that begin at `firsts`, each at its place in `left`."""
    manifest, tokenizer = shard.pack.manifest, shard.pack.manifest.tokenizer
    ids, mask, sides, size = (
        shard.ids(),
        shard.mask(),
        shard.source_lengths(),
        _size(left, manifest),
    )
    starts, lengths = left["start"].to_numpy(), left["length"].to_numpy()
    sides, ends = None if sides is None else sides[stays], starts + lengths

    def block(start: int, stop: int) -> Block:
        inside = slice(np.searchsorted(ends, start, "right"), np.searchsorted(starts, stop))
        begins = np.maximum(starts[inside], start)
        sizes = np.minimum(ends[inside], stop) - begins
        places = np.repeat(begins - start, sizes) + count_within(sizes)
        taken = places + np.repeat(start + firsts[inside] - starts[inside], sizes)
        own = np.full(stop - start, tokenizer.pad_id, manifest.dtype)
        own[places], loss = ids[taken], None if mask is None else np.zeros(len(own), np.uint8)
        if mask is not None and loss is not None:
            loss[places] = mask[taken]
        return Block(own, loss, begins - start, sizes, None if sides is None else sides[inside])

    def blocks() -> Iterator[Block]:
        return starmap(block, block_edges(starts, ends, size, manifest.seq_len))

    return NewShard(
        stem=shard.entry["spans"].removesuffix(".spans.parquet"),
        size=size,
        seq_len=manifest.seq_len,
        vocabulary=Vocabulary(
            tokenizer.vocab_size, tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id
        ),
        masked=mask is not None,
        lengths=lengths,
        source_lengths=sides,
        blocks=blocks,
        spans=lambda: iter([left]),
        texts=lambda: iter([]),
        fields={},
        columns={},
    )
