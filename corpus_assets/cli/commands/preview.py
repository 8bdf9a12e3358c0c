"""`corpus preview`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, Overrides, RecipePath
from corpus_assets.cli.terminal import print_json, print_table, quote, say
from corpus_assets.errors import RecipeError, suggest
from corpus_assets.wording import counted, meaning, percent, shorten

if TYPE_CHECKING:
    from corpus_assets.reports.excerpts import Example
    from corpus_assets.reports.preview import Preview

ASKED = 3
UNSCORED = 'A "where" that uses scores was not applied, since only a build gives those.'
COUNTED_IN_SAMPLE = (
    "repeated_lines counted this sample alone. A build counts the whole source, and may cut more."
)


def preview(
    recipe: RecipePath = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="This source alone.")] = None,
    rule: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Show only what this rule or step dropped."),
    ] = None,
    examples: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Of each kind. Default: 1; 5 with --rule; 3 answers.",
        ),
    ] = None,
    overrides: Overrides = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Show sample documents before and after cleaning, without a build."""
    from corpus_assets.assets.graph import recipe_graph
    from corpus_assets.pipeline.project import open_project
    from corpus_assets.reports.answers import Asker
    from corpus_assets.reports.preview import preview_source
    from corpus_assets.store.results import Store

    graph = recipe_graph(open_project(recipe, data, overrides=overrides))
    names = list(graph.project.recipe.sources)
    if source is not None and source not in names:
        raise RecipeError(f'The recipe has no source "{source}". {suggest(source, names)}')
    count = examples if examples is not None else 5 if rule else 1
    previews: dict[str, object] = {}
    spent = Counter[str]()
    for name in [source] if source else names:
        with TemporaryDirectory(prefix="corpus-preview-") as scratch:
            asker = Asker(
                graph, ASKED if examples is None else examples, Store(Path(scratch)), spent
            )
            found = preview_source(graph, name, count, asker)
        if rule:
            found = found.only(rule)
        previews[name] = asdict(found)
        if not as_json:
            _print(name, found, rule)
            if any(step.needs_whole_source for step in graph.project.recipe.sources[name].clean):
                say((COUNTED_IN_SAMPLE, "dim"))
            if getattr(graph.assets[f"source/{name}"], "selects_by_scores", False):
                say((UNSCORED, "dim"))
    if as_json:
        print_json(previews)
    else:
        say(("Duplicates and benchmark matches are found by a build, and not here.", "dim"))


def _print(name: str, found: "Preview", rule: str | None) -> None:
    say((name, "bold"), f": a sample of {counted(found.read, 'row')}")
    fates = {"kept as it is": found.kept - found.changed, "kept and changed": found.changed}
    rows = [
        (fate, f"{count:,}", percent(count, found.read))
        for fate, count in (fates | found.dropped).items()
        if count
    ]
    print_table(("Fate", "Rows", "Share"), rows, "<>>")
    for each in found.answers:
        say()
        say(
            (f"{each.asked_by} asked {each.model}", "bold cyan"),
            " ",
            (each.doc_id, "bold"),
            indent=2,
        )
        quote((shorten(each.prompt, 300, 4), "dim"))
        outcome = "Answer" if each.score is None else f"Score {each.score:g}"
        say((each.fault, "red") if each.fault else (outcome, "green"), indent=2)
        if each.answer:
            quote(shorten(each.answer, 1200, 16))
    for example in found.examples.kept:
        _print_example(("Kept", "bold green"), example, "")
    for edit in found.examples.changed:
        say()
        say(("Changed", "bold yellow"), " ", (edit.doc_id, "bold"), indent=2)
        for line in edit.diff:
            quote((line, {"-": "red", "+": "green"}.get(line[0], "dim")))
        if not edit.diff:
            say("Personal data or secrets were redacted, and are not shown.", indent=2)
    for reason, examples in found.examples.dropped.items():
        for example in examples:
            note = example.note or meaning(reason)
            _print_example(
                ("Dropped", "bold red"), example, f"{reason}: {note}" if note else reason
            )
    if rule and not found.examples.dropped:
        say(f'Nothing in this sample was dropped as "{rule}".', indent=2)
    say()


def _print_example(fate: tuple[str, str], example: "Example", note: str) -> None:
    say()
    say(fate, " ", (example.doc_id, "bold"), indent=2)
    if note:
        say(note, indent=2)
    if example.text:
        quote(shorten(example.text, 300, 4))
