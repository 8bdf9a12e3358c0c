r"""Words as the quality rules count them: split on white space, with punctuation split off.

The published thresholds are used with spaCy's English tokenizer, and these rules follow its habits:

- A mark at either end of a run of characters is a word of its own; dots in a row stay together.
- But `- / \ @ ^ ~ |` cling, as in `--help` and `/usr`; and so does the dot after a lone letter.
- Marks inside a word stay, as in `3.14` and `os.path`, unless they divide it: see `_divides`.
"""

import numpy as np

from corpus_assets.text.buffers import Bytes
from corpus_assets.text.characters import LETTER, SPACE, WORD, point_at
from corpus_assets.text.kernel import inlined, subkernel
from corpus_assets.text.scan import (
    FOLLOWS,
    LOWER_CASE,
    Places,
    is_lower,
    is_upper,
    marks,
    padded,
    places,
)

JOINED = 32  # one more class bit: a mark that has become part of a word
STARTS, STOPS = 1, 2

DOT, HYPHEN, COMMA, ELLIPSIS = map(ord, ".-,…")
_CLINGS = np.isin(np.arange(256), list(b"-/\\@^~|"))
_BEFORE_LETTERS = tuple(map(ord, "-–—~:<>=/"))
_BETWEEN_DIGITS = tuple(map(ord, "-+*^"))


@subkernel
def word_edges(text: Bytes, kinds: Bytes) -> Bytes:
    """For each byte, whether a word `STARTS` with it, and whether one `STOPS` before it.

    Marks that belong to a word become `WORD | JOINED` in `kinds`.
    """
    _join_marks(text, kinds, marks(kinds))
    edges = padded(len(text))
    edges[0] = 0
    for i in range(len(text) - 1):
        left, right = kinds[i], kinds[i + 1]
        in_a_row = (text[i] == text[i + 1]) & ((text[i] == DOT) | (text[i] == HYPHEN))
        apart = (((left & right & WORD) | (right & FOLLOWS)) == 0) & (not in_a_row)
        starts, stops = apart & (right & SPACE == 0), apart & (left & SPACE == 0)
        edges[i + 1] = starts * STARTS | stops * STOPS
    return edges


@inlined
def _join_marks(text: Bytes, kinds: Bytes, found: Places) -> None:
    stop = 0
    for start in found:
        if start < stop:
            continue
        stop = start + 1
        while not kinds[stop] & (SPACE | WORD):
            stop += 1
        after_word, before_word = kinds[start - 1] & WORD, kinds[stop] & WORD
        if after_word and before_word and _divides(text, kinds, start, stop):
            continue
        first, last = start, stop
        while not after_word and first < last and not _CLINGS[text[first]]:
            first += 1
        while not before_word and first < last and not _CLINGS[text[last - 1]]:
            last -= 1
        if after_word and first == last and _closes_initial(text, kinds, start):
            last += 1
        for i in range(first, last):
            kinds[i] |= WORD | JOINED


@inlined
def _divides(text: Bytes, kinds: Bytes, start: int, stop: int) -> bool:
    """As in `well-known`, `so--then`, `a,b`, `2-3`, `end.Next` and `wait...what`."""
    point, second = point_at(text, start)
    left, right = kinds[start - 1] & LETTER != 0, kinds[stop] & LETTER != 0
    if second < stop:
        for i in range(second, stop):
            if text[i] != point:
                return False
        return bool(point == DOT or (point == HYPHEN and right))
    if point == DOT:
        return is_lower(text[start - 1]) and is_upper(text[stop])
    if right:
        return point in _BEFORE_LETTERS or point == ELLIPSIS or (left and point == COMMA)
    return bool(point == ELLIPSIS or (not left and point in _BETWEEN_DIGITS))


@inlined
def _closes_initial(text: Bytes, kinds: Bytes, at: int) -> bool:
    """As in `J.` and `e.g.`."""
    if text[at] != DOT or text[at + 1] == DOT or not is_lower(text[at - 1] | LOWER_CASE):
        return False
    return bool(not kinds[at - 2] & WORD or text[at - 2] == DOT)


@subkernel
def word_ranges(text: Bytes, kinds: Bytes) -> tuple[Places, Places]:
    edges = word_edges(text, kinds)
    return places(edges, STARTS, STARTS), places(edges, STOPS, STOPS)
