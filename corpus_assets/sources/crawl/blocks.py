"""A page as it reads: its paragraphs, list items, table rows and code, each with all its text.

One walk over the tree writes every block, and notes the boxes that lie around it. Nothing here
decides what the main text is.
"""

import re
from dataclasses import dataclass

from lxml.etree import _Element

from corpus_assets.sources.crawl.formulas import formula_in
from corpus_assets.sources.crawl.names import kind_by_style, kind_of

HEADINGS = frozenset(["h1", "h2", "h3", "h4", "h5", "h6"])
_CODE = frozenset(["pre", "xmp", "listing", "plaintext"])
_BOXES = frozenset(
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset "  # noqa: SIM905
    "figcaption figure footer form header hgroup hr legend li main menu nav noscript ol p section "
    "summary table td th tr ul".split()
).union(HEADINGS, _CODE)
_SILENT = frozenset(["head", "title", "script", "img", "noscript", "rp", "rt"])
_PLAIN = frozenset(["span", "b", "strong", "i", "em", "u", "font", "tbody"])
_UNLIKE_BOXES = frozenset(["formula", "drawn", "silent"])
_FORMULAS = frozenset(["math", "m:math", "mml:math", "mjx-container", "script", "img"])
_LAYOUT = ("table", "h1", "h2", "h3", "form", "pre", "blockquote", "article")
# Until a block is finished, noncharacters stand for what the collapsing of spaces must not touch.
_BREAK, _SPACE, _TAB, _OPEN, _CLOSE, _LINE = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5"
_BLANK = " \t\n\r\f"
_MARKS = {
    "sup": ("^" + _OPEN, _CLOSE),
    "sub": ("_" + _OPEN, _CLOSE),
    "q": ("“", "”"),
    **dict.fromkeys(["del", "s", "strike"], ("~~", "~~")),
}
_PROTECTED = str.maketrans("\n \t", _BREAK + _SPACE + _TAB)
_SPACES = re.compile(r"[ \t\n\r\f]{2,}|[\t\n\r\f]")
_LINES = re.compile(rf"[\n{_BREAK}]?{_LINE}(?:{_LINE}|\n\s*{_LINE})*")
_BREAKS = re.compile(rf" ?{_BREAK}(?:[\s{_SPACE}]*{_BREAK})* ?")
_SCRIPT = re.compile(rf"([\^_]){_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}(?=(.?))", re.DOTALL)
_UNMISTAKABLE = re.compile(r"\[.*\]|[\W_]*|TM|SM")
_ORDINAL = re.compile(r"st|nd|rd|th|e|er|re|ème|o|a")
_ICON = re.compile(r"\s*[\ue000-\uf8ff¶]\s*")
_ROMAN = list(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)


@dataclass(slots=True, eq=False)
class Box:
    """An element that starts a new line, with the range of blocks in it."""

    element: _Element
    tag: str
    kind: str  # by its classes, style or attributes
    parent: "Box | None"
    start: int
    stop: int = 0
    number: int | None = None  # of a numbered list's next item


@dataclass(slots=True)
class Block:
    text: str
    linked: int  # how many of its characters are in links or buttons
    box: Box
    marker: str = ""  # an item's indentation, and its bullet or number
    is_code: bool = False


def blocks_of(root: _Element) -> tuple[list[Block], list[Box]]:
    """Return a page's blocks in order, and the boxes that hold any, each after those within it."""
    writer = _Writer(root)
    writer.read(root)
    writer.finish_block()
    writer.box.stop = len(writer.blocks)
    return writer.blocks, [*writer.boxes, writer.box]


