"""The rules of C4 (Raffel et al. 2020, arXiv:1910.10683), as datatrove sets them.

It removes lines, and then judges the page by what is left. Phrases are looked for in the whole
page at once, and only a line with a bracket in it is copied byte by byte.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.cleaning.editing import rewrite, with_column
from corpus_assets.cleaning.quality import QualityStep
from corpus_assets.cleaning.step import About, Rule, StepResult
from corpus_assets.recipe.values import Count
from corpus_assets.text.buffers import Bytes, Offsets, string_buffers, strings_from
from corpus_assets.text.characters import SPACE, point_before
from corpus_assets.text.habits import SPACED_SENTENCES, UNSPACED_WORDS, habits_of
from corpus_assets.text.kernel import inlined, kernel, subkernel
from corpus_assets.text.quality_words import tally_words
from corpus_assets.text.scan import FOLLOWS, LF, Places, copy, count, find, line_breaks, scan, strip
from corpus_assets.text.sentences import CLOSING_QUOTES, count_sentences, ends_sentence
from corpus_assets.text.unspaced import classes_for, fewest_words

# What a line can hold, as bits.
LOREM_IPSUM, CURLY_BRACKET, JAVASCRIPT, POLICY, CITATION = 1, 2, 4, 8, 16
PHRASES = (
    (b"lorem ipsum", LOREM_IPSUM),
    (b"{", CURLY_BRACKET),
    (b"javascript", JAVASCRIPT),
    (b"terms of use", POLICY),
    (b"privacy policy", POLICY),
    (b"cookie policy", POLICY),
    (b"uses cookies", POLICY),
    (b"use of cookies", POLICY),
    (b"use cookies", POLICY),
    (b"[", CITATION),
)
NAMED_CITATIONS = (b"[edit]", b"[citation needed]")
CLOSING = tuple(map(ord, ".?!\"'"))
DOT, OPEN, CLOSE, ZERO, NINE = map(ord, ".[]09")


class LineRules(NamedTuple):
    sought: int  # bits
    terminal_punctuation: bool
    min_words: int
    max_word_length: int
    habits: int


class C4Quality(QualityStep):
    """Removes lines that are not sentences, and drops pages with code or little left (Raffel et
    al. 2020, arXiv:1910.10683)."""

    rules: ClassVar = {
        "lorem_ipsum": About('A line that would stay holds the filler "lorem ipsum".'),
        "curly_bracket": About('A line that would stay holds a "{", which is a sign of code.'),
        "min_sentences": About(
            "How many sentences are left once the other lines are removed.", "sentences"
        ),
    }

    terminal_punctuation: bool = True
    """Remove lines that do not end in one of `. ? ! " '`, or that end in `...`. FineWeb turns
    this off. Other languages add their own marks, and Thai has it off."""
    min_line_words: Count = 3
    """Remove lines with fewer words."""
    max_word_length: Count = 1000
    """Remove lines with a longer word."""
    javascript: bool = True
    """Remove lines that mention JavaScript."""
    policy: bool = True
    """Remove lines that mention terms of use, a privacy policy or the use of cookies."""
    citations: bool = True
    """Remove marks such as `[1]`, `[edit]` and `[citation needed]`."""
    lorem_ipsum: bool = True
    """Drop pages with "lorem ipsum"."""
    curly_bracket: bool = True
    """Drop pages with `{`."""
    min_sentences: Count = 5
    """The fewest sentences in the lines that are left."""

    @classmethod
    def defaults_in(cls, language: str) -> dict[str, Any]:
        return {"terminal_punctuation": False} if habits_of(language) & SPACED_SENTENCES else {}

    def apply(self, documents: pa.Table) -> StepResult:
        texts, found = self._keep_lines(documents["text"])
        if documents["segments"].null_count == documents.num_rows:
            edited = with_column(documents, "text", texts)
        else:
            edited = rewrite(documents, lambda turns: self._keep_lines(turns)[0])
        rules = [
            Rule("lorem_ipsum", found == LOREM_IPSUM),
            Rule("curly_bracket", found == CURLY_BRACKET),
            *self.limits({"min_sentences": count_sentences(texts, self.habits)}),
        ]
        return StepResult(rules, edited)

    def _keep_lines(self, texts: pa.Array) -> tuple[pa.Array, npt.NDArray[np.uint8]]:
        """The texts that are left, and for each the bit of what first condemned it, or 0."""
        sought = (
            self.lorem_ipsum * LOREM_IPSUM
            | self.curly_bracket * CURLY_BRACKET
            | self.javascript * JAVASCRIPT
            | self.policy * POLICY
            | self.citations * CITATION
        )
        rules = LineRules(
            sought,
            self.terminal_punctuation,
            self.min_line_words,
            self.max_word_length,
            self.habits,
        )
        classes = classes_for(self.habits)
        unspaced = classes if self.habits & UNSPACED_WORDS else None  # None spares compiling
        data, offsets, found = _keep_all(*string_buffers(texts), classes, unspaced, rules)
        return pc.utf8_trim_whitespace(strings_from(data, offsets)), found


@kernel
def _keep_all(
    data: Bytes, offsets: Offsets, classes: Bytes, unspaced: Bytes | None, rules: LineRules
) -> tuple[Bytes, Offsets, Bytes]:
    out = np.empty(offsets[-1] - offsets[0] + 1, np.uint8)
    ends, found = np.zeros(len(offsets), np.int64), np.zeros(len(offsets) - 1, np.uint8)
    for row in range(len(found)):
        text, kinds = scan(data[offsets[row] : offsets[row + 1]], classes)
        size, found[row] = _keep_page(text, kinds, unspaced, rules, out[ends[row] :])
        ends[row + 1] = ends[row] + size
    return out[: ends[-1]], ends, found


@subkernel
def _keep_page(
    text: Bytes, kinds: Bytes, unspaced: Bytes | None, rules: LineRules, out: Bytes
) -> tuple[int, int]:
    breaks = line_breaks(kinds)
    holds = _find_phrases(text, breaks, rules.sought)
    size = condemned = 0
    for line in range(len(holds)):
        start, stop = strip(kinds, breaks[line], breaks[line + 1])
        if start == stop:
            continue
        if unspaced is None:
            has_words = _has_right_words(kinds, start, stop, rules)
        else:
            has_words = _has_enough_unspaced(text, start, stop, unspaced, rules)
        if not has_words:
            continue
        if holds[line] & CITATION:
            end = size + _copy_without_citations(text[start:stop], out[size:])
        else:
            copy(text[start:stop], out[size:])
            end = size + stop - start
        if rules.terminal_punctuation and not _is_closed(out, size, end, rules.habits):
            continue
        if not condemned and holds[line] & LOREM_IPSUM:
            condemned = LOREM_IPSUM
        if not condemned and holds[line] & (CURLY_BRACKET | JAVASCRIPT) == CURLY_BRACKET:
            condemned = CURLY_BRACKET
        if not holds[line] & (JAVASCRIPT | POLICY):
            out[end] = LF
            size = end + 1
    return max(size - 1, 0), condemned


@subkernel
def _find_phrases(text: Bytes, breaks: Places, sought: int) -> Bytes:
    holds = np.zeros(len(breaks) - 1, np.uint8)
    for phrase, bit in PHRASES:
        line, at = 0, find(text, phrase, 0) if bit & sought else -1
        while at >= 0:
            while breaks[line + 1] < at:
                line += 1
            holds[line] |= bit
            at = find(text, phrase, breaks[line + 1])
    return holds


@inlined
def _has_right_words(kinds: Bytes, start: int, stop: int, rules: LineRules) -> bool:
    may_be_too_long = False  # a word that is too long covers one of these stretches
    stretch = max(rules.max_word_length // 2, 1)
    if stop - start > rules.max_word_length:
        for at in range(start, stop - stretch + 1, stretch):
            may_be_too_long |= not count(kinds, at, at + stretch, SPACE, SPACE)
    words = length = 0
    for at in range(start, stop):
        words += kinds[at - 1] & ~kinds[at] & SPACE
        length = 0 if kinds[at] & SPACE else length + (not kinds[at] & FOLLOWS)
        if length > rules.max_word_length:
            return False
        if words >= rules.min_words and not may_be_too_long:
            break
    return words >= rules.min_words


@subkernel
def _has_enough_unspaced(
    text: Bytes, start: int, stop: int, classes: Bytes, rules: LineRules
) -> bool:
    if fewest_words(text, start, stop) >= rules.min_words:
        return True
    line, kinds = scan(text[start:stop], classes)
    return tally_words(line, kinds, rules.habits)[1] >= rules.min_words


@inlined
def _is_closed(text: Bytes, start: int, stop: int, habits: int) -> bool:
    trails_off = stop - start >= 3 and text[stop - 1] == text[stop - 2] == text[stop - 3] == DOT
    if habits and stop > start and not trails_off:
        point = point_before(text, stop)[0]
        return bool(point in CLOSING_QUOTES or ends_sentence(point, habits))
    return stop > start and text[stop - 1] in CLOSING and not trails_off


@subkernel
def _copy_without_citations(line: Bytes, out: Bytes) -> int:
    at = size = 0
    while at < len(line):
        skipped = _citation_size(line[at:]) if line[at] == OPEN else 0
        if skipped:
            at += skipped
        else:
            out[size] = line[at]
            at, size = at + 1, size + 1
    return size


@subkernel
def _citation_size(rest: Bytes) -> int:
    for mark in NAMED_CITATIONS:
        same = 0
        while same < min(len(mark), len(rest)) and rest[same] == mark[same]:
            same += 1
        if same == len(mark):
            return same
    at = 1
    while at < len(rest) and ZERO <= rest[at] <= NINE:
        at += 1
    return at + 1 if at < len(rest) and rest[at] == CLOSE else 0
