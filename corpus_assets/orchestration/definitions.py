"""A recipe as Dagster definitions: one multi-asset, one job over all of it, and what starts that.

A run or a step for each partition costs seconds of start-up, so one step takes the whole selection
and hands pieces to the workers. It reports each partition by itself, with its own data version.
"""

import shlex
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from corpus_assets.assets.graph import recipe_graph
from corpus_assets.assets.trials.graph import trial_of
from corpus_assets.errors import CorpusError
from corpus_assets.orchestration.automation.schedule import (
    UNATTENDED,
    define_schedules,
    define_sensor,
)
from corpus_assets.orchestration.automation.up_to_date import (
    define_plan_job,
    define_plan_sensor,
    plan_check_specs,
)
from corpus_assets.orchestration.dagster_internals import config_of
from corpus_assets.orchestration.launched import run_launched
from corpus_assets.orchestration.specs import asset_specs, check_specs, identifier
from corpus_assets.orchestration.step import Event, Launch
from corpus_assets.orchestration.ui.reloading import (
    UNSYNCED,
    edition,
    load_as_served,
    require_same_shape,
)
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.execution.workers import open_workers
from corpus_assets.pipeline.project import open_project
from corpus_assets.recipe.loading import AnyRecipe

Step = Callable[[dg.AssetExecutionContext], Iterator[Event]]


class Workers(dg.ConfigurableResource):  # type: ignore[type-arg]
    """Where a run's pieces are worked on."""

    workers: int | None = Field(None, description="Local processes. Default: every core.")
    scheduler: str | None = Field(
        None, description="A Dask scheduler's address, whose workers reach the data folder."
    )


def load_definitions(
    recipe: AnyRecipe = None,
    data: str | Path = "data",
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> dg.Definitions:
    """A recipe's assets, checks, jobs, schedule and sensor, to serve or to merge with one's own.

    `recipe` is a file or a dict, as for `build`.
    `workers` and `scheduler` are as for `build`, and can be changed for one run in the launchpad.
    """
    graph = recipe_graph(open_project(recipe, data))
    return _definitions(graph, edition(graph), workers, scheduler)


def _reopen(loaded: Graph, unattended: bool = False, rebase: bool = False) -> Graph:
    """The recipe and its inputs as they are now: the definitions may be days old."""
    return recipe_graph(replace(loaded.project.reopened(), unattended=unattended, rebase=rebase))


def _definitions(
    graph: Graph, shown: str, workers: int | None, scheduler: str | None
) -> dg.Definitions:
    """`shown` is the edition of the recipe that the UI has."""
    resource, reopen = f"{identifier(graph)}_workers", partial(_reopen, graph)

    def step(loaded: Graph, context: dg.AssetExecutionContext) -> Iterator[Event]:
        chosen: Workers = getattr(context.resources, resource)
        config = config_of(context)
        try:
            current = reopen(UNATTENDED in context.run.tags, config["rebase"])
            is_synced = edition(current) == shown
            if trial := loaded.requested:
                current = trial_of(current.project, trial.name, config["force"]).graph
            require_same_shape(loaded, current)
            if not is_synced:
                context.log.warning(UNSYNCED)
            executor = open_workers(current.project.data, chosen.workers, chosen.scheduler)
            launch = Launch(current, executor, config["force"], upstream=config["upstream"])
            yield from run_launched(context, launch)
        except CorpusError as error:
            raise dg.Failure(str(error), allow_retries=False) from error

    assets, job = define(graph, partial(step, graph), {resource}, plan_check_specs(graph))
    of_trials = (trial_of(graph.project, name).graph for name in graph.project.recipe.trials)
    trials = [define(each, partial(step, each), {resource}) for each in of_trials]
    return dg.Definitions(
        assets=[assets, *(each for each, _ in trials)],
        jobs=[job, define_plan_job(graph), *(each for _, each in trials)],
        schedules=define_schedules(graph, job, reopen),
        sensors=[define_sensor(graph, job, reopen)],
        resources={resource: Workers(workers=workers, scheduler=scheduler)},
    )


def served_definitions(environment: MutableMapping[str, str]) -> dg.Definitions:
    """For a code location that holds nothing else, where a step needs no process of its own."""
    recipe, data = environment.get("CORPUS_RECIPE"), environment.get("CORPUS_DATA")
    overrides = shlex.split(environment.get("CORPUS_SET", ""))
    graph, shown = load_as_served(
        lambda: recipe_graph(open_project(recipe or None, data or "data", overrides=overrides)),
        environment,
    )
    workers, scheduler = environment.get("CORPUS_WORKERS"), environment.get("CORPUS_SCHEDULER")
    return dg.Definitions.merge(
        _definitions(graph, shown, int(workers) if workers else None, scheduler or None),
        dg.Definitions(
            sensors=[define_plan_sensor(graph, partial(_reopen, graph))],
            executor=dg.in_process_executor,
        ),
    )


def define(
    graph: Graph,
    step: Step,
    resources: set[str] | None = None,
    more_checks: Sequence[dg.AssetCheckSpec] = (),
) -> tuple[dg.AssetsDefinition, Any]:
    """The multi-asset, and its job."""
    name = identifier(graph)
    force = dg.Field(bool, False, description="Redo the selection even where it is up to date.")
    upstream = dg.Field(
        bool, True, description="First bring what the selection needs up to date. Else fail on it."
    )
    rebase = dg.Field(bool, False, description='Start each pack that has "append: true" anew.')

    @dg.multi_asset(
        name=f"{name}_assets",
        specs=asset_specs(graph),
        check_specs=[*check_specs(graph), *more_checks],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
        config_schema={"force": force, "upstream": upstream, "rebase": rebase},
        required_resource_keys=resources,
    )
    def assets(context: dg.AssetExecutionContext) -> Iterator[Any]:
        yield from step(context)

    job = dg.define_asset_job(
        name,
        selection=[assets],
        description="Trains the runs that are missing."
        if graph.requested
        else "Builds what is missing or out of date.",
        executor_def=dg.in_process_executor,
    )
    return assets, job
