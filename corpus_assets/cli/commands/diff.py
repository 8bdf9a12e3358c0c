"""`corpus diff`."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir
from corpus_assets.cli.terminal import print_json, print_table, say
from corpus_assets.wording import listed, percent

if TYPE_CHECKING:
    from corpus_assets.reports.diff import Comparison


def diff(
    before: Annotated[str, typer.Argument(help="A pack's folder or URL.", show_default=False)],
    after: Annotated[str, typer.Argument(help="Another.", show_default=False)],
    more: Annotated[
        list[str] | None,
        typer.Argument(help="With more, all are shown as one table.", show_default=False),
    ] = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Say how two or more packs differ."""
    from corpus_assets.cli.side_by_side import print_overview, ratios, validation_lines
    from corpus_assets.reports.diff import compare, overview

    if more:
        table = overview([before, after, *more])
        if as_json:
            print_json(asdict(table))
        else:
            print_overview(table)
        return
    found = compare(before, after)
    if as_json:
        print_json(asdict(found))
    elif found.same:
        say(f"Both are pack {found.ids[0]}: nothing differs.")
    else:
        say((f"From pack {found.ids[0]} to pack {found.ids[1]}", "bold"))
        _section("Recipe", [*map(str, found.recipe), *map(str, found.sources)] or ["The same."])
        verdict = (
            "The same." if found.same_tokenizer else "Not the same: the ids do not carry over."
        )
        _section("Tokenizer", [verdict, *map(str, found.tokenizer)])
        _print_mixture(found)
        _print_documents(found)
        if found.ledger:
            _section("Ledger", [])
            rows = [
                (source, fate, f"{a:,}", f"{b:,}", _change(b - a))
                for source, fates in found.ledger.items()
                for fate, (a, b) in sorted(fates.items(), key=lambda f: f[0] == "kept")
            ]
            print_table(("Source", "Fate", "Before", "After", "Change"), rows, "<<>>>")
        _section("Bytes per token", [])
        sizes = [(split, *ratios(each)) for split, each in found.bytes_per_token.items()]
        print_table(("Split", "Before", "After"), sizes, "<>>")
        _section("Validation", validation_lines(found.held_out))


def _section(title: str, lines: Iterable[str]) -> None:
    say()
    say((title, "bold"))
    for line in lines:
        say(line, indent=2)


def _change(count: int) -> str:
    return f"{count:+,}" if count else ""


def _print_mixture(found: "Comparison") -> None:
    _section("Mixture, in tokens", [])
    rows = []
    for split, sources in found.mixture.items():
        total_a, total_b = (sum(pair[side] for pair in sources.values()) for side in (0, 1))
        for source, (a, b) in sources.items():
            shares = f"{a:,}", percent(a, total_a), f"{b:,}", percent(b, total_b)
            rows.append((split, source, *shares, _change(b - a)))
    print_table(("Split", "Source", "Before", "", "After", "", "Change"), rows, "<<>>>>>")


def _print_documents(found: "Comparison") -> None:
    from corpus_assets.reports.excerpts import openings

    _section("Documents", [])
    titles = {
        "came": "Came",
        "went": "Went",
        "moved": "Changed split",
        "resized": "Changed length",
        "edited": "Edited",
    }
    kinds = [kind for kind in titles if kind != "resized" or found.same_tokenizer]
    rows = [
        (source, f"{each.stayed:,}", *(f"{getattr(each, kind):,}" for kind in kinds))
        for source, each in found.documents.items()
    ]
    print_table(
        ("Source", "Stayed", *map(titles.__getitem__, kinds)), rows, "<>" + ">" * len(kinds)
    )
    if any(each.examples for each in found.documents.values()):
        say()
    for source, each in found.documents.items():
        for kind, names in each.examples.items():
            named = listed(openings(names), getattr(each, kind))
            say((f"{titles[kind]}, in {source}: ", "dim"), named, indent=2)