class _Writer:
    def __init__(self, root: _Element) -> None:
        self.blocks: list[Block] = []
        self.boxes: list[Box] = []
        self.box = Box(root, "html", "", None, 0)
        self._pieces: list[str] = []
        self._linked, self._marker, self._lists = 0, "", 0
        self._in_link = self._in_spaced = False
        self._within = ""  # "code" or "row", whose inner boxes all make one block

    def read(self, parent: _Element) -> None:
        """Write all that is within an element."""
        pieces = self._pieces
        if (text := parent.text) and (pieces or self._within or text.strip(_BLANK)):
            self._write(text)
        for element in parent:
            tag, kind = str(element.tag), ""
            for name, value in element.items():
                if name == "class":
                    kind = kind or kind_of(value)
                elif name == "style":
                    kind = kind_by_style(str(value)) or kind
                elif name == "hidden" and value != "until-found":
                    kind = "hidden"
            if tag in _BOXES and kind not in _UNLIKE_BOXES and not self._within:
                self._read_box(element, tag, kind)
            elif kind or tag not in _PLAIN:
                self._read_inline(element, tag, kind)
            else:
                self.read(element)
            if (text := element.tail) and (pieces or self._within or text.strip(_BLANK)):
                self._write(text)

    def finish_block(self) -> None:
        is_code = self._within == "code"
        text = _finished("".join(self._pieces), is_code)
        if is_code and "\n" in text and (len(self.box.element) or self.box.element.get("class")):
            fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
            text = f"{fence}\n{text}\n{fence}"
        if text.strip(None if is_code else " |\xa0\u200b\ufeff\u3000\n"):
            self.blocks.append(Block(text, self._linked, self.box, self._marker, is_code))
            self._marker = ""
        self._pieces.clear()
        self._linked = 0

    def _read_box(self, element: _Element, tag: str, kind: str) -> None:
        if not len(element) and not element.text and not self._pieces and tag != "li":
            return
        is_unseen = (kind == "hidden" and tag != "body") or tag in ("noscript", "dialog")
        if is_unseen and not has(element, "p"):
            return
        if self._pieces:
            self.finish_block()
        outer, was_spaced = self.box, self._in_spaced
        self.box = box = Box(element, tag, "hidden" if is_unseen else kind, outer, len(self.blocks))
        self._in_spaced |= kind == "spaced"
        if tag in _CODE or (kind == "code" and not has(element, "p", "pre")):
            self._within = "code"
        elif tag == "tr" and _is_data(element):
            self._within = "row"
        elif tag == "li":
            own = _next_marker(outer, element)
            self._marker = (self._marker or "  " * max(self._lists - 1, 0)) + own
        elif tag == "ol":
            first = len(element.findall("li")) if "reversed" in element.attrib else 1
            box.number = _integer(element.get("start"), first)
        self._lists += (is_list := tag in ("ul", "ol"))
        if (kind == "furniture" or tag == "nav") and _is_menu(element):
            self.blocks.append(Block("", 0, box))  # unread, which spares a third of the walk
        else:
            self.read(element)
        if self._pieces:
            self.finish_block()
        self._lists -= is_list
        self.box, self._within, self._in_spaced = outer, "", was_spaced
        if tag == "li":
            self._marker = ""
        box.stop = len(self.blocks)
        if box.stop > box.start:
            self.boxes.append(box)

    def _read_inline(self, element: _Element, tag: str, kind: str) -> None:
        may_be_formula = tag in _FORMULAS or kind == "formula"
        if may_be_formula and (formula := formula_in(element) or _emoji(element)):
            return self._write(formula)
        if (
            tag in _SILENT
            or kind in ("silent", "hidden")
            or (kind == "drawn" and _has_tex(element))
        ):
            return None
        if tag == "code" and not self._within and _is_listing(element):
            return self._read_box(element, "pre", kind)
        if tag == "button" and self._within == "code":
            return None
        was = self._in_link, self._in_spaced
        self._in_link |= tag == "button" or (tag == "a" and element.get("href") is not None)
        self._in_spaced |= kind == "spaced" and not self._within
        before, after = _MARKS.get(tag) or _MARKS.get(kind) or ("", "")
        if tag == "br":
            before = " " if self._within == "row" else _BREAK
        elif tag == "ruby":
            reading = "".join(str(text) for rt in element.iter("rt") for text in rt.itertext())
            after = f"({reading.strip()})" if reading.strip() else ""
        elif tag in _BOXES and self._within == "code":
            before = after = _LINE
        elif tag in ("td", "th"):
            before = " | " * (element.getprevious() is not None)
            after = " |" * (min(_integer(element.get("colspan"), 1), 20) - 1)
        elif tag in _BOXES:
            before = after = " "
        if before:
            self._pieces.append(before)
        self.read(element)
        if after:
            self._pieces.append(after)
        self._in_link, self._in_spaced = was
        return None

    def _write(self, text: str) -> None:
        if len(text) < 4 and _ICON.fullmatch(text) and (self._in_link or "¶" not in text):
            return
        if self._in_link:
            self._linked += len(" ".join(text.split()))
        is_spaced = self._in_spaced and not self._within
        self._pieces.append(text.translate(_PROTECTED) if is_spaced else text)


