"""What a build would come to: download, disk, tokens and epochs, and what would stop it.

Where the store has the tokens and the verdicts, the figures are exact. Otherwise they are a
rehearsal's, scaled up. A sample holds few of a corpus's duplicates, so their share is that of the
last build where there is one.
"""

import math
import shutil
from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np

from corpus_assets.assets.pack.earlier import trained_elsewhere
from corpus_assets.assets.source.asset import SourceAsset
from corpus_assets.assets.source.auto_limit import MARGIN
from corpus_assets.assets.tokens import vocabulary_of
from corpus_assets.errors import CorpusError
from corpus_assets.formats.format import FORMATS, require_shards_fit, require_vocabulary_fits
from corpus_assets.packing.budget import plan_tokens
from corpus_assets.packing.slices import Members, require_usable
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.pipeline.last_build import TELL_APART
from corpus_assets.pipeline.partitions import Outputs
from corpus_assets.pipeline.staleness import Staleness
from corpus_assets.recipe.sections.pack import PackOptions
from corpus_assets.recipe.sections.phases import packs_before
from corpus_assets.reports.plan.overhead import overhead_warnings
from corpus_assets.reports.plan.rehearsal import (
    SourceSize,
    foreseeable,
    needed_for_estimates,
    rehearse,
    stored_bytes,
)
from corpus_assets.reports.plan.requests import Requests, count_requests, limit_warnings
from corpus_assets.reports.plan.slices import estimate_slices, kept_sequences
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.tokens import MASK_FILE
from corpus_assets.wording import compact, size

SPAN_BYTES = 40  # for each document of a pack: its span, and its place in the plan
LARGE_SHARD = 4e9  # one worker writes a shard, and one interruption loses it
ROOM_TO_SPARE = 1.1


@dataclass(frozen=True)
class SourceEstimate:
    rows: int
    bytes: int
    documents: int  # kept
    tokens: int  # kept, in all splits
    download: int
    rough: bool  # its size is a guess from a compressed file's length


@dataclass(frozen=True)
class Portion:
    """A source's place in a pack's train split."""

    available_tokens: int
    tokens: int | None  # None where the budget cannot be met
    epochs: float | None
    loss_tokens: int | None = None  # of those, going by all that are available


@dataclass
class Estimate:
    exact: bool
    sources: dict[str, SourceEstimate] = field(default_factory=dict)
    packs: dict[str, dict[str, Portion]] = field(default_factory=dict)
    download: int = 0
    disk: int = 0  # more than the data folder holds now
    free: int = 0
    warnings: list[str] = field(default_factory=list)
    requests: dict[str, Requests] = field(default_factory=dict)  # by the asset that would ask
    unforeseen: list[str] = field(default_factory=list)  # assets that wait for a model's answers


@dataclass(frozen=True)
class _Sequences:
    """One source's kept sequences, and how many of the whole source each stands for."""

    lengths: np.ndarray
    with_loss: np.ndarray
    is_train: np.ndarray
    scale: float
    train_share: float
    slices: dict[str, np.ndarray]  # which of them each slice takes


def estimate(state: Staleness, scratch: Path) -> Estimate:
    project = state.graph.project
    exact = all(map(state.is_current, needed_for_estimates(project.recipe)))
    root = next(path for path in (project.data.root, *project.data.root.parents) if path.exists())
    result = Estimate(exact, free=shutil.disk_usage(root).free)
    if namesake := state.last.namesake(project):
        result.warnings.append(
            f"{namesake} A build would take the place of its packs. {TELL_APART}"
        )
    recipe = project.recipe if exact else foreseeable(state)
    try:
        outputs, extents = (state.current, {}) if exact else rehearse(state, recipe, scratch)
        slices = estimate_slices(state.graph, recipe, outputs, scratch)
    except CorpusError as error:
        if error.exit_status != 1:
            raise
        result.warnings.append(
            f"There is no estimate, since a rehearsal on a sample failed. {error}"
        )
        result.requests = count_requests(state, {}, scratch)
        return result
    result.warnings += state.forewarnings()
    stocks = {
        name: _add_source(result, state, outputs, name, extents.get(name), slices)
        for name in recipe.sources
    }
    samples = {}
    for name in extents:
        (read,), (pool,) = map(outputs.all, (f"source/{name}", state.graph.documents(name)))
        samples[name] = pool, result.sources[name].bytes / read.stats["bytes"]
    result.requests = count_requests(state, samples, scratch)
    result.warnings += limit_warnings(state, result.requests)
    result.unforeseen = [f"source/{n}" for n in project.recipe.sources if n not in recipe.sources]
    result.unforeseen += [f"pack/{n}" for n in project.recipe.packs if n not in recipe.packs]
    for name in sorted(recipe.packs, key=lambda name: len(packs_before(recipe, name))):
        _add_pack(result, state, outputs, name, recipe.packs[name], stocks, slices)
    result.warnings += overhead_warnings(state, sum(each.bytes for each in result.sources.values()))
    if result.disk * ROOM_TO_SPARE > result.free and not project.data.store.is_remote:
        result.warnings.append(
            f"The build needs about {size(result.disk)} of disk, and {size(result.free)} is free. "
            'Run "corpus gc", name a larger disk with --data, or give the sources a "limit".'
        )
    return result


