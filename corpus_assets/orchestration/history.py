"""Dagster's record of each partition, and the materializations that bring it up to date."""

import dagster as dg

from corpus_assets.orchestration.specs import asset_key, code_version
from corpus_assets.pipeline.asset import Partition, version_of
from corpus_assets.pipeline.engine import Outcome, State
from corpus_assets.pipeline.graph import Graph
from corpus_assets.schemas.tables import add_counts
from corpus_assets.store.fingerprint import fingerprint

DATA_VERSION = "dagster/data_version"
CODE_VERSION = "dagster/code_version"
PROVENANCE = "corpus_assets/provenance"
COUNTS = ("read", "documents", "bytes", "tokens")


class History:
    """Hand it a run's outcomes in their order, so that it knows each one's inputs."""

    def __init__(self, graph: Graph, instance: dg.DagsterInstance) -> None:
        self._graph, self._instance = graph, instance
        self._code = {key: code_version(asset) for key, asset in graph.assets.items()}
        self._recorded: dict[str, dict[str | None, str | None]] = {}
        self._versions: dict[Partition, str] = {}
        self._whole_versions: dict[str, str] = {}

    def is_behind(self, outcome: Outcome) -> bool:
        """Whether Dagster has yet to hear of a partition as it now is."""
        partition = outcome.partition
        if outcome.is_current:
            self._versions[partition] = version_of(outcome.parts)
        if outcome.state is not State.REUSED:
            return True
        if partition.asset not in self._recorded:
            self._recorded[partition.asset] = self._fetch(partition.asset)
        recorded = self._recorded[partition.asset].get(_partition_key(partition))
        return recorded != self._provenance(partition)

    def _fetch(self, key: str) -> dict[str | None, str | None]:
        dagster_key, latest = asset_key(self._graph, key), None
        if self._graph.assets[key].partitioned:
            event_type = dg.DagsterEventType.ASSET_MATERIALIZATION
            by_shard = self._instance.get_latest_storage_id_by_partition(dagster_key, event_type)
            if not (latest := list(by_shard.values())):
                return {}
        wanted = dg.AssetRecordsFilter(dagster_key, storage_ids=latest)
        records = self._instance.fetch_materializations(wanted, len(latest or [None])).records
        events = [record.asset_materialization for record in records]
        return {event.partition: (event.tags or {}).get(PROVENANCE) for event in events if event}

    def _provenance(self, partition: Partition) -> str:
        """One hash of the partition's version, its options and the versions of its inputs."""
        inputs = [
            self._versions[Partition(key, partition.shard)] if same else self._whole_version(key)
            for key, same in self._graph.assets[partition.asset].dependencies()
        ]
        return fingerprint(self._versions[partition], self._code[partition.asset], inputs)

    def _whole_version(self, key: str) -> str:
        if key not in self._whole_versions:
            versions = [self._versions[each] for each in self._graph.partitions([key])]
            self._whole_versions[key] = fingerprint(versions)
        return self._whole_versions[key]

    def materialization(self, outcome: Outcome) -> dg.AssetMaterialization:
        partition = outcome.partition
        stats = [part.stats for part in outcome.parts]
        metadata: dict[str, int | float] = {
            name: sum(each[name] for each in stats)
            for name in COUNTS
            if stats and all(name in each for each in stats)
        }
        dropped = add_counts(each.get("dropped", {}) for each in stats)
        metadata |= {f"dropped: {reason}": count for reason, count in dropped.items()}
        return dg.AssetMaterialization(
            asset_key(self._graph, partition.asset),
            partition=_partition_key(partition),
            metadata=metadata,
            tags={
                DATA_VERSION: version_of(outcome.parts),
                CODE_VERSION: self._code[partition.asset],
                PROVENANCE: self._provenance(partition),
                "dagster/data_version_is_user_provided": "true",
                **self._input_tags(partition),
            },
        )

    def _input_tags(self, partition: Partition) -> dict[str, str]:
        """Dagster calls a partition stale once a dependency's version differs from these."""
        dependencies = self._graph.assets[partition.asset].dependencies()
        keys = [asset_key(self._graph, dependency.asset) for dependency in dependencies]
        records = self._instance.get_asset_records(keys) if keys else []
        latest = {
            r.asset_entry.asset_key: r.asset_entry.last_materialization_record for r in records
        }
        tags = {}
        for key in keys:
            record = latest.get(key)
            event = record and record.asset_materialization
            name = key.to_user_string()
            version = (event.tags or {}).get(DATA_VERSION) if event else None
            tags[f"dagster/input_data_version/{name}"] = version or "NULL"
            tags[f"dagster/input_event_pointer/{name}"] = (
                str(record.storage_id) if record else "NULL"
            )
        return tags


def _partition_key(partition: Partition) -> str | None:
    return None if partition.shard is None else str(partition.shard)
