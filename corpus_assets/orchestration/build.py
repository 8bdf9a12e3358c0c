"""`build`: one real Dagster run over the assets that may be out of date, or none if none are."""

from pathlib import Path

import dagster as dg

from corpus_assets.errors import DataError
from corpus_assets.orchestration.definitions import Launch, define
from corpus_assets.orchestration.history import History
from corpus_assets.orchestration.home import open_instance
from corpus_assets.orchestration.specs import asset_key, identifier
from corpus_assets.pipeline.engine import Progress, survey
from corpus_assets.pipeline.graph import Graph
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.pipeline.notices import announce
from corpus_assets.pipeline.project import Project, open_project
from corpus_assets.pipeline.summary import BuildResult, summarize

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def build(
    recipe: str | Path | None = None,
    data: str | Path = "data",
    *,
    workers: int | None = None,
    upgrade: bool = False,
) -> BuildResult:
    """Materialize what is missing or out of date, as `corpus build` does.

    Raises `RecipeError` for a fault in the recipe, and `DataError` for the data or the machine.
    """
    return build_project(open_project(recipe, data, upgrade), data, workers)


def build_project(
    project: Project, data: str | Path, workers: int | None, progress: Progress | None = None
) -> BuildResult:
    graph = Graph(project)
    with project.data.lock(), open_instance(project.data) as instance:
        outcomes = {outcome.partition: outcome for outcome in survey(graph)}
        history = History(graph, instance)
        if behind := {p.asset for p, outcome in outcomes.items() if history.is_behind(outcome)}:
            announce({graph.assets[p.asset].stage for p, o in outcomes.items() if not o.is_current})
            launch = Launch(graph, workers, progress)
            _run(launch, behind, instance)
            outcomes |= {outcome.partition: outcome for outcome in launch.outcomes}
        LastBuild(project.data, project.recipe.name).record(graph, outcomes.values())
    return summarize(graph, outcomes.values(), data)


def _run(launch: Launch, assets: set[str], instance: dg.DagsterInstance) -> None:
    graph = launch.graph
    job = define(graph, lambda: launch).resolve_job_def(identifier(graph))
    every_shard = {
        "dagster/asset_partition_range_start": "0",
        "dagster/asset_partition_range_end": str(graph.project.recipe.shards - 1),
    }
    result = job.execute_in_process(
        run_config=QUIET,
        instance=instance,
        raise_on_error=False,
        asset_selection=[asset_key(graph, key) for key in assets],
        tags=every_shard if any(graph.assets[key].partitioned for key in assets) else None,
    )
    if launch.error is not None:
        raise launch.error
    if not result.success:
        errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
        causes = [(error.cause or error) for error in errors if error]
        if not causes or any("Interrupt" in (cause.cls_name or "") for cause in causes):
            raise KeyboardInterrupt
        raise DataError(f"The run failed: {causes[0].message.strip()}") from RuntimeError(causes[0])
