"""A page's lines, each with its place and its type, from PDFium's glyphs.

PDFium gives one glyph's box for each call, so only the ends of words and what lies around digits
are asked for, straight into an array. Python runs once for each line. A line ends at a wide gap
too, as between the cells of a table.
"""

import ctypes
import math
import re
from collections import Counter, deque
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pypdfium2
import pypdfium2.raw as pdfium

from corpus_assets.sources.documents.pdf import bidi
from corpus_assets.sources.notation import MARKS

WIDE_GAP = 0.85  # of a line's height
_HYPHENS = (2, 0xFFFE)  # PDFium's codes for one that ends a line
_BREAK = re.compile("\r\n(?=[\\^_][\ufdd0-\ufdef])|(?<=[\ufdd0-\ufdef])\r\n")  # around a script
_FIXED = re.compile(rb"(?i)mono(?!t)|cour|consol|typewriter|menlo|monaco|code|monl|tt(?:\d|$)")
_BOLD = re.compile(rb"(?i)bold|black|heavy|medi|demi|bx")


def _plain(function: object, *arguments: type) -> "ctypes._FuncPointer":
    """Declare one of PDFium's functions to take addresses, which halves the cost of a call."""
    address = ctypes.cast(function, ctypes.c_void_p).value  # type: ignore[arg-type]
    return ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, *arguments)(address or 0)


_code_of = _plain(pdfium.FPDFText_GetUnicode)
_is_unmapped = _plain(pdfium.FPDFText_HasUnicodeMapError)
_write_box = _plain(pdfium.FPDFText_GetLooseCharBox, ctypes.c_void_p)


@dataclass(slots=True, eq=False)
class Line:
    """In points. `left` is where reading begins, so it is mirrored on a right-to-left page."""

    text: str
    left: float
    right: float
    base: float  # which grows down the page
    size: float
    first_word: float = 0  # its width
    is_bold: bool = False
    is_code: bool = False
    is_slanted: bool = False  # as a watermark is
    is_artifact: bool = False  # which the file itself says is no content
    is_row: bool = False  # of a table
    is_note: bool = False
    margin: float = 0  # how far the lines around it reach
    flow: int = 0  # lines that follow each other down a column share one

    def overlaps(self, other: "Line") -> bool:
        return self.left < other.right and other.left < self.right


class _Type(NamedTuple):
    size: float
    base: float
    is_slanted: bool


@cache
def _style(font: bytes) -> tuple[bool, bool]:
    name = font.rpartition(b"+")[2]
    return bool(_BOLD.search(name)), bool(_FIXED.search(name) and not name.endswith(b"-TT"))


