"""The one step of a run: it builds the selection, and reports each partition by itself."""

from collections.abc import Generator, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from corpus_assets.errors import CorpusError
from corpus_assets.orchestration import dagster_internals as internals
from corpus_assets.orchestration.automation import up_to_date
from corpus_assets.orchestration.history.events import ALSO_FAILED, History, partition_key
from corpus_assets.orchestration.metadata import partition_metadata
from corpus_assets.orchestration.specs import (
    asset_key,
    has_shards,
    identifier,
    pipeline_key,
    takes_outputs,
)
from corpus_assets.pipeline.asset import Asset, Graph, Metadata
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.pipeline.execution.tasks import Progress
from corpus_assets.pipeline.partitions import Outcome, Outputs, Partition, State
from corpus_assets.reports.summary import summarize
from corpus_assets.wording import counted, visible

Event = (
    dg.AssetCheckEvaluation
    | dg.AssetMaterialization
    | dg.AssetObservation
    | dg.AssetCheckResult
    | dg.MaterializeResult[None]
)

INTERRUPTS = (KeyboardInterrupt, dg.DagsterExecutionInterruptedError)

MAX_OBSERVED_FAILURES = 50


@dataclass
class Launch:
    """What a run needs from whoever started it, and what it leaves for them."""

    graph: Graph
    workers: Executor
    force: bool = False
    progress: Progress | None = None
    upstream: bool = False  # whether what the selection needs is brought up to date too
    outcomes: list[Outcome] = field(default_factory=list)
    error: BaseException | None = None


def materialize(context: dg.AssetExecutionContext, launch: Launch) -> Generator[Event]:
    graph = launch.graph
    selected = _selected(context, graph)
    wanted = set(graph.with_ancestors(selected)) if launch.upstream else selected
    reporter = _Reporter(context, graph, selected, wanted)
    try:
        keys = {key.asset_key for key in reporter.checks if key.name != up_to_date.NAME}
        checked = {Partition(pipeline_key(key), None) for key in keys}
        outcomes = build_partitions(
            graph, selected, launch.workers, launch.force, launch.progress, checked, launch.upstream
        )
        # The workers go first, so that none still writes once the folder's lock is let go.
        with graph.project.data.lock(), launch.workers, closing(outcomes):
            for outcome in outcomes:
                if outcome.partition in wanted:
                    launch.outcomes.append(outcome)
                yield from reporter.report(outcome, outcome.partition in wanted)
            if graph.requested:
                graph.requested.finish(reporter.current)
        yield from reporter.report_deferred()
    except CorpusError as error:
        launch.error = error
        yield from reporter.report_the_rest()
        reporter.place_the_blame()
        raise dg.Failure(str(error), allow_retries=False) from error
    except INTERRUPTS as error:
        launch.error = error
        raise


def log_counts(context: dg.AssetExecutionContext, launch: Launch) -> None:
    summary = summarize(launch.graph, launch.outcomes, launch.graph.project.data.address)
    for verb, counts in (("Built", summary.built), ("Reused", summary.reused)):
        if counts:
            context.log.info(f"{verb}: {', '.join(f'{k} ({n:,})' for k, n in counts.items())}.")
    built, reused = sum(summary.built.values()), sum(summary.reused.values())
    failed = sum(outcome.state is State.FAILED for outcome in launch.outcomes)
    left = len(launch.outcomes) - built - reused - failed
    rest = f" {failed:,} failed, and {left:,} could not start." if failed or left else ""
    context.log.info(f"Built {counted(built, 'partition')} and reused {reused:,}.{rest}")


def _selected(context: dg.AssetExecutionContext, graph: Graph) -> set[Partition]:
    if graph.project.unattended:
        # A tick selects what was out of date then, and more input may have come since.
        return set(graph.partitions())
    keys = [pipeline_key(key) for key in context.selected_asset_keys]
    partitioned = any(graph.assets[key].partitioned for key in keys)
    shards = (
        {int(key) for key in context.partition_keys}
        if has_shards(context) and partitioned
        else None
    )
    return {
        partition
        for partition in graph.partitions(keys)
        if shards is None or partition.shard is None or partition.shard in shards
    }


