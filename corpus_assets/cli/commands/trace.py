"""`corpus trace`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, PackDir
from corpus_assets.cli.terminal import print_json, quote, say
from corpus_assets.errors import RecipeError
from corpus_assets.wording import cut_around

if TYPE_CHECKING:
    from corpus_assets.reports.trace import Traced

REACH = 600  # characters shown on each side of the token
LINES = 12


def trace(
    pack: PackDir,
    split: Annotated[str, typer.Option(metavar="NAME", help="The split.")] = "train",
    shard: Annotated[
        int | None, typer.Option(min=0, metavar="K", help="The number in the shard's file name.")
    ] = None,
    position: Annotated[
        int | None,
        typer.Option(min=0, metavar="P", help="In the shard's ids, flat; or in the --row."),
    ] = None,
    row: Annotated[
        int | None,
        typer.Option(min=0, metavar="R", help="As open_pack counts rows; or within the --shard."),
    ] = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Lead from a token, or a row, back to its source row."""
    from corpus_assets.reports.trace import Tracer

    if position is not None:
        tracer = Tracer(pack, split)
        if row is None:
            found = [tracer.at_position(shard, position)]
        else:
            found = [tracer.at_column(shard, row, position)]
    elif row is not None:
        found = Tracer(pack, split).in_row(shard, row)
    else:
        raise RecipeError("Name a place: --shard K --position P, or --row R.")
    if as_json:
        print_json([asdict(each) for each in found] if position is None else asdict(found[0]))
        return
    for number, each in enumerate(found):
        if number:
            say()
        _print(each, split, REACH if len(found) == 1 else REACH // 3)


def _print(traced: "Traced", split: str, reach: int) -> None:
    origin = "" if traced.origin == traced.doc_id else f", from {traced.origin}"
    say((traced.doc_id, "bold"), (f"  in {traced.source}{origin}", "dim"))
    for parent in traced.parents:
        say(f"Written by {parent.model} from {parent.origin} in {parent.source}.", indent=2)
    start, stop = traced.characters or (0, 0)
    epoch = f", in epoch {traced.epoch}" if traced.epoch else ""
    token = ""
    if traced.token_id is not None:
        frame = "its start" if traced.offset == 0 else "its end"
        token = (
            f": id {traced.token_id}, {repr(traced.text[start:stop]) if stop > start else frame}"
        )
    place = f"Position {traced.position} of {split} shard {traced.shard}"
    say(f"{place} is token {traced.offset:,} of its {traced.tokens:,}{epoch}{token}.", indent=2)
    before, found, after = cut_around(traced.text, start, stop, reach, LINES)
    quote(before, (found, "reverse"), after)
