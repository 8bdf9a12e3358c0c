"""Word's DOCX: a file is one document."""

from corpus_assets.sources.documents.reading import DocumentReader, is_office


class Docx(DocumentReader):
    extensions = (".docx", ".docm", ".dotx")
    parser = ("office", "docx")

    def confidence(self, head: bytes) -> int:
        return 2 * is_office(head, b"word")
