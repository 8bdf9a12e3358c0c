"""Where kept documents lie in a pack, from its spans; or why the pack left them out."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from corpus_assets.packs.manifest import TRAIN, Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.reports.pack_files import count_rows, passage_of, read_spans


@dataclass(frozen=True)
class Stretch:
    """`shard` and `position` are what `trace` takes."""

    origin: str  # the document's, or one of its passages'
    shard: int
    position: int
    length: int
    epoch: int
    row: int  # counted through the split, as `open_pack` does


@dataclass(frozen=True)
class InPack:
    spans: list[Stretch]
    left_out: str | None  # mix, slices, doc_tokens, overlong, after, waiting or budget


class Sought(NamedTuple):
    source: str
    split: str
    origin: str
    sequences: Mapping[str, int]  # the origin and length of each
    slices: list[str]
    hash: int | None  # of its text, where the pack grows: its file may have had another name then


def locate(pack: Pack, wanted: Sequence[Sought]) -> list[InPack]:
    manifest = pack.manifest
    key = "hash" if manifest.growth else "origin"
    found: dict[tuple[str, str, object], dict[str, list[Stretch]]] = defaultdict(dict)
    seq_len, passage = manifest.seq_len, passage_of(manifest)
    row = pl.col("start") // seq_len if seq_len else pl.int_range(pl.len())
    whole = pl.col("origin").str.strip_suffix(passage)
    for name in manifest.splits:
        keys = [getattr(each, key) for each in wanted if each.split == name]
        rows_before = 0
        for shard in pack.shards(name) if keys else ():
            columns = dict.fromkeys(["source", "origin", "start", "length", "epoch", key])
            spans = read_spans(shard, *columns)
            named = spans.with_columns(row=row + rows_before, passage=passage, origin=whole)
            chosen = named.filter(
                pl.col(key).is_in(pl.Series(keys, dtype=spans[key].dtype).implode())
            )
            for span in chosen.iter_rows(named=True):
                place = (span[each] for each in ("start", "length", "epoch", "row"))
                copies = found[name, span["source"], span[key]]
                stretch = Stretch(span["passage"], shard.number, *place)
                copies.setdefault(span["origin"], []).append(stretch)
            rows_before += count_rows(spans, seq_len)
    places = []
    for each in wanted:
        copies = found[each.split, each.source, getattr(each, key)]
        own = copies.get(each.origin) or next(iter(copies.values()), [])
        numbers = {origin: number for number, origin in enumerate(each.sequences)}
        stretches = [replace(stretch, origin=each.origin + stretch.origin) for stretch in own]
        stretches.sort(key=lambda stretch: (stretch.epoch, numbers.get(stretch.origin, 0)))
        fault = each.source, each.split, each.sequences.values(), each.slices
        places.append(InPack(stretches, None if stretches else _left_out_by(manifest, *fault)))
    return places


def _left_out_by(
    manifest: Manifest, source: str, split: str, lengths: Collection[int], slices: list[str]
) -> str:
    options = manifest.recipe.pack
    entries = manifest.splits[split].sources if split in manifest.splits else {}
    if any(entry.source == source for entry in entries.values()):
        if not (taken := [name for name in slices if options["mix"].get(name)]):
            return "slices"
        source = taken[0]
    share = entries.get(source)
    if share is None or ((options.get("mix") or {}).get(source) == 0 and split == TRAIN):
        return "mix"
    band = options.get("doc_tokens") or {}
    in_band = [n for n in lengths if band.get("min", 0) <= n <= (band.get("max") or n)]
    if band and not in_band:
        return "doc_tokens"
    if share.left_out.get("overlong") and all(n > (manifest.seq_len or n) for n in in_band):
        return "overlong"
    return "waiting" if options.get("append") else "budget"
