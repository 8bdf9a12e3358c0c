"""`forget`: records a request, builds without its documents, and deletes what held them.

The stored documents go last. So after a kill, the same search finds them again, and each step that
needs their text can be repeated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from corpus_assets.asking.cache import remove_answers
from corpus_assets.assets.graph import recipe_graph
from corpus_assets.errors import CorpusError
from corpus_assets.forgetting import marks
from corpus_assets.orchestration.history.home import is_elsewhere
from corpus_assets.orchestration.history.scrubbing import scrub_history
from corpus_assets.pipeline.project import Project
from corpus_assets.pipeline.purge import doomed_packs, purge, remove_excerpts
from corpus_assets.reports.forget.holdings import Holdings
from corpus_assets.reports.forget.reach import out_of_reach
from corpus_assets.reports.forget.search import Asked, Findings, search

ELSEWHERE = (
    "Dagster's history, which is not in the data folder. It holds text only where an error quoted "
    "a row, or from runs of an earlier release."
)


@dataclass(frozen=True)
class Removal:
    """What a request would do."""

    project: Project
    found: Findings
    packs: list[str]  # the folders to delete, from the data folder
    out_of_reach: list[str]


def plan_removal(project: Project, asked: Asked) -> Removal:
    """Change nothing."""
    graph = recipe_graph(project)
    found = search(project, holdings := Holdings(graph), asked)
    packs = doomed_packs(project.data, project.recipe.name, found.marks) if found.marks else []
    beyond = [*[ELSEWHERE] * is_elsewhere(project.data), *out_of_reach(graph, holdings, found)]
    return Removal(project, found, [each.name for each in packs], beyond)


def carry_out(removal: Removal, build: Callable[[Project], object]) -> tuple[list[str], int]:
    """Return the packs that were deleted, and the number of stored results."""
    project, data, name = removal.project, removal.project.data, removal.project.recipe.name
    with data.lock():
        if removal.found.request:
            marks.record(project.forget_files[0], removal.found.request)
        project = replace(project)  # which reads the list again
        remove_answers(data, [*project.forgotten.hashes.tolist(), *removal.found.orphans])
        remove_excerpts(data, name)
        scrub_history(project, removal.found.quotations)
        try:
            build(project)
        except CorpusError as error:
            raise type(error)(
                f"{error}\nThe request is recorded, but the text is still in {data.address}, since "
                'the recipe must first be built without it. Mend that, and run "corpus forget".'
            ) from error
        return purge(data, name, project.forgotten)
