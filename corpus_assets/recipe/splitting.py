"""The options that decide how a source takes part in deduplication and splits."""

from corpus_assets.recipe.options import Options


class SplitOptions(Options):
    """Taken by every source."""
