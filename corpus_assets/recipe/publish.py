"""The options that send a finished pack elsewhere."""

from corpus_assets.recipe.options import Options


class PublishOptions(Options):
    """Taken by every pack. They are no part of its content."""
