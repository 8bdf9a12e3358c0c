"""`publish/<p>`: a pack's copy elsewhere. The store keeps only the receipt."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from corpus_assets.assets.pack.of_pack import OfPack
from corpus_assets.errors import CorpusError, DataError
from corpus_assets.forgetting.marks import Marks
from corpus_assets.pipeline.asset import Asset, Graph, Metadata
from corpus_assets.pipeline.partitions import Dependency, Outputs, Plan, ShardIndex, one_result
from corpus_assets.publishing.loading import loading_lines
from corpus_assets.publishing.publish import is_published, publish, require_continues
from corpus_assets.recipe.sections.publish import Target
from corpus_assets.store.results import Part, Stats

VERSION = 2


class PublishAsset(OfPack):
    stage = "publish"
    kinds = ("file",)
    is_output = True

    @property
    def target(self) -> Target:
        assert self.options.publish is not None
        return self.options.publish

    @classmethod
    def each(cls, graph: Graph) -> Iterable[Asset]:
        packs = graph.project.recipe.packs.items()
        return [cls(graph, name) for name, pack in packs if pack.publish]

    @property
    def uses_network(self) -> bool:
        return True

    def news(self, parts: list[Part]) -> list[str]:
        receipt = parts[0].stats
        return [f"Published: {receipt['url']}", *(f"    {line}" for line in receipt["loading"])]

    def metadata(self, shard: ShardIndex, outputs: Outputs) -> Metadata:
        return {"url": outputs.one(self.key).stats["url"]}

    def dependencies(self) -> list[Dependency]:
        return [Dependency(f"pack/{self.name}")]

    def settings(self) -> dict[str, Any]:
        return {"version": VERSION, "url": self.target.shown, "public": self.target.public}

    def describe(self) -> str:
        return f"The pack {self.name}, uploaded under its id to {self.target.shown}."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        pack = upstream.one(f"pack/{self.name}")
        home = self.home if self.options.append and not self.project.rebase else None
        work = partial(
            _upload, pack.folder, self.target, self.project.base, self._points, home=home
        )
        return one_result(self.task(pack.stats["id"], work), self.key)

    @property
    def _points(self) -> bool:
        """Where packs of the recipe share a place, it is the address of the first."""
        packs = self.recipe.packs.items()
        return self.name == next(name for name, each in packs if each.publish == self.target)

    def _pack(self, receipt: Part) -> str:
        return f"{self.home}/{receipt.stats['id']}"

    def out_of_reach(self, marks: Marks) -> list[str]:
        return [f"The earlier packs at {self.target.shown}. Delete those that hold it."]

    def is_live(self, parts: list[Part]) -> bool:
        """The copy may have been deleted since, or the same URL may now lead to another server."""
        try:
            return is_published(self._pack(parts[0]), self.target, self.project.base, self._points)
        except DataError:
            return True  # out of reach: a build with nothing to do should not need the network

    def go_live(self, parts: list[Part]) -> None:
        _upload(self._pack(parts[0]), self.target, self.project.base, self._points)


def _upload(
    pack: str | Path,
    target: Target,
    base: Path,
    points: bool,
    out: Path | None = None,
    home: str | None = None,
) -> Stats:
    """`home` is the folder of a pack that must go on from what is published."""
    try:
        if home:
            require_continues(pack, target, base, home)
        published = publish(pack, target, base, points)
        return {**asdict(published), "loading": loading_lines(pack, published.url)}
    except CorpusError as error:
        error.option = "publish"
        raise
