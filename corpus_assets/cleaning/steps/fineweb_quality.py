"""The rules that FineWeb added (Penedo et al. 2024, arXiv:2406.17557), as datatrove sets them.

Blank lines are not counted, and CR LF counts as LF. Words are those of the Gopher rules, lone
marks included.
"""

from typing import ClassVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.cleaning.quality import QualityStep
from corpus_assets.cleaning.step import About, StepResult
from corpus_assets.recipe.values import Count, Fraction
from corpus_assets.text.buffers import Bytes, Offsets, string_buffers
from corpus_assets.text.kernel import kernel
from corpus_assets.text.quality_words import STARTS, word_edges
from corpus_assets.text.repeats import count_repeats
from corpus_assets.text.scan import CR, EXACTLY, LF, characters, count, places, scan_with_lf, strip
from corpus_assets.text.sentences import is_punctuated
from corpus_assets.text.unspaced import classes_for

Shares = npt.NDArray[np.float64]

RULES = (
    *("min_punctuated_lines", "max_short_lines"),
    *("max_repeated_line_characters", "max_line_breaks"),
)


class FinewebQuality(QualityStep):
    """Drops menus, lists and boilerplate (Penedo et al. 2024, arXiv:2406.17557)."""

    version = 2
    rules: ClassVar = {
        "min_punctuated_lines": About(
            "How many of its lines end as a sentence does.", "share of lines"
        ),
        "max_short_lines": About(
            "How many of its lines are short, as those of a menu are.", "share of lines"
        ),
        "max_repeated_line_characters": About(
            "How much of it is in lines that repeat an earlier one.", "share of characters"
        ),
        "max_line_breaks": About(
            "How often its lines break. A list breaks after every few words.", "line breaks a word"
        ),
    }

    min_punctuated_lines: Fraction = 0.12
    """The smallest share of lines that end in a full stop, question mark or exclamation mark."""
    max_short_lines: Fraction = 0.67
    """The largest share of lines that are short."""
    short_line_length: Count = 30
    """The most characters of a short line."""
    max_repeated_line_characters: Fraction = 0.01
    """The largest share of characters in lines that repeat an earlier one."""
    max_line_breaks: float = 0.3
    """The most line breaks for each word."""

    def apply(self, documents: pa.Table) -> StepResult:
        measured = measure(self.texts_of(documents), self.short_line_length, self.habits)
        return StepResult(self.limits(measured))


def measure(texts: pa.Array, short_line_length: int, habits: int = 0) -> dict[str, Shares]:
    shares = np.zeros((len(texts), len(RULES)))
    _measure_all(*string_buffers(texts), classes_for(habits), habits, short_line_length, shares)
    return dict(zip(RULES, shares.T, strict=True))


@kernel
def _measure_all(
    data: Bytes, offsets: Offsets, classes: Bytes, habits: int, short: int, out: Shares
) -> None:
    for row in range(len(offsets) - 1):
        text, kinds = scan_with_lf(data[offsets[row] : offsets[row + 1]], classes)
        feeds = places(text, EXACTLY, LF)
        starts, stops = np.empty(len(feeds), np.int32), np.empty(len(feeds), np.int32)
        lines = punctuated = shorts = 0
        for line in range(len(feeds) - 1):
            start, stop = feeds[line] + 1, feeds[line + 1] - (text[feeds[line + 1] - 1] == CR)
            first, last = strip(kinds, start, stop)
            if first < last:
                starts[lines], stops[lines] = start, stop
                lines += 1
                punctuated += is_punctuated(text, start, stop, habits)
                shorts += characters(kinds, start, stop) <= short
        if lines:
            repeated = count_repeats(text, kinds, starts[:lines], stops[:lines])[1]
            words = count(word_edges(text, kinds, habits), 0, len(text), STARTS, STARTS)
            out[row, 0], out[row, 1] = punctuated / lines, shorts / lines
            out[row, 2] = repeated / (characters(kinds, 0, len(text)) - len(feeds))
            out[row, 3] = (len(feeds) - 2) / words
