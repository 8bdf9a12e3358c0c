"""The quality rules of Gopher (Rae et al. 2021, arXiv:2112.11446, appendix A.1.1).

One kernel counts everything in a pass over words and a pass over lines. A lone mark counts in the
ratios per word, but not toward the number of words or their mean length.
"""

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.cleaning.step import Outcome, Rule, Step, share
from corpus_assets.recipe.values import Count, Fraction
from corpus_assets.text.buffers import Bytes, Offsets, string_buffers
from corpus_assets.text.characters import (
    LETTER,
    LINE_BREAK,
    SPACE,
    UNICODE_VERSION,
    WORD,
    Points,
    character_classes,
    decode,
    longest,
)
from corpus_assets.text.kernel import kernel, subkernel
from corpus_assets.text.words import DOT, HYPHEN, split_words

STOP_WORDS = ("the", "be", "to", "of", "and", "that", "have", "with")
_STOP_CODES = tuple(int.from_bytes(word.encode(), "big") for word in STOP_WORDS)
HASH, ELLIPSIS, BULLET, CR, LF = map(ord, "#…•\r\n")

COUNTS = (
    *("words_and_marks", "words", "word_characters", "letter_words", "stop_words"),
    *("hashes", "ellipses", "lines", "bullet_lines", "ellipsis_lines"),
)


class GopherQuality(Step):
    """Drops documents that do not look like prose (Rae et al. 2021, arXiv:2112.11446)."""

    min_words: Count = 50
    """The fewest words."""
    max_words: Count = 100_000
    """The most words."""
    min_mean_word_length: float = 3
    """The shortest mean word, in characters."""
    max_mean_word_length: float = 10
    """The longest mean word, in characters."""
    max_hashes: float = 0.1
    """The most `#` for each word."""
    max_ellipses: float = 0.1
    """The most ellipses for each word."""
    max_bullet_lines: Fraction = 0.9
    """The largest share of lines that start with a bullet or a hyphen."""
    max_ellipsis_lines: Fraction = 0.3
    """The largest share of lines that end in an ellipsis."""
    min_letter_words: Fraction = 0.8
    """The smallest share of words that hold a letter."""
    min_stop_words: Count = 2
    """The fewest of these that must occur: the, be, to, of, and, that, have, with."""

    def depends_on(self) -> object:
        return UNICODE_VERSION

    def apply(self, documents: pa.Table) -> Outcome:
        n = count(documents["text"])
        mean_length = share(n["word_characters"], n["words"])
        measured = {
            "min_words": n["words"],
            "max_words": n["words"],
            "min_mean_word_length": mean_length,
            "max_mean_word_length": mean_length,
            "max_hashes": share(n["hashes"], n["words_and_marks"]),
            "max_ellipses": share(n["ellipses"], n["words_and_marks"]),
            "max_bullet_lines": share(n["bullet_lines"], n["lines"]),
            "max_ellipsis_lines": share(n["ellipsis_lines"], n["lines"]),
            "min_letter_words": share(n["letter_words"], n["words_and_marks"]),
            "min_stop_words": n["stop_words"],
        }
        rules = []
        for name, values in measured.items():
            limit = Rule.at_least if name.startswith("min_") else Rule.at_most
            rules.append(limit(name, values, getattr(self, name)))
        return Outcome(rules)


def count(texts: pa.Array) -> dict[str, npt.NDArray[np.int64]]:
    counts = np.zeros((len(texts), len(COUNTS)), np.int64)
    _count_all(*string_buffers(texts), character_classes(), counts)
    return dict(zip(COUNTS, counts.T, strict=True))


@kernel
def _count_all(data: Bytes, offsets: Offsets, classes: Bytes, out: npt.NDArray[np.int64]) -> None:
    room = longest(offsets)
    points = np.empty(room, np.uint32)
    starts, stops = np.empty(room, np.int32), np.empty(room, np.int32)
    for row in range(len(offsets) - 1):
        text = decode(data[offsets[row] : offsets[row + 1]], points)
        total = split_words(text, classes, starts, stops)
        words = characters = lettered = seen = 0
        for i in range(total):
            start, stop = starts[i], stops[i]
            if not classes[text[start]] & WORD:
                continue
            words += 1
            characters += stop - start
            for at in range(start, stop):
                if classes[text[at]] & LETTER:
                    lettered += 1
                    break
            if stop - start <= 4:
                code = 0
                for at in range(start, stop):
                    code = (code << 8) | min(int(text[at]), 0xFF)
                for bit in range(len(_STOP_CODES)):
                    seen |= (code == _STOP_CODES[bit]) << bit
        stop_words = 0
        for bit in range(len(_STOP_CODES)):
            stop_words += (seen >> bit) & 1
        out[row, 0], out[row, 1], out[row, 2] = total, words, characters
        out[row, 3], out[row, 4] = lettered, stop_words
        _count_marks_and_lines(text, classes, out[row, 5:])


@subkernel
def _count_marks_and_lines(text: Points, classes: Bytes, out: npt.NDArray[np.int64]) -> None:
    hashes = ellipses = lines = bullets = trailing = 0
    start = 0
    while start < len(text):
        stop, dots = start, 0
        while stop < len(text) and not classes[text[stop]] & LINE_BREAK:
            point = text[stop]
            dots = dots % 3 + 1 if point == DOT else 0
            hashes += point == HASH
            ellipses += (dots == 3) | (point == ELLIPSIS)
            stop += 1
        first, last = start, stop - 1
        while first < stop and classes[text[first]] & SPACE:
            first += 1
        while last > first and classes[text[last]] & SPACE:
            last -= 1
        lines += 1
        if first < stop:
            bullets += text[first] == BULLET or text[first] == HYPHEN
            three = last - first >= 2 and text[last] == text[last - 1] == text[last - 2] == DOT
            trailing += three or text[last] == ELLIPSIS
        start = stop + 1 + (stop + 1 < len(text) and text[stop] == CR and text[stop + 1] == LF)
    out[0], out[1], out[2], out[3], out[4] = hashes, ellipses, lines, bullets, trailing


PLUGIN = GopherQuality
