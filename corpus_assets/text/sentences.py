"""Counts sentences, by rule of thumb: each line is one, and so is what follows a sentence's end."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.text.buffers import Bytes, Offsets, string_buffers
from corpus_assets.text.characters import (
    LETTER,
    LINE_BREAK,
    SPACE,
    WORD,
    point_at,
    point_before,
)
from corpus_assets.text.habits import (
    BAR_FOR_DANDA,
    GREEK_QUESTIONS,
    SPACED_SENTENCES,
    UNSPACED_WORDS,
)
from corpus_assets.text.kernel import inlined, kernel, subkernel
from corpus_assets.text.quality_words import APOSTROPHES
from corpus_assets.text.repeats import up_to_eight
from corpus_assets.text.scan import (
    FOLLOWS,
    Places,
    is_lower,
    is_upper,
    line_breaks,
    padded,
    places,
    scan,
    strip,
)
from corpus_assets.text.unspaced import UNSPACED, classes_for

DOT, QUESTION, EXCLAMATION, SEMICOLON, BAR = map(ord, ".?!;|")
_GREEK_QUESTIONS = (SEMICOLON, 0x37E)
CLOSING_QUOTES = tuple(
    map(ord, "\"'”“’‘»«›‹」』")
)  # some open in one language, and close in another
_OTHER_ENDS = tuple(map(ord, "։؟۔܁।॥།༎။።፧᙮។᠃‼‽⁇⁈⁉。﹒﹖﹗！．？｡"))
_UNSEEN = tuple(map(ord, " \t\xa0\u3000\u200b\u200c\u200e\u200f\u202c"))
_ABBREVIATIONS = tuple(
    np.uint64(int.from_bytes(word.encode(), "little"))
    for word in (
        *("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Mt", "Jr", "Gen", "Gov", "Rep", "Rev", "Sen"),
        *("Inc", "Ltd", "Co", "Corp", "Bros", "vs"),
        *("Jan", "Feb", "Mar", "Apr", "Jun", "Jul", "Aug", "Sep", "Sept", "Oct", "Nov", "Dec"),
    )
)


@inlined
def ends_sentence(point: np.uint32, habits: int) -> bool:
    """Whether it is a full stop, question mark or exclamation mark, in any common script."""
    if habits & GREEK_QUESTIONS and point in _GREEK_QUESTIONS:
        return True
    if habits & BAR_FOR_DANDA and point == BAR:
        return True
    return point in (DOT, QUESTION, EXCLAMATION) if point < 0x80 else point in _OTHER_ENDS


@inlined
def is_punctuated(text: Bytes, start: int, stop: int, habits: int) -> bool:
    """Whether a line ends as a sentence does. In Chinese and Japanese, `。”` and `」` do too.

    In any language but English, what cannot be seen after the mark is passed over.
    """
    point, at = point_before(text, stop)
    while habits and at > start and point in _UNSEEN:
        point, at = point_before(text, at)
    if habits & UNSPACED_WORDS and point in CLOSING_QUOTES and at > start:
        return bool(point > 0x3000 or ends_sentence(point_before(text, at)[0], habits))
    return ends_sentence(point, habits)


def count_sentences(texts: pa.Array, habits: int = 0) -> npt.NDArray[np.int64]:
    return _count_all(*string_buffers(texts), classes_for(habits), habits)


@kernel
def _count_all(data: Bytes, offsets: Offsets, classes: Bytes, habits: int) -> npt.NDArray[np.int64]:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(counts)):
        text, kinds = scan(data[offsets[row] : offsets[row + 1]], classes)
        breaks = line_breaks(kinds)
        for line in range(len(breaks) - 1):
            start, stop = strip(kinds, breaks[line], breaks[line + 1])
            counts[row] += start < stop
        if habits & SPACED_SENTENCES:
            for at in range(1, len(text) - 1):
                counts[row] += text[at] == 0x20 and kinds[at - 1] & kinds[at + 1] & UNSPACED != 0
            continue
        resume = 0
        for at in _possible_ends(text, kinds):
            point, after = point_at(text, at)
            if at < resume or not ends_sentence(point, habits):
                continue
            if point == DOT and _is_other_dot(text, kinds, at):
                continue
            divided = point >= BAR  # scripts with full stops of their own may have no spaces
            while not kinds[after] & (WORD | LINE_BREAK):
                divided |= kinds[after] & SPACE != 0
                after += 1
            run_on = is_lower(text[at - 1]) and is_upper(text[after])
            counts[row] += (divided or run_on) and kinds[after] & WORD != 0
            resume = after
    return counts


@subkernel
def _possible_ends(text: Bytes, kinds: Bytes) -> Places:
    """The marks, but for those of ASCII that end no sentence in any language."""
    possible = padded(len(text))
    for i in range(len(text)):
        byte = text[i]
        may_end = (byte == DOT) | (byte == QUESTION) | (byte == EXCLAMATION) | (byte == SEMICOLON)
        may_end |= byte == BAR
        is_mark = np.uint8(kinds[i] & (SPACE | WORD | FOLLOWS)) == 0
        possible[i] = is_mark & (may_end | (byte >= 0x80))
    return places(possible, 1, 1)


@inlined
def _is_other_dot(text: Bytes, kinds: Bytes, at: int) -> bool:
    """Whether a dot is in an ellipsis, or follows an initial or a common abbreviation."""
    start = at
    while kinds[start - 1] & WORD and at - start < 5:
        start -= 1
    is_letter = at - start == 1 and kinds[start] & LETTER
    if is_letter and point_before(text, start)[0] not in APOSTROPHES:
        return True
    is_ellipsis = text[at - 1] == DOT or text[at + 1] == DOT
    return bool(is_ellipsis or (at - start < 5 and up_to_eight(text, start, at) in _ABBREVIATIONS))
