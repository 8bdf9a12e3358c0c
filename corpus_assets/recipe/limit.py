"""The options that bound how much of a source is read."""

from corpus_assets.recipe.options import Options


class LimitOptions(Options):
    """Taken by every source."""
