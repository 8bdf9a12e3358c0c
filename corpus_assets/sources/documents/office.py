"""Reads DOCX, PPTX, ODT and RTF with anydoc, and writes its blocks as text.

Only `to_document` is called, which works on bytes and has no way to reach the network.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Literal

import anydoc

from corpus_assets.sources.documents import package, shown
from corpus_assets.sources.documents.document import Document, NoDocument, fenced, locked
from corpus_assets.sources.notation import MARKS, numeral

_NUMERALS = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}
_TYPED_BULLET = re.compile(r"[•◦▪·–\uf0b7]\s+")
_BEYOND_ASCII = re.compile("[^\0-\x7f]+")
_RTF_TITLE = re.compile(rb"\{\\title ((?:[^{}]|\{\\uc0[^{}]*\})*)\}")


def parse(content: bytes, format: Literal["docx", "pptx", "odt", "rtf"]) -> Document:
    content, title = _of_rtf(content) if format == "rtf" else _of_package(content, format)
    try:
        document = anydoc.to_document(content, format)
    except anydoc.ResourceLimitError as error:
        raise NoDocument("too_large", str(error)) from None
    writer = _Writer({note.id: number for number, note in enumerate(document.notes, 1)})
    notes = [f"[^{writer.notes[note.id]}]: {writer.blocks(note.blocks)}" for note in document.notes]
    text = "\n\n".join([writer.blocks(document.blocks), *notes])
    for opening, closing in (MARKS["sup"], MARKS["sub"]):  # one script may be several runs
        begun, found = re.escape(opening), 1
        while found:
            text, found = re.subn(f"({begun}[^{closing}]*){closing}{begun}", r"\1", text)
    return Document(text, title)


def _of_rtf(content: bytes) -> tuple[bytes, str | None]:
    if not content.rstrip(b"\0 \r\n").endswith(b"}") or _depth(content) > 0:
        raise NoDocument("damaged", "it is cut off, or is no RTF")
    content, title = _escaped(content), None
    if found := _RTF_TITLE.search(content):
        blocks = anydoc.to_document(b"{\\rtf1\\ansi %s}" % found[1], "rtf").blocks
        title = _Writer({}).blocks(blocks)
    return shown.rtf(content), title


def _escaped(rtf: bytes) -> bytes:
    """Escape text in UTF-8, which scripts write though the format has only code pages."""
    try:
        text = "" if rtf.isascii() or b"\\bin" in rtf else rtf.decode()
    except UnicodeDecodeError:
        return rtf
    return _BEYOND_ASCII.sub(lambda run: shown.rtf_text(run[0]).decode(), text).encode() or rtf


def _depth(rtf: bytes) -> int:
    bare = re.sub(rb"\\[\\{}]", b"", rtf)
    return 0 if b"\\bin" in rtf else bare.count(b"{") - bare.count(b"}")


def _of_package(content: bytes, format: str) -> tuple[bytes, str | None]:
    with package.opened(content) as archive:
        names = (name for name in archive.namelist() if name.lower().endswith(package.MARKUP))
        parts = {name: archive.read(name) for name in names}
    if b":encryption-data" in parts.get("META-INF/manifest.xml", b""):
        raise locked()
    {"docx": shown.docx, "pptx": shown.pptx, "odt": shown.odt}[format](parts)
    with zipfile.ZipFile(edited := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    metadata = parts.get("docProps/core.xml") or parts.get("meta.xml") or b"<none/>"
    return edited.getvalue(), package.title_in(package.tree(metadata))


class _Writer:
    def __init__(self, notes: dict[str, int]) -> None:
        self.notes = notes

    def blocks(self, blocks: list[anydoc.Block], between: str = "\n\n") -> str:
        return between.join(text for text in map(self._block, blocks) if text.strip())

    def _block(self, block: anydoc.Block) -> str:
        if block.list:
            return "\n".join(self._items(block.list))
        if block.table:
            return self._table(block.table)
        if block.blocks:
            return "\n".join(f"> {line}".rstrip() for line in self.blocks(block.blocks).split("\n"))
        if block.text:
            return f"$${block.text}$$" if block.kind == "math" else fenced(block.text.rstrip())
        inlines = block.content or []
        text = "".join(map(self._inline, inlines))
        styles = [each.style for each in inlines if each.style and (each.text or "").strip()]
        if "\n" in text.strip() and styles and all(style.code for style in styles):
            return fenced(text.strip("\n"))
        if block.level and text.strip():
            return f"{'#' * block.level} {' '.join(text.split())}"
        text = text.strip()
        return f"- {text[bullet.end() :]}" if (bullet := _TYPED_BULLET.match(text)) else text

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link":
                return "".join(map(self._inline, inline.content or []))
            case "note_ref" if inline.note_id in self.notes:
                return f"[^{self.notes[inline.note_id]}]"
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return "[x] " if inline.checked else "[ ] "
        text = inline.text or ""
        return text.join(MARKS["s"]) if inline.style and inline.style.strike else text

    def _items(self, items: anydoc.List) -> Iterator[str]:
        for number, item in enumerate(items.items, items.start):
            own = f"{numeral(number, _NUMERALS.get(items.marker, ''))}."
            marker = "-" if items.marker == "bullet" else item.marker_label or own
            if text := self.blocks(item.blocks, "\n"):
                yield f"{marker} " + text.replace("\n", "\n  ")

    def _table(self, table: anydoc.Table) -> str:
        rows = [[self.blocks(s.cell.blocks) if s.cell else "" for s in row] for row in table.grid]
        if table.kind == "layout" or all(len(row) < 2 for row in rows):
            return "\n\n".join(cell for row in rows for cell in row if cell)
        lines = (" | ".join(" ".join(cell.split()) for cell in row) for row in rows if any(row))
        return "\n".join(map(str.strip, lines))
