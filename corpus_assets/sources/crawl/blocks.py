"""A page as it reads: its paragraphs, list items, table rows and code, each with all its text.

One walk over the tree writes every block, and notes the boxes that lie around it. Nothing here
decides what the main text is.
"""

import re
from dataclasses import dataclass

from corpus_assets.sources.crawl.formulas import MATH, formula_in
from corpus_assets.sources.crawl.names import kind_of
from corpus_assets.sources.crawl.tags import Tags, unescaped
from corpus_assets.sources.notation import MARKS, numeral, with_scripts

HEADINGS = frozenset(["h1", "h2", "h3", "h4", "h5", "h6"])
_CODE = frozenset(["pre", "listing"])
_BOXES = frozenset(
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset "  # noqa: SIM905
    "figcaption figure footer form header hgroup hr legend li main menu nav noscript ol p section "
    "summary table td th tr ul".split()
).union(HEADINGS, _CODE)
_SPECIAL = _CODE | {"tr", "li", "ul", "ol"}
_SILENT = frozenset(["title", "img", "canvas", "noscript", "rp", "rt"])
_PLAIN = frozenset(["span", "b", "strong", "i", "em", "u", "font", "tbody"])
_UNLIKE_BOXES = frozenset(["formula", "drawn", "silent"])
_FORMULAS = frozenset([*MATH, "mjx-container", "img"])
_LAYOUT = frozenset(["table", "h1", "h2", "h3", "form", "pre", "blockquote", "article"])
_NO_MENU = frozenset(["h1", "td", "pre", "main"])
_PARAGRAPHS = frozenset(["p", "pre", "h1"])
# Until a block is finished, noncharacters stand for what the collapsing of spaces must not touch.
_BREAK, _SPACE, _TAB, _LINE = "\ufdd0\ufdd1\ufdd2\ufdd5"  # `notation` has the two between
_BLANK = " \t\n\r\f"
_PROTECTED = str.maketrans("\n \t", _BREAK + _SPACE + _TAB)
_SPACES = re.compile(r"[ \t\n\r\f]{2,}|[\t\n\r\f]")
_WIDE = "[\u3001-\u30ff\u3400-\u9fff\uff01-\uff60]"  # between which a line's end is no space
_WRAPPED = re.compile(rf"(?<={_WIDE})[ \t]*\n[ \t\n]*(?={_WIDE})")
_EMPTY = re.compile(r"[\s|\u200b-\u200f\u2060\ufeff]*")
_LINES = re.compile(rf"[\n{_BREAK}]?{_LINE}(?:{_LINE}|\n\s*{_LINE})*")
_BREAKS = re.compile(rf" ?{_BREAK}(?:[\s{_SPACE}]*{_BREAK})* ?")
_ICON = re.compile(r"\s*[\ue000-\uf8ff¶]\s*")


@dataclass(slots=True, eq=False)
class Box:
    """An element that starts a new line, with the range of blocks in it."""

    element: int
    tag: str
    kind: str  # by its classes, style or attributes, or "card" if it lies within a link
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


def blocks_of(tags: Tags) -> tuple[list[Block], list[Box]]:
    """Return a page's blocks in order, and the boxes that hold any, each after those within it."""
    writer = _Writer(tags)
    writer.read(0)
    writer.finish_block()
    writer.box.stop = len(writer.blocks)
    return writer.blocks, [*writer.boxes, writer.box]


