"""`lines/<s>`: the lines that a source repeats, as the cuts that each of its parts must make.

The module with the kernel is imported only where a recipe has the step.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from corpus_assets.cleaning.step import WholeSourceStep
from corpus_assets.pipeline.asset import Asset, Graph, Quote
from corpus_assets.pipeline.notices import notice_of_compiling
from corpus_assets.pipeline.partitions import Dependency, Outputs, Plan, Planning, ShardIndex, Task
from corpus_assets.recipe.options import Place
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.lines import CUTS_FILE, SUMMARY, use_key
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Result, Stats
from corpus_assets.wording import counted, lines_cut

VERSION = 3
LINES_AT_ONCE = 1 << 21  # in a bundle of parts, and in a range of keys: this bounds a task's memory
PARTS_AT_ONCE = 256
LINES_IN_NEWS = 3


class LinesAsset(Asset):
    stage = "lines"
    kinds = ("numpy",)

    def __init__(self, graph: Graph, name: str, step: WholeSourceStep, use: int) -> None:
        super().__init__(graph, name)
        self.key, self.step = use_key(self.stage, name, use), step
        self._input = graph.documents(name)
        self._indexed: tuple[list[Part], dict[str, Part]] = [], {}

    @property
    def place(self) -> Place:
        return ("sources", self.name, "clean")

    def dependencies(self) -> list[Dependency]:
        return [Dependency(self._input)]

    def settings(self) -> dict[str, Any]:
        version = [VERSION, self.step.version, self.step.depends_on()]
        return {"version": version, **self.step.settings()}

    def describe(self) -> str:
        return (
            f"The lines that at least {self.step.count.min_documents:,} documents of {self.name} "
            "have, and where to cut them."
        )

    def notice_of_work(self) -> str | None:
        return notice_of_compiling()

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        from corpus_assets.cleaning.lines import stage

        parts = [part for part in upstream.all(self._input) if part.stats["documents"]]
        keyed = yield list(map(self._keying, parts))
        inputs = fingerprint([each.hashes for each in keyed], LINES_AT_ONCE, PARTS_AT_ONCE)
        bundles = list(_bundles(keyed))
        judged = yield from self._judge(keyed, bundles, inputs)

        ranked = (line for each in judged for line in each.stats["commonest"])
        commonest = sorted(ranked, key=lambda line: -line[0])[: stage.COMMONEST]
        folders, sought = [each.folder for each in judged], [key for _, *key in commonest]
        tasks = []
        for number, bundle in enumerate(bundles):
            own = {f"{n:08}": keyed[n].folder for n in bundle}
            work = partial(stage.cut_bundle, own, folders, number, sought)
            tasks.append(self.task([inputs, "cut", number], work, "finding the cuts"))
        dealt = yield tasks
        cuts = [Part(parts[int(s)].name, each, s) for each in dealt for s in each.stats["parts"]]

        found = {rank: at for each in reversed(dealt) for rank, at in each.stats["found"].items()}
        places = [
            (commonest[int(rank)][0], parts[int(section)].folder, span)
            for rank, (section, *span) in found.items()
        ]
        totals = {n: sum(p.stats[n] for p in cuts) for n in ("lines", "documents", "bytes")}
        totals["repeated"] = sum(each.stats["repeated"] for each in judged)
        totals["of_bytes"] = sum(part.stats["bytes"] for part in parts)
        texts = [part.hash_of(DOCUMENTS_FILE) for part in parts]
        (summary,) = yield [self.task([inputs, texts], partial(stage.quote_lines, totals, places))]
        return [Part(SUMMARY, summary), *cuts]

    def _keying(self, part: Part) -> Task:
        """Its result serves for any `min_documents`."""
        from corpus_assets.cleaning.lines.stage import key_part

        folds = self.step.count.fold_digits
        key = fingerprint(self.settings()["version"], folds, part.hash_of(DOCUMENTS_FILE))
        return Task(f"{self.stage}/{key}", partial(key_part, part.folder, folds), part.name)

    def _judge(
        self, keyed: list[Result], bundles: list[range], inputs: str
    ) -> Planning[list[Result]]:
        from corpus_assets.cleaning.lines.stage import judge_range, rank_files, tally_bundle

        if not keyed:
            return []
        folders, least, label = (
            [each.folder for each in keyed],
            self.step.count.min_documents,
            "counting",
        )
        (ranks,) = yield [self.task([inputs, "files"], partial(rank_files, folders), label)]
        tallies = yield [
            self.task(
                [inputs, "tally", number],
                partial(tally_bundle, {n: folders[n] for n in bundle}, ranks.folder, least),
                label,
            )
            for number, bundle in enumerate(bundles)
        ]
        ranges = 1 + sum(each.stats["entries"] for each in tallies) // LINES_AT_ONCE
        judge = partial(judge_range, [each.folder for each in tallies])
        return (
            yield [
                self.task([inputs, "range", n], partial(judge, n, ranges, least), label)
                for n in range(ranges)
            ]
        )

    def cuts_for(self, part: Part, upstream: Outputs) -> tuple[WholeSourceStep, str | None]:
        """The step as it applies to one part, and the hash of that part's cuts if it has any."""
        if (parts := upstream.of(self.key, None)) is not self._indexed[0]:
            self._indexed = parts, {each.name: each for each in parts}
        if (cuts := self._indexed[1].get(part.name)) is None:
            return self.step.for_part(None), None
        return self.step.for_part(cuts.folder / CUTS_FILE), cuts.hash_of(CUTS_FILE)

    def news(self, parts: list[Part]) -> list[str]:
        summary = _summary(parts)
        return [
            f'In source "{self.name}", repeated_lines {lines_cut(summary)}.',
            *(Quote(f"  {line}") for line in _commonest(summary)[:LINES_IN_NEWS]),
        ]

    def figures(self, parts: list[Part]) -> dict[str, int | float]:
        summary = _summary(parts)
        return {
            "repeated lines": summary["repeated"],
            "lines cut": summary["lines"],
            "bytes cut": summary["bytes"],
            "documents cut": summary["documents"],
        }


def _summary(parts: list[Part]) -> Stats:
    return next(part.stats for part in parts if part.name == SUMMARY)


def _commonest(summary: Stats) -> list[str]:
    return [f"{counted(each['times'], 'time')}: {each['line']}" for each in summary["commonest"]]


def _bundles(keyed: list[Result]) -> Iterator[range]:
    first = lines = 0
    for stop, each in enumerate(keyed, 1):
        lines += each.stats["lines"]
        if lines >= LINES_AT_ONCE or stop - first == PARTS_AT_ONCE or stop == len(keyed):
            yield range(first, stop)
            first, lines = stop, 0
