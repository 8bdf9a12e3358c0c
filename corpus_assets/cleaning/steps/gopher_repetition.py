"""The repetition rules of Gopher (Rae et al. 2021, arXiv:2112.11446, table A1).

An n-gram can repeat only where both of its (n - 1)-grams do, so each length looks only at the
places that repeated at the length before. In ordinary prose few are left after the third.

Blank lines are not counted, and CR LF counts as LF.

Runs of words cost some 50 bytes a word, so a very long text has them measured window by window.
"""

from typing import ClassVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.cleaning.quality import QualityStep
from corpus_assets.cleaning.step import About, StepResult
from corpus_assets.recipe.values import Fraction
from corpus_assets.text.buffers import Bytes, Offsets, string_buffers
from corpus_assets.text.characters import SPACE
from corpus_assets.text.kernel import inlined, kernel, subkernel
from corpus_assets.text.quality_words import word_ranges
from corpus_assets.text.repeats import Keys, count_repeats, first_places, keys_of, of_pair
from corpus_assets.text.scan import (
    EXACTLY,
    FOLLOWS,
    LF,
    Places,
    characters,
    count,
    places,
    scan,
    scan_with_lf,
    strip,
)
from corpus_assets.text.unspaced import classes_for

Shares = npt.NDArray[np.float64]
Heads = npt.NDArray[np.uint32]

LAST_TOP, LAST_REPEATED = 4, 10
WINDOW_BYTES = 8_000_000

RULES = (
    *("max_repeated_paragraphs", "max_repeated_paragraph_characters"),
    *("max_repeated_lines", "max_repeated_line_characters"),
    *(f"max_top_{n}_gram" for n in range(2, LAST_TOP + 1)),
    *(f"max_repeated_{n}_grams" for n in range(LAST_TOP + 1, LAST_REPEATED + 1)),
)


class GopherRepetition(QualityStep):
    """Drops documents that repeat themselves (Rae et al. 2021, arXiv:2112.11446)."""

    version = 4
    rules: ClassVar = {
        "max_repeated_paragraphs": About(
            "How many of its paragraphs repeat an earlier one.", "share of paragraphs"
        ),
        "max_repeated_paragraph_characters": About(
            "How much of it is in paragraphs that repeat an earlier one.", "share of characters"
        ),
        "max_repeated_lines": About(
            "How many of its lines repeat an earlier one.", "share of lines"
        ),
        "max_repeated_line_characters": About(
            "How much of it is in lines that repeat an earlier one.", "share of characters"
        ),
        **{
            f"max_top_{n}_gram": About(
                f"How much of it is its commonest run of {n} words.", "share of characters"
            )
            for n in range(2, LAST_TOP + 1)
        },
        **{
            f"max_repeated_{n}_grams": About(
                f"How much of it is in runs of {n} words that repeat an earlier run.",
                "share of characters",
            )
            for n in range(LAST_TOP + 1, LAST_REPEATED + 1)
        },
    }

    max_repeated_paragraphs: Fraction = 0.3
    """The largest share of paragraphs that repeat an earlier one."""
    max_repeated_paragraph_characters: Fraction = 0.2
    """The largest share of characters in such paragraphs."""
    max_repeated_lines: Fraction = 0.3
    """The largest share of lines that repeat an earlier one."""
    max_repeated_line_characters: Fraction = 0.2
    """The largest share of characters in such lines."""
    max_top_2_gram: Fraction = 0.2
    """The largest share of characters in the commonest run of 2 words."""
    max_top_3_gram: Fraction = 0.18
    """The same for 3 words."""
    max_top_4_gram: Fraction = 0.16
    """The same for 4 words."""
    max_repeated_5_grams: Fraction = 0.15
    """The largest share of characters in runs of 5 words that repeat an earlier run."""
    max_repeated_6_grams: Fraction = 0.14
    """The same for 6 words."""
    max_repeated_7_grams: Fraction = 0.13
    """The same for 7 words."""
    max_repeated_8_grams: Fraction = 0.12
    """The same for 8 words."""
    max_repeated_9_grams: Fraction = 0.11
    """The same for 9 words."""
    max_repeated_10_grams: Fraction = 0.1
    """The same for 10 words."""

    def apply(self, documents: pa.Table) -> StepResult:
        return StepResult(self.limits(measure(self.texts_of(documents), self.habits)))