class Glyphs:
    """The characters of a page, turned so that most of them stand upright."""

    def __init__(self, page: pypdfium2.PdfTextPage) -> None:
        self._page, count = page.raw, max(page.count_chars(), 0)
        self._address = ctypes.cast(page.raw, ctypes.c_void_p).value
        self._numbers = ctypes.c_double(), ctypes.c_double(), pdfium.FS_MATRIX()
        self._name = ctypes.create_string_buffer(256)
        units = (ctypes.c_ushort * (2 * count + 1))()
        if pdfium.FPDFText_GetText(page.raw, 0, count, units) == count + 1:
            codes = np.frombuffer(memoryview(units), np.uint16, count).astype(np.int64)
        else:  # it left some out, so its places are not those of the glyphs
            codes = np.fromiter(map(_code_of, repeat(self._address), range(count)), np.int64, count)
            codes[(codes < 0) | (codes > 0x10FFFF)] = 0xFFFD
        is_hyphen = (codes == _HYPHENS[0]) | (codes == _HYPHENS[1])
        codes[is_hyphen] = ord("-")
        self.text = codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        self._has_leftward = bool(bidi.LEFTWARD.search(self.text))
        is_break = (codes == 10) | (codes == 13)
        is_blank = is_break | (codes == 32) | (codes == 0xA0) | (codes == 9) | (codes == 0x3000)
        is_odd = is_blank | is_hyphen | ((codes >= 48) & (codes <= 57)) | (codes > 0x2000)
        is_odd = np.concatenate([[True], is_odd | self._has_leftward, [True]])
        self._at = np.flatnonzero((is_odd[:-2] | is_odd[1:-1] | is_odd[2:]) & ~is_blank)
        self._is_broken = (np.diff(np.cumsum(is_break)[self._at]) > 0) | is_hyphen[self._at[:-1]]
        self._is_spaced = (np.diff(np.cumsum(is_blank)[self._at]) > 0) | self._is_broken
        self.count = count - int(is_blank.sum())
        self._sample = self._at[:: len(self._at) // 16 + 1].tolist()

    @property
    def unmapped(self) -> float:
        """Estimate the share of glyphs for which the font names no character."""
        found = sum(map(_is_unmapped, repeat(self._address), self._sample))
        return float(found / max(len(self._sample), 1))

    def lines(self) -> list[Line]:
        if not self.count:
            return []
        self._place()
        left, right, top, bottom = self._left, self._right, self._top, self._bottom
        height = bottom - top
        tall, short = np.maximum(height[1:], height[:-1]), np.minimum(height[1:], height[:-1])
        shared = np.minimum(bottom[1:], bottom[:-1]) - np.maximum(top[1:], top[:-1])
        gap = np.maximum(left[1:] - right[:-1], left[:-1] - right[1:])
        gap[~self._is_spaced] = 0
        is_level, is_leftward = shared > 0.4 * short, bidi.is_leftward(self.text)
        ends = ~is_level & (self._is_broken | (shared < -0.5 * tall))
        if not self._has_leftward:  # where neighbours in the text may lie far apart
            ends |= is_level & (gap > WIDE_GAP * tall)
        stops = np.append(np.flatnonzero(ends) + 1, len(left))
        starts = np.append(0, stops[:-1])
        word_ends = np.append(np.flatnonzero(self._is_spaced | ends), len(left) - 1)
        firsts = right[word_ends[np.searchsorted(word_ends, starts)]] - left[starts]
        marks = self._scripts(~ends & (gap < 0.1 * tall) & (height[1:] < 0.9 * height[:-1]))
        spans = np.minimum.reduceat(left, starts), np.maximum.reduceat(right, starts)
        columns = starts, stops, self._at[starts], self._at[stops - 1] + 1, *spans, firsts
        lines, begins = [], {}
        for start, stop, begin, end, *place in zip(*(c.tolist() for c in columns), strict=True):
            line = self._line(begin, end, marks, *place)
            if self._has_leftward and not line.is_slanted and bidi.LEFTWARD.search(line.text):
                lines += self._in_logical_order(line, start, stop, is_leftward)
            else:
                lines.append(line)
                begins[line] = begin
        for line in lines if is_leftward else ():
            line.left, line.right = -line.right, -line.left
        bases = [line.base for line in lines]
        outermost = min(bases, default=0), max(bases, default=0)
        for line, begin in begins.items():
            line.is_artifact = line.base in outermost and self._is_artifact(begin)
        return lines

    def _place(self) -> None:
        boxes = np.zeros((len(self._at), 4), np.float32)
        places = range(boxes.ctypes.data, boxes.ctypes.data + boxes.nbytes, 16)
        deque(map(_write_box, repeat(self._address), self._at.tolist(), places), 0)
        angles = (pdfium.FPDFText_GetCharAngle(self._page, at) for at in self._sample)
        self._turns = Counter(round(a / math.pi * 2) % 4 for a in angles).most_common(1)[0][0]
        x, y = self._turned(boxes[:, ::2], boxes[:, 1::2])
        self._left, self._right = np.minimum(*x.T), np.maximum(*x.T)
        self._top, self._bottom = np.minimum(*y.T), np.maximum(*y.T)

    def _turned(self, x: bidi.Place, y: bidi.Place) -> tuple[bidi.Place, bidi.Place]:
        return ((x, -y), (-y, -x), (-x, y), (y, x))[self._turns]

    def _type(self, at: int) -> _Type:
        x, y, matrix = self._numbers
        pdfium.FPDFText_GetCharOrigin(self._page, at, x, y)
        pdfium.FPDFText_GetMatrix(self._page, at, matrix)
        size = pdfium.FPDFText_GetFontSize(self._page, at) * math.hypot(matrix.c, matrix.d)
        along, across = self._turned(matrix.a, matrix.b)
        base = self._turned(x.value, y.value)[1]
        return _Type(round(abs(size), 1) or 1, base, abs(across) > 0.2 * abs(along))

    def _font(self, at: int) -> tuple[bool, bool]:
        self._name.value = b""
        pdfium.FPDFText_GetFontInfo(self._page, at, self._name, 256, None)
        return _style(self._name.value)

    def _scripts(self, shrinks: npt.NDArray[np.bool_]) -> dict[int, str]:
        """Return the marks around raised and lowered text, by their places in `text`."""
        marks: dict[int, str] = {}
        stop = 0
        for last in np.flatnonzero(shrinks).tolist():
            before, start = self._at[last : last + 2].tolist()
            usual, small = self._type(before), self._type(start)
            is_shifted = abs(small.base - usual.base) > 0.05 * usual.size
            if start >= stop and small.size < 0.85 * usual.size and is_shifted:
                stop = start + 1
                while self._is_of(start - 1, small):
                    start -= 1
                while self._is_of(stop, small):
                    stop += 1
                sides = MARKS["sup" if small.base < usual.base else "sub"]
                for at, mark in zip((start, stop), sides, strict=True):
                    marks[at] = marks.get(at, "") + mark
        return marks

    def _is_of(self, at: int, script: _Type) -> bool:
        return bool(self.text[at : at + 1].strip()) and self._type(at) == script

    def _line(
        self, begin: int, end: int, marks: dict[int, str], left: float, right: float, first: float
    ) -> Line:
        text, middle = self.text[begin:end], self._visible((begin + end) // 2)
        for at in sorted((at for at in marks if begin < at <= end), reverse=True):
            text = text[: at - begin] + marks[at] + text[at - begin :]
        text = " ".join((_BREAK.sub("", text) if "\n" in text else text).split())
        size, base, is_slanted = self._type(middle)
        if len(text) < 20 or marks:  # its middle may be a script
            size, base, is_slanted = max(_Type(size, base, is_slanted), self._type(begin))
        is_bold, is_code = self._font(begin)
        if is_bold or is_code:
            others = [
                self._font(at) for at in (middle, self._visible((middle + end) // 2), end - 1)
            ]
            is_bold = is_bold and all(bold or code for bold, code in others)
            is_code = is_code and all(code for _, code in others)
        return Line(text, left, right, base, size, first, is_bold, is_code, is_slanted)

    def _visible(self, at: int) -> int:
        while self.text[at].isspace() and at:
            at -= 1
        return at

    def _in_logical_order(self, line: Line, start: int, stop: int, is_leftward: bool) -> list[Line]:
        letters = [self._letter(at, line.size) for at in self._at[start:stop].tolist()]
        edges = self._left[start:stop].tolist(), self._right[start:stop].tolist()
        return [
            Line(text, left, right, line.base, line.size, 3 * line.size, line.is_bold)
            for text, left, right in bidi.stretches(letters, *edges, line.size, is_leftward)
        ]

    def _letter(self, at: int, size: float) -> str:
        """Return a glyph's character: none for a stroke that only stretches an Arabic word."""
        letter, is_unmapped = self.text[at], _is_unmapped(self._address, at)
        if is_unmapped or (letter.isascii() and letter.isalnum()):
            left, right, foot, top = (ctypes.c_double() for _ in range(4))
            pdfium.FPDFText_GetCharBox(self._page, at, left, right, foot, top)
            height = top.value - foot.value
            if height < size / 100:
                return " "
            return letter if height > size / 5 and not is_unmapped else ""
        return letter.replace("\u0640", "")

    def _is_artifact(self, at: int) -> bool:
        drawn = pdfium.FPDFText_GetTextObject(self._page, at)
        name, length = (ctypes.c_ushort * 16)(), ctypes.c_ulong()
        for number in range(pdfium.FPDFPageObj_CountMarks(drawn) if drawn else 0):
            mark = pdfium.FPDFPageObj_GetMark(drawn, number)
            pdfium.FPDFPageObjMark_GetName(mark, name, 32, length)
            if bytes(name).startswith("Artifact".encode("utf-16-le")):
                return True
        return False
