"""Which documents each slice would take, in the store or in a rehearsal."""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from corpus_assets.assets.slices import judge_slice
from corpus_assets.packing.slices import Members, select
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.partitions import Outputs
from corpus_assets.pipeline.sampled import run_here
from corpus_assets.recipe.model import Recipe
from corpus_assets.schemas.tokens import loss_lengths, read_index
from corpus_assets.schemas.verdicts import NO_SPLIT, Verdicts
from corpus_assets.store.results import Store


def kept_sequences(outputs: Outputs, source: str) -> tuple[npt.NDArray[Any], ...]:
    """The length of each, its tokens with loss, and the verdict on its document."""
    verdicts, found = Verdicts(outputs.one("dedup").folder), []
    for part in outputs.all(f"tokens/{source}"):
        index = read_index(part.folder)
        own = verdicts.of_part(source, part.name)[index["row"].to_numpy()]
        counts = index["length"].to_numpy(), loss_lengths(part.folder, index)
        columns = *(each.astype(np.int32) for each in counts), own
        found.append([each[own["split"] != NO_SPLIT] for each in columns])
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def estimate_slices(
    graph: Graph, recipe: Recipe, outputs: Outputs, scratch: Path
) -> dict[str, Members]:
    """Of those that stand in a mix. What the store lacks is made in `scratch`."""
    found = {}
    store, aside = graph.project.data.store, Store(scratch / "slices")
    verdicts = Verdicts(outputs.one("dedup").folder)
    for name in {name: None for pack in recipe.packs.values() for name in pack.slices_of(recipe)}:
        judged = run_here(judge_slice(graph, name, outputs), aside, store)
        *_, rows = kept_sequences(outputs, recipe.slices[name].source)
        trains = np.zeros(len(verdicts.rows), bool)
        trains[rows["rank"][rows["split"] == 0]] = True
        found[name] = select(judged, verdicts, trains, recipe.seed)
    return found
