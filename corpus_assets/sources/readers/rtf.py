"""RTF: a file is one document."""

from corpus_assets.sources.documents.reading import DocumentReader


class Rtf(DocumentReader):
    extensions = (".rtf",)
    magic = rb"\{\\rtf\d"
    parser = ("office", "rtf")
