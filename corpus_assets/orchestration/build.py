"""`build`: one real Dagster run over the assets that may be out of date, or none if none are."""

from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from corpus_assets.assets.graph import recipe_graph
from corpus_assets.errors import RecipeError
from corpus_assets.orchestration.history.home import Receipt
from corpus_assets.orchestration.versions import Versions
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.execution.build import failure_of
from corpus_assets.pipeline.execution.engine import Run
from corpus_assets.pipeline.execution.failures import disk_full, is_out_of_room
from corpus_assets.pipeline.execution.start_up import lasting_objects
from corpus_assets.pipeline.execution.tasks import Progress
from corpus_assets.pipeline.execution.workers import LocalWorkers, open_workers
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.pipeline.notices import announce
from corpus_assets.pipeline.partitions import Outcome, Partition
from corpus_assets.pipeline.project import Project, open_project
from corpus_assets.pipeline.selection import select_assets, select_shards
from corpus_assets.recipe.loading import AnyRecipe
from corpus_assets.reports.summary import BuildResult, summarize
from corpus_assets.store.fingerprint import fingerprint


def build(
    recipe: AnyRecipe = None,
    data: str | Path = "data",
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    select: str | Iterable[str] | None = None,
    partitions: str | int | None = None,
    force: bool = False,
    upgrade: bool = False,
    upstream: bool = False,
    rebase: bool = False,
) -> BuildResult:
    """Materialize what is missing or out of date. The options are those of `corpus build`.

    `recipe` is a file, or a dict whose paths are relative to the working folder.
    Raises `RecipeError` for a fault in the recipe, and `DataError` for the data or the machine.
    """
    project = replace(open_project(recipe, data, upgrade), rebase=rebase)
    return build_project(
        project, data, workers, scheduler, select, partitions, force, upstream=upstream
    )


def build_project(
    project: Project,
    data: str | Path,
    workers: int | None = None,
    scheduler: str | None = None,
    select: str | Iterable[str] | None = None,
    partitions: str | int | None = None,
    force: bool = False,
    progress: Progress | None = None,
    upstream: bool = False,
) -> BuildResult:
    graph = recipe_graph(project)
    terms = [select] if isinstance(select, str) else list(select or ())
    assets = select_assets(graph, terms) if terms else set(graph.assets)
    shards = select_shards(graph, partitions)
    if partitions is not None and not any(graph.assets[key].partitioned for key in assets):
        raise RecipeError("--partitions: none of the selected assets is partitioned.")
    selected = {p for p in graph.partitions(assets) if p.shard is None or p.shard in shards}
    executor = open_workers(project.data, workers, scheduler)
    outcomes = build_graph(graph, selected, shards, executor, force, progress, upstream)
    return summarize(graph, outcomes, data)


def build_graph(
    graph: Graph,
    selected: set[Partition],
    shards: range,
    executor: Executor,
    force: bool,
    progress: Progress | None,
    upstream: bool,
) -> list[Outcome]:
    """Return what became of the selection, and with `upstream`, of all that it needs."""
    project, wanted = graph.project, graph.with_ancestors(selected) if upstream else selected
    receipt = Receipt(project.data, project.recipe.name)
    try:
        with project.data.lock():
            outcomes = {each.partition: each for each in Run(graph).outcomes(selected)}
            versions = _versions(graph, outcomes.values())
            if force or not (versions and receipt.holds(versions)):
                stale = [outcomes[p] for p in wanted if force or not outcomes[p].is_current]
                with _getting_ready(graph, stale, executor):
                    with lasting_objects():
                        from corpus_assets.orchestration.run import run_if_behind
                        from corpus_assets.orchestration.step import Launch
                    launch = Launch(graph, executor, force, progress, upstream)
                    run_if_behind(launch, list(outcomes.values()), selected, shards)
                outcomes |= {outcome.partition: outcome for outcome in launch.outcomes}
                # A selection says nothing of what Dagster knows of the assets upstream of it.
                if len(selected) == len(outcomes) and (now := _versions(graph, outcomes.values())):
                    receipt.write(now)
            if failure := failure_of(list(outcomes.values())):
                raise failure
            LastBuild(project.data, project.recipe.name).record(graph, outcomes.values())
    except OSError as error:
        if is_out_of_room(error, project.data.root):
            raise disk_full(project.data.root) from error
        raise
    return [outcomes[partition] for partition in wanted]


def _getting_ready(
    graph: Graph, stale: list[Outcome], executor: Executor
) -> AbstractContextManager[None]:
    """Tells of the work to come, and starts local workers on it, since Dagster is slow to load."""
    assets = [graph.assets[key] for key in dict.fromkeys(each.partition.asset for each in stale)]
    announce(assets)
    if not isinstance(executor, LocalWorkers):
        return nullcontext()
    tasks = {task.key for outcome in stale for task in outcome.missing}
    modules = [type(asset).__module__ for asset in assets]
    return executor.warming(len(tasks), modules, any(asset.runs_kernels for asset in assets))


def _versions(graph: Graph, outcomes: Iterable[Outcome]) -> str | None:
    """One hash of all that Dagster should know, if every partition is current."""
    by_partition = {outcome.partition: outcome for outcome in outcomes}
    if not all(outcome.is_current for outcome in by_partition.values()):
        return None
    versions = Versions(graph)
    ordered = (by_partition[each] for each in graph.partitions() if each in by_partition)
    return fingerprint([[*outcome.partition, versions.note(outcome)] for outcome in ordered])
