"""The Dagster run of `corpus build`, in this process and in the data folder's history."""

import sqlite3
import uuid
from collections.abc import Generator
from contextlib import ExitStack, closing

import dagster as dg
from sqlalchemy.exc import DBAPIError

from corpus_assets.errors import DataError
from corpus_assets.orchestration import dagster_internals as internals
from corpus_assets.orchestration.definitions import define
from corpus_assets.orchestration.history.claims import bury_dead_runs, claim
from corpus_assets.orchestration.history.events import History
from corpus_assets.orchestration.history.home import open_instance
from corpus_assets.orchestration.specs import asset_key, identifier, range_tags
from corpus_assets.orchestration.step import INTERRUPTS, Event, Launch, log_counts, materialize
from corpus_assets.pipeline.execution.failures import disk_full, is_out_of_room
from corpus_assets.pipeline.partitions import Outcome, Partition


def run_if_behind(
    launch: Launch, surveyed: list[Outcome], selected: set[Partition], shards: range
) -> None:
    project = launch.graph.project
    try:
        with open_instance(project.data, quick=True) as instance:
            bury_dead_runs(project.data, instance)
            history = History(launch.graph, instance)
            behind = {outcome.partition for outcome in surveyed if history.is_behind(outcome)}
            if assets := {each.asset for each in selected if launch.force or each in behind}:
                run_id = str(uuid.uuid4())
                with claim(project.data, project.recipe.name, run_id):
                    failure = _run(launch, assets, shards, instance, run_id)
                if failure is not None:
                    raise failure
    except (DBAPIError, sqlite3.Error) as error:
        if is_out_of_room(error, project.data.root):
            raise disk_full(project.data.root) from error
        raise DataError(
            f"Dagster's history in {project.data.dagster_home} cannot be used: "
            f"{getattr(error, 'orig', error)}. See that the disk is not full and has no quota or "
            "limit on file size. If the history is damaged, delete that folder: no pack needs it."
        ) from error


def _run(
    launch: Launch, assets: set[str], shards: range, instance: dg.DagsterInstance, run_id: str
) -> BaseException | None:
    """Runs to an end that Dagster has recorded, and returns what went wrong."""
    graph, name = launch.graph, identifier(launch.graph)

    def step(context: dg.AssetExecutionContext) -> Generator[Event]:
        try:
            yield from cleanup.enter_context(closing(materialize(context, launch)))
            log_counts(context, launch)
        except dg.Failure:
            log_counts(context, launch)
            raise
        except INTERRUPTS:
            internals.report_run_canceling(instance, context.run, "Interrupted.")
            raise

    multi_asset, job = define(graph, step)
    # Where Dagster itself fails, it leaves the step unfinished, with its workers and its lock.
    with ExitStack() as cleanup:
        try:
            result = internals.resolve_job(
                dg.Definitions(assets=[multi_asset], jobs=[job]), name
            ).execute_in_process(
                run_config={
                    "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
                    "ops": {
                        f"{name}_assets": {
                            "config": {
                                "force": launch.force,
                                "upstream": launch.upstream,
                                "rebase": graph.project.rebase,
                            }
                        }
                    },
                },
                instance=instance,
                raise_on_error=False,
                asset_selection=[asset_key(graph, key) for key in assets],
                run_id=run_id,
                tags=range_tags(graph, assets, shards),
            )
        except INTERRUPTS:
            if (run := instance.get_run_by_id(run_id)) and not run.is_finished:
                internals.report_run_canceled(instance, run, "Interrupted.")
            return KeyboardInterrupt()
    if isinstance(launch.error, INTERRUPTS):
        return KeyboardInterrupt()
    if launch.error is not None or result.success:
        return launch.error
    failures = [event.event_specific_data for event in result.all_events if event.is_failure]
    causes = [error.cause or error for each in failures if (error := getattr(each, "error", None))]
    if not causes or any("Interrupt" in (cause.cls_name or "") for cause in causes):
        return KeyboardInterrupt()
    cause = RuntimeError(causes[0].to_string())
    failure = DataError(f"The run failed: {causes[0].message.strip().splitlines()[0]}")
    if is_out_of_room(cause, graph.project.data.root):
        failure = disk_full(graph.project.data.root)
    failure.__cause__ = cause
    return failure
