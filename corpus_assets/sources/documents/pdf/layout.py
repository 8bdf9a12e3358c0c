"""Puts a page's lines in the order of reading, and finds its tables and footnotes.

Most programs write a page in the order in which it is read, so that order stands unless the places
of the lines plainly contradict it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import median

from corpus_assets.sources.documents.pdf.lines import Line
from corpus_assets.sources.documents.pdf.paragraphs import MARKER, Mender

CELL_LINES = 12  # a taller cell is a column
PROSE = 24  # characters, from which a line may be one of a column
MOST_FLOWS = 40  # a page with more is a figure or a form, and keeps its order
_LEADER = re.compile(r"(?: ?[.·]){5,} ?(?:\d+|[ivxlc]+)?$")
_STOP = re.compile("[a-z][.,;:?!]")  # after which TeX leaves a wider space
_LABEL = re.compile(rf"{MARKER.pattern}|\d+(?:\.\d+){{2,}}\.? ")
_NOTE = re.compile(r"[\d*†‡]")

Cell = list[Line]


def arranged(lines: list[Line], body: float, mender: Mender, page: int) -> list[Line]:
    lines = list(_with_tables(_by_column(_joined(lines)), mender))
    flows = _in_order(_flows(lines))
    for number, flow in enumerate(flows):
        for at, line in enumerate(flow):
            near = flow[max(at - 6, 0) : at + 7]
            line.margin = max(each.right for each in near if abs(each.size - line.size) < 0.6)
            line.flow = page << 20 | number
        small = len(flow)
        while small and flow[small - 1].size < 0.92 * body:
            small -= 1
        if small and flow[small:] and _NOTE.match(flow[small].text):
            for line in flow[small:]:
                line.is_note = True
    return [line for flow in flows for line in flow]


def _is_level(a: Line, b: Line) -> bool:
    return abs(a.base - b.base) < 0.5 * max(a.size, b.size)


def _join(a: Line, b: Line, between: str = " ") -> Line:
    text, longer = a.text + between + b.text, max(a, b, key=lambda line: len(line.text))
    both = {"is_code": a.is_code and b.is_code, "is_bold": a.is_bold and b.is_bold}
    return replace(longer, text=text, left=a.left, right=b.right, first_word=a.first_word, **both)


def _joined(lines: list[Line]) -> list[Line]:
    """Join what only seems to be cells: a bullet and its item, sentences, and stretches of code."""
    found: list[Line] = []
    for line in lines:
        last = found[-1] if found else None
        if last is None or not _is_level(last, line) or line.left < last.right:
            found.append(line)
        elif last.is_code and line.is_code:
            spaces = round((line.left - last.right) / (0.6 * line.size))
            found[-1] = _join(last, line, " " * min(max(spaces, 1), 80))
        elif _LABEL.fullmatch(f"{last.text} ") and line.left - last.right < 3 * line.size:
            is_first = len(found) < 2 or not _is_level(found[-2], last)
            found[-1:] = [_join(last, line)] if is_first else [last, line]
        elif (
            _LEADER.search(last.text[-24:])
            or _LEADER.search(line.text[-24:])
            or (_STOP.search(last.text[-2:]) and line.left - last.right < 2 * line.size)
        ):
            found[-1] = _join(last, line)
        else:
            found.append(line)
    for line in found:
        if _LEADER.search(line.text[-24:]):  # of a table of contents, with the number of a page
            line.text, line.is_row = line.text.rstrip("0123456789ivxlc").rstrip(" .·"), True
    return [line for line in found if line.text]


def _by_column(lines: list[Line]) -> list[Line]:
    """Part the columns of a page that was written across them, a line of each at a time."""
    pairs = [
        (a, b)
        for a, b in pairwise(lines)
        if min(len(a.text), len(b.text)) >= PROSE and a.right < b.left and _is_level(a, b)
    ]
    if len(pairs) < 5:
        return lines
    gutter = sorted(b.left for _, b in pairs)[len(pairs) // 4] - pairs[0][1].size / 2
    pairs = [(a, b) for a, b in pairs if a.right < gutter < b.left]
    begins = sum(a.text[0].isupper() or a.text[0].isdigit() for a, _ in pairs)
    if len(pairs) < 5 or 2 * begins > len(pairs):  # as the cells of a table do
        return lines
    found: list[Line] = []
    later: list[Line] = []
    for line in lines:
        if line.left < gutter < line.right:
            found += _by_column(later)
            later = []
        (later if line.left > gutter else found).append(line)
    return found + _by_column(later)


def _row_at(lines: list[Line], start: int) -> list[Cell]:
    """Return the cells of the row that begins at a line: just one, where it is no row."""
    cells, first = [[lines[start]]], lines[start]
    for at in range(start + 1, len(lines)):
        line, cell = lines[at], cells[-1]
        is_beside = line.left > max(each.right for each in cell)
        if is_beside and -2 * line.size < line.base - first.base < cell[-1].base - first.base + 6:
            cells.append([line])
        elif (
            0.5 * line.size < line.base - cell[-1].base < 1.6 * line.size
            and line.overlaps(cell[-1])
            and len(cell) < CELL_LINES
            and (len(cells) == 1 or line.left > max(each.right for each in cells[-2]))
        ):
            cell.append(line)
        else:
            break
    if len(cells) > 1:
        a, b = cells[:2]
        is_centred = abs(a[0].base + a[-1].base - b[0].base - b[-1].base) < first.size
        if _is_level(a[0], b[0]) or is_centred:
            return cells
    return [[first]]


def _is_aligned(a: list[Cell], b: list[Cell]) -> bool:
    """Tell whether two rows have their gaps in the same places."""
    fewer, more = sorted((list(_gaps(a)), list(_gaps(b))), key=len)
    return bool(fewer) and all(any(x < t and s < y for s, t in more) for x, y in fewer)


def _gaps(row: list[Cell]) -> Iterator[tuple[float, float]]:
    for a, b in pairwise(row):
        yield max(line.right for line in a), min(line.left for line in b)


def _is_justified(row: list[Cell]) -> bool:
    """Tell whether a row is only words that were spread out to fill a line."""
    gaps = [stop - start for start, stop in _gaps(row)]
    words = all(len(cell) == 1 and " " not in cell[0].text for cell in row)
    is_even = max(gaps) < 1.1 * min(gaps) < 4 * row[0][0].size
    return words and is_even and any(cell[0].text.islower() for cell in row)


def _with_tables(lines: list[Line], mender: Mender) -> Iterator[Line]:
    steps = [at for at, (a, b) in enumerate(pairwise(lines)) if b.left > a.right]
    may_begin = {at - back for at in steps for back in range(CELL_LINES)}
    rows, at = [], 0
    while at < len(lines):
        row = _row_at(lines, at) if at in may_begin else [[lines[at]]]
        at += sum(map(len, row))
        rows.append(row)
    cells = [row if len(row) > 1 and not _is_justified(row) else [] for row in rows]
    fits = [False, *(bool(a and b) and _is_aligned(a, b) for a, b in pairwise(cells)), False]
    columns: list[Cell] = []
    for at, row in enumerate(rows):
        if fits[at] or fits[at + 1]:
            if not fits[at]:
                columns = max(rows[at : fits.index(False, at + 1)], key=len)
            text = " | ".join(_cell_texts(row, columns, mender)).strip()
            yield replace(row[0][0], text=text, right=row[-1][0].right, is_row=True, is_code=False)
        elif len(row) > 1 and all(len(cell) == 1 for cell in row[:-1]):
            line = row[0][0]
            for cell in row[1:]:
                line = _join(line, cell[0])
            yield from (line, *row[-1][1:])
        else:
            yield from (line for cell in row for line in cell)


def _cell_texts(row: list[Cell], columns: list[Cell], mender: Mender) -> list[str]:
    """Return the texts of a row, each in its own column."""
    texts: list[str] = []
    bounds = [median(gap) for gap in _gaps(columns)]
    for number, cell in enumerate(row):
        column = sum(bound < (cell[0].left + cell[0].right) / 2 for bound in bounds)
        texts += [""] * (min(column, len(columns) - len(row) + number) - len(texts))
        texts.append(mender.join([line.text for line in cell]))
    return texts


def _flows(lines: list[Line]) -> list[list[Line]]:
    """Divide lines where they stop going down the page."""
    flows: list[list[Line]] = []
    for line in lines:
        last = flows[-1][-1] if flows else None
        if last is None or line.base < last.base - last.size:
            flows.append([])
        flows[-1].append(line)
    return flows


def _in_order(flows: list[list[Line]]) -> list[list[Line]]:
    """Move a flow before one that lies below it, or beside it on the right."""
    if not 1 < len(flows) <= MOST_FLOWS:
        return flows
    placed: list[tuple[float, float, float, float, list[Line]]] = []
    for flow in flows:
        left, right = min(line.left for line in flow), max(line.right for line in flow)
        top, foot = flow[0].base, flow[-1].base
        later = (
            at
            for at, (x, y, upper, lower, _) in enumerate(placed)
            if (foot < upper and left < y and x < right)
            or (right < x and upper <= foot and top <= lower)
        )
        placed.insert(next(later, len(placed)), (left, right, top, foot, flow))
    return [each[-1] for each in placed]
