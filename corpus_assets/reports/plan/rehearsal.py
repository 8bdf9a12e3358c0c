"""A rehearsal: a build of a few MB of each source, in a scratch folder, which `plan` scales up.

The real assets do the work, so chats, passages and pairs come out as they would in a build.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from corpus_assets.assets.graph import recipe_graph
from corpus_assets.assets.scores.ask import Rater
from corpus_assets.assets.scores.train import LearnedAsset
from corpus_assets.assets.slices import scores_of
from corpus_assets.assets.source import checks
from corpus_assets.assets.source.asset import SourceAsset
from corpus_assets.packs.chance import name_key
from corpus_assets.pipeline.asset import Asset, Graph
from corpus_assets.pipeline.execution.failures import explain
from corpus_assets.pipeline.notices import announce
from corpus_assets.pipeline.partitions import Outputs
from corpus_assets.pipeline.sampled import lacking, plan_sample, run_here
from corpus_assets.pipeline.staleness import Staleness
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sections.limit import Limit, parse_limit
from corpus_assets.recipe.sections.phases import packs_before
from corpus_assets.recipe.sections.tokenizer import TrainedOptions
from corpus_assets.reports.sampling import SourceStart, read_some, store_sample, thin
from corpus_assets.sources.limit.choice import expect
from corpus_assets.sources.pieces import Piece
from corpus_assets.store.data_folder import DataFolder
from corpus_assets.store.results import Part
from corpus_assets.tokenization.tokenizer.freeze import frozen_path

REHEARSAL_BYTES = 16_000_000  # over all sources
FEWEST_BYTES = 1_000_000  # of one
STORED_PARTS = 8
AUTO_ROOM = 16


@dataclass(frozen=True)
class SourceSize:
    """A whole source, as far as its sample tells."""

    rows: float
    documents: float
    bytes: float
    stored: float  # bytes on disk
    download: float
    is_rough: bool

    def times(self, share: float) -> "SourceSize":
        counts = self.rows, self.documents, self.bytes, self.stored, self.download
        rows, documents, text, stored, download = (count * share for count in counts)
        return SourceSize(rows, documents, text, stored, download, self.is_rough)


def needed_for_estimates(recipe: Recipe) -> list[str]:
    slices = [name for pack in recipe.packs.values() for name in pack.slices_of(recipe)]
    scores = dict.fromkeys(key for name in slices for key in scores_of(recipe, name).values())
    return ["dedup", *(f"tokens/{name}" for name in recipe.sources), *scores]


def foreseeable(state: Staleness) -> Recipe:
    """Leave out of the recipe what depends on a model's answers, since none is asked for."""
    recipe, assets = state.graph.project.recipe, state.graph.assets
    read = {name: source for name, source in recipe.sources.items() if not source.parent}

    def is_known(scorer: Asset) -> bool:
        if not isinstance(scorer, LearnedAsset):
            return not isinstance(scorer, Rater)
        if isinstance(scorer, Rater):
            return state.is_current(scorer.key)
        return scorer.pools.keys() <= read.keys()

    scorers = {n: each for n, each in recipe.scorers.items() if is_known(assets[f"scorer/{n}"])}
    unknown = recipe.scorers.keys() - scorers.keys()
    lost = {
        name
        for name, pack in recipe.packs.items()
        if not read.keys() >= set(pack.sources_of(recipe))
        or any(unknown & set(scores_of(recipe, each)) for each in pack.slices_of(recipe))
    }
    packs = {
        n: p for n, p in recipe.packs.items() if lost.isdisjoint([n, *packs_before(recipe, n)])
    }
    for name, source in read.items():
        read[name] = source.model_copy(
            update={"scores": [n for n in source.scores if n in scorers]}
        )
    return recipe.model_copy(update={"sources": read, "scorers": scorers, "packs": packs})


