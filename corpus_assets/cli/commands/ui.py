"""`corpus ui`."""

import sys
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


def ui(
    recipe: RecipePath = None,
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="On loopback.")] = 3000,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Open Dagster's web UI and daemon, over the same history as build."""
    from corpus_assets.orchestration.ui.serve import serve
    from corpus_assets.pipeline.execution.workers import open_workers
    from corpus_assets.pipeline.project import open_project

    project = open_project(recipe, data, overrides=overrides)
    open_workers(project.data, workers, scheduler)  # refuses now what each run would refuse

    def on_ready(address: str) -> None:
        if as_json:
            print_json({"url": address})
        else:
            print(f"Dagster is at {address} (Ctrl-C stops it)")
        sys.stdout.flush()

    print("Starting Dagster.", file=sys.stderr)
    serve(project, port, workers, scheduler, on_ready)
