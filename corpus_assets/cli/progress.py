"""A build's progress bars, and its closing table."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rich import box
from rich import progress as bars
from rich.table import Column, Table

from corpus_assets.cli.terminal import console
from corpus_assets.packs.manifest import TRAIN, Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.pipeline.execution.tasks import Progress
from corpus_assets.reports.summary import BuildResult
from corpus_assets.wording import counted, percent, visible


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage on a terminal. Elsewhere, a line when each stage begins."""
    errors = console(stderr=True)
    columns = ("{task.description}", bars.BarColumn(), bars.MofNCompleteColumn())
    display = bars.Progress(
        *columns,
        bars.TimeElapsedColumn(),
        console=errors,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not errors.is_terminal,
    )
    stages: dict[str, bars.TaskID] = {}
    totals: Counter[str] = Counter()

    def advance(stage: str, started: int, finished: int) -> None:
        if stage not in stages:
            display.start()  # no sooner, since its thread would keep the workers from being forked
            stages[stage] = display.add_task(stage)
            if not errors.is_terminal:
                errors.print(f"Building {stage}")
        totals[stage] += started
        display.update(stages[stage], total=totals[stage], advance=finished)

    try:
        yield advance
    finally:
        display.stop()


def print_summary(result: BuildResult, seconds: float, report: str) -> None:
    out = console()
    new = [name for name in result.packs if f"pack/{name}" in result.built]
    for name, path in result.packs.items():
        manifest = Pack.open(path, trusts_links=True).manifest
        if name in new:
            _print_contents(manifest, with_drops=name == new[0])
        total = sum(split.tokens for split in manifest.splits.values())
        out.print(f"Pack {name}, {total:,} tokens: {visible(path.removesuffix('/manifest.json'))}")
    built, reused = sum(result.built.values()), sum(result.reused.values())
    out.print(f"Built {built:,} partitions and reused {reused:,}, in {seconds:.1f} s.")
    if result.packs:
        out.print(f"To see what was kept and dropped, and why: {visible(report)}")


def _print_contents(manifest: Manifest, with_drops: bool) -> None:
    out, splits = console(), manifest.splits
    counts = ("Read", "Dropped", "Kept", *(f"{split} tokens" for split in splits))
    table = Table(
        Column("Source", overflow="fold"),
        *(Column(title, justify="right", overflow="fold") for title in counts),
        box=box.SIMPLE_HEAD,
    )
    for source, entry in manifest.ledger.items():
        tokens = [split.by_source("tokens")[source] for split in splits.values()]
        row = [entry.read, sum(entry.dropped.values()), entry.kept, *tokens]
        table.add_row(source, *(f"{count:,}" for count in row))
    out.print(table)
    for source, entry in manifest.ledger.items() if with_drops else ():
        for reason, count in sorted(entry.dropped.items(), key=lambda drop: -drop[1]):
            out.print(f"  {count:>11,} dropped from {source}: {visible(reason)}")
    for part, share in splits[TRAIN].sources.items():
        if about := share.slice:
            held = counted(about.documents, "document")
            if about.lowest is not None:
                held += f", {about.by} from {about.lowest:.4g} to {about.highest:.4g}"
            used = f"{share.tokens:,} train tokens, {share.epochs:.2f} epochs"
            out.print(visible(f"  Slice {part} of {share.source}: {held}; {used}"))
    for source, sides in manifest.tokenizer.unknown_shares.items():
        shares = (f"{percent(share, 1)} of {side}" for side, share in sides.items())
        out.print(f"  Unknown words in {source}: {', '.join(shares)}")
    total = sum(split.tokens for split in splits.values())
    if len(splits) > 1:
        shares = (f"{percent(each.tokens, total)} {split}" for split, each in splits.items())
        out.print(f"\nShares of the tokens: {', '.join(shares)}.", end="")
    if earlier := manifest.appended_to:
        count = sum(len(split.shards) for split in splits.values())
        added = count - sum(manifest.history[-1].shards.values())
        out.print(f"\nIt adds {counted(added, 'shard')} to the pack {earlier}.", end="")
    out.print()
