"""A trial's graph: that of its recipe, and the trial."""

from corpus_assets.assets.graph import STAGES
from corpus_assets.assets.trials.asset import TrialAsset
from corpus_assets.assets.trials.compare import CompareAsset
from corpus_assets.assets.trials.mix_of import MixOfAsset
from corpus_assets.errors import RecipeError, suggest
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.project import Project


def trial_of(project: Project, name: str, force: bool = False) -> TrialAsset:
    """Return the asset of a trial, in a graph of its own. With `force` it reuses no run."""
    if name not in (trials := project.recipe.trials):
        advice = suggest(name, trials) if trials else 'Add one under "trials".'
        raise RecipeError(f'The recipe has no trial "{name}". {advice}')
    kind = CompareAsset if trials[name].compare else MixOfAsset
    asset = Graph(project, [*STAGES, lambda graph: [kind(graph, name, force)]]).requested
    assert isinstance(asset, TrialAsset)
    return asset
