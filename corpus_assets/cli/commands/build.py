"""`corpus build`."""

import time
from dataclasses import asdict
from typing import Annotated

import typer

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, RecipePath
from corpus_assets.cli.terminal import print_json


def build(
    recipe: RecipePath = None,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Busy threads. Default: every core.")
    ] = None,
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Move the lock file's pins to the newest revisions.")
    ] = False,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Materialize what is missing or out of date."""
    started = time.monotonic()
    from corpus_assets.pipeline.project import open_project

    project = open_project(recipe, data, upgrade)

    from corpus_assets.cli.progress import print_summary, progress_bars
    from corpus_assets.orchestration.build import build_project

    with progress_bars() as progress:
        result = build_project(project, data, workers, progress)
    if as_json:
        print_json(asdict(result))
    else:
        print_summary(result, time.monotonic() - started)


PLUGIN = build