def measure(texts: pa.Array, habits: int = 0) -> dict[str, Shares]:
    shares = np.zeros((len(texts), len(RULES)))
    _measure_all(*string_buffers(texts), classes_for(habits), habits, WINDOW_BYTES, shares)
    # Occurrences of the top n-gram can overlap; capped, a limit of 1 turns any rule off.
    return dict(zip(RULES, np.minimum(shares, 1).T, strict=True))


@kernel
def _measure_all(
    data: Bytes, offsets: Offsets, classes: Bytes, habits: int, window: int, out: Shares
) -> None:
    for row in range(len(offsets) - 1):
        text, kinds = scan_with_lf(data[offsets[row] : offsets[row + 1]], classes)
        first, last = strip(kinds, 0, len(text))
        if first == last:
            continue
        size, feeds = characters(kinds, 1, len(text) - 1), places(text, EXACTLY, LF)
        for column in (0, 2):
            starts, stops = _split(kinds, feeds, column == 0)
            if column == 0:
                starts[0], stops[-1] = first, last
            repeats, repeated = count_repeats(text, kinds, starts, stops)
            out[row, column], out[row, column + 1] = repeats / len(starts), repeated / size
        at, end = 1, len(text) - 1
        while at < end:
            until = min(at + window, end)
            while kinds[until] & FOLLOWS:
                until += 1
            own = (text, kinds) if end - 1 <= window else scan(text[at:until], classes)
            _add_grams(own[0], own[1], habits, size, out[row, 4:])
            at = until


@subkernel
def _split(kinds: Bytes, feeds: Places, into_paragraphs: bool) -> tuple[Places, Places]:
    """The lines that hold more than white space, or the runs of such lines."""
    starts, stops = np.empty(len(feeds), np.int32), np.empty(len(feeds), np.int32)
    total = 0
    for line in range(len(feeds) - 1):
        start, stop = feeds[line] + 1, feeds[line + 1]
        first, last = strip(kinds, start, stop)
        if first < last:
            if not (into_paragraphs and total and stops[total - 1] == start - 1):
                starts[total] = start
                total += 1
            stops[total - 1] = stop
    return starts[:total], stops[:total]


@subkernel
def _add_grams(text: Bytes, kinds: Bytes, habits: int, size: int, out: Shares) -> None:
    starts, stops = word_ranges(text, kinds, habits)
    words = keys_of(text, starts, stops)
    live = max(len(words) - 1, 0)  # how many grams may repeat: each has a first word and a key
    heads, keys = np.empty(live, np.uint32), np.empty(live, np.uint64)
    next_words = words[1:]
    for i in range(live):
        heads[i], keys[i] = i, of_pair(words[i], next_words[i])
    for n in range(2, min(LAST_REPEATED, len(words)) + 1):
        grams = first_places(keys[:live])  # equal grams share a number
        times = np.zeros(live, np.int32)
        for gram in grams:
            times[gram] += 1
        if n <= LAST_TOP:
            most, head = 1, 0
            for i in range(live):
                if times[i] > most:
                    most, head = times[i], heads[i]
            out[n - 2] += most * (_ink(kinds, starts[head], stops[head + n - 1]) + n - 1) / size
        else:
            seen = np.zeros(live, np.bool_)
            repeated = resume = 0
            for i in range(live):
                if heads[i] >= resume:
                    if seen[grams[i]]:
                        resume = heads[i] + n
                        repeated += _ink(kinds, starts[heads[i]], stops[resume - 1])
                    seen[grams[i]] = True
            out[n - 2] += repeated / size
        live = _lengthen(heads[:live], keys, grams, times)


@inlined
def _lengthen(heads: Heads, keys: Keys, grams: Heads, times: Places) -> int:
    """Keep the grams that repeat, as the next one does. The numbers of the two make a new key."""
    kept, next_heads, next_grams = np.uint64(0), heads[1:], grams[1:]
    for i in range(len(next_heads)):  # each is written and only some are counted, to save a branch
        head, gram, next_gram = heads[i], grams[i], next_grams[i]
        both_repeat = (times[gram] > 1) & (times[next_gram] > 1)
        heads[kept], keys[kept] = head, np.uint64(gram) << np.uint64(32) | np.uint64(next_gram)
        kept += np.uint64(both_repeat & (next_heads[i] == head + 1))
    return int(np.int64(kept))


@inlined
def _ink(kinds: Bytes, start: int, stop: int) -> int:
    """The characters of a range that are not white space."""
    return count(kinds, start, stop, SPACE | FOLLOWS, 0)
