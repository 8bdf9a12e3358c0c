"""The arguments that commands share."""

from pathlib import Path
from typing import Annotated

import typer

RecipePath = Annotated[
    Path | None,
    typer.Argument(
        help="The recipe. Default: recipe.yaml, and where there is none, the demo.",
        show_default=False,
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Set one value of the recipe, as in tokenizer.vocab_size=32768. The value is YAML. "
        "May be repeated.",
    ),
]
PackDir = Annotated[
    str,
    typer.Argument(
        metavar="PACK_DIR",
        help="A pack's folder or URL, or the one that holds its `latest`.",
        show_default=False,
    ),
]
DataDir = Annotated[
    str,
    typer.Option(
        "--data", metavar="DIR", help="Holds the outputs: a folder, or s3://, gs:// or az://."
    ),
]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Busy threads. Default: every core.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers reach the data folder."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else.")]

DEFAULT_DATA = "data"