class _Writer:
    def __init__(self, tags: Tags) -> None:
        self.blocks: list[Block] = []
        self.boxes: list[Box] = []
        self.box = Box(0, "body", "", None, 0)
        self._tags = tags
        self._pieces: list[str] = []
        self._linked, self._marker, self._lists = 0, "", 0
        self._rows = self._column = 0
        self._spans: dict[tuple[int, int], int] = {}  # by table and column, the row that ends one
        self._in_link = self._in_spaced = False
        self._within = ""  # "code" or "row", whose inner boxes all make one block

    def read(self, element: int) -> None:
        """Write all that is within an element."""
        tags, pieces, within = self._tags, self._pieces, self._within
        at, end = element, tags.ends[element]
        while at < end:
            if (text := tags.texts[at]) and (pieces or within or text.strip(_BLANK)):
                self._write(unescaped(text))
            if (tag := tags.names[at := at + 1])[0] == "/":
                continue
            kind = kind_of(whole) if (whole := tags.attributes[at]) != tag else ""
            if tag in _BOXES and not within and kind not in _UNLIKE_BOXES:
                self._read_box(at, tag, kind)
            elif kind or tag not in _PLAIN:
                self._read_inline(at, tag, kind)
            else:
                continue
            at = tags.ends[at]

    def finish_block(self) -> None:
        is_code, element = self._within == "code", self.box.element
        text = _finished("".join(self._pieces), is_code)
        # A bare `pre` is as often a letter or a poem.
        if (
            is_code
            and "\n" in text
            and (self._tags.ends[element] > element + 1 or self._tags.get(element, "class"))
        ):
            fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
            text = f"{fence}\n{text}\n{fence}"
        if not _EMPTY.fullmatch(text):
            self.blocks.append(Block(text, self._linked, self.box, self._marker, is_code))
            self._marker = ""
        self._pieces.clear()
        self._linked = 0

    def _read_box(self, element: int, tag: str, kind: str) -> None:
        tags = self._tags
        if kind == "hidden" or tag in ("noscript", "dialog"):
            if not tags.has(element, _PARAGRAPHS):
                return
            kind = "hidden"
        if self._pieces:
            self.finish_block()
        outer, start, kind = self.box, len(self.blocks), kind or "card" * self._in_link
        self.box = box = Box(element, tag, kind, outer, start)
        if (kind == "furniture" or tag in ("nav", "footer")) and _is_menu(tags, element):
            self.blocks.append(Block("", 0, box))  # unread, which spares half of the walk
        elif tag in _SPECIAL or kind:
            self._read_special(box, outer)
        else:
            self.read(element)
            if self._pieces:
                self.finish_block()
        self.box, box.stop = outer, len(self.blocks)
        if box.stop > start:
            self.boxes.append(box)

    def _read_special(self, box: Box, outer: Box) -> None:
        """Write a box that changes how its text is written: code, a row, a list or an item."""
        tags, element, tag = self._tags, box.element, box.tag
        was = self._lists, self._in_spaced
        self._in_spaced |= box.kind == "spaced"
        if tag in _CODE or (box.kind == "code" and not tags.has(element, _PARAGRAPHS)):
            self._within = "code"
        elif tag == "tr":
            self._within = "row" if _is_data(tags, element) else ""
            self._rows, self._column = self._rows + 1, 0
        elif tag == "li":
            own = _next_marker(tags, outer, element)
            self._marker = (self._marker or "  " * max(self._lists - 1, 0)) + own
        elif tag == "ol":
            is_reversed = tags.get(element, "reversed") is not None
            first = len(list(tags.children(element))) if is_reversed else 1
            box.number = _integer(tags.get(element, "start"), first)
        self._lists += tag in ("ul", "ol")
        self.read(element)
        if self._pieces:
            self.finish_block()
        self._within, (self._lists, self._in_spaced) = "", was
        if tag == "li":
            self._marker = ""

    def _read_inline(self, element: int, tag: str, kind: str) -> None:
        tags = self._tags
        may_be_formula = tag in _FORMULAS or kind == "formula"
        if may_be_formula and (formula := formula_in(tags, element) or _emoji(tags, element)):
            return self._write(formula)
        if tag == "img" and self._within == "row" and _is_alone(tags, element):
            return self._write(tags.get(element, "alt") or "")  # such as the "Yes" of a tick
        if kind == "silent" and tags.text(element) in ("+", "/"):  # within a drawn fraction
            kind = ""
        if tag in _SILENT or kind in ("silent", "hidden"):
            return None
        if (kind == "drawn" and _has_tex(tags, element)) or (tag, self._within) == (
            "button",
            "code",
        ):
            return None
        if tag == "code" and not self._within and _is_listing(tags, element):
            return self._read_box(element, "pre", kind)
        was = self._in_link, self._in_spaced
        self._in_link |= tag == "button" or (tag == "a" and ' href="' in tags.attributes[element])
        self._in_spaced |= kind == "spaced"
        before, after = ("", "") if tag == "a" else self._marks(element, tag, kind)
        if before:
            self._pieces.append(before)
        self.read(element)
        if after:
            self._pieces.append(after)
        self._in_link, self._in_spaced = was
        return None

    def _marks(self, element: int, tag: str, kind: str) -> tuple[str, str]:
        """Return what is written before and after an element that lies within a block."""
        tags = self._tags
        if tag == "br":
            return " " if self._within == "row" else _BREAK, ""
        if tag == "ruby":
            reading = "".join(map(tags.text, tags.find(element, "rt"))).strip()
            return "", reading and f"({reading})"
        if kind == "line" and self._within == "code":  # which a style sheet may end
            end = tags.ends[element]
            is_ended = (
                tags.texts[end] or tags.names[end + 1] == "br" or "br" in tags.names[element:end]
            )
            return "", "" if is_ended or "\n" in tags.text(element) else _BREAK
        if kind == "block" and not self._within:
            return _BREAK, _BREAK
        if tag not in _BOXES and kind != "block":
            return MARKS.get(tag) or MARKS.get(kind) or ("", "")
        if self._within == "code":
            return _LINE, _LINE
        if tag not in ("td", "th"):
            return " ", " "
        row, first = tags.parents[element], self._column
        while self._spans.get((tags.parents[row], self._column), 0) > self._rows:
            self._column += 1  # a cell from a row above reaches down to here
        across, down = (_integer(tags.get(element, name), 1) for name in ("colspan", "rowspan"))
        bars, across = self._column - first + (first > 0), min(max(across, 1), 20)
        for column in range(self._column, min(self._column + across, 20)) if down > 1 else ():
            self._spans[tags.parents[row], column] = self._rows + down
        self._column += across
        return " | " * bars, " |" * (across - 1)

    def _write(self, text: str) -> None:
        if len(text) < 4 and _ICON.fullmatch(text) and (self._in_link or "¶" not in text):
            return
        if self._in_link:
            self._linked += len(" ".join(text.split()))
        is_spaced = self._in_spaced and not self._within
        self._pieces.append(text.translate(_PROTECTED) if is_spaced else text)


