"""What the UI shows of a partition, in Dagster's own types."""

from pathlib import Path
from typing import Any

import dagster as dg
import pyarrow as pa

from corpus_assets.orchestration.specs import table_schema
from corpus_assets.packs.remote import RemotePath
from corpus_assets.pipeline.asset import Asset, Markdown, Metadata
from corpus_assets.pipeline.partitions import Outputs, ShardIndex


def partition_metadata(asset: Asset, shard: ShardIndex, outputs: Outputs) -> Metadata:
    parts = outputs.of(asset.key, shard)
    metadata: Metadata = dict(asset.figures(parts))
    if asset.gives_documents:
        metadata["dagster/partition_row_count"] = metadata["documents"]
    if parts:  # each is a folder in the store
        seconds = (
            p.result.seconds / len(p.result.stats["parts"] if p.section else [p]) for p in parts
        )
        metadata |= {"seconds": round(sum(seconds), 3), "path": parts[0].folder}
    if parts[1:]:
        metadata |= {"parts": len(parts), "first paths": [str(p.folder) for p in parts[:20]]}
    return {
        key: _typed(value) for key, value in (metadata | asset.metadata(shard, outputs)).items()
    }


def _typed(value: Any) -> Any:
    """Dagster shows a plain string as it is, and does not interpret it."""
    if isinstance(value, Markdown):
        return dg.MetadataValue.md(str(value))
    if isinstance(value, Path | RemotePath):
        return dg.MetadataValue.path(str(value))
    return table_schema(value) if isinstance(value, pa.Schema) else value
