"""What a recipe's builds last used: each partition's parts, and the settings that made them.

The store does not need it. It is how reports find a build, and how `gc` knows what is in use.
"""

from collections.abc import Iterable
from typing import Any

import orjson

from corpus_assets.pipeline.asset import Outputs, Partition, version_of
from corpus_assets.pipeline.engine import Outcome
from corpus_assets.pipeline.graph import Graph
from corpus_assets.store.atomic import write_file
from corpus_assets.store.data_folder import DataFolder
from corpus_assets.store.results import Part

FORMAT_VERSION = 1


class LastBuild:
    def __init__(self, data: DataFolder, recipe: str) -> None:
        self._data, self._path = data, data.last_build(recipe)
        try:
            content = orjson.loads(self._path.read_bytes())
        except (FileNotFoundError, ValueError):
            content = {}
        if content.get("format_version") != FORMAT_VERSION:
            content = {}
        self.assets: dict[str, dict[str, Any]] = content.get("assets", {})

    def partition(self, partition: Partition) -> dict[str, Any] | None:
        partitions = self.assets.get(partition.asset, {}).get("partitions", {})
        entry: dict[str, Any] | None = partitions.get(_name(partition))
        return entry

    def outputs(self) -> Outputs:
        """The recorded partitions that are still whole in the store."""
        outputs = Outputs()
        for key, asset in self.assets.items():
            for shard in asset["partitions"]:
                partition = Partition(key, int(shard) if shard else None)
                if (parts := self.parts(partition)) is not None:
                    outputs.partitions.setdefault(key, {})[partition.shard] = parts
        return outputs

    def parts(self, partition: Partition) -> list[Part] | None:
        """A partition's recorded parts, if they are all still whole in the store."""
        if (entry := self.partition(partition)) is None:
            return None
        results = {key: self._data.store.find(key) for key in {k for _, k, _ in entry["parts"]}}
        found = [(name, results[key], section) for name, key, section in entry["parts"]]
        parts = [Part(name, result, section) for name, result, section in found if result]
        return parts if len(parts) == len(found) else None

    def record(self, graph: Graph, outcomes: Iterable[Outcome]) -> None:
        """Note the partitions that are current, and forget those that the recipe has lost."""
        current = {outcome.partition: outcome for outcome in outcomes if outcome.is_current}
        assets: dict[str, dict[str, Any]] = {}
        for partition in graph.partitions():
            entry = self.partition(partition)
            settings = self.assets.get(partition.asset, {}).get("settings")
            if outcome := current.get(partition):
                entry = {
                    "version": version_of(outcome.parts),
                    "parts": [[p.name, p.result.key, p.section] for p in outcome.parts],
                    "results": outcome.results,
                }
            if entry is not None:
                asset = assets.setdefault(partition.asset, {"settings": settings, "partitions": {}})
                asset["partitions"][_name(partition)] = entry
        for key in {partition.asset for partition in current}:
            assets[key]["settings"] = graph.assets[key].settings()
        if assets != self.assets:
            self.assets = assets
            content = {"format_version": FORMAT_VERSION, "assets": assets}
            write_file(self._path, orjson.dumps(content))


def _name(partition: Partition) -> str:
    return "" if partition.shard is None else str(partition.shard)
