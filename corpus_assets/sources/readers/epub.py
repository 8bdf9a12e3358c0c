"""EPUB: a book is one document."""

from corpus_assets.sources.documents.reading import DocumentReader, mimetype


class Epub(DocumentReader):
    extensions = (".epub",)
    magic = mimetype(b"epub+zip")
    parser = ("book",)
