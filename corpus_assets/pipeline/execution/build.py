"""One build of a selection: under the data folder's lock, recorded, and failing as one error."""

import logging
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from concurrent.futures import Executor
from dataclasses import replace

from corpus_assets.errors import CorpusError, DataError, RecipeError
from corpus_assets.pipeline.asset import Asset, Graph
from corpus_assets.pipeline.execution.engine import Run
from corpus_assets.pipeline.execution.failures import MachineError
from corpus_assets.pipeline.execution.tasks import Progress
from corpus_assets.pipeline.last_build import TELL_APART, LastBuild
from corpus_assets.pipeline.libraries import library_versions
from corpus_assets.pipeline.notices import notice_of_upgrade
from corpus_assets.pipeline.partitions import Outcome, Partition, State, version_of
from corpus_assets.sources.remote.access import remove_tails
from corpus_assets.store.results import is_sound

MAX_REPORTED = 5

log = logging.getLogger(__name__)


def build_partitions(
    graph: Graph,
    selected: Collection[Partition],
    executor: Executor,
    force: bool = False,
    progress: Progress | None = None,
    inspected: Collection[Partition] = (),
    upstream: bool = False,
) -> Generator[Outcome]:
    """Yields the outcome of each partition, selected or upstream. Raises if any is not current.

    With `upstream`, what the selection needs is built too, though never by force.
    """
    project = graph.project
    outcomes: list[Outcome] = []
    warned: set[str] = set()
    unrecorded = None
    forced = set(selected) if force else set()
    selected = set(graph.with_ancestors(selected) if upstream else selected)
    with project.data.lock():
        if project.forgotten != replace(project).forgotten:
            raise MachineError("Documents were forgotten while this build waited. Build again.")
        project.data.store.clear_drafts()
        last = LastBuild(project.data, project.recipe.name)
        if namesake := last.namesake(project):
            log.warning("%s This build takes the place of its packs. %s", namesake, TELL_APART)
        if not force and (upgrade := notice_of_upgrade(last.libraries)):
            log.warning("%s", upgrade)
        try:
            run = Run(graph, selected, executor, forced, progress, last.protect)
            for outcome in run.outcomes(inspected):
                if outcome.is_current and not outcome.parts and outcome.partition in selected:
                    # An empty partition has no task, so only the record tells whether it is new.
                    before = last.partition(outcome.partition)
                    if outcome.partition in forced or (
                        before and before["version"] != version_of([])
                    ):
                        outcome = replace(outcome, state=State.BUILT)
                    elif before is None:
                        outcome = replace(outcome, is_new=True)
                outcomes.append(outcome)
                if outcome.is_current:
                    if outcome.state is State.BUILT:
                        for line in graph.assets[outcome.partition.asset].news(outcome.parts):
                            log.info("%s", line)
                    for warning in _warnings(graph, outcome, last):
                        if warning not in warned:
                            warned.add(warning)
                            log.warning("%s", warning)
                yield outcome
        finally:
            try:
                last.record(graph, outcomes, library_versions())
                if project.forgotten:
                    remove_tails(project.data.cache / "remote")
            except OSError as error:  # most often a full disk, which failed partitions report first
                unrecorded = MachineError(
                    f"The build could not be recorded in {project.data.address}: {error.strerror}. "
                    "What was finished is kept: mend that, and build again."
                )
            except DataError as error:
                unrecorded = MachineError(f"The build could not be recorded. {error}")
        if failure := failure_of(outcomes) or unrecorded:
            raise failure


def _warnings(graph: Graph, outcome: Outcome, last: LastBuild) -> Iterator[str]:
    partition = outcome.partition
    if outcome.state is State.BUILT:
        yield from (
            f"{partition.asset}: {f.problem}" for f in outcome.findings.values() if f.problem
        )
        for part in outcome.parts:
            yield from (f"{partition.asset}: {each}" for each in part.stats.get("warnings", ()))
    before = last.parts(partition) if partition.shard is None else None
    is_changed = before and version_of(before) != version_of(outcome.parts)
    asset = graph.assets[partition.asset]
    if not before or not is_changed or type(asset).notice_of_change is Asset.notice_of_change:
        return
    # Telling of the change reads both, and a damaged one is mended only once a task needs it.
    is_readable = all(is_sound(part.result) for part in (*before, *outcome.parts))
    if is_readable and (notice := asset.notice_of_change(before, outcome.parts)):
        yield notice


def failure_of(outcomes: list[Outcome]) -> CorpusError | None:
    failed: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.error:
            failed.setdefault(str(outcome.error), []).append(outcome)
    sizes = Counter(outcome.partition.asset for outcome in outcomes)
    if errors := {
        _where(alike, sizes) + message: alike[0].error for message, alike in failed.items()
    }:
        messages = sorted(errors)
        if more := messages[MAX_REPORTED:]:
            messages[MAX_REPORTED:] = [f"And {len(more)} more."]
        first = errors[messages[0]]
        assert first is not None
        combined = type(first)("\n".join(messages))
        combined.__cause__ = first.__cause__
        return combined
    if stale := [str(outcome.partition) for outcome in outcomes if outcome.state is State.STALE]:
        named = ", ".join(stale[:12]) + (f" and {len(stale) - 12} more" if stale[12:] else "")
        return DataError(
            f"Missing or out of date upstream: {named}. Materialize that first, or have it done "
            "with --upstream, which is `upstream: true` in the launchpad."
        )
    return None


def _where(alike: list[Outcome], sizes: Counter[str]) -> str:
    """Names the partitions of one asset that share an error, unless it is the whole asset's."""
    asset, error = alike[0].partition.asset, alike[0].error
    shards = sorted(o.partition.shard for o in alike if o.partition.shard is not None)
    is_of_one_asset = all(outcome.partition.asset == asset for outcome in alike)
    if not shards or not is_of_one_asset or isinstance(error, RecipeError):
        return ""
    if len(shards) > 1 and (len(shards) == sizes[asset] or isinstance(error, MachineError)):
        return ""
    return f"{asset}[{', '.join(map(str, shards[:8]))}{', …' * (len(shards) > 8)}]: "
