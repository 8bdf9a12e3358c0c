"""The asset that each kind of scorer has."""

from corpus_assets.assets.scores.ask import AskAsset, DistillAsset
from corpus_assets.assets.scores.assets import ScorerAsset
from corpus_assets.assets.scores.call import CallAsset
from corpus_assets.assets.scores.fasttext import FastTextAsset
from corpus_assets.assets.scores.train import TrainAsset
from corpus_assets.pipeline.asset import Asset, Graph
from corpus_assets.recipe.sections import scorers

KINDS: dict[type[scorers.ScorerOptions], type[ScorerAsset]] = {
    scorers.TrainScorer: TrainAsset,
    scorers.FastTextScorer: FastTextAsset,
    scorers.CallScorer: CallAsset,
    scorers.AskScorer: AskAsset,
}


def scorer_assets(graph: Graph) -> list[Asset]:
    declared = graph.project.recipe.scorers.items()
    return [
        (DistillAsset if getattr(options, "distill", None) else KINDS[type(options)])(graph, name)
        for name, options in declared
    ]
