"""Reads a PDF, or says why it has no text that can be trusted."""

import re
import unicodedata
from collections import Counter
from contextlib import closing

import pypdfium2
import pypdfium2.raw as pdfium

from corpus_assets.sources import sandbox
from corpus_assets.sources.documents.document import MAX_PAGES, Document, NoDocument, locked
from corpus_assets.sources.documents.pdf.furniture import without_furniture
from corpus_assets.sources.documents.pdf.layout import arranged
from corpus_assets.sources.documents.pdf.lines import Glyphs, Line
from corpus_assets.sources.documents.pdf.paragraphs import Mender, Writer

PAGES_A_TURN = 500  # for which the sandbox's time must do
STAMP = 60  # characters, such as a scanner's name, which a scanned page may have as text
_NO_LETTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff]")
_LIGATURES = re.compile("[\ufb00-\ufb06\ufb1d-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]+")
_ACCENTS = dict(zip("¨´ˆ˜ˇ˘˚˙", "\u0308\u0301\u0302\u0303\u030c\u0306\u030a\u0307", strict=True))
_ACCENTED = re.compile("([¨ˆ˜ˇ˘˚˙]|´(?=[aeiouyAEIOUı]))([A-Za-zı])")
_LATIN, _VOWEL = re.compile(r"(?<!\S)[!-~]{4,}"), re.compile("[aeiouyAEIOUY]")
_WORDLIKE = re.compile(r"\W*[A-Za-z][a-z]*(?:['-][A-Za-z]+)*\W*")


def parse(content: bytes) -> Document:
    if b"%%EOF" not in content[-(1 << 16) :]:  # PDFium would read what is left, as if it were all
        raise NoDocument("damaged", "it is cut off, or is no PDF")
    try:
        with pypdfium2.PdfDocument(content) as pdf:
            if len(pdf) > MAX_PAGES:
                raise NoDocument("too_large", f"it has over {MAX_PAGES:,} pages")
            title = pdf.get_metadata_value("Title")
            read = [_page(pdf, number) for number in range(len(pdf))]
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise locked() from None
        raise NoDocument("damaged", str(error)) from None
    faults, pages = Counter(fault for _, fault in read), [lines for lines, _ in read]
    sound = sum(bool(lines) and not fault for lines, fault in read)
    if faults["nonsense"] > sound:
        raise _nonsense()
    if not sound:
        raise NoDocument("no_text", "it is a scan" if faults["scan"] else "its pages have no text")
    text = _text(pages)
    words = [word for word in _LATIN.findall(text[:20_000]) if sum(map(str.isalpha, word)) > 3]
    if len(words) > max(30, len(text[:20_000]) / 20) and _lacks_vowels(words):
        raise _nonsense()  # as where the letters are shifted, and nothing in the file says so
    return Document(text, title, faults["scan"] + faults["nonsense"])


def _nonsense() -> NoDocument:
    return NoDocument("damaged", "its fonts do not say which letters they draw, so it needs OCR")


def _lacks_vowels(words: list[str]) -> bool:
    """Tell whether under a quarter of the letters are vowels. Languages have a third or more."""
    letters = "".join(words)
    return 4 * len(_VOWEL.findall(letters)) < sum(map(str.isalpha, letters))


def _page(pdf: pypdfium2.PdfDocument, number: int) -> tuple[list[Line], str | None]:
    """Return a page's lines, and what keeps it from being read whole."""
    if number % PAGES_A_TURN == 0:
        sandbox.renew()
    with closing(pdf[number]) as page, closing(page.get_textpage()) as characters:
        glyphs = Glyphs(characters)
        if len(_NO_LETTER.findall(glyphs.text)) > 0.25 * max(glyphs.count, 20):
            return [], "nonsense"
        if glyphs.count > STAMP and glyphs.unmapped > 0.7:  # TeX's old fonts are right all the same
            words = glyphs.text.split()
            if sum(map(bool, map(_WORDLIKE.fullmatch, words))) < 0.4 * len(words):
                return [], "nonsense"
        return glyphs.lines(), "scan" if _is_scan(page, glyphs.count) else None


def _is_scan(page: pypdfium2.PdfPage, glyphs: int) -> bool:
    if glyphs >= STAMP:
        return False
    boxes = (each.get_bounds() for each in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - foot) for left, foot, right, top in boxes)
    return bool(area > (0.5 if glyphs else 0.1) * page.get_width() * page.get_height())


def _text(pages: list[list[Line]]) -> str:
    lines = [line for page in pages for line in page]
    code = [line for line in lines if line.is_code]
    if len(code) > 0.8 * len(lines):  # a typescript, unless it has the signs of a program
        signs = sum(line.text[-1] in ";{}():" for line in code)
        for line in code if signs < 0.2 * len(code) else ():
            line.is_code = False
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += len(line.text) * (0.1 if line.is_code else 1)  # type: ignore[assignment]
        if not line.text.isascii():
            line.text = _LIGATURES.sub(lambda run: unicodedata.normalize("NFKC", run[0]), line.text)
            line.text = _ACCENTED.sub(_accented, line.text)
    body = sizes.most_common(1)[0][0]
    pages = without_furniture(pages, body)
    mender = Mender([line.text for page in pages for line in page])
    lines = [line for at, page in enumerate(pages) for line in arranged(page, body, mender, at)]
    return _NO_LETTER.sub("", Writer(lines, body, mender).text())


def _accented(found: re.Match[str]) -> str:
    """Put an accent that TeX drew by itself on its letter."""
    return unicodedata.normalize("NFC", found[2].replace("ı", "i") + _ACCENTS[found[1]])
