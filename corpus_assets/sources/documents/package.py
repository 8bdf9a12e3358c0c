"""A document that is a zip archive of XML: DOCX, PPTX, ODT, EPUB or a workbook."""

import io
import zipfile

from lxml import etree

from corpus_assets.sources.documents.document import MAX_UNPACKED_BYTES, NoDocument, locked

Element = etree._Element
MARKUP = (".xml", ".rels", ".xhtml", ".html", ".htm", ".opf", "mimetype")
_OLE, _OLE_LOCKED = b"\xd0\xcf\x11\xe0", "EncryptedPackage".encode("utf-16-le")


def require_unlocked(content: bytes) -> None:
    if content.startswith(_OLE) and _OLE_LOCKED in content:
        raise locked()


def opened(content: bytes) -> zipfile.ZipFile:
    """Open a package. The library reads no more of a part than the size that is judged here."""
    require_unlocked(content)
    if content.startswith(_OLE):
        raise NoDocument("damaged", "it is in Office's old format. Save it in today's")
    archive = zipfile.ZipFile(io.BytesIO(content))
    parts = [part for part in archive.infolist() if part.filename.lower().endswith(MARKUP)]
    if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        raise NoDocument("too_large", f"its markup is over {MAX_UNPACKED_BYTES // 10**6} MB")
    if any(part.flag_bits & 1 for part in parts):
        raise locked()
    return archive


def tree(markup: bytes) -> Element:
    """Parse XML without expanding or fetching anything."""
    return etree.fromstring(markup, etree.XMLParser(resolve_entities=False, no_network=True))


def attribute(element: Element, name: str) -> str | None:
    """Return an attribute of any namespace."""
    found = (value for key, value in element.items() if str(key).rpartition("}")[2] == name)
    return next(map(str, found), None)


def title_in(metadata: Element) -> str | None:
    return metadata.findtext(".//{http://purl.org/dc/elements/1.1/}title")
