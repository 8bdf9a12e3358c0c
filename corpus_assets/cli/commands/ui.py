"""`corpus ui`."""

import sys
from typing import Annotated

import typer

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, RecipePath
from corpus_assets.cli.terminal import print_json


def ui(
    recipe: RecipePath = None,
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="On loopback.")] = 3000,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Open Dagster's web UI and daemon, over the same history as build."""
    from corpus_assets.orchestration.ui import serve
    from corpus_assets.pipeline.project import open_project

    project = open_project(recipe, data)
    address = f"http://127.0.0.1:{port}"
    if as_json:
        print_json({"url": address})
    else:
        print(f"Dagster is starting at {address}. Ctrl-C stops it.")
    sys.stdout.flush()
    serve(project, port)


PLUGIN = ui
