"""`corpus plan`."""

import logging
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, Overrides, RecipePath
from corpus_assets.cli.terminal import print_json, print_table, say
from corpus_assets.wording import compact, counted, percent, size

if TYPE_CHECKING:
    from corpus_assets.pipeline.staleness import Redo
    from corpus_assets.reports.plan.estimates import Estimate
    from corpus_assets.reports.trials import Cost

TIMES = ((86400, "days"), (3600, "hours"), (60, "minutes"), (1, "s"))

log = logging.getLogger(__name__)


def plan(
    recipe: RecipePath = None,
    overrides: Overrides = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Say what a build would redo and why, and the mixture to expect."""
    from corpus_assets.assets.graph import recipe_graph
    from corpus_assets.pipeline.project import open_project
    from corpus_assets.pipeline.staleness import Staleness
    from corpus_assets.reports.plan.estimates import estimate
    from corpus_assets.reports.trials import costs

    graph = recipe_graph(open_project(recipe, data, overrides=overrides))
    state = Staleness(graph)
    redo, total = state.redo(), len(list(graph.partitions()))
    if not as_json:
        _print_redo(redo, total, state.is_first)
    with TemporaryDirectory(prefix="corpus-plan-") as scratch:
        found = estimate(state, Path(scratch))
    trials = costs(graph.project, state.current)
    if as_json:
        redone = {key: asdict(each) for key, each in redo.items()}
        tried = {name: asdict(each) for name, each in trials.items()}
        print_json({"redo": redone, **asdict(found), "trials": tried})
    elif found.sources:
        _print_estimate(found)
    if found.requests and not as_json:
        _print_requests(found)
    if trials and not as_json:
        _print_trials(trials)
    sys.stdout.flush()
    for name, cost in trials.items():
        if cost.problem:
            log.warning("The trial %s would be refused. %s", name, cost.problem)
    for warning in found.warnings:
        log.warning("%s", warning)


def _print_redo(redo: dict[str, "Redo"], total: int, is_first: bool) -> None:
    count = sum(len(each.partitions) for each in redo.values())
    if not redo:
        say((f"All {total:,} partitions are up to date: a build would redo nothing.", "bold"))
    elif is_first:
        say((f"Nothing is built yet: a build would make all {total:,} partitions.", "bold"))
    else:
        bound = "" if all(each.certain for each in redo.values()) else "at most "
        say((f"A build would redo {bound}{count:,} of {counted(total, 'partition')}.", "bold"))
        rows = []
        for key, each in redo.items():
            first, *rest = each.why
            rows.append((key, f"{len(each.partitions):,} of {each.of:,}", first))
            rows += [("", "", why) for why in rest]
        print_table(("Asset", "Partitions", "Why"), rows, "<><")


def _print_requests(found: "Estimate") -> None:
    def figure(count: int | None) -> str:
        return "?" if count is None else compact(count)

    rows = [
        (
            *(key, each.model),
            "?" if each.count is None else f"{each.basis} {each.count:,}".removeprefix("counted "),
            *map(figure, (each.cached, each.prompt_tokens, each.answer_tokens)),
        )
        for key, each in found.requests.items()
    ]
    say()
    say(("Requests", "bold"), ", of which none was sent now")
    header = ("Asset", "Model", "To send", "Cached", "Tokens in", "Most out")
    print_table(header, rows, "<<>>>>")


def _print_trials(trials: dict[str, "Cost"]) -> None:
    def time(cost: "Cost") -> str:
        if cost.seconds is None:
            return "unknown until a run has finished"
        unit, name = next(each for each in TIMES if cost.seconds >= 2 * each[0] or each[0] == 1)
        basis = (
            "on one worker, going by its finished runs" if cost.is_measured else "on one CPU core"
        )
        return f"about {cost.seconds / unit:,.0f} {name} {basis}"

    rows = [
        (
            *(name, f"{each.left:,} of {each.runs:,}", compact(each.tokens)),
            *(f"{each.flops:.1e}" if each.flops else "", time(each) if each.left else ""),
        )
        for name, each in trials.items()
    ]
    say()
    say(("Trials", "bold"), ', which only "corpus trial" starts')
    print_table(("Trial", "Runs left", "Tokens", "FLOPs", "Time"), rows, "<>>><")


def _print_estimate(found: "Estimate") -> None:
    figure = "{:,}".format if found.exact else compact
    say()
    say(
        ("Sources", "bold"),
        ", counted in the store" if found.exact else ", estimated from a sample",
    )
    rows = [
        (
            name + " *" * each.rough,
            *(figure(each.rows), size(each.bytes), figure(each.documents), figure(each.tokens)),
            size(each.download) if each.download else "",
        )
        for name, each in found.sources.items()
    ]
    download = "Download" if found.download else ""
    print_table(("Source", "Rows", "Text", "Kept", "Tokens", download), rows, "<>>>>>")
    if any(each.rough for each in found.sources.values()):
        say(("* Rough: scaled by a guess at how much a long file holds.", "dim"), indent=2)
    for name, portions in found.packs.items():
        total = sum(each.tokens or 0 for each in portions.values())
        is_met = all(each.tokens is not None for each in portions.values())
        say()
        outcome = f"{figure(total)} train tokens" if is_met else "its budget would not be met"
        say((f"Pack {name}", "bold"), f": {outcome}")
        weighs = any(each.loss_tokens != each.tokens for each in portions.values())
        shares = [
            (source, figure(each.available_tokens), "", "", "", "")
            if each.tokens is None
            else (
                *(source, figure(each.available_tokens), figure(each.tokens)),
                *(percent(each.tokens, total), f"{each.epochs:.2f}"),
                figure(each.loss_tokens or 0) * weighs,
            )
            for source, each in portions.items()
        ]
        header = "Source", "Available", "Planned", "Share", "Epochs", "With loss" * weighs
        print_table(header, shares, "<>>>>>")
    if found.unforeseen:
        say()
        say(f"What a model answers decides the size of {', '.join(found.unforeseen)}.")
    if found.disk:
        say()
        fetch = f"download about {size(found.download)} and " if found.download else ""
        say(
            f"It would {fetch}write about {size(found.disk)}. The disk has {size(found.free)} free."
        )