def rehearse(
    state: Staleness, recipe: Recipe, scratch: Path
) -> tuple[Outputs, dict[str, SourceSize]]:
    project = state.graph.project
    names = recipe.sources
    budget = max(REHEARSAL_BYTES // len(names), FEWEST_BYTES)
    data = DataFolder(scratch)
    outputs, extents = Outputs({}), {}
    for name in names:
        read, extents[name] = _some_parts(state, name, scratch)
        sample = thin(read, budget, project.recipe.seed)
        stored = data.store.produce(f"source/{name_key(name):016x}", partial(store_sample, sample))
        outputs.partitions[f"source/{name}"] = {0: [Part("sample", stored)]}
    recipe = _for_rehearsal(state.graph, recipe)
    graph = recipe_graph(replace(project, recipe=recipe, data=data, unattended=False))
    for source in checks.sources_of(graph):
        checks.require_usable(source, outputs.stats(source.key), "sample")
    if tokenizer := _known_tokenizer(state):
        outputs.partitions["tokenizer"] = {None: tokenizer}
    for key in filter(state.is_current, (f"scorer/{name}" for name in recipe.scorers)):
        outputs.partitions[key] = {None: [state.current.one(key)]}
    announce(graph.assets[graph.documents(name)] for name in names)
    for asset in lacking(graph, needed_for_estimates(recipe), outputs):
        try:
            run_here(plan_sample(graph, [asset.key], outputs), data.store)
        except Exception as error:  # a user's function may raise anything
            raise explain(error, asset) from error
    return outputs, extents


def _some_parts(state: Staleness, name: str, scratch: Path) -> tuple[list[Part], SourceSize]:
    """From the store where the source is there already, so that nothing is fetched."""
    asset = state.graph.assets[f"source/{name}"]
    assert isinstance(asset, SourceAsset)
    if state.is_current(asset.key):
        parts = sorted(state.current.all(asset.key), key=lambda part: name_key(part.name))
        typical = max(sum(part.stats["bytes"] for part in parts) // max(len(parts), 1), 1)
        enough = max(STORED_PARTS, REHEARSAL_BYTES // typical + 1)
        return parts[:enough], _extent(parts, 1, 0, False)
    reading = read_some(asset, scratch)
    expected = _expected(asset, reading)
    size = sum(piece.size * share for piece, share in expected)
    download = sum(piece.download * share for piece, share in expected)
    scale = size / reading.size if reading.size else 1
    return reading.parts, _extent(reading.parts, scale, download, reading.is_rough)


def _expected(asset: SourceAsset, reading: SourceStart) -> list[tuple[Piece, float]]:
    """The pieces that a limit would take, if the rest are as dense as those that were read."""
    given = asset.source.limit
    limit = asset.auto.guess() if given == "auto" else given and parse_limit(given)
    if not limit or not reading.size:
        return asset.expected()
    if given == "auto":  # ample: the estimate cuts it down once the rehearsal has counted tokens
        limit = Limit(limit.amount * AUTO_ROOM, limit.unit)
    density = (reading.rows if limit.unit == "docs" else reading.bytes) / reading.size
    return expect(asset.orders(), limit, lambda piece: math.ceil(piece.size * density))


def _extent(parts: list[Part], scale: float, download: float, is_rough: bool) -> SourceSize:
    rows, documents, text = (
        sum(p.stats[key] for p in parts) for key in ("read", "documents", "bytes")
    )
    read = SourceSize(rows, documents, text, stored_bytes(parts), 0, is_rough)
    return replace(read.times(scale), download=download)


def stored_bytes(parts: list[Part]) -> int:
    return sum(
        size
        for part in parts
        for name, size in part.result.sizes.items()
        if name.startswith(part.section)
    )


def _known_tokenizer(state: Staleness) -> list[Part] | None:
    """One that will be trained again on a little more text encodes much as it did before."""
    (outcome,) = state.outcomes["tokenizer"]
    if outcome.is_current:
        return outcome.parts
    is_trained = isinstance(state.graph.project.recipe.tokenizer, TrainedOptions)
    return (
        state.last.parts(outcome.partition) if is_trained and not state.edits("tokenizer") else None
    )


def _for_rehearsal(graph: Graph, recipe: Recipe) -> Recipe:
    """One shard; no hold-out, benchmark or earlier pack; nothing written beside the recipe."""
    path = graph.project.path
    tokenizer, scorers = recipe.tokenizer, dict(recipe.scorers)
    if isinstance(tokenizer, TrainedOptions) and not frozen_path(path).exists():
        tokenizer = tokenizer.model_copy(update={"freeze": False})
    for name, scorer in scorers.items():
        file = getattr(graph.assets[f"scorer/{name}"], "frozen_file", None)
        if file and not file.exists():
            scorers[name] = scorer.model_copy(update={"freeze": False})
    plain = {
        "scorers": scorers,
        "packs": {
            n: p.model_copy(update={"after": [], "append": False}) for n, p in recipe.packs.items()
        },
        "shards": 1,
        "holdout": {},
        "decontaminate": {},
        "tokenizer": tokenizer,
    }
    return recipe.model_copy(update=plain)
