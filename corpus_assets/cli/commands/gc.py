"""`corpus gc`."""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, Overrides, RecipePath
from corpus_assets.cli.terminal import print_json
from corpus_assets.errors import RecipeError
from corpus_assets.wording import counted, size, visible


def gc(
    recipe: RecipePath = None,
    keep: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Folders of each pack to keep besides `latest`. "
            "Default: one, and all that were replaced within 14 days.",
        ),
    ] = None,
    answers: Annotated[
        bool, typer.Option("--answers", help="Also free models' answers that no last build uses.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be freed, and free nothing.")
    ] = False,
    overrides: Overrides = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Free what no recipe in the data folder needs for its latest packs."""
    from corpus_assets.pipeline.gc import collect
    from corpus_assets.pipeline.unused_answers import collect_answers
    from corpus_assets.store.data_folder import named_through, open_data

    # Recipes share the store, so all of them count, whichever is named or set.
    if recipe is not None and not recipe.is_file():
        raise RecipeError(f"There is no recipe {recipe}. Name the data folder with --data.")
    folder = open_data(data)
    freed = collect(folder, keep, dry_run)
    count, taken = collect_answers(folder, dry_run) if answers else (0, 0)
    freed = replace(freed, bytes=freed.bytes + taken)
    if as_json:
        print_json({**asdict(freed), "answers": count, "dry_run": dry_run})
        return
    for pack in freed.packs:
        print(f"  {visible(named_through(data, pack))}")
    print(
        f"{'Would free' if dry_run else 'Freed'} {size(freed.bytes)}: "
        f"{(counted(count, 'answer') + ', ') * answers}"
        f"{counted(freed.results, 'stored result')} and {counted(len(freed.packs), 'old pack')}."
    )
