"""From lines in the order of reading to headings, paragraphs, list items, tables and code."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from corpus_assets.sources.documents.document import fenced
from corpus_assets.sources.documents.pdf.lines import Line

HEADING = 1.12  # times the size of the body's type
_BULLETS = "•◦▪▫■□●○‣∙·➢➤►✓❖\uf0b7\uf0a7\uf0d8\uf0fc\uf076"
MARKER = re.compile(rf"(?:([{_BULLETS}]) ?|([–*-]) |\(?(?:\d{{1,3}}|[a-z]|[ivx]{{1,4}})[.)] )")
_SECTION = re.compile(r"\d+(\.\d+)+\.? \S")
_ENDED = re.compile(r"[.!?:。！？؟][)\"”’»]*(?:\^\S+)?$")
_WIDE = re.compile("[\u0e00-\u0eff\u3001-\u30ff\u3400-\u9fff\uff01-\uff60]")  # with no spaces
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_LAST_WORD, _FIRST_WORD = re.compile(r"[^\W\d_]+(?=[-‐]$)"), re.compile(r"[^\W\d_]+")
_ADDRESS = re.compile(r"(?:://|www\.)\S*$")
_BROKEN = re.compile(r"([^\W\d_]{2,30})[-‐]\n([^\W\d_]+)")


class Mender:
    """Joins lines. Whether a hyphen at the end of one stays is told by the document's own words."""

    def __init__(self, lines: list[str]) -> None:
        ends = (f"{a[-31:]}\n{b[:30]}" for a, b in pairwise(lines) if a[-1:] in "-‐")
        broken = [found.groups() for each in ends if (found := _BROKEN.search(each.lower()))]
        self._words = Counter(_WORD.findall("\n".join(lines).lower())) if broken else Counter()
        self._words.subtract(half for halves in broken for half in halves)
        whole = sum(self._words[a + b] > 0 for a, b in broken)
        # Where the program broke no words, each hyphen is the author's.
        self._breaks_words = whole > 0 or any(self._words[b] <= 0 for _, b in broken)

    def join(self, lines: list[str]) -> str:
        pieces = [self._ending(a, b) for a, b in pairwise(lines)]
        return "".join(pieces) + lines[-1]

    def _ending(self, line: str, after: str) -> str:
        if line[-1] == "\xad" or (line[-1] in "/-" and _ADDRESS.search(line)):
            return line
        if line[-1] in "-‐" and not line[-2:-1].isspace():
            a, b = _LAST_WORD.search(line[-31:]), _FIRST_WORD.match(after)
            return line[:-1] if a and b and self._is_one_word(a[0], b[0]) else line
        if _WIDE.match(line[-1]) and _WIDE.match(after):
            return line
        return line if line[-1] in "—–" and not line[-2:-1].isspace() else f"{line} "

    def _is_one_word(self, a: str, b: str) -> bool:
        if b[0].isupper() and not a.isupper():
            return False
        a, b, words = a.lower(), b.lower(), self._words
        if words[a + b] > 0 or words[f"{a}-{b}"] > 0:
            return words[a + b] >= words[f"{a}-{b}"]
        return self._breaks_words and not (min(words[a], words[b]) > 0 and min(len(a), len(b)) > 2)


