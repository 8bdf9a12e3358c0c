"""What a build did."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from corpus_assets.assets.pack.finished import PackAsset
from corpus_assets.packs.files import LATEST
from corpus_assets.packs.manifest import MANIFEST_FILE
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.partitions import Outcome, State
from corpus_assets.store.data_folder import named_through


@dataclass(frozen=True)
class BuildResult:
    """Partition counts by asset, and where each pack's manifest is."""

    built: dict[str, int]
    reused: dict[str, int]
    packs: dict[str, str]


def summarize(graph: Graph, outcomes: Iterable[Outcome], data: str | Path) -> BuildResult:
    """Manifests are named through `data` as the caller wrote it. A bucket has no links, so there
    they are named by their ids."""
    counts = Counter(_states(outcomes := list(outcomes)))
    last = {each.partition.asset: each.parts for each in outcomes}

    def manifest(pack: PackAsset) -> str:
        folder = last[pack.key][0].stats["id"] if graph.project.data.store.is_remote else LATEST
        return f"packs/{graph.project.recipe.name}/{pack.name}/{folder}/{MANIFEST_FILE}"

    built, reused = (
        {key: counts[state, key] for key in graph.assets if counts[state, key]}
        for state in (State.BUILT, State.REUSED)
    )
    packs = {
        str(asset.name): named_through(data, manifest(asset))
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
