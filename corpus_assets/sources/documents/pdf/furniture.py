"""Finds running heads, page numbers and watermarks.

They lie at the top or the foot of a page, apart from its text, and they recur at one height: with
the same words, or with a number that counts the pages. Where most of the lines at a height do so,
the others there are running heads too, as the title of a short section is.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from corpus_assets.sources.documents.pdf.lines import Line

DEEPEST = 3  # rows of a head or a foot
APART = 1.6  # the least step from a head to the text, in the size of its type
_ROMAN = "(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3})"
_FOLIO = re.compile(
    rf"(?i)\W*(?:(?:page|seite|p\.) ?)?(?:\d{{1,4}}|{_ROMAN})(?: ?(?:of|/) ?\d+)?\W*"
)
_NUMBER = re.compile(r"\d{1,4}")


class _Row(NamedTuple):
    lines: list[Line]
    keys: set[tuple[object, ...]]
    height: int
    step: float  # to the next row inwards


def without_furniture(pages: list[list[Line]], body: float) -> list[list[Line]]:
    edges = [edge for number, page in enumerate(pages) for edge in _edges(page, number)]
    keys = Counter(key for edge in edges for row in edge for key in row.keys)
    least = min(3, max(2, len(pages) // 2))
    recurring: dict[int, list[bool]] = defaultdict(list)
    for row in (row for edge in edges for row in edge):
        recurring[row.height].append(any(keys[key] >= least for key in row.keys))
    heights = {at for at, each in recurring.items() if sum(each) >= max(least, 0.6 * len(each))}
    gone: set[Line] = set()
    for edge in edges:
        for depth, row in enumerate(edge):
            size, text = row.lines[0].size, " ".join(line.text for line in row.lines)
            is_apart = row.step > APART * min(size, body)
            is_folio = not depth and is_apart and _FOLIO.fullmatch(text)
            recurs = row.height in heights or any(keys[key] >= least for key in row.keys)
            is_marked = all(line.is_artifact for line in row.lines)
            if not (is_folio or is_marked or (recurs and size < 1.25 * body)):
                break
            if is_apart:
                gone.update(line for each in edge[: depth + 1] for line in each.lines)
    slanted = Counter(line.text for page in pages for line in page if line.is_slanted)
    marks = {text for text, count in slanted.items() if count >= max(2, len(pages) / 2)}
    return [
        [line for line in page if not (line in gone or (line.is_slanted and line.text in marks))]
        for page in pages
    ]


def _edges(page: list[Line], number: int) -> Iterator[list[_Row]]:
    """Yield the outermost rows of a page, from its top and then from its foot."""
    upright = sorted((line for line in page if not line.is_slanted), key=lambda line: line.base)
    rows = [list(lines) for _, lines in groupby(upright, lambda line: round(line.base))]
    for inwards in (rows, rows[::-1]):
        edge = []
        for at, lines in enumerate(inwards[:DEEPEST]):
            base, text = lines[0].base, " ".join(line.text for line in lines)
            keys = {(inwards is rows, round(base), *key) for key in _keys(text, number)}
            step = abs(inwards[at + 1][0].base - base) if at + 1 < len(rows) else float("inf")
            edge.append(_Row(lines, keys, round(base) * 2 + (inwards is rows), step))
        yield edge


def _keys(text: str, page: int) -> Iterator[tuple[object, ...]]:
    """Yield what would be the same on other pages, if the text were a running head."""
    yield (text,)
    for found in _NUMBER.finditer(text):
        yield text[: found.start()], int(found[0]) - page, text[found.end() :]
