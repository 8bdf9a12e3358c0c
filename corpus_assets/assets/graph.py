"""A recipe's graph. A new stage is one more line of `STAGES`."""

from corpus_assets.assets.content import tokenizer_assets, tokens_assets
from corpus_assets.assets.dedup import DedupAsset, SignaturesAsset
from corpus_assets.assets.early_dedup import EarlyDedupAsset
from corpus_assets.assets.pack.assets import pack_assets
from corpus_assets.assets.pack.earlier import EarlierAsset
from corpus_assets.assets.pack.publish import PublishAsset
from corpus_assets.assets.pool import PoolAsset
from corpus_assets.assets.scores.assets import ScoresAsset
from corpus_assets.assets.scores.kinds import scorer_assets
from corpus_assets.assets.source.benchmark import BenchmarkAsset
from corpus_assets.assets.source.generated import source_assets
from corpus_assets.pipeline.asset import Graph, Stage
from corpus_assets.pipeline.project import Project

STAGES: list[Stage] = [
    source_assets,
    BenchmarkAsset.each,
    PoolAsset.each,
    SignaturesAsset.each,
    EarlierAsset.each,
    DedupAsset.each,
    EarlyDedupAsset.each,
    scorer_assets,
    ScoresAsset.each,
    tokenizer_assets,
    tokens_assets,
    pack_assets,
    PublishAsset.each,
]


def recipe_graph(project: Project) -> Graph:
    return Graph(project, STAGES)
