"""The pack of one run: an exact number of tokens, drawn row by row from finished shards.

Rows are the unit, since a document may be longer than a whole run. Flat ids are cut into rows.
Whatever it was drawn from, it is an `npy` pack with a loss mask, and one shard for each split.
"""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.formats.format import USUAL_SEQ_LEN
from corpus_assets.packing.placement import count_within, groups
from corpus_assets.packs.arrays import Counts
from corpus_assets.packs.chance import draw
from corpus_assets.packs.files import sha256
from corpus_assets.packs.manifest import CARD_FILE, MANIFEST_FILE, TRAIN, Entry, Json, Manifest
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.spans import SPANS
from corpus_assets.schemas.tables import write_table

VAL = "val"
CHOICE = 8  # runs draw from so many times their tokens, where there are as many
BLOCK_IDS = 1 << 20


class Draw(NamedTuple):
    shards: list[Shard]
    tokens: int  # more than the shards hold means another pass over them
    name: str | None = None  # of its entry in the manifest; by default each source has its own


def row_length(manifest: Manifest) -> int:
    return manifest.seq_len or int(manifest.recipe.pack.get("seq_len") or USUAL_SEQ_LEN)


def entry_of(split: str) -> Entry:
    roles = {"tokens": "npy", "mask": "mask.npy", "spans": "spans.parquet"}
    return {role: f"{split}/00000.{suffix}" for role, suffix in roles.items()}


def shards_to_draw_from(pack: Pack, tokens: int) -> list[Shard]:
    """Each shard of a shuffled pack has its whole mixture, so a run need not fetch them all."""
    manifest, shards = pack.manifest, pack.shards(TRAIN)
    if manifest.growth or manifest.recipe.pack.get("shuffle") is False:
        return shards
    return shards[: math.ceil(len(shards) * CHOICE * tokens / manifest.splits[TRAIN].tokens)]


def tokenizer_files(manifest: Manifest) -> list[str]:
    shards = {name for s in manifest.splits.values() for e in s.shards for name in e.values()}
    lists = {manifest.groups, *(each.file for each in manifest.after)}
    others = manifest.sha256.keys() - shards - lists - {CARD_FILE}
    return sorted(name for name in others if "/" not in name and name.endswith((".json", ".jinja")))


def write_small_pack(
    like: Pack, draws: Sequence[Draw], held_out: Path, val: Json, seed: int, out: Path
) -> None:
    """`like` gives the tokenizer and the rows' length. `val` describes the files in `held_out`."""
    for split in (TRAIN, VAL):
        (out / split).mkdir(parents=True)
    train = _write_train(like.manifest, draws, seed, out)
    for name in entry_of(VAL).values():
        shutil.copyfile(held_out / name, out / name)
    for name in tokenizer_files(like.manifest):
        shutil.copyfile(like.files.path(name), out / name)
    past = ("after", "groups", "appended_to", "growth")
    described = {key: value for key, value in like.manifest.json.items() if key not in past}
    layout = {"format": "npy", "packing": "concat", "seq_len": row_length(like.manifest)}
    manifest = Manifest.draft(described | layout | {"splits": {TRAIN: train, VAL: val}})
    files = sorted(path for path in out.rglob("*") if path.is_file())
    manifest = manifest.sealed({path.relative_to(out).as_posix(): sha256(path) for path in files})
    (out / MANIFEST_FILE).write_text(manifest.text, "utf-8")


def described_split(split: str, sources: dict[str, Json], size: int) -> Json:
    """Describe a split of one shard for a manifest. `size` counts its padding too."""
    keys = ("tokens", "loss_tokens", "documents", "bytes")
    totals = {key: sum(each[key] for each in sources.values()) for key in keys}
    own = {"padding": size - totals["tokens"], "sources": sources, "shards": [entry_of(split)]}
    return totals | own


class _Rows(NamedTuple):
    """Rows of some shards. Padding is only ever at the end of a row."""

    shard: Counts
    first: Counts  # in its shard's ids
    length: Counts
    epoch: Counts


