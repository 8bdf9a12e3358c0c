"""What must hold of a whole source or benchmark, which no one partition of it can tell."""

from collections.abc import Callable
from functools import partial

from corpus_assets.assets.documents import OfSource
from corpus_assets.assets.source.asset import SourceAsset
from corpus_assets.errors import DataError
from corpus_assets.pipeline.asset import Asset, Check, Graph
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.pipeline.partitions import Finding, Outputs
from corpus_assets.schemas.tables import add_counts
from corpus_assets.sources.splits import Extent, Sighting
from corpus_assets.sources.stage import BAD_ROWS_SHOWN
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Stats

Tally = tuple[int, str | None]
"""A count, and the problem with it if there is one."""


def bad_rows(asset: OfSource, stats: list[Stats], noun: str = "source") -> Tally:
    limit = asset.source.max_bad_rows
    read, dropped = sum(s["read"] for s in stats), add_counts(s["dropped"] for s in stats)
    bad = sum(count for reason, count in dropped.items() if reason.startswith("bad_row."))
    if not read or bad / read <= limit:
        return bad, None
    first = [row for each in stats for row in each["bad_rows"]][:BAD_ROWS_SHOWN]
    return bad, (
        f'{bad:,} of the {read:,} rows of {noun} "{asset.name}" cannot be read, which is more '
        f'than "max_bad_rows: {limit:g}" allows ({asset.project.file.where(asset.place)}). '
        "Mend them or raise it. The first:\n  " + "\n  ".join(first)
    )


def documents(asset: OfSource, stats: list[Stats], noun: str = "source") -> Tally:
    if count := sum(each["documents"] for each in stats):
        return count, None
    dropped = add_counts(each["dropped"] for each in stats)
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
    cause = f"all of its rows were dropped: {reasons}" if reasons else "its input has no rows"
    return 0, (
        f'{noun.title()} "{asset.name}" is empty: {cause}. Check its files and its options '
        f"({asset.project.file.where(asset.place)})."
    )


def splits(asset: OfSource, stats: list[Stats], extent: Extent = "all") -> Tally:
    sightings = [Sighting(*seen) for each in stats for seen in each.get("sightings", ())]
    if asset.source.limit is not None and any(each["documents"] for each in stats):
        extent = "start"
    try:
        if isinstance(asset, SourceAsset):
            asset.require_splits(sightings, extent)
    except DataError as error:
        return len(sightings), f"{error} ({asset.project.file.where(asset.place)})"
    return len(sightings), None


def require_usable(asset: OfSource, stats: list[Stats], extent: Extent = "all") -> None:
    """Apply the checks of a build to a source that was read outside one."""
    for check in (bad_rows, partial(splits, extent=extent), documents):
        if problem := check(asset, stats)[1]:
            raise DataError(problem)


def source_size(asset: OfSource, stats: list[Stats]) -> tuple[str, int]:
    """A hash of the options that decide how much of a source is read, and the bytes that were."""
    options = asset.source.settings()
    options = {key: options[key] for key in options if key not in ("clean", "scores", "license")}
    packs = asset.recipe.packs.values() if options.get("limit") == "auto" else ()
    deciding = fingerprint(options, [pack.settings() for pack in packs])
    return deciding, sum(each["bytes"] for each in stats)


def _shrinkage(asset: OfSource, stats: list[Stats]) -> Tally:
    """A person may mean to delete input. With nobody there, a lost disk is the likelier cause."""
    project, (options, size) = asset.project, source_size(asset, stats)
    notes = LastBuild(project.data, project.recipe.name).notes if project.unattended else {}
    former_options, former = notes.get("sizes", {}).get(asset.name, (None, 0))
    if options != former_options or size >= former / 2:
        return size, None
    return size, (
        f'Source "{asset.name}" is under half its former size: {size:,} bytes of text, '
        f"down from {former:,}. Is a disk not mounted? The last pack stays. If this is "
        "meant, run `corpus build` or launch the job by hand once."
    )


def sources_of(graph: Graph) -> list[OfSource]:
    firsts = (graph.assets[chain[0]] for chain in graph.chains.values())
    return [asset for asset in firsts if isinstance(asset, OfSource)]


def _of_each(name: str, description: str, judge: Callable[[OfSource, list[Stats]], Tally]) -> Check:
    def run(asset: Asset, upstream: Outputs) -> Finding:
        found = {s.name: judge(s, upstream.stats(s.key)) for s in sources_of(asset.graph)}
        problems = "\n".join(problem for _, problem in found.values() if problem)
        return Finding(problems or None, {source: count for source, (count, _) in found.items()})

    return Check(name, description, run)


SOURCE_CHECKS = (
    _of_each(
        "bad_rows_within_limit",
        "No source has more unreadable rows than its max_bad_rows allows.",
        bad_rows,
    ),
    _of_each(
        "archives_fit_split",
        "Archives hold the split that is named, and no held-out data beside training data.",
        splits,
    ),
    _of_each("no_source_empty", "Every source has documents.", documents),
    _of_each(
        "no_source_shrunken",
        "Under a schedule or a sensor, no source is under half its former size.",
        _shrinkage,
    ),
)