def _add_source(
    result: Estimate,
    state: Staleness,
    outputs: Outputs,
    name: str,
    extent: SourceSize | None,
    slices: dict[str, Members],
) -> _Sequences:
    recipe, dedup = state.graph.project.recipe, outputs.one("dedup")
    lengths, with_loss, verdicts = kept_sequences(outputs, name)
    taken = {
        n: np.isin(verdicts["rank"], s.documents) for n, s in slices.items() if s.source == name
    }
    read = [part.stats for part in outputs.all(f"source/{name}")]
    rows, documents, text = (sum(s[key] for s in read) for key in ("read", "documents", "bytes"))
    kept = sum(split["documents"] for split in dedup.stats["sources"][name]["splits"].values())
    scale, train_share, download = 1.0, 1.0, 0.0
    if extent is not None:
        survives = _survival(state, name, kept, outputs)
        if recipe.sources[name].into is None:
            train_share = 1 - sum(recipe.held_shares.values())
        worth = extent.bytes / text * train_share
        extent = extent.times(_share_needed(state, name, lengths, taken, worth))
        scale, kept = extent.bytes / text * survives, kept * extent.documents / documents * survives
        rows, text = extent.rows, extent.bytes
        unread = _add_disk(result, state, outputs, name, extent)
        download = extent.download * unread
    stock = _Sequences(lengths, with_loss, verdicts["split"] == 0, scale, train_share, taken)
    counts = rows, text, kept, stock.lengths.sum(dtype=np.int64) * scale, download
    rows, text, kept, tokens, download = map(round, counts)
    result.sources[name] = SourceEstimate(
        rows, text, kept, tokens, download, rough=bool(extent and extent.is_rough)
    )
    result.download += download
    return stock


def _share_needed(
    state: Staleness, name: str, lengths: np.ndarray, slices: dict[str, np.ndarray], worth: float
) -> float:
    """How much of a source `limit: auto` would take. Each rehearsal token stands for `worth`."""
    asset = state.graph.assets[f"source/{name}"]
    assert isinstance(asset, SourceAsset)
    if asset.source.limit != "auto" or state.is_current(asset.key):
        return 1.0
    shares = []
    for part, (tokens, shortest, longest) in asset.auto.named_needs or ():
        fits = (lengths >= shortest) & (lengths <= (longest or np.inf)) & slices.get(part, True)
        there = lengths[fits].sum() * worth
        shares.append(min(tokens * MARGIN / there, 1.0) if there else 1.0)
    return max(shares, default=1.0)


def _survival(state: Staleness, name: str, kept: int, rehearsal: Outputs) -> float:
    """What deduplication would leave of what the rehearsal kept, going by the last build."""
    (outcome,) = state.outcomes["dedup"]
    before = state.last.parts(outcome.partition)
    if not before or state.edits("dedup") or name not in before[0].stats["sources"] or not kept:
        return 1.0
    entry = before[0].stats["sources"][name]
    stayed = sum(split["documents"] for split in entry["splits"].values())
    pooled = sum(part.stats["documents"] for part in rehearsal.all(state.graph.documents(name)))
    share = stayed / max(stayed + sum(entry["dropped"].values()), 1)
    return float(min(share / (kept / pooled), 1)) if stayed else 1.0


def _add_disk(
    result: Estimate, state: Staleness, rehearsal: Outputs, name: str, extent: SourceSize
) -> float:
    """Adds what a source's stages would write, and gives the share of it that is yet to be read."""
    store, (sample,) = state.graph.project.data.store, rehearsal.all(f"source/{name}")
    asked = {key for outcome in state.outcomes[f"source/{name}"] for key in outcome.results}
    stored = sum(sum(found.sizes.values()) for found in map(store.find, asked) if found)
    unread = 0 if state.is_current(f"source/{name}") else max(1 - stored / extent.stored, 0)

    # An asset is redone as far as its input is; and whole, if its options or another input differ.
    redone, written = {f"source/{name}": unread}, 0.0
    linked = {sample.hash_of(DOCUMENTS_FILE)}
    for key, asset in state.graph.assets.items():
        needs = asset.dependencies()
        own = [redone[each] for each, same_shard in needs if same_shard and each in redone]
        if own and asset.name == name and key in rehearsal.partitions:
            others = (
                each for each, _ in needs if each not in redone and each in rehearsal.partitions
            )
            is_as_before = state.edits(key) == [] and all(map(state.is_current, others))
            redone[key] = 0 if state.is_current(key) else max(own) if is_as_before else 1
            (part,) = rehearsal.all(key)
            if part.hash_of(DOCUMENTS_FILE) not in linked:
                written += stored_bytes([part]) * redone[key]
            linked.update(filter(None, [part.hash_of(DOCUMENTS_FILE)]))
    result.disk += round(unread * extent.stored + written * extent.bytes / sample.stats["bytes"])
    return unread