def _choose(wanted: Draw, seq_len: int, seed: int) -> tuple[_Rows, int]:
    """Return the rows, of which the last is cut short, and how many tokens there were."""
    found = []
    for number, shard in enumerate(wanted.shards):
        starts, lengths = (each.to_numpy() for each in shard.spans("start", "length"))
        edges = np.arange(0, starts[-1] + lengths[-1] + seq_len, seq_len)
        at = np.searchsorted(starts, edges, "right") - 1
        before = (np.cumsum(lengths) - lengths)[at] + np.minimum(edges - starts[at], lengths[at])
        found.append(np.stack([np.full(len(edges) - 1, number), edges[:-1], np.diff(before)]))
    rows = np.hstack(found)
    held, keys = int(rows[2].sum()), np.arange(rows.shape[1], dtype=np.uint64)
    passes = range(-(-wanted.tokens // held))
    order = np.concatenate([np.argsort(draw(keys, seed, f"rows {n}")) for n in passes])
    ends = np.cumsum(rows[2][order])
    count = int(np.searchsorted(ends, wanted.tokens)) + 1
    chosen = rows[:, order[:count]]
    chosen[2, -1] -= ends[count - 1] - wanted.tokens
    return _Rows(chosen[0], chosen[1], chosen[2], np.arange(count) // len(keys)), held


def _write_train(like: Manifest, draws: Sequence[Draw], seed: int, out: Path) -> Json:
    seq_len, entry = row_length(like), entry_of(TRAIN)
    chosen = [(each, *_choose(each, seq_len, seed)) for each in draws if each.tokens]
    shape = (sum(len(rows.first) for _, rows, _ in chosen), seq_len)
    free = np.argsort(draw(np.arange(shape[0], dtype=np.uint64), seed, "places"))
    ids = np.lib.format.open_memmap(out / entry["tokens"], "w+", like.dtype, shape)
    mask = np.lib.format.open_memmap(out / entry["mask"], "w+", np.uint8, shape)
    tables, nothing = [], dict.fromkeys(("tokens", "loss_tokens", "documents", "bytes"), 0)
    sources: dict[str, Json] = {each.name: nothing | {"epochs": 0} for each in draws if each.name}
    for wanted, rows, held in chosen:
        places, free = free[: len(rows.first)], free[len(rows.first) :]
        for number, at in groups(rows.shard):
            shard = wanted.shards[number]
            stored, masked, spans = shard.ids(), shard.mask(), shard.spans(*SPANS.names)
            whole = shard.pack.manifest.splits[TRAIN]
            for block in np.array_split(at, -(-len(at) // max(BLOCK_IDS // seq_len, 1))):
                own, to = _Rows(*(column[block] for column in rows)), places[block]
                is_used = np.arange(seq_len) < own.length[:, None]
                read = (own.first[:, None] + np.arange(seq_len)) * is_used
                ids[to] = np.where(is_used, stored[read], like.tokenizer.pad_id)
                mask[to] = is_used if masked is None else is_used & (masked[read] > 0)
                tables.append(moved := _moved(spans, own, to * seq_len))
                for source, counts in _counts(moved, mask.reshape(-1)).items():
                    total = sources.setdefault(wanted.name or source, dict(nothing))
                    total |= {key: total[key] + count for key, count in counts.items()}
                    total["epochs"] = round(
                        wanted.tokens / (held if wanted.name else whole.tokens), 6
                    )
                    # Counting them would take decoding, so they are scaled from the whole.
                    total["bytes"] = total["tokens"] * (whole.bytes or 0) // whole.tokens
                    total |= {"source": source} if wanted.name not in (None, source) else {}
    ids.flush()
    mask.flush()
    write_table(pa.concat_tables(tables).sort_by("start"), out / entry["spans"])
    sources = {name: each | {"planned_tokens": each["tokens"]} for name, each in sources.items()}
    return described_split(TRAIN, sources, ids.size)


def _moved(spans: pa.Table, rows: _Rows, starts: Counts) -> pa.Table:
    """Cut the spans at the ends of these rows, which now begin at `starts`."""
    begins, stops = spans["start"].to_numpy(), rows.first + rows.length
    ends = begins + spans["length"].to_numpy()
    firsts = np.searchsorted(ends, rows.first, "right")
    counts = np.searchsorted(begins, stops) - firsts
    row = np.repeat(np.arange(len(counts)), counts)
    at = firsts[row] + count_within(counts)
    begin, taken = np.maximum(begins[at], rows.first[row]), spans.take(at)
    columns = {
        "start": starts[row] + begin - rows.first[row],
        "length": np.minimum(ends[at], stops[row]) - begin,
        "offset": taken["offset"].to_numpy() + begin - begins[at],
        "epoch": taken["epoch"].to_numpy() + rows.epoch[row],
    }
    return pa.table({name: columns.get(name, taken[name]) for name in SPANS.names}).cast(SPANS)


def _counts(spans: pa.Table, mask: np.ndarray) -> dict[str, dict[str, int]]:
    starts, lengths, offsets = (spans[name].to_numpy() for name in ("start", "length", "offset"))
    has_loss = mask[np.repeat(starts, lengths) + count_within(lengths)]
    with_loss = np.add.reduceat(has_loss, np.cumsum(lengths) - lengths, dtype=np.int64)
    names = spans["source"].combine_chunks().dictionary_encode()
    columns = {"tokens": lengths, "loss_tokens": with_loss, "documents": offsets == 0}
    return {
        names.dictionary[number].as_py(): {k: int(each[at].sum()) for k, each in columns.items()}
        for number, at in groups(names.indices.to_numpy())
    }
