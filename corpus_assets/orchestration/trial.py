"""`corpus trial`: one Dagster run that brings a trial's packs up to date, and then trains."""

from corpus_assets.assets.trials.graph import trial_of
from corpus_assets.errors import DataError
from corpus_assets.extras import require_extra
from corpus_assets.orchestration.build import build_graph
from corpus_assets.pipeline.execution.tasks import Progress
from corpus_assets.pipeline.execution.workers import open_workers
from corpus_assets.pipeline.partitions import Outputs, State
from corpus_assets.pipeline.project import Project
from corpus_assets.trials.run import BUILT_IN
from corpus_assets.trials.verdicts import Verdict


def run_trial(
    project: Project,
    name: str,
    workers: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> tuple[Verdict, int, int]:
    """Return what the trial shows, and how many runs were trained and reused."""
    trial, outputs = trial_of(project, name, force), Outputs()
    if not (trial.options.trainer or scheduler):
        require_extra("trial", BUILT_IN)
    selected, shards = set(trial.graph.partitions([trial.key])), range(len(trial.shards))
    executor = open_workers(project.data, workers, scheduler)
    outcomes = build_graph(trial.graph, selected, shards, executor, force, progress, upstream=True)
    for outcome in outcomes:
        outputs.add(outcome)
    if (verdict := trial.verdict(outputs)) is None:
        raise DataError("A run was deleted from the store just now. Run the trial again.")
    trained = sum(each.state is State.BUILT for each in outcomes if each.partition in selected)
    return verdict, trained, len(selected) - trained
