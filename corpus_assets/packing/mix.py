"""The mix stage: which sequences go into a pack, in which order and shard.

It works from lengths alone. Each split is one shuffled order across all sources, cut between
documents into shards of about equal size.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from corpus_assets.chance import draw
from corpus_assets.packing.placement import STRETCH, Stretches, concat, write_plan
from corpus_assets.recipe.pack import PackOptions
from corpus_assets.schemas.tokens import read_index
from corpus_assets.schemas.verdicts import NO_SPLIT, VERDICT, Verdicts
from corpus_assets.store.results import Part, Stats

VERSION = 1

CANDIDATE = np.dtype(
    [*VERDICT.descr, ("source", "<i2"), ("part", "<i4"), ("sequence", "<i4"), ("length", "<i4")]
)


def plan_mix(
    tokens: Mapping[str, list[Part]],
    dedup: Path,
    options: PackOptions,
    seed: int,
    shards: int,
    out: Path,
) -> Stats:
    verdicts = Verdicts(dedup)
    candidates = _candidates(tokens, verdicts)
    splits: Stats = {}
    for number, split in enumerate(verdicts.splits):
        chosen = candidates[candidates["split"] == number]
        order = draw(chosen["key"], seed, "shuffle") if options.shuffle else chosen["rank"]
        chosen = chosen[np.argsort(order, kind="stable")]
        sizes = {}
        for shard, stretches in enumerate(_deal(chosen, shards)):
            if len(stretches):
                sizes[str(shard)] = concat(stretches, options.seq_len)
                write_plan(out, split, shard, stretches)
        sources: Stats = {}
        for index, source in enumerate(tokens):
            lengths = chosen["length"][chosen["source"] == index]
            total = int(lengths.sum(dtype=np.int64))
            sources[source] = {
                "planned_tokens": total,
                "tokens": total,
                "documents": len(lengths),
                "epochs": 1.0 if total else 0.0,
            }
        total = sum(each["tokens"] for each in sources.values())
        splits[split] = {
            "tokens": total,
            "padding": sum(sizes.values()) - total,
            "documents": len(chosen),
            "sources": sources,
            "sizes": sizes,
        }
    return {"splits": splits}


def _candidates(tokens: Mapping[str, list[Part]], verdicts: Verdicts) -> npt.NDArray[Any]:
    """Every sequence whose document was kept."""
    found: list[npt.NDArray[Any]] = []
    for number, (source, parts) in enumerate(tokens.items()):
        for part in parts:
            index = read_index(part.folder)
            rows = verdicts.of_part(source, part.name)[index["row"].to_numpy()]
            batch = np.empty(len(rows), CANDIDATE)
            for name in ("key", "rank", "split"):
                batch[name] = rows[name]
            batch["source"], batch["part"] = number, len(found)
            batch["sequence"] = np.arange(len(rows))
            batch["length"] = index["length"].to_numpy()
            found.append(batch[batch["split"] != NO_SPLIT])
    return np.concatenate(found)


def _deal(chosen: npt.NDArray[Any], shards: int) -> list[Stretches]:
    stretches = np.zeros(len(chosen), STRETCH)
    for name in ("part", "sequence", "length"):
        stretches[name] = chosen[name]
    lengths = chosen["length"].astype(np.int64)
    edges = lengths.sum() * np.arange(1, shards) / shards
    return np.split(stretches, np.searchsorted(np.cumsum(lengths) - lengths, edges))
