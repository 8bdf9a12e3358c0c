"""Edits an office file down to what it shows, before anydoc reads it.

anydoc keeps hidden text, hidden slides and some formats' comments and tracked deletions, and writes
raised and lowered text as if it stood on the line. So those are removed here, and these are marked.
"""

import posixpath
import re
import struct
from collections.abc import Callable, Iterator

from lxml import etree

from corpus_assets.sources.documents.package import Element, attribute, tree
from corpus_assets.sources.notation import MARKS

Parts = dict[str, bytes]
HIDDEN = "hidden"

_OFF = ("0", "false", "off")
_WORD_PARTS = re.compile(r"word/(document\d*|footnotes|endnotes)\.xml")
_RTF_EDITS = re.compile(rb"\\(?:deleted|v|super|sub)(?![a-z])")
_RTF_TOKEN = re.compile(rb"\\([a-zA-Z]+)(-?\d+)? ?|\\'..|\\.|[{}]|[^\\{}]+", re.DOTALL)
_RTF_LETTERS = re.compile(rb"u|tab|line|bullet|e[mn](dash|space)|[lr](dbl)?quote")


def _edit(parts: Parts, name: str, needs: bytes, change: Callable[[Element], None]) -> None:
    if re.search(needs, parts[name]):
        change(root := tree(parts[name]))
        parts[name] = etree.tostring(root, encoding="utf-8")


def _remove(element: Element) -> None:
    """Remove an element, but not the text that follows it."""
    element.tag = "removed"


def _sweep(root: Element) -> None:
    etree.strip_elements(root, "removed", with_tail=False)


def _show(element: Element, look: str | None, texts: Iterator[Element]) -> None:
    if look == HIDDEN:
        _remove(element)
    elif look:
        for each in texts:
            each.text = (each.text or "").join(MARKS[look])


def docx(parts: Parts) -> None:
    def look(properties: Element | None) -> str | None:
        if properties is None:
            return None
        if (hidden := properties.find("{*}vanish")) is not None:
            return None if attribute(hidden, "val") in _OFF else HIDDEN
        if (raised := properties.find("{*}vertAlign")) is not None:
            return {"superscript": "sup", "subscript": "sub"}.get(attribute(raised, "val") or "")
        style = properties.find("{*}rStyle")
        return None if style is None else styles.get(attribute(style, "val"))

    def change(root: Element) -> None:
        for run in list(root.iter("{*}r")):
            _show(run, look(run.find("{*}rPr")), run.iter("{*}t"))
        gone = [row for row in root.iter("{*}tr") if row.find("{*}trPr/{*}del") is not None]
        for element in (*gone, *root.iter("{*}moveFrom")):
            _remove(element)
        _sweep(root)

    styles: dict[str | None, str | None] = {}
    for style in tree(parts.get("word/styles.xml", b"<none/>")).iter("{*}style"):
        styles[attribute(style, "styleId")] = look(style.find("{*}rPr"))
    for name in filter(_WORD_PARTS.fullmatch, parts):
        _edit(parts, name, rb":(vanish|vertAlign|rStyle|moveFrom|del)\b", change)


def pptx(parts: Parts) -> None:
    def change_slide(root: Element) -> None:
        for run in root.iterfind(".//{*}r/{*}rPr[@baseline]/.."):
            offset = float((run[0].get("baseline") or "0").rstrip("%"))
            _show(run, "sup" if offset > 0 else "sub" if offset else None, run.iter("{*}t"))
        for shape in root.findall(".//{*}cNvPr[@hidden='1']/../.."):
            _remove(shape)
        _sweep(root)

    def change_list(root: Element) -> None:
        for slide in list(root.iter("{*}sldId")):
            if not hidden.isdisjoint(value for key, value in slide.items() if key != "id"):
                _remove(slide)
        _sweep(root)

    hidden = set()
    for link in tree(parts["ppt/_rels/presentation.xml.rels"]):
        if (link.get("Type") or "").endswith("/slide"):
            name = posixpath.normpath(posixpath.join("/ppt", link.get("Target") or ""))[1:]
            if tree(parts[name]).get("show") in _OFF:
                hidden.add(link.get("Id"))
            _edit(parts, name, rb' (baseline="[^0]|hidden=")', change_slide)
    _edit(parts, "ppt/presentation.xml", b"", change_list)


def odt(parts: Parts) -> None:
    def learn(root: Element) -> None:
        for properties in root.iterfind(".//{*}style/{*}text-properties"):
            style = properties.getparent()
            assert style is not None
            offset = (attribute(properties, "text-position") or "0").split()[0]
            look = "sub" if offset.startswith(("sub", "-")) else "sup" if offset[0] != "0" else None
            is_hidden = attribute(properties, "display") == "none"
            looks[attribute(style, "name")] = HIDDEN if is_hidden else look

    def change(root: Element) -> None:
        learn(root)
        for element in list(root.iter("{*}span", "{*}p", "{*}h", "{*}section")):
            is_hidden = attribute(element, "display") == "none"
            look = HIDDEN if is_hidden else looks.get(attribute(element, "style-name"))
            _show(element, look, iter([element] if not len(element) else []))
        for element in list(root.iter("{*}annotation", "{*}tracked-changes", "{*}hidden-text")):
            _remove(element)
        _sweep(root)

    looks: dict[str | None, str | None] = {}
    learn(tree(parts.get("styles.xml", b"<none/>")))
    _edit(parts, "content.xml", b"", change)


def rtf(content: bytes) -> bytes:
    if not _RTF_EDITS.search(content):
        return content
    kept: list[bytes] = []
    groups: list[dict[bytes, bytes | bool]] = [{}]
    opened = b""
    for token in _RTF_TOKEN.finditer(content):
        whole, word, state = token[0], token[1], groups[-1]
        is_text = (
            _RTF_LETTERS.fullmatch(word) if word else whole.strip(b"{}\r\n") not in (b"", b"\\*")
        )
        if is_text and (state.get(b"deleted") or state.get(b"v")):
            continue
        script = state.get(b"script") if is_text else None
        if opened and script != opened:
            kept.append(rtf_text(MARKS[opened[:3].decode()][1]))
            opened = b""
        if isinstance(script, bytes) and not opened:
            kept.append(rtf_text(MARKS[(opened := script)[:3].decode()][0]))
        kept.append(whole)
        if whole == b"{":
            groups.append(dict(state))
        elif whole == b"}" and len(groups) > 1:
            groups.pop()
        elif word == b"plain":
            state.clear()
        elif word in (b"deleted", b"v"):
            state[word] = token[2] != b"0"
        elif word in (b"super", b"sub", b"nosupersub"):
            state[b"script"] = word != b"nosupersub" and token[2] != b"0" and word
    return b"".join(kept)


def rtf_text(text: str) -> bytes:
    units = struct.iter_unpack("<h", text.encode("utf-16-le"))
    return b"{\\uc0%s}" % b"".join(b"\\u%d " % unit for (unit,) in units)
