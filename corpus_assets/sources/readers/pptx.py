"""PowerPoint's PPTX: a file is one document, of the slides that it shows."""

from corpus_assets.sources.documents.reading import DocumentReader, is_office


class Pptx(DocumentReader):
    extensions = (".pptx", ".pptm", ".ppsx", ".potx")
    parser = ("office", "pptx")

    def confidence(self, head: bytes) -> int:
        return 2 * is_office(head, b"ppt")
