"""`corpus forget`."""

import logging
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from corpus_assets.cli.arguments import (
    DEFAULT_DATA,
    AsJson,
    DataDir,
    Overrides,
    RecipePath,
    Scheduler,
    Workers,
)
from corpus_assets.cli.terminal import print_json, quote, say
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.wording import counted, visible

if TYPE_CHECKING:
    from corpus_assets.orchestration.forget import Removal

NO_MATCH = (
    "No document that is kept for this recipe matches, so nothing was forgotten. In --text, case, "
    "spaces and line breaks count. A document must have been built once to be found."
)

log = logging.getLogger(__name__)


def forget(
    recipe: RecipePath = None,
    texts: Annotated[
        list[str] | None,
        typer.Option("--text", metavar="TEXT", help="Every document that contains this."),
    ] = None,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="ID", help="Documents by id, FILE or FILE:RECORD."),
    ] = None,
    where: Annotated[
        str | None,
        typer.Option(metavar="SQL", help="The rows of `corpus sql` that meet this condition."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what matches, and change nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Remove documents and their copies from the data folder, and from every later build.

    --text and --id may be repeated. With none of them, it finishes the requests that are recorded.
    """
    given = [*(texts or ()), *(ids or ()), *([] if where is None else [where])]
    if not all(each.strip() for each in given):
        raise RecipeError("--text, --id and --where cannot be blank.")
    from corpus_assets.cli.progress import progress_bars
    from corpus_assets.orchestration.build import build_project
    from corpus_assets.orchestration.forget import carry_out, plan_removal
    from corpus_assets.pipeline.project import open_project
    from corpus_assets.reports.forget.search import Asked
    from corpus_assets.store.data_folder import named_through

    project = open_project(recipe, data, overrides=overrides)
    if not (given or project.forgotten):
        raise RecipeError('Name the documents by --text "some of their words", --id or --where.')
    texts, ids = ([s.encode(errors="replace").decode() for s in v or ()] for v in (texts, ids))
    asked = Asked(texts, ids, where)
    removal = plan_removal(project, asked)
    is_repeat = not given or asked.tag in (each.tag for each in project.forgotten.requests)
    found = removal.found
    is_met = is_repeat or bool(found.orphans) or not all(each.copy for each in found.documents)
    if not (is_met or dry_run):
        raise DataError(NO_MATCH)
    for each in found.unmet if is_met and not is_repeat else ():
        log.warning('Nothing matches "%s", so nothing is forgotten for it.', visible(each))
    packs, results = removal.packs, None
    if not as_json:
        if is_met:
            _show(removal, texts, data)
        else:
            say(NO_MATCH)
    if not dry_run:
        if not yes:
            _ask(removal)
        with progress_bars() as progress:
            packs, results = carry_out(
                removal, lambda now: build_project(now, data, workers, scheduler, progress=progress)
            )
    if as_json:
        documents = [asdict(each) for each in removal.found.documents]
        print_json(
            {
                "documents": [{k: v for k, v in each.items() if k != "text"} for each in documents],
                "packs": [named_through(data, name) for name in packs],
                "results": results,
                "out_of_reach": removal.out_of_reach,
                "dry_run": dry_run,
            }
        )
    elif results is not None:
        deleted = f"{counted(results, 'stored result')} and {counted(len(packs), 'pack')}"
        say(("Forgotten. ", "bold green"), f"The recipe is built again, and {deleted} are deleted.")
        say(f"Keep {project.forget_files[0].name} with the recipe: it keeps the documents out.")


def _show(removal: "Removal", texts: list[str], data: str) -> None:
    from corpus_assets.reports.excerpts import around, openings
    from corpus_assets.store.data_folder import named_through

    documents = removal.found.documents
    copies = sum(each.copy for each in documents)
    counts = (
        f"Documents that match: {len(documents) - copies:,}. Copies of forgotten ones: {copies:,}."
    )
    say((counts, "bold"))
    for each in documents:
        notes = [f"id {each.doc_id}"] * (each.doc_id != each.origin) + ["a copy"] * each.copy
        notes += ["only in earlier builds"] * (not each.current)
        named = f"{each.source}: {each.origin}" if each.source else each.origin
        say(named, (f" ({', '.join(notes)})" if notes else "", "dim"), indent=2)
        if wanted := next((text for text in texts if text in (each.text or "")), None):
            before, found, after = around(each.text or "", wanted)
            quote(before, (found, "bold"), after, indent=4)
        elif each.text:
            quote(*openings([each.text], 200, 3), indent=4)
    if orphans := len(removal.found.orphans):
        say(f"A model's answers about {counted(orphans, 'other document')} have it, and will go.")
    if removal.packs:
        say(("These packs hold them, and will be deleted once the recipe is built again:", "bold"))
        for name in removal.packs:
            say(named_through(data, name), indent=2)
        say("Rows get other numbers, so an order that was saved on these cannot be resumed.")
    say(("Out of reach:", "bold"))
    for line in removal.out_of_reach:
        say(f"- {line}", indent=2)


def _ask(removal: "Removal") -> None:
    documents, packs = len(removal.found.documents), len(removal.packs)
    what = f"{counted(documents, 'document')} and {counted(packs, 'pack')}"
    print(f"Build again, and delete {what} for good? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise DataError("Nothing was changed. --yes answers the question.")
