"""`urls`: a `files` source whose URLs are listed in a file, as RedPajama's are."""

from pydantic import Field

from corpus_assets.recipe.values import Strings
from corpus_assets.sources.kinds.files import Files


class Urls(Files):
    urls: str = Field(min_length=1)
    """A file of one URL a line, relative to the recipe or remote. It may be compressed."""
    files: Strings = Field(default_factory=list)
    """More files to read, local or remote."""
