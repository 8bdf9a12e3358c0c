"""The options of a source that turn its rows into documents."""

from corpus_assets.recipe.options import Options


class RowOptions(Options):
    text: str = "text"
    """The column that holds the text. Dots reach inside nested columns."""
    id: str | None = None
    """The column that names a document. By default: its file and its place in that file."""
    group: str | None = None
    """A column. Documents that share its value never lie on both sides of a split."""
    path: str | None = None
    """The column that holds a code file's path."""
