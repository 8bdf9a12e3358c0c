"""The quality rules of Gopher (Rae et al. 2021, arXiv:2112.11446, appendix A.1.1).

One kernel counts everything in a few wide passes. A lone mark counts in the
ratios per word, but not toward the number of words or their mean length.
"""

from typing import ClassVar

import numpy as np
import pyarrow as pa

from corpus_assets.cleaning.quality import QualityStep
from corpus_assets.cleaning.step import About, StepResult, share
from corpus_assets.cleaning.stop_words import count_stop_words, listed_for
from corpus_assets.recipe.values import Count, Fraction
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.text.buffers import Bytes, Numbers, Offsets, string_buffers
from corpus_assets.text.characters import (
    WORD,
    point_at,
    point_before,
)
from corpus_assets.text.kernel import kernel, subkernel
from corpus_assets.text.quality_words import DOT, ELLIPSIS, HYPHEN, tally_words
from corpus_assets.text.scan import (
    CR,
    EXACTLY,
    LF,
    LOWER_CASE,
    count,
    find,
    line_breaks,
    scan,
    strip,
)
from corpus_assets.text.unspaced import classes_for

STOP_WORDS = (b"the", b"be", b"to", b"of", b"and", b"that", b"have", b"with")
HASH, BULLET = map(ord, "#•")
_ELLIPSIS_BYTES = "…".encode()

COUNTS = (
    *("words_and_marks", "words", "word_characters", "letter_words", "stop_words"),
    *("hashes", "ellipses", "lines", "bullet_lines", "ellipsis_lines"),
)


class GopherQuality(QualityStep):
    """Drops documents that do not look like prose (Rae et al. 2021, arXiv:2112.11446)."""

    version = 2
    rules: ClassVar = {
        **dict.fromkeys(("min_words", "max_words"), About("How many words it has.", "words")),
        **dict.fromkeys(
            ("min_mean_word_length", "max_mean_word_length"),
            About("How long its words are on average.", "characters a word"),
        ),
        "max_hashes": About('How often "#" occurs in it.', "hashes a word"),
        "max_ellipses": About("How often an ellipsis occurs in it.", "ellipses a word"),
        "max_bullet_lines": About(
            "How many of its lines start with a bullet or a hyphen.", "share of lines"
        ),
        "max_ellipsis_lines": About("How many of its lines end in an ellipsis.", "share of lines"),
        "min_letter_words": About(
            "How many of its words hold a letter. A lone mark counts as a word.", "share of words"
        ),
        "min_stop_words": About(
            "How many of its language's commonest words it uses, such as the, of and with.",
            "distinct words",
        ),
    }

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
    """The fewest stop words that must occur. In English: the, be, to, of, and, that, have, with."""

    @property
    def _other_stop_words(self) -> tuple[str, ...]:
        """Those that take the place of English's."""
        return tuple(self.stop_words or (listed_for(self.code) if self.habits else ()))

    def depends_on(self) -> object:
        words = self._other_stop_words
        return [super().depends_on(), fingerprint(words)] if words else super().depends_on()

    def apply(self, documents: pa.Table) -> StepResult:
        texts = self.texts_of(documents)
        n = measure(texts, self.habits)
        if words := self._other_stop_words:
            enough = max(self.min_stop_words, len(STOP_WORDS))
            n["stop_words"] = count_stop_words(texts, words, self.code, enough)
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
        return StepResult(self.limits(measured))


def measure(texts: pa.Array, habits: int = 0) -> dict[str, Numbers]:
    """Stop words are counted only for English."""
    counts = np.zeros((len(texts), len(COUNTS)), np.int64)
    _count_all(*string_buffers(texts), classes_for(habits), habits, counts)
    return dict(zip(COUNTS, counts.T, strict=True))


@kernel
def _count_all(data: Bytes, offsets: Offsets, classes: Bytes, habits: int, out: Numbers) -> None:
    for row in range(len(offsets) - 1):
        text, kinds = scan(data[offsets[row] : offsets[row + 1]], classes)
        counts = out[row]
        counts[0], counts[1], counts[2], counts[3] = tally_words(text, kinds, habits)
        if not habits:
            for word in STOP_WORDS:
                counts[4] += _has_word(text, kinds, word)
        counts[5] = count(text, 0, len(text), EXACTLY, HASH)
        counts[6] = _occurrences(text, b"...") + _occurrences(text, _ELLIPSIS_BYTES)
        counts[7], counts[8], counts[9] = _count_lines(text, kinds)


@subkernel
def _has_word(text: Bytes, kinds: Bytes, word: bytes) -> bool:
    at = find(text, word, 0)
    while at >= 0:
        is_whole = not (kinds[at - 1] | kinds[at + len(word)]) & WORD
        if is_whole and count(text, at, at + len(word), LOWER_CASE, 0) == 0:
            return True
        at = find(text, word, at + 1)
    return False


@subkernel
def _occurrences(text: Bytes, phrase: bytes) -> int:
    found, at = 0, find(text, phrase, 0)
    while at >= 0:
        found, at = found + 1, find(text, phrase, at + len(phrase))
    return found


@subkernel
def _count_lines(text: Bytes, kinds: Bytes) -> tuple[int, int, int]:
    breaks = line_breaks(kinds)
    lines = bullets = trailing = 0
    for line in range(len(breaks) - 1):
        after_break, next_break = point_at(text, breaks[line])[1], breaks[line + 1]
        within_cr_lf = text[breaks[line]] == CR and text[next_break] == LF
        lines += after_break < next_break or not (within_cr_lf or next_break == len(text) - 1)
        start, stop = strip(kinds, after_break, next_break)
        if start < stop:
            bullets += point_at(text, start)[0] in (BULLET, HYPHEN)
            three = text[stop - 1] == text[stop - 2] == text[stop - 3] == DOT
            trailing += three or point_before(text, stop)[0] == ELLIPSIS
    return lines, bullets, trailing
