"""The check `up_to_date`, which brings what `corpus plan` says to each asset in the lineage.

Dagster cannot see input files, and never shows a partitioned asset as a whole as unsynced. So each
asset has this check, which warns with the reason. Runs report it, as do a job and a sensor that
only plan.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import dagster as dg
import orjson

from corpus_assets.errors import CorpusError
from corpus_assets.orchestration.history.claims import is_building
from corpus_assets.orchestration.history.notes import Note
from corpus_assets.orchestration.specs import as_markdown, asset_key, identifier, takes_outputs
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.staleness import Redo, Staleness
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.stat_cache import stamp
from corpus_assets.wording import counted, listed, visible

NAME = "up_to_date"
DESCRIPTION = "Warns where a build would redo this asset, and says why, as `corpus plan` does."
GLANCE_SECONDS = 15  # at the recipe and at the record of the last build
PLAN_SECONDS = 60  # between looks at the input, at least
PLAN_SHARE = 0.05  # of the time, at most, since listing a large input is slow

log = logging.getLogger(__name__)


def plan_check_specs(graph: Graph) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(NAME, asset=asset_key(graph, key), description=DESCRIPTION)
        for key in graph.assets
    ]


def define_plan_job(graph: Graph) -> Any:
    return dg.define_asset_job(
        f"plan_{identifier(graph)}",
        selection=dg.AssetSelection.checks(*(spec.key for spec in plan_check_specs(graph))),
        description="Says what is out of date and why, in its log and on each asset.",
        executor_def=dg.in_process_executor,
    )


def _sentence(redo: Redo | None) -> str:
    if redo is None:
        return "Up to date."
    bound = "" if redo.certain else "at most "
    share = f"{bound}{len(redo.partitions):,} of {counted(redo.of, 'partition')}"
    what = (
        f"A build would redo {share}"
        if redo.of > 1
        else f"A build {'would' if redo.certain else 'may'} redo it"
    )
    return visible(f"{what}: {'; '.join(redo.why).rstrip('.')}.")


def _evaluation(graph: Graph, key: str, redo: Redo | None) -> dg.AssetCheckEvaluation:
    metadata = {}
    if redo is not None:
        metadata["why"] = dg.MetadataValue.text(visible("; ".join(redo.why)))
        if shards := [str(shard) for shard in redo.partitions if shard is not None]:
            metadata["partitions"] = dg.MetadataValue.text(
                ", ".join(shards[:64]) + ", …" * (len(shards) > 64)
            )
    return dg.AssetCheckEvaluation(
        asset_key(graph, key),
        NAME,
        passed=redo is None,
        metadata=metadata,
        severity=dg.AssetCheckSeverity.WARN,
        description=as_markdown(_sentence(redo)),
    )


def report_plan(
    state: Staleness, context: dg.AssetExecutionContext
) -> Iterator[dg.AssetCheckEvaluation | dg.AssetCheckResult]:
    """For the end of a run: the checks that it selected, and all others with something to say."""
    graph, redo = state.graph, state.redo()
    note = Note(graph.project, NAME)
    told, selected = note.read(), context.selected_asset_check_keys
    for key in graph.assets:
        found = _evaluation(graph, key, redo.get(key))
        has_warned = told.get(key, _sentence(None)) != _sentence(None)
        if found.asset_check_key in selected and takes_outputs(context, graph):
            yield dg.AssetCheckResult(
                passed=found.passed,
                asset_key=found.asset_key,
                check_name=NAME,
                metadata=found.metadata,
                severity=found.severity,
                description=found.description,
            )
        elif found.asset_check_key in selected or key in redo or has_warned:
            yield found
    note.write({key: _sentence(redo.get(key)) for key in graph.assets})
    for key, each in redo.items():
        log.info("%s is out of date. %s", key, _sentence(each))
    if not redo:
        log.info("Every partition is up to date.")


def define_plan_sensor(loaded: Graph, reopen: Callable[[], Graph]) -> dg.SensorDefinition:
    project = loaded.project
    record = project.data.last_build(project.recipe.name)

    @dg.sensor(
        name=f"plan_{identifier(loaded)}_sensor",
        minimum_interval_seconds=GLANCE_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=f"Keeps each asset's check {NAME} current. Builds nothing.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        if not record.exists():
            return dg.SkipReason("Nothing is built yet.")
        if is_building(project.data, project.recipe.name):
            return dg.SkipReason("A build of this recipe is running.")
        seen, started = "", time.time()
        with suppress(OSError):
            stamps = (stamp(file.stat()) for file in (*project.files, record))
            seen = fingerprint(*stamps, [*loaded.assets])
        before, due = orjson.loads(context.cursor) if context.cursor else (None, 0)
        if seen == before and started < due:
            return dg.SkipReason("The recipe is as it was, and the input was looked at just now.")
        try:
            outcome = _tell(loaded, reopen(), context.instance)
        except CorpusError as error:
            outcome = str(error)
        due = started + max(PLAN_SECONDS, (time.time() - started) / PLAN_SHARE)
        context.update_cursor(orjson.dumps([seen, due]).decode())
        return dg.SkipReason(outcome)

    return sensor


def _tell(loaded: Graph, graph: Graph, instance: dg.DagsterInstance) -> str:
    """Reports the checks whose answer is new."""
    if graph.project.recipe.name != loaded.project.recipe.name:
        return "The recipe's name has changed. Reload the definitions."
    redo, note = Staleness(graph, tolerant=True).redo(), Note(graph.project, NAME)
    told = note.read()
    now = {key: _sentence(redo.get(key)) for key in graph.assets if key in loaded.assets}
    for key, sentence in now.items():
        if told.get(key) != sentence:
            instance.report_runless_asset_event(_evaluation(graph, key, redo.get(key)))
    if now != told:
        note.write(now)
    return f"Out of date: {listed(list(redo))}." if redo else "Every partition is up to date."
