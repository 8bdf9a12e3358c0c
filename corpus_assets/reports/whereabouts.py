"""Where kept documents lie in a pack, from its spans; or why the pack left them out."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from corpus_assets.formats.format import Manifest
from corpus_assets.reports.pack_files import shard_number


@dataclass(frozen=True)
class Stretch:
    """`shard` and `position` are what `trace` takes."""

    shard: int
    position: int
    length: int
    epoch: int
    row: int | None  # counted through the split, as `open_pack` does


@dataclass(frozen=True)
class Whereabouts:
    spans: list[Stretch]
    left_out: str | None  # the pack's option that kept it out


def locate(
    folder: Path, manifest: Manifest, wanted: Sequence[tuple[str, str, Mapping[str, int]]]
) -> list[Whereabouts]:
    """Each document is given by its source, its split, and its sequences' origins and lengths."""
    found: dict[tuple[str, str], list[Stretch]] = defaultdict(list)
    seq_len = manifest["seq_len"] if manifest["packing"] != "none" else None
    for name, split in manifest["splits"].items():
        origins = pl.Series(
            [o for _, held, each in wanted if held == name for o in each], dtype=str
        )
        rows = 0
        for entry in split["shards"] if len(origins) else ():
            spans = pl.read_parquet(folder / entry["spans"], glob=False)
            for span in spans.filter(pl.col("origin").is_in(origins.implode())).to_dicts():
                row = rows + span["start"] // seq_len if seq_len else None
                stretch = Stretch(
                    shard_number(entry), span["start"], span["length"], span["epoch"], row
                )
                found[span["source"], span["origin"]].append(stretch)
            if seq_len:
                end = spans.select((pl.col("start") + pl.col("length")).max()).item()
                rows += -(-end // seq_len)
    places = []
    for source, held, sequences in wanted:
        stretches = [stretch for origin in sequences for stretch in found[source, origin]]
        cause = None if stretches else _left_out_by(manifest, source, held, sequences.values())
        places.append(Whereabouts(stretches, cause))
    return places


def _left_out_by(manifest: Manifest, source: str, split: str, lengths: Collection[int]) -> str:
    (options,) = manifest["recipe"]["packs"].values()
    band = options.get("doc_tokens") or {}
    if options.get("mix") and not options["mix"].get(source):
        return "mix"
    lengths = [n for n in lengths if (band.get("min") or 0) <= n <= (band.get("max") or n)]
    if band and not lengths:
        return "doc_tokens"
    return "tokens"
