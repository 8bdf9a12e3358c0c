"""A recipe as Dagster definitions: one multi-asset, and one job over all of it.

A run or a step for each partition costs seconds of start-up, so one step takes the whole selection
and hands pieces to the workers. It reports each partition by itself, with its own data version.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import dagster as dg

from corpus_assets.errors import CorpusError
from corpus_assets.orchestration.history import History
from corpus_assets.orchestration.specs import asset_specs, identifier, pipeline_key
from corpus_assets.pipeline.building import build_partitions
from corpus_assets.pipeline.engine import Outcome, Progress
from corpus_assets.pipeline.graph import Graph
from corpus_assets.pipeline.project import open_project
from corpus_assets.pipeline.workers import LocalWorkers


@dataclass
class Launch:
    """What a run needs from whoever started it, and what it leaves for them."""

    graph: Graph
    workers: int | None = None
    progress: Progress | None = None
    outcomes: list[Outcome] = field(default_factory=list)
    error: CorpusError | None = None


def load_definitions(recipe: str | Path | None = None, data: str | Path = "data") -> dg.Definitions:
    """A recipe's assets and job, to serve or to merge into a Dagster project of one's own."""
    project = open_project(recipe, data)
    return define(
        Graph(project), lambda: Launch(Graph(open_project(project.path, project.data.root)))
    )


def define(graph: Graph, launch: Callable[[], Launch]) -> dg.Definitions:
    name = identifier(graph)

    @dg.multi_asset(
        name=f"{name}_assets",
        specs=asset_specs(graph),
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def assets(context: dg.AssetExecutionContext) -> Iterator[dg.AssetMaterialization]:
        yield from _materialize(context, launch())

    job = dg.define_asset_job(
        name,
        selection=[assets],
        description="Builds what is missing or out of date.",
        executor_def=dg.in_process_executor,
    )
    return dg.Definitions(assets=[assets], jobs=[job])


def _materialize(
    context: dg.AssetExecutionContext, launch: Launch
) -> Iterator[dg.AssetMaterialization]:
    graph = launch.graph
    has_shards = context.has_partition_key or context.has_partition_key_range
    keys = [pipeline_key(key) for key in context.selected_asset_keys]
    partitioned = any(graph.assets[key].partitioned for key in keys)
    shards = {int(key) for key in context.partition_keys} if has_shards and partitioned else None
    selected = {
        partition
        for partition in graph.partitions(keys)
        if shards is None or partition.shard is None or partition.shard in shards
    }
    history = History(graph, context.instance)
    # A backfill fails unless it hears of every partition that it asked for.
    report_all = "dagster/backfill" in context.run.tags
    try:
        with LocalWorkers(launch.workers) as workers:
            for outcome in build_partitions(graph, selected, workers, progress=launch.progress):
                is_behind = history.is_behind(outcome)
                if outcome.partition in selected:
                    launch.outcomes.append(outcome)
                    if report_all or is_behind:
                        yield history.materialization(outcome)
    except CorpusError as error:
        launch.error = error
        raise dg.Failure(str(error), allow_retries=False) from error