class _Reporter:
    """Events cost milliseconds each, so a partition that Dagster knows as it is goes unreported."""

    def __init__(
        self,
        context: dg.AssetExecutionContext,
        graph: Graph,
        selected: set[Partition],
        wanted: set[Partition],
    ) -> None:
        self._graph, self.checks = graph, context.selected_asset_check_keys
        self._history, self.current = History(graph, context.instance), Outputs()
        # A backfill fails unless it hears of every partition that it asked for.
        self._reports_all = internals.BACKFILL in context.run.tags
        self._is_own_job = context.job_name == identifier(graph)
        self._planned = {pipeline_key(key) for key in context.selected_asset_keys}
        # Only an output lets steps downstream run.
        keys = self._planned if takes_outputs(context, graph) else ()
        self._outputs = {key for key in keys if graph.assets[key].is_output}
        self._unreported: list[Partition] = []
        self._deferred: list[Partition] = []
        self._to_observe = {graph.assets[each.asset].observes for each in wanted}
        self._built: set[Partition] = set()
        self._context, self._selected = context, selected
        self._failed: list[Partition] = []

    def report(self, outcome: Outcome, is_selected: bool) -> Iterator[Event]:
        partition = outcome.partition
        is_behind = self._history.is_behind(outcome)
        self.current.add(outcome)
        if outcome.state is State.BUILT or outcome.is_new:
            self._built.add(partition)
        if outcome.error is not None:
            yield from self._report_failure(partition, outcome.error)
        if outcome.is_current and is_selected:
            # In another job, steps of the user's own may be waiting for the pack.
            if (
                is_behind
                or (self._reports_all and partition.asset in self._planned)
                or (partition.asset in self._outputs and not self._is_own_job)
            ):
                if partition.asset in self._to_observe:
                    self._deferred.append(partition)
                else:
                    yield self._materialization(partition)
                yield from self._observe(self._graph.assets[partition.asset])
            elif partition.asset in self._planned:
                self._unreported.append(partition)
        key = asset_key(self._graph, partition.asset)
        for name, finding in outcome.findings.items():
            verdict: dict[str, Any] = {
                "asset_key": key,
                "check_name": name,
                "passed": finding.problem is None,
                "metadata": finding.facts
                | ({"problem": finding.problem} if finding.problem else {}),
                "severity": dg.AssetCheckSeverity("ERROR" if finding.blocks else "WARN"),
            }
            if dg.AssetCheckKey(key, name) in self.checks:
                yield dg.AssetCheckResult(**verdict)
            elif is_selected and is_behind and partition.asset not in self._planned:
                yield dg.AssetCheckEvaluation(**verdict, blocking=True)

    def _report_failure(self, partition: Partition, error: CorpusError) -> Iterator[Event]:
        """Dagster marks a partition as failed, but gives it the error of the whole step."""
        self._failed.append(partition)
        if len(self._failed) <= MAX_OBSERVED_FAILURES:
            yield dg.AssetObservation(
                asset_key(self._graph, partition.asset),
                description=f"{partition} failed.",
                partition=partition_key(partition),
                metadata={"error": dg.MetadataValue.text(visible(str(error)))},
            )

    def _observe(self, asset: Asset) -> Iterator[Event]:
        """An earlier asset's report waits for what only this one can tell of it."""
        if asset.observes and asset.observes in self._to_observe:
            self._to_observe.remove(asset.observes)
            seen, waiting = asset.observations(self.current), Partition(asset.observes, None)
            if waiting in self._deferred:
                self._deferred.remove(waiting)
                yield self._materialization(waiting, seen)
            else:
                yield dg.AssetObservation(asset_key(self._graph, asset.observes), metadata=seen)

    def report_deferred(self) -> Iterator[Event]:
        yield from map(self._materialization, self._deferred)

    def report_the_rest(self) -> Iterator[Event]:
        """A failed run would mark these as failed too."""
        yield from map(self._materialization, [*self._deferred, *self._unreported])

    def place_the_blame(self) -> None:
        """Show as failed what failed upstream of the selection, and no check that never ran."""
        context, tagged = self._context, set()
        for partition in self._failed:
            if partition not in self._selected or partition.asset not in self._planned:
                key = asset_key(self._graph, partition.asset)
                internals.report_planned(context, key, partition_key(partition))
                tagged.add(key.to_user_string())
        run_id = context.run.run_id
        if tagged:
            tags = {ALSO_FAILED: " ".join(sorted(tagged))}
            internals.add_run_tags(context.instance, run_id, tags)
        unreached = [key for key in self.checks if key.name != up_to_date.NAME]
        internals.restore_verdicts(context.instance, unreached, run_id)

    def _materialization(self, partition: Partition, more: Metadata | None = None) -> Event:
        key, tags = asset_key(self._graph, partition.asset), self._history.tags(partition)
        is_reused = partition not in self._built
        own = partition_metadata(self._graph.assets[partition.asset], partition.shard, self.current)
        metadata = {"reused": is_reused, **own, **(more or {})}
        if partition.asset in self._outputs:
            version = dg.DataVersion(tags[internals.DATA_VERSION])
            return dg.MaterializeResult(
                asset_key=key, metadata=metadata, data_version=version, tags=tags
            )
        return dg.AssetMaterialization(
            key,
            "Reused as it was stored." if is_reused else "Built by this run.",
            partition=partition_key(partition),
            metadata=metadata,
            tags=tags,
        )
