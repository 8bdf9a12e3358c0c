"""What must hold within one shard: its spans, shape, ids, padding, mask, labels and end tokens."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from corpus_assets.packs.arrays import NO_LOSS, Ids
from corpus_assets.packs.manifest import Manifest
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.reports.pack_files import count_rows
from corpus_assets.wording import counted

CHAT_TAIL = 4  # a template may write a line break or two after its end token
DOCUMENT = ["source", "origin", "epoch"]

Fault = tuple[str, str, str]
"""The check, the file, and what is wrong with it."""


def check_shard(shard: Shard, spans: pl.DataFrame) -> tuple[int, list[Fault]]:
    """Give the shard's padding as its spans have it, and its faults."""
    manifest = shard.pack.manifest
    seq_len, tokens = manifest.seq_len, int(spans["length"].sum())
    size = count_rows(spans, seq_len) * seq_len if seq_len else tokens
    faults = [("spans", shard.entry["spans"], fault) for fault in _span_faults(spans, manifest)]
    return size - tokens, faults or list(_content_faults(shard, spans, size))


def _span_faults(spans: pl.DataFrame, manifest: Manifest) -> Iterator[str]:
    if spans.null_count().sum_horizontal().item():
        yield "has empty cells"
        return
    start, length, seq_len = pl.col("start"), pl.col("length"), manifest.seq_len
    gap = start - (start + length).shift(fill_value=0)
    tests = {"is empty": length < 1, "overlaps the one before": gap < 0}
    if manifest.packing == "best_fit" and seq_len:
        tests["crosses the end of its row"] = start % seq_len + length > seq_len
    else:
        tests["leaves a gap before it"] = gap > 0
    so_far = (length.cum_sum() - length).over(DOCUMENT, order_by="offset")
    tests["does not go on where its document left off"] = pl.col("offset") != so_far
    for fault, test in tests.items():
        if len(wrong := spans.filter(test)):
            yield f"has a span that {fault}: {wrong['origin'][0]}, at position {wrong['start'][0]}"


def _content_faults(shard: Shard, spans: pl.DataFrame, size: int) -> Iterator[Fault]:
    manifest, file, tokenizer = shard.pack.manifest, shard.name, shard.pack.manifest.tokenizer
    if not shard.pack.layout.has_ids:
        kept = {name for own in manifest.recipe.sources.values() for name in own.get("keep", ())}
        is_wild = any(name.endswith("*") for name in kept)
        ours = [name for name in ("source", "doc_id") if not (is_wild or name in kept)]
        names = pl.concat(map(pl.DataFrame, shard.table(ours or ["doc_id"])))
        if len(names) != len(spans) or (ours and not names.equals(spans[ours])):
            yield "shapes", file, "does not hold the documents that its spans name"
        return
    ids = shard.ids()
    if len(ids) != size:
        yield "shapes", file, f"holds {len(ids):,} ids, and its spans count {size:,}"
        return
    if file.endswith(".npy"):
        array = np.load(shard.path, mmap_mode="r", allow_pickle=False)
        row = (manifest.seq_len,) if manifest.seq_len else ()
        if array.shape[1:] != row or array.dtype != manifest.dtype:
            yield "shapes", file, f"is {array.dtype} of shape {array.shape}, unlike the manifest"
    low = int(ids.min()) if ids.dtype.kind != "u" else 0
    if (high := int(ids.max())) >= tokenizer.vocab_size or low < 0:
        vocabulary = f"a vocabulary of {tokenizer.vocab_size:,}"
        yield "ids", file, f"has the id {low if low < 0 else high}, outside {vocabulary}"
    padding = _uncovered(spans, size)
    if len(wrong := padding[ids[padding] != tokenizer.pad_id]):
        yield "spans", file, f"has a token at position {wrong[0]}, which no span covers"
    mask_file = shard.entry.get("mask", file)
    if (mask := shard.mask()) is not None:
        if len(mask) != size:
            yield "shapes", mask_file, f"masks {len(mask):,} of {size:,} ids"
            return
        if mask.max() > 1 or mask[padding].any():
            yield "ids", mask_file, "has a mask that is over 1, or is on in padding"
    if (labels := shard.labels()) is not None:
        expected = ids.astype(np.int32)
        expected[padding if mask is None else mask == 0] = NO_LOSS
        expected[spans["start"].to_numpy()] = expected[:: manifest.seq_len or size] = NO_LOSS
        if not np.array_equal(labels, expected):
            yield "ids", file, "has labels that do not follow from its ids, mask and spans"
    yield from (("ends", file, fault) for fault in _frame_faults(ids, spans, shard.pack))


def _uncovered(spans: pl.DataFrame, size: int) -> npt.NDArray[np.int64]:
    starts = spans["start"].to_numpy()
    firsts = np.append(0, starts + spans["length"].to_numpy())
    gaps = np.append(starts, size) - firsts
    return np.asarray(np.repeat(firsts - (np.cumsum(gaps) - gaps), gaps) + np.arange(gaps.sum()))


def _frame_faults(ids: Ids, spans: pl.DataFrame, pack: Pack) -> Iterator[str]:
    tokenizer = pack.manifest.tokenizer
    bos, eos = tokenizer.bos_id, tokenizer.eos_id
    for (source,), own in spans.group_by("source", maintain_order=True):
        options = pack.manifest.recipe.sources.get(str(source), {})
        if "parallel" in options and tokenizer.is_of_words:
            continue  # pairs of words are stored bare
        documents = _documents(own)
        has_turns = "messages" in options or source in pack.manifest.chats
        ends = np.zeros(len(documents), bool)
        for back in range(CHAT_TAIL if has_turns else 1):
            ends |= _ids_from_end(ids, documents, back) == eos
        opens = ids[documents["first"].to_numpy()]
        if pack.layout.separator_first and bos is None:
            ends = (opens == eos) | (ends & has_turns)
        tests = {"end": ends}
        if bos is not None and not has_turns:  # a chat starts as its template has it
            tests["start"] = opens == bos
        for token, holds in tests.items():
            if len(wrong := documents.filter(~holds)):
                yield (
                    f"has {counted(len(wrong), 'document')} of {source} without the {token} "
                    f"token, such as {wrong['origin'][0]}"
                )


def _documents(spans: pl.DataFrame) -> pl.DataFrame:
    """Each document's first position, and its last two stretches."""
    start, length = pl.col("start"), pl.col("length")
    return (
        spans.sort("offset", maintain_order=True)
        .group_by(DOCUMENT, maintain_order=True)
        .agg(
            first=start.first(),
            stop=(start + length).last(),
            length=length.last(),
            stop_before=(start + length).tail(2).first(),
        )
    )


def _ids_from_end(ids: Ids, documents: pl.DataFrame, back: int) -> npt.NDArray[Any]:
    stop, length, before = (documents[c].to_numpy() for c in ("stop", "length", "stop_before"))
    places = np.where(back < length, stop - back, before - (back - length)) - 1
    return np.asarray(ids[np.maximum(places, 0)])
