"""`corpus publish`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, PackDir
from corpus_assets.cli.terminal import print_json, say
from corpus_assets.errors import RecipeError
from corpus_assets.wording import counted, size


def publish(
    pack: PackDir,
    url: Annotated[
        str,
        typer.Argument(
            help="s3://BUCKET/FOLDER, gs://, az://, hf://datasets/OWNER/NAME, or a folder.",
            show_default=False,
        ),
    ],
    public: Annotated[
        bool, typer.Option("--public", help="On the Hub: allow, or create, a public dataset.")
    ] = False,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Upload a pack, into a folder named by its id, and point the place at it."""
    from corpus_assets.publishing.loading import loading_lines
    from corpus_assets.publishing.publish import publish as upload
    from corpus_assets.recipe.sections.publish import Target, problem_with

    target = Target.model_construct(url=url, public=public)
    if problem := problem_with(target):
        raise RecipeError(problem)
    published = upload(pack, target, Path.cwd())
    if as_json:
        print_json(asdict(published))
        return
    sent = f"{counted(published.uploaded, 'file')}, {size(published.bytes)}"
    copied = f"{published.copied:,} copied from an earlier pack; " * bool(published.copied)
    say(f"Uploaded {sent}; {copied}{published.skipped:,} already there.")
    say(f"Pack {published.id}: {published.url}")
    if lines := loading_lines(pack, published.url):
        say("To load it:")
        for line in lines:
            say(line, indent=4)
