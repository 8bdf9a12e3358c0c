"""`corpus why`."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, Overrides, RecipePath
from corpus_assets.cli.terminal import print_json, print_table, quote, say
from corpus_assets.errors import RecipeError, suggest
from corpus_assets.wording import KEPT, counted, meaning, measurement, percent, size

if TYPE_CHECKING:
    from corpus_assets.reports.finished_build import FinishedBuild
    from corpus_assets.reports.why.fates import Match
    from corpus_assets.reports.why.places import InPack

SHOWN = 10
SHOWN_SPANS = 3
SHOWN_LINES = 5
LEFT_OUT = {
    "mix": 'its source is not in the pack\'s "mix"',
    "slices": 'it is in none of the slices that have a share in the pack\'s "mix"',
    "doc_tokens": 'its length is outside the pack\'s "doc_tokens"',
    "overlong": 'it is longer than a row, and the pack does not have "overlong: split"',
    "after": 'a pack that this one comes "after" holds it',
    "waiting": "it waits until there is enough to append",
    "budget": "its source's share of the budget was met without it",
}


def why(
    recipe: RecipePath = None,
    text: Annotated[
        str | None,
        typer.Option("--text", metavar="TEXT", help="Find every document that contains this."),
    ] = None,
    doc_id: Annotated[
        str | None,
        typer.Option("--id", metavar="ID", help="Find documents by id, FILE or FILE:RECORD."),
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="Look in this source alone.")
    ] = None,
    overrides: Overrides = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Say what became of a document in the last build."""
    if (text is None) == (doc_id is None) or not (text or doc_id):
        raise RecipeError('Name the document by one of --text "some of its words" and --id ID.')
    from corpus_assets.pipeline.project import open_project
    from corpus_assets.reports.finished_build import FinishedBuild
    from corpus_assets.reports.why.fates import Wanted, find, find_id

    build = FinishedBuild(open_project(recipe, data, overrides=overrides))
    if source is not None and source not in build.sources:
        raise RecipeError(f'The build has no source "{source}". {suggest(source, build.sources)}')
    wanted = str(text or doc_id).encode(errors="replace").decode()
    matches = (
        find(build, Wanted.of_text(wanted), source) if text else find_id(build, wanted, source)
    )
    if as_json:
        fates = (asdict(match.fate).items() for match in matches)
        print_json([{key: value for key, value in each if value is not None} for each in fates])
    elif not matches:
        say(f"No document that was read {'contains' if text else 'has the id'} ", repr(wanted), ".")
        if text:
            say("Case, spaces and line breaks count, so try a few words from one line.")
    else:
        for number, match in enumerate(matches[:SHOWN]):
            if number:
                say()
            _print_match(build, match, wanted if text else "", doc_id)
        if len(matches) > 1:
            _print_tally(matches)


def _print_match(build: "FinishedBuild", match: "Match", wanted: str, asked_id: str | None) -> None:
    from corpus_assets.reports.excerpts import around, openings

    fate = match.fate
    doc_id, origin, detail = openings([fate.doc_id, fate.origin, fate.detail])
    place = "" if origin == doc_id else f", from {origin}"
    say((doc_id, "bold"), (f"  in {fate.source}{place}", "dim"))
    if fate.fate == KEPT:
        say(("Kept", "bold green"), f", in the {fate.split} split.", indent=2)
    else:
        cause = measurement(fate.value, fate.threshold) or (
            meaning(fate.fate) and f"it {meaning(fate.fate)}"
        )
        if detail and fate.fate.partition(".")[0] in ("leak", "duplicate"):
            cause, detail = detail, ""  # no twin is in this build, so the detail is the cause
        say(("Dropped", "bold red"), f" as {fate.fate}", f": {cause}." if cause else ".", indent=2)
    if twin := fate.kept_instead:
        alike = "" if fate.similarity is None else f", {percent(fate.similarity, 1)} alike"
        (name,) = openings([twin["doc_id"]])
        say("Kept in its place: ", (name, "bold"), f" in {twin['source']}{alike}.", indent=2)
    if detail and not fate.fate.startswith("contaminated."):
        say(detail, indent=2)
    if fate.bytes_cut:
        _print_cuts(match, wanted)
    if fate.scores:
        scores = (
            f"{n} {'none' if s is None else format(s, '.4g')}" for n, s in fate.scores.items()
        )
        say(f"Scores: {', '.join(scores)}.", indent=2)
    if fate.slices:
        say(f"Slices: {', '.join(fate.slices)}.", indent=2)
    texts = list(match.texts())
    passage = match.passage_with(wanted, texts[0]) if wanted and texts else asked_id
    for pack, whereabouts in (fate.packs or {}).items():
        _print_whereabouts(pack, whereabouts, fate.origin, passage)
    fields = match.fields() if fate.source in build.prompt_fields else {}
    for name, text in fields.items():
        before, found, after = around(text, wanted)
        quote((f"{name}: ", "bold"), before, (found, "reverse"), after)
    if texts and not any(wanted in text for text in fields.values()):
        holding = next((text for text in texts if wanted in text), texts[0])
        before, found, after = around(holding, wanted)
        quote(before, (found, "reverse"), after)
    if fate.fate.startswith("contaminated."):
        say("The benchmark item: ", (detail, "bold"), indent=2)
        if item := build.benchmark_item(fate.fate.partition(".")[2], str(fate.detail)):
            quote(*openings([item]))


def _print_cuts(match: "Match", wanted: str) -> None:
    """Lines that hold what was asked for come first."""
    from corpus_assets.cleaning.lines.stage import shown_line

    asked = wanted.encode()
    lines = sorted(match.cut_lines(), key=lambda line: line[0].find(asked, *line[1:]) < 0)
    amount = f"{counted(len(lines), 'line')} ({size(match.fate.bytes_cut or 0)})"
    say(f"repeated_lines cut {amount} that an earlier document has too:", indent=2)
    for line in lines[:SHOWN_LINES]:
        say((f"- {shown_line(*line)}", "red"), indent=4)
    if more := lines[SHOWN_LINES:]:
        say((f"And {counted(len(more), 'more line')}.", "dim"), indent=4)


def _print_whereabouts(pack: str, whereabouts: "InPack", origin: str, passage: str | None) -> None:
    """The passage that was asked for comes first."""
    if whereabouts.left_out:
        say(f"Not in pack {pack}: {LEFT_OUT[whereabouts.left_out]}.", indent=2)
    spans = sorted(whereabouts.spans, key=lambda span: span.origin != passage)
    for span in spans[:SHOWN_SPANS]:
        epoch = f", epoch {span.epoch}" if any(each.epoch for each in spans) else ""
        place = f"shard {span.shard}, position {span.position} (row {span.row}){epoch}"
        part = "" if span.origin == origin else f"passage {span.origin.rpartition('#')[2]}, "
        say(f"In pack {pack}: {part}{counted(span.length, 'token')} at {place}.", indent=2)
    if more := spans[SHOWN_SPANS:]:
        say((f"And in {counted(len(more), 'more place')}, which --json lists.", "dim"), indent=2)


def _print_tally(matches: list["Match"]) -> None:
    say()
    rest = f" The first {SHOWN} are above, and --json lists all." if matches[SHOWN:] else ""
    say((f"{len(matches):,} documents match.", "bold"), rest)
    tally = Counter((match.fate.source, match.fate.fate) for match in matches)
    rows = [(source, fate, f"{count:,}") for (source, fate), count in tally.most_common()]
    print_table(("Source", "Fate", "Documents"), rows, "<<>")
