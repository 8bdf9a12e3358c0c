"""How many requests a build would send to each model, and how many tokens. None is sent.

Where the store has all that a prompt is made of, they are counted. Otherwise a sample's are scaled.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from corpus_assets.asking.rounds import Questions, sheets_of
from corpus_assets.assets.asking import Asking, Subject
from corpus_assets.assets.scores.ask import AskAsset, DistillAsset
from corpus_assets.assets.scores.assets import ScoresAsset
from corpus_assets.assets.source.generated import GeneratedAsset
from corpus_assets.pipeline.asset import Asset
from corpus_assets.pipeline.execution.failures import explain
from corpus_assets.pipeline.partitions import Plan
from corpus_assets.pipeline.sampled import Unanswered, run_here
from corpus_assets.pipeline.staleness import Staleness
from corpus_assets.recipe.sections.limit import parse_limit
from corpus_assets.reports.unscored import without_scores
from corpus_assets.store.results import Part, Store

Samples = Mapping[str, tuple[Part, float]]
"""By source, a sample of its pool, and how many documents each of those stands for."""


@dataclass(frozen=True)
class Requests:
    model: str
    count: int | None  # None where it depends on what the model writes first
    basis: Literal["counted", "about", "at most"]
    cached: int | None
    prompt_tokens: int | None  # at four bytes a token
    answer_tokens: int | None  # at most, where the model's options bound them


def count_requests(state: Staleness, samples: Samples, scratch: Path) -> dict[str, Requests]:
    found = {}
    for key, asset in state.graph.assets.items():
        try:
            if not state.is_current(key) and (counted := _count(state, asset, samples, scratch)):
                found[key] = counted
        except Exception as error:
            raise explain(error, asset) from error
    return found


def _count(state: Staleness, asset: Asset, samples: Samples, scratch: Path) -> Requests | None:
    outputs, needs, cap = state.current, [each.asset for each in asset.dependencies()], None
    if isinstance(asset, GeneratedAsset):
        asking, sources = asset.asking, [asset.source.parent]
        plans = (asset.plan(shard, outputs) for shard in asset.shards)
    elif isinstance(asset, DistillAsset) and not asset.is_settled:
        asking, sources, cap = asset.asking, list(asset.pools), asset.options.sample
        plans = (asset.plan(shard, outputs) for shard in asset.shards)
    elif isinstance(asset, ScoresAsset) and isinstance(asset.scorer, AskAsset):
        asking, sources, needs = asset.scorer.asking, [asset.name], asset.inputs
        plans = (asset.scorer.inputs(asset.given(shard, outputs)) for shard in asset.shards)
    else:
        return None
    if all(map(state.is_current, needs)):
        return _told(asking, "counted", *_look_up(state, plans, scratch))
    if not all(source in samples for source in sources):
        return Requests(asking.options.ask, cap, "at most", None, None, None)
    totals, is_bound = [0.0] * 3, cap is not None
    for pool, scale in map(samples.__getitem__, sources):
        loosened, subject = asking, Subject(pool)
        if isinstance(asset, GeneratedAsset):
            loosened, subject = without_scores(asset, pool, Store(scratch))
            is_bound = asset.selects_by_scores
            if limit := asset.source.limit and parse_limit(asset.source.limit):
                amount = pool.stats["documents" if limit.unit == "docs" else "bytes"]
                scale = min(scale, limit.amount / max(amount, 1))
        counts = _look_up(state, iter([loosened.answers([subject])]), scratch)
        totals = [total + count * scale for total, count in zip(totals, counts, strict=True)]
    lacking, cached, tokens = totals
    share = min(cap / lacking, 1) if cap and lacking else 1
    return _told(
        asking, "at most" if is_bound else "about", lacking * share, cached, tokens * share
    )


def _look_up(state: Staleness, plans: Iterator[Plan], scratch: Path) -> tuple[int, int, int]:
    """Count the prompts that the cache lacks, those that it has, and the tokens of the former."""
    asked: list[Questions] = []
    for plan in plans:
        try:
            run_here(plan, Store(scratch), state.graph.project.data.store)
        except Unanswered as unanswered:
            asked += unanswered.questions
    with sheets_of(asked, scratch) as sheets:
        return next(((s.lacking, s.cached, s.lacking_tokens) for s in sheets.values()), (0, 0, 0))


def _told(
    asking: Asking, basis: Literal["counted", "about", "at most"], *counts: float
) -> Requests:
    count, cached, tokens = map(round, counts)
    options = asking.model.options
    most = options.get("max_completion_tokens", options.get("max_tokens"))
    answers = count * most if isinstance(most, int) and most > 0 else None
    return Requests(asking.options.ask, count, basis, cached, tokens, answers)


def limit_warnings(state: Staleness, requests: Mapping[str, Requests]) -> Iterator[str]:
    totals = Counter[str]()
    for each in requests.values():
        totals[each.model] += each.count or 0
    for name, total in totals.items():
        if total > (limit := state.graph.project.recipe.models[name].max_requests):
            is_sure = all(each.basis == "counted" for each in requests.values())
            yield (
                f'The model "{name}" {"would" if is_sure else "may"} get {total:,} requests, and '
                f'"max_requests" is {limit:,}. A build stops before it would pass that.'
            )