def has(element: _Element, *tags: str) -> bool:
    return next(element.iter(*tags), None) is not None


def _is_menu(element: _Element) -> bool:
    """Tell whether a box that is named as furniture is plainly that, and wraps no main text."""
    if has(element, "p", "pre", "h1", "td") or not has(element, "a"):
        return False
    return all(len(text) < 40 or len(text.strip()) < 40 for text in element.itertext())


def _has_tex(drawing: _Element) -> bool:
    """Tell whether the source of a formula follows MathJax's drawing of it."""
    after = drawing.getnext()
    return after is not None and (after.tag == "script" or "MathJax" in after.get("class", ""))


def _emoji(element: _Element) -> str | None:
    alt = element.get("alt", "")
    return alt if alt and not alt.isascii() and not any(map(str.isalnum, alt)) else None


def _is_listing(element: _Element) -> bool:
    """Tell whether a `code` is a listing, whose lines a style sheet keeps."""
    parent = element.getparent()
    if parent is None or len(parent) > 1 or f"{parent.text or ''}{element.tail or ''}".strip():
        return False
    return "\n" in "".join(map(str, element.itertext())).strip()


def _is_data(row: _Element) -> bool:
    """Tell a table's row from one that lays the page out."""
    if len(row) < 2 or has(row, *_LAYOUT):
        return False
    return all(sum(1 for _ in cell.iter("p", "br", "li", "div")) <= 4 for cell in row)


def _integer(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"\s*-?[0-9]{1,9}\s*", text) else default


def _next_marker(holder: Box, item: _Element) -> str:
    if holder.number is None and holder.tag == "div" and holder.parent:
        holder = holder.parent
    if holder.number is None:
        return "- "
    number, style = _integer(item.get("value"), holder.number), holder.element.get("type", "")
    holder.number = number + (-1 if "reversed" in holder.element.attrib else 1)
    named = f"{holder.element.get('style')} {holder.element.get('class')}"
    if found := re.search(r"(lower|upper)-?(alpha|latin|roman)", named):
        style = "i" if found[2] == "roman" else "a"
        style = style.upper() if found[1] == "upper" else style
    label = ""
    if style in ("a", "A") and number > 0:
        while number:
            number, letter = divmod(number - 1, 26)
            label = chr(ord("a") + letter) + label
    elif style in ("i", "I") and 0 < number < 4000:
        for value, letters in _ROMAN:
            label, number = label + letters * (number // value), number % value
    return f"{label.upper() if style.isupper() else label}. " if label else f"{number}. "


def _finished(text: str, is_code: bool) -> str:
    if is_code:
        text = _LINES.sub("\n", text).replace("\xa0", " ")
    else:
        text = text.strip(_BLANK)
        text = _SPACES.sub(" ", text) if "  " in text or not text.isprintable() else text
        text = _BREAKS.sub("\n", text) if _BREAK in text else text
    if not text.isprintable():
        found = 1
        while found and _OPEN in text:
            text, found = _SCRIPT.subn(_script, text)
        for mark, meant in zip(
            (_OPEN, _CLOSE, _BREAK, _SPACE, _TAB), ("", "", *"\n \t"), strict=True
        ):
            text = text.replace(mark, meant)
    return text.lstrip("\n").rstrip()


def _script(found: re.Match[str]) -> str:
    """Write raised or lowered text so that it cannot be read as part of its neighbours."""
    sign, whole, after = found.groups()
    text, before = whole.strip(), found.string[max(found.start() - 1, 0) : found.start()]
    is_ordinal = sign == "^" and before.isdigit() and len(text) > 1 and _ORDINAL.fullmatch(text)
    if is_ordinal or (_UNMISTAKABLE.fullmatch(text) and text not in ("+", "-", "−")):
        return whole
    if re.fullmatch(r"[-+−]?\d+", text):
        is_plain = not after.isdigit()
    else:
        is_plain = (len(text) == 1 and not after.isalnum()) or re.fullmatch(
            r"\([^()]*\)", text
        ) is not None
    return sign + (text if is_plain else f"({text})") + " " * whole[-1].isspace()
