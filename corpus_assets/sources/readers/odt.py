"""OpenDocument text: a file is one document."""

from corpus_assets.sources.documents.reading import DocumentReader, mimetype


class Odt(DocumentReader):
    extensions = (".odt", ".ott")
    magic = mimetype(b"vnd.oasis.opendocument.text")
    parser = ("office", "odt")
