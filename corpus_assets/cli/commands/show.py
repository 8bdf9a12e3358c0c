"""`corpus show`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, PackDir
from corpus_assets.cli.terminal import MAX_WIDTH, console, print_json, say
from corpus_assets.wording import counted, visible

if TYPE_CHECKING:
    from corpus_assets.reports.show import ShownRun

GUTTER = 9


def show(
    pack: PackDir,
    row: Annotated[int, typer.Option(min=0, metavar="R", help="As open_pack counts rows.")] = 0,
    split: Annotated[str, typer.Option(metavar="NAME", help="The split.")] = "train",
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Print a row as the model sees it, with its markers, documents, padding and mask."""
    from corpus_assets.reports.show import RowViewer

    viewer = RowViewer(pack, split, row)
    shown = viewer.row
    if as_json:
        print_json(asdict(shown))
        return
    held = "text, which this pack holds in place of ids"
    if shown.mask is not None:
        held = f"{counted(len(shown.mask), 'token')}, {sum(shown.mask):,} with loss"
    say((f"Row {row} of {split}", "bold"), f": {held}.")
    for span in shown.spans:
        notes = [f"in {span['source']}"]
        notes += [f"from {span['origin']}"] * (span["origin"] != span["doc_id"])
        if shown.ids is not None:
            notes.append(f"positions {span['start']} to {span['start'] + span['length'] - 1}")
        notes += [f"continued from its token {span['offset']:,}"] * bool(span["offset"])
        notes += [f"in epoch {span['epoch']}"] * bool(span["epoch"])
        say()
        say((span["doc_id"], "bold"), (f"  {', '.join(notes)}", "dim"))
        runs = list(viewer.runs(span))
        for run in runs:
            _print(run, max(GUTTER, *(len(each.label) for each in runs)))
    count, spelt = viewer.padding
    if count:
        size = len(shown.ids or ())
        say()
        say(("Padding", "bold"), (f"  positions {size - count} to {size - 1}", "dim"))
        say((f"{'no loss':>{GUTTER}} │ ", "dim"), (spelt, "cyan"), f", {counted(count, 'time')}")


def _print(run: "ShownRun", gutter: int) -> None:
    """The mask is in the margin, where it needs no colour and no text can imitate it."""
    from rich.text import Text

    out, text = console(), Text()
    for piece, is_marker in run.pieces:
        styles = ["cyan"] * is_marker + ["dim"] * (run.label == "no loss")
        text.append(visible(piece).replace("\n", "↵\n"), " ".join(styles))
    text.remove_suffix("\n")
    for line in text.wrap(out, max(min(out.width, MAX_WIDTH) - gutter - 3, 20), tab_size=4):
        margin = f"{visible(run.label):>{gutter}} │ ", "green" if run.label == "loss" else "dim"
        out.print(Text.assemble(margin, line))
