"""The options that decide how a source's documents become sequences."""

from corpus_assets.recipe.options import Options


class EncodeOptions(Options):
    """Taken by every source."""
