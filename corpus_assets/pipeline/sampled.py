"""Runs a graph on a sample of its sources, for `limit: auto` and for the estimates of `plan`.

The sample stands in `outputs` as the one shard of a source. No check runs, and nothing goes live.
"""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from corpus_assets.asking.rounds import Questions
from corpus_assets.pipeline.asset import Asset, Graph
from corpus_assets.pipeline.partitions import Outputs, Planning, Task
from corpus_assets.store.results import Result, Store

T = TypeVar("T")


class Unanswered(Exception):
    """A plan has come to questions for a model, which only a build or a preview sends."""

    def __init__(self, questions: list[Questions]) -> None:
        self.questions = questions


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


def look_up(planning: Planning[T], store: Store) -> T | None:
    """Return what a plan comes to, if the store has all that it asks for."""
    try:
        tasks = next(planning)
        while len(found := [*filter(None, (store.find(t.key) for t in tasks))]) == len(tasks):
            tasks = planning.send(found)
    except StopIteration as end:
        result: T = end.value
        return result
    return None


def run_here(planning: Planning[T], scratch: Store, known: Store | None = None) -> T:
    """Do a plan's tasks in this thread. What is not `known` is made in `scratch`."""

    def results_of(tasks: list[Task]) -> list[Result]:
        results, asked = [], []
        for task in tasks:
            if found := (known and known.find(task.key)) or scratch.find(task.key):
                results.append(found)
            elif isinstance(task.work, Questions):
                asked.append(task.work)
            else:
                results.append(scratch.produce(task.key, task.work))
        if asked:
            raise Unanswered(asked)
        return results

    try:
        tasks = next(planning)
        while True:
            tasks = planning.send(results_of(tasks))
    except StopIteration as end:
        result: T = end.value
        return result
