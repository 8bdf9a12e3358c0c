"""`corpus build`."""

import os
import shlex
import sys
import time
from dataclasses import asdict, replace
from typing import Annotated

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
from corpus_assets.cli.terminal import print_json

INTERRUPTED = 130  # as shells report Ctrl-C


def build(
    recipe: RecipePath = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    select: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ASSETS",
            help='An asset or a stage: "pool/web", "tokens". With "+" after it, all downstream '
            "too; before it, all upstream. May be repeated.",
        ),
    ] = None,
    partitions: Annotated[
        str | None, typer.Option(metavar="K[-L]", help="One shard index, or a range of them.")
    ] = None,
    upstream: Annotated[
        bool,
        typer.Option("--upstream", help="First bring what the selection needs up to date."),
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Redo the selection even where it is up to date.")
    ] = False,
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Move the lock file's pins to the newest revisions.")
    ] = False,
    rebase: Annotated[
        bool, typer.Option("--rebase", help='Start each pack that has "append: true" anew.')
    ] = False,
    overrides: Overrides = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Materialize what is missing or out of date."""
    started = time.monotonic()
    try:
        from corpus_assets.pipeline.execution.start_up import lasting_objects, start_lightly
        from corpus_assets.pipeline.execution.workers import ONE_THREAD

        # This process only directs the workers, and idle thread pools cost it time to start.
        os.environ.update(ONE_THREAD)
        start_lightly()
        with lasting_objects():
            from corpus_assets.cli.progress import print_summary, progress_bars
            from corpus_assets.orchestration.build import build_project
            from corpus_assets.pipeline.project import open_project
            from corpus_assets.recipe.overrides import as_arguments

            project = replace(open_project(recipe, data, upgrade, overrides), rebase=rebase)
        with progress_bars() as progress:
            result = build_project(
                project, data, workers, scheduler, select, partitions, force, progress, upstream
            )
    except KeyboardInterrupt:
        print("Interrupted. What was finished is kept: build again to go on.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if as_json:
        print_json(asdict(result))
    else:
        named = [
            *([str(recipe)] if recipe else []),
            *as_arguments(overrides or ()),
            *(["--data", data] * (data != DEFAULT_DATA)),
        ]
        print_summary(result, time.monotonic() - started, shlex.join(["corpus", "report", *named]))
