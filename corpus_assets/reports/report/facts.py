"""The figures of the report, gathered from the store's records and its narrow files."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from corpus_assets.cleaning.redaction.redact import for_display
from corpus_assets.packs.manifest import TRAIN, Manifest
from corpus_assets.reports.finished_build import FinishedBuild
from corpus_assets.reports.report.drops import Drop, drops_of
from corpus_assets.reports.report.preferences import PreferenceFacts
from corpus_assets.schemas.tokens import read_index
from corpus_assets.schemas.verdicts import NO_SPLIT
from corpus_assets.wording import counted, lines_cut, listed, percent

LARGE_DROP = 0.25  # of a source, by one rule
MUCH_PADDING = 0.05
LENGTH_BIAS = 2 / 3  # of pairs, in which the longer answer wins, or else the shorter
MANY_EPOCHS = 4  # past this, repeats are worth little (Muennighoff et al. 2023, arXiv:2305.16264)


@dataclass(frozen=True)
class SourceFacts:
    name: str
    read: int
    with_text: int
    cleaned: int
    kept: int
    read_bytes: int
    pool_bytes: int
    pool_tokens: int
    lengths: npt.NDArray[np.int64]  # the distinct lengths of its kept sequences, rising
    length_counts: npt.NDArray[np.int64]
    drops: list[Drop]
    repeated_lines: list[tuple[str, list[dict[str, Any]]]]  # what each did, and its commonest lines

    @property
    def sequences(self) -> int:
        return int(self.length_counts.sum())

    @property
    def kept_tokens(self) -> int:
        return int(self.lengths @ self.length_counts)

    @property
    def bytes_per_token(self) -> float:
        return self.pool_bytes / max(self.pool_tokens, 1)

    def length_at(self, quantile: float) -> int:
        reached = np.cumsum(self.length_counts)
        return int(self.lengths[np.searchsorted(reached, quantile * reached[-1])])


def source_facts(build: FinishedBuild, name: str) -> SourceFacts:
    parts = [part for part in build.parts if part.source == name]
    lengths: Counter[int] = Counter()
    pool_bytes = pool_tokens = 0
    for part in parts:
        if part.tokens is not None:
            index = read_index(part.tokens.folder)
            splits = build.verdicts.of_part(name, part.pool.name)["split"]
            kept = index["length"].to_numpy()[splits[index["row"].to_numpy()] != NO_SPLIT]
            values, counts = np.unique(kept, return_counts=True)
            lengths.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
            pool_bytes += part.tokens.stats["bytes"]
            pool_tokens += part.tokens.stats["tokens"]
    account = build.ledger[name]
    distinct = sorted(lengths)
    return SourceFacts(
        name,
        read=account["read"],
        with_text=sum(part.read.stats["documents"] for part in parts),
        cleaned=sum(part.pool.stats["documents"] for part in parts),
        kept=account["kept"],
        read_bytes=sum(part.read.stats["bytes"] for part in parts),
        pool_bytes=pool_bytes,
        pool_tokens=pool_tokens,
        lengths=np.array(distinct, np.int64),
        length_counts=np.array([lengths[length] for length in distinct], np.int64),
        drops=drops_of(build, name, account["dropped"]),
        repeated_lines=[(lines_cut(s), s["commonest"]) for s in build.line_summaries(name)],
    )


def twins_by_source(build: FinishedBuild) -> npt.NDArray[np.int64]:
    """At [a, b]: how many documents of source a gave way to a twin in source b."""
    pairs = build.dropped_verdicts.select(["document", "twin"]).drop_null()
    owners = np.array([build.sources.index(part.source) for part in build.parts])
    lost, kept = (owners[build.part_numbers(column.to_numpy())] for column in pairs.columns)
    count = len(build.sources)
    return np.bincount(lost * count + kept, minlength=count * count).reshape(count, count)


def unfit_lengths(manifest: Manifest) -> Counter[str]:
    """Count the sequences of each source that a pack leaves out for their length."""
    counts: Counter[str] = Counter()
    for name, each in (
        each for split in manifest.splits.values() for each in split.sources.items()
    ):
        causes = ("doc_tokens", "overlong")
        counts[each.source or name] += sum(each.left_out.get(cause, 0) for cause in causes)
    return +counts


def findings(
    build: FinishedBuild,
    sources: list[SourceFacts],
    packs: dict[str, Manifest],
    preferences: list[PreferenceFacts],
) -> Iterator[str]:
    """What a person would want pointed out before they train on it."""
    if build.notice:
        yield build.notice
    if not packs:
        yield "The last build finished no pack, so this page ends where it stopped."
    for source in sources:
        for drop in source.drops:
            if drop.count > LARGE_DROP * source.read and drop.reason != "where":
                yield f"{drop.reason} drops {percent(drop.count, source.read)} of {source.name}."
        read = (part.read.stats for part in build.parts if part.source == source.name)
        if partly := sorted(each for stats in read for each in stats.get("partly_scanned", ())):
            count = counted(len(partly), "partly scanned file")
            yield f"{source.name} has {count}, read without the scanned pages: {listed(partly)}."
    for own in preferences:
        for wins, word in ((own.longer, "longer"), (own.shorter, "shorter")):
            if wins > LENGTH_BIAS * own.pairs:
                often = percent(wins, own.pairs)
                yield f"In {often} of the pairs of {own.source}, the {word} answer is chosen."
        if own.contradicted:
            prompts = counted(own.contradicted, "prompt")
            yield f"Pairs contradict each other for {prompts} of {own.source}."
    for name, manifest in packs.items():
        for source in sources:
            if (unfit := unfit_lengths(manifest)[source.name]) > LARGE_DROP * source.sequences:
                lost = percent(unfit, source.sequences)
                yield f"Pack {name} leaves out {lost} of {source.name} for its length."
        for split, entry in manifest.splits.items():
            stored = entry.tokens + entry.padding
            if not entry.documents:
                yield f"The {split} split of {name} is empty."
            elif split == TRAIN and entry.padding > MUCH_PADDING * stored:
                yield f"Padding takes {percent(entry.padding, stored)} of pack {name}."
            elif split != TRAIN and (
                absent := [s for s, each in entry.sources.items() if not each.documents]
            ):
                yield f"The {split} split has no document from {', '.join(absent)}."
        for each, share in manifest.splits[TRAIN].sources.items():
            if share.epochs > MANY_EPOCHS:
                yield f"Pack {name} goes through {each} {share.epochs:.1f} times."
    for asset in build.outputs.partitions:
        warnings = (w for part in build.parts_of(asset) for w in part.stats.get("warnings", ()))
        # A warning may quote a row.
        yield from (f"{asset}: {each}" for each in for_display(list(dict.fromkeys(warnings))[:3]))
