r"""Words as the quality rules count them: split on white space, with punctuation split off.

The published thresholds are used with spaCy's English tokenizer, and these rules follow its habits:

- A mark at either end of a run of characters is a word of its own; dots in a row stay together.
- But `- / \ @ ^ ~ |` cling, as in `--help` and `/usr`; and so does the dot after a lone letter.
- Marks inside a word stay, as in `3.14` and `os.path`, unless they divide it: see `_divides`.

Other languages differ from that by their `habits`, and have scripts without spaces cut as well.
"""

import numpy as np

from corpus_assets.text.buffers import Bytes
from corpus_assets.text.characters import LETTER, SPACE, WORD, point_at, point_before
from corpus_assets.text.habits import (
    ELISION,
    LONE_MARKS,
    ORDINALS,
    WHOLE_COMPOUNDS,
    WHOLE_ENDINGS,
    WHOLE_NUMBERED,
)
from corpus_assets.text.kernel import inlined, subkernel
from corpus_assets.text.scan import (
    FOLLOWS,
    Places,
    between,
    count,
    is_lower,
    is_upper,
    padded,
    places,
)
from corpus_assets.text.unspaced import UNSPACED, cut_unspaced

JOINED = 32  # one more class bit: a mark that has become part of a word
STARTS, STOPS = 1, 2

DOT, HYPHEN, COMMA, ELLIPSIS, COLON, DANDA = map(ord, ".-,…:।")
APOSTROPHES = tuple(map(ord, "'’"))
_FIRST_WIDE_MARK = 0x3000  # those of Chinese and Japanese, which no space follows
_END_OF_CYRILLIC = 0x530
_CLINGING = tuple(map(np.uint8, b"-/\\@^~|"))
_BEFORE_LETTERS = tuple(map(ord, "-–—~:<>=/"))
_BETWEEN_DIGITS = tuple(map(ord, "-+*^"))


@subkernel
def word_edges(text: Bytes, kinds: Bytes, habits: int) -> Bytes:
    """For each byte, whether a word `STARTS` with it, and whether one `STOPS` before it.

    Marks that belong to a word become `WORD | JOINED` in `kinds`.
    """
    found = _runs_that_may_join(text, kinds, habits)
    _join_marks(text, kinds, found, habits)
    edges = padded(len(text))
    edges[0] = 0
    next_byte, next_kind, next_edge = text[1:], kinds[1:], edges[1:]
    for i in range(len(next_byte)):  # with one index, and each value a byte, it runs on vectors
        left, right = kinds[i], next_kind[i]
        in_a_row = (text[i] == next_byte[i]) & between(text[i], HYPHEN, DOT)
        together = np.uint8(left & right & WORD) | np.uint8(right & FOLLOWS) | np.uint8(in_a_row)
        edge = np.uint8((~right & SPACE) * STARTS | (~left & SPACE) * STOPS)
        next_edge[i] = np.uint8(0) if together else edge
    if habits:
        cut_unspaced(text, kinds, edges, STARTS | STOPS)
    if habits & ELISION:
        for at in found:
            point, after = point_at(text, at)
            if point in APOSTROPHES and kinds[at - 1] & kinds[after] & LETTER:
                edges[after] = STARTS | STOPS
    return edges


@subkernel
def _runs_that_may_join(text: Bytes, kinds: Bytes, habits: int) -> Places:
    """Where runs of marks start, but for most of the commas and full stops, which stand alone."""
    may_join = padded(len(text))
    may_join[0] = may_join[-1] = 0
    may_join[1] = not kinds[1] & (SPACE | WORD)
    own, byte = may_join[2:], text[2:]
    before, kind, after = kinds[1:], kinds[2:], kinds[3:]
    for i in range(len(after)):
        starts_run = _is_mark(kind[i]) & (not _is_mark(before[i]))
        is_inside = np.uint8(before[i] & after[i] & WORD) != 0
        may_be_initial = (byte[i] == DOT) & ((np.uint8(kinds[i] & WORD) == 0) | (habits != 0))
        own[i] = starts_run & (_is_mark(after[i]) | is_inside | may_be_initial | _clings(byte[i]))
    return places(may_join, 1, 1)


