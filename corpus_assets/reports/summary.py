"""What a build did."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from corpus_assets.assets.pack.finished import PackAsset
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.partitions import Outcome, State


@dataclass(frozen=True)
class BuildResult:
    """Partition counts by asset, and where each pack's manifest is."""

    built: dict[str, int]
    reused: dict[str, int]
    packs: dict[str, str]


def summarize(graph: Graph, outcomes: Iterable[Outcome], data: str | Path) -> BuildResult:
    """Manifests are named through `data` as the caller wrote it."""
    counts = Counter(_states(list(outcomes)))
    built, reused = (
        {key: counts[state, key] for key in graph.assets if counts[state, key]}
        for state in (State.BUILT, State.REUSED)
    )
    root = graph.project.data.root
    packs = {
        str(asset.name): os.fspath(Path(data).expanduser() / asset.manifest.relative_to(root))
        for asset in graph.assets.values()
        if isinstance(asset, PackAsset) and (asset.key in built or asset.key in reused)
    }
    return BuildResult(built, reused, packs)


def _states(outcomes: list[Outcome]) -> Iterator[tuple[State, str]]:
    """A new empty partition is no work, so it goes with the rest of its asset."""
    filled = {(outcome.state, outcome.partition.asset) for outcome in outcomes if outcome.parts}
    for outcome in outcomes:
        asset = outcome.partition.asset
        is_shared = (State.REUSED, asset) in filled and (State.BUILT, asset) not in filled
        yield State.BUILT if outcome.is_new and not is_shared else outcome.state, asset
