"""The pipeline's assets and checks as Dagster declares them."""

import dagster as dg
import pyarrow as pa

from corpus_assets.orchestration.dagster_internals import FIRST_SHARD, LAST_SHARD
from corpus_assets.orchestration.versions import code_versions
from corpus_assets.pipeline.asset import Asset, Graph


def asset_key(graph: Graph, key: str) -> dg.AssetKey:
    return dg.AssetKey([graph.project.recipe.name, *key.split("/")])


def pipeline_key(key: dg.AssetKey) -> str:
    return "/".join(key.path[1:])


def identifier(graph: Graph) -> str:
    """The recipe's name as Dagster wants it for jobs, ops and resources, or else a trial's."""
    own = [graph.requested.stage, graph.requested.name] if graph.requested else []
    return "_".join(["corpus", graph.project.recipe.name, *own]).replace("-", "_")


def declared(graph: Graph) -> list[Asset]:
    """List the assets of a graph's job. One on request has its own partitions, so it is alone."""
    return [graph.requested] if graph.requested else list(graph.assets.values())


def range_tags(graph: Graph, assets: set[str], shards: range) -> dict[str, str]:
    """The tags that make one run cover these shard indexes."""
    if not any(graph.assets[key].partitioned for key in assets):
        return {}
    return {FIRST_SHARD: str(shards[0]), LAST_SHARD: str(shards[-1])}


def has_shards(context: dg.AssetExecutionContext) -> bool:
    return bool(context.has_partition_key or context.has_partition_key_range)


def takes_outputs(context: dg.AssetExecutionContext, graph: Graph) -> bool:
    """Dagster cannot take an output from a partitioned step that was given no partitions."""
    assets = (graph.assets[pipeline_key(key)] for key in context.selected_asset_keys)
    return has_shards(context) or not any(asset.partitioned for asset in assets)


def asset_specs(graph: Graph) -> list[dg.AssetSpec]:
    count = len(graph.requested.shards) if graph.requested else graph.project.recipe.shards
    shards = dg.StaticPartitionsDefinition([str(n) for n in range(count)])
    versions = code_versions(graph)

    def dependency(asset: Asset, key: str, same_shard: bool) -> dg.AssetDep:
        fans_in = asset.partitioned and graph.assets[key].partitioned and not same_shard
        mapping = dg.AllPartitionMapping() if fans_in else None
        return dg.AssetDep(asset_key(graph, key), partition_mapping=mapping)

    return [
        dg.AssetSpec(
            asset_key(graph, asset.key),
            deps=[dependency(asset, *each) for each in asset.dependencies()],
            description=as_markdown(asset.describe()),
            group_name=asset.stage,
            kinds=set(asset.kinds),
            metadata=asset.schema and {"dagster/column_schema": table_schema(asset.schema)},
            code_version=versions[asset.key],
            partitions_def=shards if asset.partitioned else None,
            skippable=True,
        )
        for asset in declared(graph)
    ]


def check_specs(graph: Graph) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            check.name,
            asset=asset_key(graph, asset.key),
            description=check.description,
            blocking=True,
        )
        for asset in declared(graph)
        for check in asset.checks
    ]


def as_markdown(text: str) -> str:
    """The UI reads descriptions as Markdown, and a glob's stars are no emphasis."""
    return "".join(f"\\{mark}" if mark in "\\`*[]<>~" else mark for mark in text)


def table_schema(schema: pa.Schema) -> dg.TableSchema:
    def readable(kind: pa.DataType) -> str:
        return str(kind).replace("large_", "").replace("item: ", "")

    return dg.TableSchema([dg.TableColumn(field.name, readable(field.type)) for field in schema])
