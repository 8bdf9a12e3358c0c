"""PDF: a file is one document."""

from corpus_assets.sources.documents.reading import DocumentReader


class Pdf(DocumentReader):
    extensions = (".pdf",)
    magic = rb"\s*%PDF-\d"
    parser = ("pdf.text",)
