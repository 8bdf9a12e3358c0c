"""Where kept documents lie in a pack, from its spans; or why the pack left them out."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from corpus_assets.formats.format import Manifest
from corpus_assets.formats.manifest import shard_number
from corpus_assets.reports.pack_files import count_rows, read_spans
from corpus_assets.schemas.verdicts import TRAIN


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


def locate(
    folder: Path,
    manifest: Manifest,
    wanted: Sequence[tuple[str, str, Mapping[str, int], list[str]]],
) -> list[InPack]:
    """Each document is given by its source, its split, its sequences' origins and lengths,
    and its slices.
    """
    found: dict[tuple[str, str], list[Stretch]] = defaultdict(list)
    seq_len = manifest["seq_len"]
    row = pl.col("start") // seq_len if seq_len else pl.int_range(pl.len())
    for name, split in manifest["splits"].items():
        origins = [origin for _, held, each, _ in wanted if held == name for origin in each]
        is_wanted = pl.col("origin").is_in(pl.Series(origins, dtype=pl.String).implode())
        rows_before = 0
        for entry in split["shards"] if origins else ():
            spans = read_spans(folder, entry, "source", "origin", "start", "length", "epoch")
            chosen = spans.with_columns(row=row + rows_before).filter(is_wanted)
            for source, origin, *place in chosen.iter_rows():
                found[source, origin].append(Stretch(origin, shard_number(entry), *place))
            rows_before += count_rows(spans, seq_len)
    places = []
    for source, held, sequences, slices in wanted:
        stretches = [stretch for origin in sequences for stretch in found[source, origin]]
        cause = (
            None if stretches else _left_out_by(manifest, source, held, sequences.values(), slices)
        )
        stretches.sort(key=lambda stretch: stretch.epoch)
        places.append(InPack(stretches, cause))
    return places


def _left_out_by(
    manifest: Manifest, source: str, split: str, lengths: Collection[int], slices: list[str]
) -> str:
    (options,) = manifest["recipe"]["packs"].values()
    entries = manifest["splits"].get(split, {}).get("sources", {})
    if any(entry.get("source") == source for entry in entries.values()):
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
    if share["left_out"]["overlong"] and all(n > manifest["seq_len"] for n in in_band):
        return "overlong"
    return "waiting" if options.get("append") else "budget"
