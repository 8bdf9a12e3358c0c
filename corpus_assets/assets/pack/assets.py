"""The order in which the assets of all packs are built."""

from collections.abc import Iterator

from corpus_assets.assets.pack.finished import PackAsset
from corpus_assets.assets.pack.mix import MixAsset
from corpus_assets.assets.pack.shards import ShardsAsset
from corpus_assets.pipeline.asset import Asset, Graph
from corpus_assets.recipe.sections.phases import packs_before


def pack_assets(graph: Graph) -> Iterator[Asset]:
    """Stage by stage, but a pack follows those that it comes `after`."""
    recipe = graph.project.recipe
    depths = {name: len(packs_before(recipe, name)) for name in recipe.packs}
    for depth in sorted(set(depths.values())):
        for stage in (MixAsset, ShardsAsset, PackAsset):
            yield from (stage(graph, name) for name in recipe.packs if depths[name] == depth)