class Writer:
    def __init__(self, lines: list[Line], body: float, mender: Mender) -> None:
        self._lines, self._body, self._mender = lines, body, mender
        steps = Counter(
            round((b.base - a.base) / a.size, 1)
            for a, b in pairwise(lines)
            if a.flow == b.flow and a.size == b.size == body and self._is_full(a, b)
        )
        self._leading = min(max(steps.most_common(1)[0][0] if steps else 0, 1.2), 2.6)
        sizes = {round(line.size) for line in lines if line.size > HEADING * body}
        self._sizes = sorted(sizes, reverse=True)

    def text(self) -> str:
        pieces: list[str] = []
        last: list[Line] = []
        indents: list[float] = []  # of the lists that are open
        for block in self._blocks():
            first, text = block[0], self._written(block)
            is_item = not (first.is_code or text[0] == "#") and MARKER.match(text)
            is_close = bool(last) and first.is_row and last[0].is_row
            if is_item:
                is_close = is_close or bool(indents)
                indents = [each for each in indents if each < first.left - first.size / 2]
                indents = (
                    [*indents, first.left] if last and last[-1].flow == first.flow else [first.left]
                )
                text = f"- {text[is_item.end() :]}" if is_item.lastindex else text
                text = "  " * (len(indents) - 1) + text
            else:
                indents = []
                is_close = is_close or (bool(last) and self._is_next_line(last, first))
            pieces += ["\n" if is_close else "\n\n", text]
            last = block
        return "".join(pieces[1:])

    def _blocks(self) -> Iterator[list[Line]]:
        """Yield the lines of each block. Footnotes wait for the end of their paragraph."""
        block: list[Line] = []
        notes: list[list[Line]] = []
        for line in self._lines:
            if line.is_note:
                is_new = line.text[0].isdigit() or not notes
                if is_new or not self._continues(notes[-1], line):
                    line.text = re.sub(r"^(\d+)(?=[A-Z])", r"\1 ", line.text)
                    notes.append([])
                notes[-1].append(line)
            elif block and self._continues(block, line):
                block.append(line)
            else:
                yield from filter(None, (block, *notes))
                block, notes = [line], []
        yield from filter(None, (block, *notes))

    def _written(self, block: list[Line]) -> str:
        if all(line.is_code for line in block):
            return fenced("\n".join(_code_lines(block)))
        first, text = block[0], self._mender.join([line.text for line in block])
        if len(text) < 200 and not first.is_row and any(map(str.isalpha, text)):
            if first.size > HEADING * self._body:
                return f"{'#' * min(self._sizes.index(round(first.size)) + 1, 6)} {text}"
            if block[-1].is_bold and first.is_bold and _SECTION.match(text):
                return f"{'#' * min(len(self._sizes) + 1, 6)} {text}"
        return text

    def _is_full(self, a: Line, b: Line) -> bool:
        """Tell whether a line ended because the next word did not fit."""
        if _WIDE.match(b.text):
            return a.right + 2 * a.size > a.margin and len(a.text) > 8
        return a.right + b.first_word + 0.6 * a.size > a.margin and a.right - a.left > 9 * a.size

    def _is_near(self, a: Line, b: Line) -> bool:
        return a.flow == b.flow and b.base - a.base < (self._leading + 0.25) * max(a.size, b.size)

    def _is_next_line(self, block: list[Line], b: Line) -> bool:
        """Tell whether a block is the next line of the last, as in an address or a poem."""
        a = block[-1]
        is_plain = not (a.is_code or b.is_code or a.is_bold or b.is_bold) and a.size == b.size
        return is_plain and len(block) == 1 and self._is_near(a, b) and a.size <= self._body

    def _continues(self, block: list[Line], b: Line) -> bool:
        a = block[-1]
        if a.is_row or b.is_row or abs(a.size - b.size) > 0.12 * a.size:
            return False
        if a.is_code and block[0].is_code and b.is_code:
            return a.flow != b.flow or b.base - a.base < 3.8 * a.size
        if (a.flow == b.flow and not self._is_near(a, b)) or (
            a.is_bold and not b.is_bold and block[0].is_bold and not b.text[0].islower()
        ):
            return False
        if a.size > HEADING * self._body:
            return a.flow == b.flow and not _SECTION.match(b.text)
        is_ended, is_full = _ENDED.search(a.text[-12:]), self._is_full(a, b)
        if (item := MARKER.match(b.text)) and (
            item[1] or is_ended or not is_full or MARKER.match(block[0].text)
        ):
            return False
        if b.is_code and (is_ended or not is_full):
            return False
        runs_on = (
            not is_ended and b.text[0].islower() and (len(a.text) > 30 or a.text[-1] in "-\xad")
        )
        if runs_on and not block[0].is_code:
            return True
        if a.flow != b.flow:
            is_flush = a.margin - a.right < 1 and b.margin - b.right < 1
            is_as_wide = abs(b.right - b.left - (a.right - a.left)) < 0.5 * a.size
            return is_full and not b.is_bold and (not is_ended or (is_flush and is_as_wide))
        if is_ended and len(block) == 1 and _ENDED.search(b.text[-12:]):  # a sentence to a line
            return False
        is_hanging = len(block) == 1 and (MARKER.match(a.text) or not is_ended)
        shift = b.left - a.left
        is_shifted = (shift > 0.7 * a.size and not is_hanging) or (
            shift < -0.7 * a.size and len(block) > 1
        )
        return is_full and not (is_shifted and is_ended)


def _code_lines(block: list[Line]) -> Iterator[str]:
    """Yield the lines of a listing, with the indentation and the blank lines that they show."""
    longest = max(block, key=lambda line: len(line.text))
    width = max((longest.right - longest.left) / len(longest.text), 1)
    edge = min(line.left for line in block)
    for at, line in enumerate(block):
        last = block[at - 1]
        if at and last.flow == line.flow and line.base - last.base > 1.9 * line.size:
            yield ""
        yield " " * min(round((line.left - edge) / width), 80) + line.text
