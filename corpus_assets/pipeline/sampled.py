"""Runs a graph on a sample of its sources, for `limit: auto` and for the estimates of `plan`.

The sample stands in `outputs` as the one shard of a source. No check runs, and nothing goes live.
"""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from corpus_assets.pipeline.asset import Asset, Graph
from corpus_assets.pipeline.partitions import Outputs, Planning
from corpus_assets.store.results import Store

T = TypeVar("T")


def lacking(graph: Graph, keys: Iterable[str], outputs: Outputs) -> Iterator[Asset]:
    """Yield what must be made for `outputs` to have these assets. Make each before the next."""
    for key in keys:
        if key not in outputs.partitions:
            asset = graph.assets[key]
            yield from lacking(graph, (each.asset for each in asset.dependencies()), outputs)
            yield asset


def plan_sample(graph: Graph, keys: Iterable[str], outputs: Outputs) -> Planning[None]:
    """Add these assets to `outputs`, after those that they need."""
    for asset in lacking(graph, keys, outputs):
        shard = asset.shards[0]
        outputs.partitions[asset.key] = {shard: (yield from asset.plan(shard, outputs))}


def run_here(planning: Planning[T], scratch: Store, known: Store | None = None) -> T:
    """Do a plan's tasks in this thread. What is not `known` is made in `scratch`."""
    try:
        tasks = next(planning)
        while True:
            results = [
                (known and known.find(key)) or scratch.find(key) or scratch.produce(key, work)
                for key, work in ((task.key, task.work) for task in tasks)
            ]
            tasks = planning.send(results)
    except StopIteration as end:
        result: T = end.value
        return result
