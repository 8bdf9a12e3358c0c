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

from corpus_assets.errors import CorpusError, RecipeError
from corpus_assets.orchestration import dagster_internals as internals
from corpus_assets.orchestration.history.claims import is_building
from corpus_assets.orchestration.specs import (
    as_markdown,
    asset_key,
    check_specs,
    identifier,
    takes_outputs,
)
from corpus_assets.orchestration.ui.reloading import UNSYNCED
from corpus_assets.orchestration.versions import code_versions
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


def _evaluation(
    graph: Graph, key: str, redo: Redo | None, problem: str = ""
) -> dg.AssetCheckEvaluation:
    """Give the verdict on one asset. A `problem` is one that no build would solve."""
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
        passed=redo is None and not problem,
        metadata=metadata,
        severity=dg.AssetCheckSeverity.WARN,
        description=as_markdown(visible(problem) or _sentence(redo)),
    )


def _shown(graph: Graph, instance: dg.DagsterInstance) -> dict[str, str | None]:
    """Return what the lineage says of each asset. None stands for "Not evaluated"."""
    checks = {key: dg.AssetCheckKey(asset_key(graph, key), NAME) for key in graph.assets}
    shown = internals.shown_verdicts(instance, list(checks.values()))
    return {key: shown[each].description if each in shown else None for key, each in checks.items()}


def report_plan(
    state: Staleness, context: dg.AssetExecutionContext
) -> Iterator[dg.AssetCheckEvaluation | dg.AssetCheckResult]:
    """For the end of a run: the checks that it selected, and all others with something to say."""
    graph, redo = state.graph, state.redo()
    shown, selected = _shown(graph, context.instance), context.selected_asset_check_keys
    for key in (key for key, asset in graph.assets.items() if not asset.is_on_request):
        found = _evaluation(graph, key, redo.get(key))
        if found.asset_check_key in selected and takes_outputs(context, graph):
            yield dg.AssetCheckResult(
                passed=found.passed,
                asset_key=found.asset_key,
                check_name=NAME,
                metadata=found.metadata,
                severity=found.severity,
                description=found.description,
            )
        elif found.asset_check_key in selected or found.description != shown[key]:
            yield found
    for key, each in redo.items():
        log.info("%s is out of date. %s", key, _sentence(each))
    if not redo:
        log.info("Every partition is up to date.")


def define_plan_sensor(loaded: Graph, reopen: Callable[[], Graph]) -> dg.SensorDefinition:
    project = loaded.project
    record, versions = project.data.last_build(project.recipe.name), code_versions(loaded)

    @dg.sensor(
        name=f"plan_{identifier(loaded)}_sensor",
        minimum_interval_seconds=GLANCE_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=f"Keeps each asset's check {NAME} current. Builds nothing.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        if not (built := project.data.version(record)):
            return dg.SkipReason("Nothing is built yet.")
        if is_building(project.data, project.recipe.name):
            return dg.SkipReason("A build of this recipe is running.")
        instance, files, started = context.instance, "", time.time()
        internals.restore_verdicts(instance, [spec.key for spec in check_specs(loaded)])
        with suppress(OSError):
            files = fingerprint(built, *(stamp(file.stat()) for file in project.files))
        shown = _shown(loaded, instance)
        before, due = orjson.loads(context.cursor) if context.cursor else (None, 0)
        if fingerprint(files, versions, shown) == before and started < due:
            return dg.SkipReason("The recipe is as it was, and the input was looked at just now.")
        verdicts, outcome = _plan(loaded, versions, reopen)
        for key, verdict in verdicts.items():
            if shown[key] != verdict.description:
                internals.report_verdict(instance, verdict)
                shown[key] = verdict.description
        due = started + max(PLAN_SECONDS, (time.time() - started) / PLAN_SHARE)
        context.update_cursor(orjson.dumps([fingerprint(files, versions, shown), due]).decode())
        return dg.SkipReason(outcome)

    return sensor


def _plan(
    loaded: Graph, versions: dict[str, str], reopen: Callable[[], Graph]
) -> tuple[dict[str, dg.AssetCheckEvaluation], str]:
    """Judge each loaded asset, whose code `versions` Dagster has, and sum that up."""
    redo: dict[str, Redo] = {}
    try:
        graph = reopen()
        if graph.project.recipe.name != loaded.project.recipe.name:
            raise RecipeError("The recipe's name has changed. Reload the definitions.")
        redo, now = Staleness(graph, tolerant=True).redo(), code_versions(graph)
        problems = {k: UNSYNCED for k in versions if k not in redo and versions[k] != now.get(k)}
        outcome = (
            f"Out of date: {listed(list(redo))}." if redo else "Every partition is up to date."
        )
    except CorpusError as error:
        outcome = f"A run would fail: {error}"
        problems = dict.fromkeys(versions, outcome)
    return {k: _evaluation(loaded, k, redo.get(k), problems.get(k, "")) for k in versions}, outcome
