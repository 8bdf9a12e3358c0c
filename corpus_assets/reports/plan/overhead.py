"""Whether Dagster's record of each partition would cost a build more than its text does."""

from corpus_assets.pipeline.staleness import Staleness
from corpus_assets.wording import size

# Both as `python -m benchmarks.overhead shards` and `make bench` measure them, in CPU time.
PARTITION_SECONDS = 0.005
BYTES_A_SECOND = 15e6
WORTH_TELLING_SECONDS = 10
FAIR_SHARE = 0.2  # of the work, or of what is worth telling


def overhead_warnings(state: Staleness, text_bytes: int) -> list[str]:
    graph = state.graph
    # A run records every partition of each asset that it takes up, the empty ones too.
    partitions = sum(len(each) for key, each in state.outcomes.items() if not state.is_current(key))
    cost, work = partitions * PARTITION_SECONDS, text_bytes / BYTES_A_SECOND
    bearable = max(work, WORTH_TELLING_SECONDS)
    shard_seconds = sum(asset.partitioned for asset in graph.assets.values()) * PARTITION_SECONDS
    shards = max(int(bearable * FAIR_SHARE / shard_seconds), 1)
    if cost <= bearable or shards >= graph.project.recipe.shards:
        return []
    return [
        f"Recording {partitions:,} partitions would take about {cost:,.0f} s, however many workers "
        f"there are, and the work on {size(text_bytes)} of text only about {max(work, 1):,.0f} s. "
        f'Unless the pack needs {graph.project.recipe.shards:,} shards, set "shards: {shards}" or '
        "fewer at the top of the recipe."
    ]
