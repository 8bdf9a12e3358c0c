"""Dagster's record of each partition, and the tags that bring it up to date."""

from collections.abc import Iterable
from functools import cached_property

import dagster as dg

from corpus_assets.orchestration import dagster_internals as internals
from corpus_assets.orchestration.specs import asset_key, identifier, pipeline_key
from corpus_assets.orchestration.versions import Versions
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.partitions import Outcome, Partition, State

PROVENANCE = "corpus_assets/provenance"
ALSO_FAILED = "corpus_assets/also_failed"  # a run's tag: assets that failed, and were not selected
FAILURES_READ = 50


class History:
    """Hand it a run's outcomes in their order, so that it knows each one's inputs."""

    def __init__(self, graph: Graph, instance: dg.DagsterInstance) -> None:
        self._graph, self._instance = graph, instance
        self._versions = Versions(graph)
        self._provenance: dict[Partition, str] = {}
        self._recorded: dict[str, dict[str | None, dg.EventLogRecord]] = {}
        self._renewed: set[Partition | str] = set()  # whose data version is news to Dagster
        self._pointers: dict[str, str] = {}

    def is_behind(self, outcome: Outcome) -> bool:
        """Whether Dagster has yet to hear of a partition as it now is."""
        if not outcome.is_current:
            return True
        partition = outcome.partition
        self._provenance[partition] = self._versions.note(outcome)
        if partition.asset not in self._recorded:
            self._recorded[partition.asset] = self._fetch(partition.asset)
        record = self._recorded[partition.asset].get(partition_key(partition))
        tags = (record and record.event_log_entry.tags) or {}
        if tags.get(internals.DATA_VERSION) != self._versions.data[partition]:
            self._renewed |= {partition, partition.asset}
        return (
            record is None
            or outcome.state is State.BUILT
            or tags.get(PROVENANCE) != self._provenance[partition]
            or self._shows_as_failed(partition, record)
            or any(
                (Partition(key, partition.shard) if same_shard else key) in self._renewed
                for key, same_shard in self._graph.assets[partition.asset].dependencies()
            )
        )

    def assets_behind(self, outcomes: Iterable[Outcome]) -> set[str]:
        return {outcome.partition.asset for outcome in outcomes if self.is_behind(outcome)}

    def _fetch(self, key: str) -> dict[str | None, dg.EventLogRecord]:
        dagster_key, latest = asset_key(self._graph, key), None
        if self._graph.assets[key].partitioned:
            event_type = dg.DagsterEventType.ASSET_MATERIALIZATION
            by_shard = internals.latest_by_partition(self._instance, dagster_key, event_type)
            if not (latest := list(by_shard.values())):
                return {}
        wanted = dg.AssetRecordsFilter(dagster_key, storage_ids=latest)
        records = self._instance.fetch_materializations(wanted, len(latest or [None])).records
        return {record.partition_key: record for record in records}

    def _shows_as_failed(self, partition: Partition, record: dg.EventLogRecord) -> bool:
        """A failed run marks all that it planned and did not report, until it is reported again."""
        ended, run_id = self._failures.get(partition.asset, (0.0, ""))
        return record.timestamp < ended and record.run_id != run_id

    @cached_property
    def _failures(self) -> dict[str, tuple[float, str]]:
        """For each asset, when the last failed run that planned it ended, and its id."""
        failures: dict[str, tuple[float, str]] = {}
        name = self._graph.project.recipe.name
        for job in (identifier(self._graph), internals.ASSET_JOB):
            wanted = dg.RunsFilter(job_name=job, statuses=[dg.DagsterRunStatus.FAILURE])
            for record in self._instance.get_run_records(wanted, limit=FAILURES_READ):
                run = record.dagster_run
                failure = (record.end_time or record.update_timestamp.timestamp(), run.run_id)
                selected = [pipeline_key(k) for k in run.asset_selection or () if k.path[0] == name]
                also = (key.partition("/") for key in run.tags.get(ALSO_FAILED, "").split())
                selected += [key for recipe, _, key in also if recipe == name]
                is_whole_job = job != internals.ASSET_JOB and not run.asset_selection
                for key in self._graph.assets if is_whole_job else selected:
                    failures[key] = max(failure, failures.get(key, failure))
        return failures

    def tags(self, partition: Partition) -> dict[str, str]:
        """For a materialization that is about to be reported."""
        tags = {
            internals.DATA_VERSION: self._versions.data[partition],
            internals.CODE_VERSION: self._versions.code[partition.asset],
            PROVENANCE: self._provenance[partition],
            internals.USER_PROVIDED: "true",
        }
        # Dagster compares an unpartitioned input's version with the one here. Of a partitioned
        # input, it compares the events before and after the pointer.
        for key, same_shard in self._graph.assets[partition.asset].dependencies():
            name = asset_key(self._graph, key).to_user_string()
            tags[f"{internals.INPUT_POINTER}/{name}"] = self._pointer(key)
            tags[f"{internals.INPUT_VERSION}/{name}"] = (
                self._versions.data[Partition(key, partition.shard)]
                if same_shard
                else self._versions.whole(key)
            )
        self._pointers.pop(partition.asset, None)
        return tags

    def _pointer(self, key: str) -> str:
        if key not in self._pointers:
            records = self._instance.fetch_materializations(asset_key(self._graph, key), 1).records
            self._pointers[key] = str(records[0].storage_id) if records else "NULL"
        return self._pointers[key]


def partition_key(partition: Partition) -> str | None:
    return None if partition.shard is None else str(partition.shard)