@inlined
def _is_mark(kind: int) -> bool:
    return bool(np.uint8(kind & (SPACE | WORD)) == 0)


@inlined
def _clings(byte: int) -> bool:
    clings = False
    for mark in _CLINGING:
        clings |= byte == mark
    return clings


@inlined
def _join_marks(text: Bytes, kinds: Bytes, found: Places, habits: int) -> None:
    for start in found:
        stop = start + 1
        while not kinds[stop] & (SPACE | WORD):
            stop += 1
        after_word, before_word = kinds[start - 1] & WORD, kinds[stop] & WORD
        if (kinds[start - 1] | kinds[stop]) & UNSPACED:
            continue
        if after_word and before_word and _divides(text, kinds, start, stop, habits):
            continue
        first, last = start, stop
        while not after_word and first < last and not _clings(text[first]):
            first += 1
        while not before_word and first < last and not _clings(text[last - 1]):
            last -= 1
        if after_word and first == last and _closes_initial(text, kinds, start, habits):
            last += 1
        for i in range(first, last):
            kinds[i] |= WORD | JOINED


@inlined
def _divides(text: Bytes, kinds: Bytes, start: int, stop: int, habits: int) -> bool:
    """As in `well-known`, `so--then`, `a,b`, `2-3`, `end.Next` and `wait...what`."""
    point, second = point_at(text, start)
    left, right = kinds[start - 1] & LETTER != 0, kinds[stop] & LETTER != 0
    if habits:
        if point >= _FIRST_WIDE_MARK or point == DANDA:
            return True
        if habits & LONE_MARKS and point < 0x80 and (left or right):
            return True
        whole = WHOLE_COMPOUNDS | WHOLE_NUMBERED * (right and not left)
        if point == HYPHEN and second == stop and habits & whole:
            return False
        if point == COLON and habits & WHOLE_ENDINGS:
            return False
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
def _closes_initial(text: Bytes, kinds: Bytes, at: int, habits: int) -> bool:
    """As in `J.` and `e.g.`, and in some languages `г.` and `3.`."""
    if text[at] != DOT or text[at + 1] == DOT or habits & LONE_MARKS:
        return False
    point, start = point_before(text, at)
    if habits & ORDINALS and not kinds[start] & LETTER:
        while kinds[start] & (WORD | LETTER | JOINED) == WORD:
            start -= 1
        return bool(not kinds[start] & WORD)
    is_letter = kinds[start] & LETTER != 0 and point < (_END_OF_CYRILLIC if habits else 0x80)
    return bool(is_letter and (not kinds[start - 1] & WORD or text[start - 1] == DOT))


@subkernel
def word_ranges(text: Bytes, kinds: Bytes, habits: int) -> tuple[Places, Places]:
    edges = word_edges(text, kinds, habits)
    return places(edges, STARTS, STARTS), places(edges, STOPS, STOPS)


@subkernel
def tally_words(text: Bytes, kinds: Bytes, habits: int) -> tuple[int, int, int, int]:
    """Words and lone marks together; words; their characters; and the words that hold a letter."""
    edges, size = word_edges(text, kinds, habits), len(text)
    everything = count(edges, 0, size, STARTS, STARTS)
    for i in range(size):  # from here on: the class of the word that starts at a byte, or 0
        edges[i] = np.uint8(kinds[i] & -(edges[i] & STARTS))
    words = lettered = count(edges, 0, size, WORD, WORD)
    characters = count(kinds, 0, size, WORD | FOLLOWS, WORD)
    for start in places(edges, WORD | LETTER, WORD):  # the few that start with a digit or a mark
        at = start + 1
        while kinds[at] & (WORD | LETTER) == WORD and not edges[at]:
            at += 1
        if edges[at] or not kinds[at] & LETTER:
            lettered -= 1
            if not count(kinds, start, at, JOINED, 0):  # marks alone
                words, characters = words - 1, characters - count(kinds, start, at, FOLLOWS, 0)
    return everything, words, characters, lettered
