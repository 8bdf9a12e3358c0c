"""Which sources a classifier learns from."""

from corpus_assets.errors import RecipeError
from corpus_assets.pipeline.asset import Graph
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sections.scorers import AskScorer, TrainScorer
from corpus_assets.sources.kinds.generate import Generate


def waiting_for(recipe: Recipe, scorer: str) -> set[str]:
    """Name the sources that cannot be written before the scorer is trained."""
    waiting: set[str] = set()
    for name, source in recipe.sources.items():
        if isinstance(source, Generate) and (
            scorer in source.scores_used(recipe) or source.parent in waiting
        ):
            waiting.add(name)
    return waiting


def learned_from(graph: Graph, scorer: str) -> list[str]:
    recipe = graph.project.recipe
    options, waiting = recipe.scorers[scorer], waiting_for(recipe, scorer)
    if isinstance(options, AskScorer) and options.distill:
        return [n for n, s in recipe.sources.items() if scorer in s.scores and n not in waiting]
    if not isinstance(options, TrainScorer):
        return []
    names = [*sorted(options.train.good), *sorted(options.train.bad)]
    if circle := sorted(waiting.intersection(names)):
        where = graph.project.file.where(("scorers", scorer, "train"))
        raise RecipeError(
            f'The scorer "{scorer}" trains on "{circle[0]}", which is selected by its scores. '
            f"Train it on other sources ({where})."
        )
    return names
