"""A Jupyter notebook is one document."""

from corpus_assets.sources.documents.reading import DocumentReader
from corpus_assets.sources.reader import Claim, ReadOptions


class Notebook(DocumentReader):
    extensions = (".ipynb",)
    parser = ("notebook",)
    needs_extra = False

    def claim(self, extension: str, head: bytes, options: ReadOptions) -> Claim:
        """Go by the name, since its bytes are JSON. With `field`, its cells are rows."""
        is_named = extension in self.extensions and not options.field
        return Claim(is_named, is_named, False, False, True)
