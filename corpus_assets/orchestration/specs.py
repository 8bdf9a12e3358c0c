"""The pipeline's assets as Dagster declares them."""

import dagster as dg

from corpus_assets.pipeline.asset import Asset
from corpus_assets.pipeline.graph import Graph
from corpus_assets.store.fingerprint import fingerprint


def asset_key(graph: Graph, key: str) -> dg.AssetKey:
    return dg.AssetKey([graph.project.recipe.name, *key.split("/")])


def pipeline_key(key: dg.AssetKey) -> str:
    return "/".join(key.path[1:])


def identifier(graph: Graph) -> str:
    """The recipe's name as Dagster wants it for jobs, ops and resources."""
    return "corpus_" + graph.project.recipe.name.replace("-", "_")


def code_version(asset: Asset) -> str:
    """It follows the recipe, so that an edit shows as stale in the UI."""
    return fingerprint(asset.settings(), len(asset.shards))[:12]


def asset_specs(graph: Graph) -> list[dg.AssetSpec]:
    shards = dg.StaticPartitionsDefinition([str(n) for n in range(graph.project.recipe.shards)])

    def dependency(asset: Asset, key: str, same_shard: bool) -> dg.AssetDep:
        fans_in = asset.partitioned and graph.assets[key].partitioned and not same_shard
        mapping = dg.AllPartitionMapping() if fans_in else None
        return dg.AssetDep(asset_key(graph, key), partition_mapping=mapping)

    return [
        dg.AssetSpec(
            asset_key(graph, asset.key),
            deps=[dependency(asset, *each) for each in asset.dependencies()],
            description=asset.describe(),
            group_name=asset.stage,
            code_version=code_version(asset),
            partitions_def=shards if asset.partitioned else None,
            skippable=True,
        )
        for asset in graph.assets.values()
    ]