def _is_menu(tags: Tags, element: int) -> bool:
    """Tell whether a box that is named as furniture is plainly that, and wraps no main text."""
    inner = slice(element, tags.ends[element])
    names = tags.names[inner]
    if names.count("a") <= names.count("p") + names.count("br") or not _NO_MENU.isdisjoint(names):
        return False
    return len(max(map(str.strip, tags.texts[inner]), key=len).encode()) < 80


def _has_tex(tags: Tags, drawing: int) -> bool:
    """Tell whether the source of a formula follows MathJax's drawing of it."""
    after = min(tags.ends[drawing] + 1, len(tags.names) - 1)
    return tags.names[after] == "math" or "MathJax" in tags.attributes[after]


def _emoji(tags: Tags, element: int) -> str | None:
    alt = tags.get(element, "alt")
    return alt if alt and not alt.isascii() and not any(map(str.isalnum, alt)) else None


def _is_listing(tags: Tags, element: int) -> bool:
    """Tell whether a `code` is a listing, whose lines a style sheet keeps."""
    return _is_alone(tags, element) and "\n" in tags.text(element).strip()


def _is_alone(tags: Tags, element: int) -> bool:
    parent, end = tags.parents[element], tags.ends[element]
    if (parent, tags.ends[parent]) != (element - 1, end + 1):
        return False
    return not (tags.texts[parent] + tags.texts[end]).strip()


def _is_data(tags: Tags, row: int) -> bool:
    """Tell a table's row from one that lays the page out."""
    if len(cells := list(tags.children(row))) < 2 or tags.has(row, _LAYOUT):
        return False
    inner = (tags.names[cell : tags.ends[cell]] for cell in cells)
    return all(sum(map(names.count, ("p", "br", "li", "div"))) <= 4 for names in inner)


def _integer(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"\s*-?[0-9]{1,9}\s*", text) else default


def _next_marker(tags: Tags, holder: Box, item: int) -> str:
    if holder.number is None and holder.tag == "div" and holder.parent:
        holder = holder.parent
    if holder.number is None:
        return "- "
    number, style = (
        _integer(tags.get(item, "value"), holder.number),
        tags.get(holder.element, "type") or "",
    )
    holder.number = number + (1 if tags.get(holder.element, "reversed") is None else -1)
    if found := re.search(r"(lower|upper)-?(alpha|latin|roman)", tags.attributes[holder.element]):
        style = "i" if found[2] == "roman" else "a"
        style = style.upper() if found[1] == "upper" else style
    return f"{numeral(number, style)}. "


def _finished(text: str, is_code: bool) -> str:
    if is_code:
        text = _LINES.sub("\n", text).replace("\xa0", " ")
    else:
        text = text.strip(_BLANK)
        text = _WRAPPED.sub("", text) if "\n" in text and not text.isascii() else text
        text = _SPACES.sub(" ", text) if "  " in text or not text.isprintable() else text
        text = _BREAKS.sub("\n", text) if _BREAK in text else text
    if not text.isprintable():
        text = with_scripts(text)
        for mark, meant in zip((_BREAK, _SPACE, _TAB), "\n \t", strict=True):
            text = text.replace(mark, meant)
    return text.lstrip("\n").rstrip()
