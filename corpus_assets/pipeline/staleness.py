"""What a build would redo, and why: the store decides, and the last build's record explains."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from corpus_assets.pipeline.asset import Graph, Prospect
from corpus_assets.pipeline.changes import Change, changes
from corpus_assets.pipeline.execution.build import failure_of
from corpus_assets.pipeline.execution.engine import survey
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.pipeline.partitions import Outcome, Outputs, State, version_of


@dataclass(frozen=True)
class Redo:
    partitions: list[int | None]
    of: int
    certain: bool  # else it is redone only where its input turns out to differ
    why: list[str]


class Staleness:
    """It raises what would fail the build before any work, such as a glob that matches nothing.

    If `tolerant`, it gives that as the asset's reason instead.
    """

    def __init__(self, graph: Graph, tolerant: bool = False) -> None:
        self.graph = graph
        self.last = LastBuild(graph.project.data, graph.project.recipe.name)
        self.outcomes: dict[str, list[Outcome]] = defaultdict(list)
        self.current = Outputs()
        for outcome in survey(graph):
            self.outcomes[outcome.partition.asset].append(outcome)
            self.current.add(outcome)
        failed = [o for each in self.outcomes.values() for o in each if o.state is State.FAILED]
        if not tolerant and (error := failure_of(failed)):
            raise error

    @property
    def is_first(self) -> bool:
        """Whether there is no build to compare with, and nothing to reuse."""
        reused = (outcome.parts for each in self.outcomes.values() for outcome in each)
        return not self.last.assets and not any(reused)

    def is_current(self, asset: str) -> bool:
        return all(outcome.is_current for outcome in self.outcomes[asset])

    def edits(self, asset: str) -> list[str] | None:
        """How its options differ from the last build's, or None where that had no such asset."""
        if asset not in self.last.assets:
            return None
        now, before = self.graph.assets[asset], self.last.assets[asset]["settings"]
        found = changes(now.as_written(before), now.as_written(now.settings()))
        return list(dict.fromkeys(map(_worded, found)))

    def redo(self) -> dict[str, Redo]:
        found = {}
        swapped: dict[str, list[str]] = {}  # needs no work, yet is not what the last build used
        for key, asset in self.graph.assets.items():
            waiting = [outcome for outcome in self.outcomes[key] if not outcome.is_current]
            if not waiting:
                if any(map(self._differs, self.outcomes[key])):
                    swapped[key] = [f"{key}: {why}" for why in self._own_reasons(key)]
                continue
            errors = dict.fromkeys(str(outcome.error) for outcome in waiting if outcome.error)
            why = [f"it would fail: {error}" for error in errors] or self._own_reasons(key)
            certain = bool(why) or all(outcome.state is State.STALE for outcome in waiting)
            if not why:
                upstream = [each.asset for each in asset.dependencies()]
                why = self._inherited(
                    [k for k in upstream if k in found], upstream, swapped, waiting
                )
            shards = sorted((outcome.partition.shard for outcome in waiting), key=lambda s: s or 0)
            found[key] = Redo(shards, len(asset.shards), certain, why)
        return found

    def _differs(self, outcome: Outcome) -> bool:
        before = self.last.partition(outcome.partition) or {}
        return before.get("version") != version_of(outcome.parts)

    def _own_reasons(self, key: str) -> list[str]:
        if (edits := self.edits(key)) is None:
            return ["not built yet"]
        return self.graph.assets[key].reasons(edits, self.outcomes[key], self.last.parts)

    def forewarnings(self) -> Iterator[str]:
        for key, asset in self.graph.assets.items():
            if before := self.last.assets.get(key):
                prospect = Prospect(before["settings"], self.is_current(key))
                yield from filter(None, [asset.forewarning(prospect)])

    def _inherited(
        self,
        redone: list[str],
        upstream: list[str],
        swapped: dict[str, list[str]],
        waiting: list[Outcome],
    ) -> list[str]:
        if redone:
            stages = Counter(key.partition("/")[0] for key in redone)
            named = (
                key if stages[stage := key.partition("/")[0]] == 1 else f"{stage}/*"
                for key in redone
            )
            return [f"follows {', '.join(dict.fromkeys(named))}"]
        if set(upstream) & set(swapped):
            return [why for each in swapped.values() for why in each] or ["its input changed"]
        if not any(outcome.missing for outcome in waiting):
            return ["its files are damaged, or not in their place"]
        recorded = (self.last.partition(outcome.partition) for outcome in waiting)
        known = {key for entry in recorded if entry for key in entry["results"]}
        if all(task.key in known for outcome in waiting for task in outcome.missing):
            return ["its stored result is gone or damaged"]
        return ["its input changed, or the last build stopped before it"]


_RELEASE = "this release of Corpus Assets or of a library does it differently"


def _worded(change: Change) -> str:
    """Versions and hashes would tell a person nothing."""
    path = change.option.split(".")
    if "version" in path:
        return _RELEASE
    if change.before is not None and change.after is not None:
        if path in (["code"], ["reader"]):
            return "its function, or a file that this depends on, changed"
        if "what it reads" in path:
            step = ".".join(path[: path.index("what it reads")])
            return f"a file or a library that {step} reads changed"
    return str(change)
