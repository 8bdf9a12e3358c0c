"""`corpus trial`."""

import os
import sys
import time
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
from corpus_assets.cli.commands.build import INTERRUPTED
from corpus_assets.cli.terminal import print_json, print_table, say
from corpus_assets.wording import counted

if TYPE_CHECKING:
    from corpus_assets.trials.verdicts import Verdict


def trial(
    name: Annotated[str, typer.Argument(help="One of the recipe's trials.", show_default=False)],
    recipe: RecipePath = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    force: Annotated[bool, typer.Option("--force", help="Train finished runs again.")] = False,
    overrides: Overrides = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Train small models, to compare packs or to find a pack's mixture."""
    started = time.monotonic()
    try:
        from corpus_assets.pipeline.execution.workers import ONE_THREAD

        os.environ.update(ONE_THREAD)
        from corpus_assets.cli.progress import progress_bars
        from corpus_assets.orchestration.trial import run_trial
        from corpus_assets.pipeline.project import open_project

        project = open_project(recipe, data, overrides=overrides)
        with progress_bars() as progress:
            verdict, trained, reused = run_trial(project, name, workers, scheduler, force, progress)
    except KeyboardInterrupt:
        print("Interrupted. Finished runs are kept: run it again to go on.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if as_json:
        print_json(verdict.as_json() | {"trained": trained, "reused": reused})
    else:
        _print_verdict(verdict)
        seconds = time.monotonic() - started
        say(f"Trained {counted(trained, 'run')} and reused {reused:,}, in {seconds:.1f} s.")
        say('"corpus report" shows this in pictures.')


def _print_verdict(verdict: "Verdict") -> None:
    for header, rows in verdict.tables():
        print_table(header, rows, "<" + ">" * (len(header) - 1))
        say()
    say((verdict.conclusion(), "bold"))
    if verdict.paste:
        say("To use them, put this mix in the recipe:")
        for line in ("", *verdict.paste.splitlines()):
            say(line)
    say()
    for note in verdict.notes():
        say(note)
