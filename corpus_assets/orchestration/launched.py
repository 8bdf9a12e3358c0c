"""The step of a run that Dagster started: from the UI, a backfill, a schedule or a sensor."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import dagster as dg

from corpus_assets.errors import CorpusError
from corpus_assets.orchestration.automation import up_to_date
from corpus_assets.orchestration.automation.repeats import note_failure
from corpus_assets.orchestration.history.claims import bury_dead_runs, claim
from corpus_assets.orchestration.step import INTERRUPTS, Event, Launch, log_counts, materialize
from corpus_assets.pipeline.asset import Quote
from corpus_assets.pipeline.gc import collect
from corpus_assets.pipeline.project import Project
from corpus_assets.pipeline.staleness import Staleness
from corpus_assets.wording import size

log = logging.getLogger(__name__)


def run_launched(context: dg.AssetExecutionContext, launch: Launch) -> Iterator[Event]:
    project = launch.graph.project
    with _messages_to(context.log):
        bury_dead_runs(project.data, context.instance)
        checks = context.selected_asset_check_keys
        if not context.selected_asset_keys and all(key.name == up_to_date.NAME for key in checks):
            yield from up_to_date.report_plan(Staleness(launch.graph, tolerant=True), context)
            return
        failure = None
        with claim(project.data, project.recipe.name, context.run.run_id):
            try:
                yield from _build_and_plan(context, launch)
            except (CorpusError, dg.Failure, *INTERRUPTS) as error:
                failure = error  # Dagster lives to end the run, so the claim can go
        if failure is not None:
            raise failure


def _build_and_plan(context: dg.AssetExecutionContext, launch: Launch) -> Iterator[Event]:
    graph, failure = launch.graph, None
    try:
        yield from materialize(context, launch)
    except dg.Failure as error:
        failure = error
    state = Staleness(graph, tolerant=True)
    if graph.project.unattended and failure is not None:
        surveyed = chain.from_iterable(state.outcomes.values())
        note_failure(graph, surveyed, launch.outcomes, str(launch.error))
    elif graph.project.unattended:
        _free_space(graph.project)
    yield from up_to_date.report_plan(state, context)
    log_counts(context, launch)
    if failure is not None:
        raise failure


def _free_space(project: Project) -> None:
    keep = project.recipe.keep_packs
    try:
        freed = collect(project.data, keep, recipe=project.recipe.name)
    except CorpusError as error:
        log.warning("Nothing was freed: %s", error)
    else:
        log.info("Freed %s that no pack needs.", size(freed.bytes))


@contextmanager
def _messages_to(run_log: logging.Logger) -> Iterator[None]:
    """What a build would print goes into the run's log."""

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if not any(isinstance(each, Quote) for each in record.args or ()):
                run_log.log(record.levelno, record.getMessage())

    logger, handler = logging.getLogger("corpus_assets"), Forward()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
