"""A recipe as Dagster definitions: one multi-asset, one job over all of it, and what starts that.

A run or a step for each partition costs seconds of start-up, so one step takes the whole selection
and hands pieces to the workers. It reports each partition by itself, with its own data version.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from corpus_assets.errors import CorpusError
from corpus_assets.orchestration.automation import UNATTENDED, define_schedules, define_sensor
from corpus_assets.orchestration.specs import asset_specs, check_specs, identifier
from corpus_assets.orchestration.step import Event, run_launched
from corpus_assets.pipeline.graph import Graph
from corpus_assets.pipeline.project import open_project

Step = Callable[[dg.AssetExecutionContext], Iterator[Event]]


class Workers(dg.ConfigurableResource):  # type: ignore[type-arg]
    """Where a run's pieces are worked on."""

    workers: int | None = Field(None, ge=1, description="Local processes. Default: every core.")
    scheduler: str | None = Field(
        None, description="A Dask scheduler's address, whose workers share the data folder."
    )


def load_definitions(
    recipe: str | Path | None = None,
    data: str | Path = "data",
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> dg.Definitions:
    """A recipe's assets, checks, job, schedule and sensor, to serve or to merge with one's own.

    `workers` and `scheduler` are as for `build`, and can be changed for one run in the launchpad.
    """
    project = open_project(recipe, data)
    graph = Graph(project)
    resource = f"{identifier(graph)}_workers"

    def reopen(unattended: bool) -> Graph:
        """The recipe and its inputs as they are now: these definitions may be days old."""
        return Graph(replace(open_project(project.path, project.data.root), unattended=unattended))

    def step(context: dg.AssetExecutionContext) -> Iterator[Event]:
        chosen: Workers = getattr(context.resources, resource)
        force = context.op_execution_context.op_config["force"]
        try:
            current = reopen(UNATTENDED in context.run.tags)
            yield from run_launched(context, current, force, chosen.workers, chosen.scheduler)
        except CorpusError as error:
            raise dg.Failure(str(error), allow_retries=False) from error

    assets, job = define(graph, step, {resource})
    return dg.Definitions(
        assets=[assets],
        jobs=[job],
        schedules=define_schedules(graph, job, reopen),
        sensors=[define_sensor(graph, job, reopen)],
        resources={resource: Workers(workers=workers, scheduler=scheduler)},
    )


def served_definitions(environment: Mapping[str, str]) -> dg.Definitions:
    """For a code location that holds nothing else, where a step needs no process of its own."""
    workers = environment.get("CORPUS_WORKERS")
    definitions = load_definitions(
        environment.get("CORPUS_RECIPE") or None,
        environment.get("CORPUS_DATA") or "data",
        workers=int(workers) if workers else None,
        scheduler=environment.get("CORPUS_SCHEDULER") or None,
    )
    return dg.Definitions.merge(definitions, dg.Definitions(executor=dg.in_process_executor))


def define(
    graph: Graph, step: Step, resources: set[str] | None = None
) -> tuple[dg.AssetsDefinition, Any]:
    """The multi-asset, and its job."""
    name = identifier(graph)
    force = dg.Field(bool, False, description="Redo the selection even where it is up to date.")

    @dg.multi_asset(
        name=f"{name}_assets",
        specs=asset_specs(graph),
        check_specs=check_specs(graph),
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
        config_schema={"force": force},
        required_resource_keys=resources,
    )
    def assets(context: dg.AssetExecutionContext) -> Iterator[Any]:
        yield from step(context)

    job = dg.define_asset_job(
        name,
        selection=[assets],
        description="Builds what is missing or out of date.",
        executor_def=dg.in_process_executor,
    )
    return assets, job