def _left_after(
    result: Estimate, state: Staleness, name: str, available: dict[str, int]
) -> dict[str, int]:
    """Until the pack's mix is made, earlier packs are taken to have drawn on the same documents."""
    if state.is_current(f"mix/{name}") and not state.graph.project.recipe.packs[name].append:
        planned = state.current.one(f"mix/{name}").stats["splits"][TRAIN]["sources"]
        return {part: entry["available_tokens"] for part, entry in planned.items()}
    spent = trained_elsewhere(state.graph, name)
    for before in packs_before(state.graph.project.recipe, name):
        spent.update({part: each.tokens or 0 for part, each in result.packs[before].items()})
    return {part: max(tokens - spent[part], 0) for part, tokens in available.items()}


def _add_pack(
    result: Estimate,
    state: Staleness,
    outputs: Outputs,
    name: str,
    options: PackOptions,
    stocks: dict[str, _Sequences],
    slices: dict[str, Members],
) -> None:
    recipe = state.graph.project.recipe
    layout, available, loss_shares, held = options.layout(recipe), {}, {}, 0
    for source in layout.sources:
        stock, band = stocks[source], options.doc_tokens
        longest = layout.seq_len if source in layout.drop_overlong else None
        fits = (stock.lengths >= (band.min if band else 0)) & (stock.lengths <= (longest or np.inf))
        fits &= stock.lengths <= ((band and band.max) or np.inf)
        whole, train = (
            stock.lengths[chosen].sum(dtype=np.int64) * stock.scale
            for chosen in (fits, fits & stock.is_train)
        )
        held += round(whole) - round(train * stock.train_share)
        own = {n: taken for n, taken in stock.slices.items() if n in (options.mix or ())}
        for part, taken in (own or {source: stock.is_train}).items():
            there, with_loss = (
                int(each[fits & taken].sum(dtype=np.int64))
                for each in (stock.lengths, stock.with_loss)
            )
            available[part] = round(there * stock.scale * stock.train_share)
            loss_shares[part] = with_loss / max(there, 1)
    if options.after:
        available = _left_after(result, state, name, available)
    lead = f'Pack "{name}"{"" if result.exact else ", going by a sample"}'
    try:
        require_usable({n: slices[n] for n in options.slices_of(recipe)}, options.mix or {})
        planned = plan_tokens(options, available)
    except CorpusError as error:
        result.warnings.append(f"{lead}: {error}")
        result.packs[name] = {source: Portion(n, None, None) for source, n in available.items()}
        return
    result.packs[name] = {
        source: Portion(
            available[source],
            tokens,
            round(tokens / max(available[source], 1), 4),
            round(tokens * loss_shares[source]),
        )
        for source, tokens in planned.items()
    }
    if options.has_multiples and not options.append and state.is_current(f"mix/{name}"):
        drawn = state.current.one(f"mix/{name}").stats["splits"][TRAIN]["sources"]
        result.packs[name] = {
            part: Portion(*(each[key.name] for key in fields(Portion)))
            for part, each in drawn.items()
        }
    format, vocabulary, tokens = (
        FORMATS[options.format],
        vocabulary_of(outputs),
        sum(planned.values()),
    )
    masked = any(p.hash_of(MASK_FILE) for s in layout.sources for p in outputs.all(f"tokens/{s}"))
    width = np.dtype(vocabulary.dtype).itemsize + masked
    if not state.is_current(f"shards/{name}"):
        sequences = sum(len(stocks[source].lengths) for source in layout.sources)
        mean = sum(stocks[s].lengths.sum(dtype=np.int64) for s in layout.sources) / max(
            sequences, 1
        )
        copies = format.copies(masked, layout.seq_len)
        result.disk += round((tokens + held) * (width * copies + SPAN_BYTES / max(mean, 1)))
    try:
        require_vocabulary_fits(options.format, vocabulary)
        sizes = {"train": [math.ceil(tokens / recipe.shards)] * recipe.shards}
        require_shards_fit(options.format, vocabulary, layout.seq_len, sizes)
    except CorpusError as error:
        result.warnings.append(f"{lead}: {error}")
        return
    if (each := tokens * width / recipe.shards) > LARGE_SHARD:
        result.warnings.append(
            f"{lead}: each of its shards would hold {compact(tokens / recipe.shards)} tokens, or "
            f'{size(each)}, and is written by one worker. Set "shards: '
            f'{math.ceil(tokens * width / LARGE_SHARD)}" or more at the top of the recipe.'
        )
