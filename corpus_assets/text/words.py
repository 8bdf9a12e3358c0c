"""Words of decoded text: split on white space, with punctuation split off.

Each mark at either end of a run of characters is a word of its own, except that dots in a row stay
together. A hyphen, slash or dash between two letters is one too. Other marks stay inside their
word, as in `don't`, `3.14` and `os.path`.
"""

import numpy as np
import numpy.typing as npt

from corpus_assets.text.buffers import Bytes
from corpus_assets.text.characters import LETTER, SPACE, WORD, Points
from corpus_assets.text.kernel import subkernel

Places = npt.NDArray[np.int32]

DOT, HYPHEN, SLASH, EN_DASH, EM_DASH = map(ord, ".-/–—")


@subkernel
def split_words(text: Points, classes: Bytes, starts: Places, stops: Places) -> int:
    """Write each word's range into `starts` and `stops`, and return how many there are."""
    size = len(text)
    at = count = 0
    while at < size:
        kind = classes[text[at]]
        stop = at + 1
        if kind & SPACE:
            at = stop
            continue
        if kind & WORD:
            for ahead in range(at + 1, size):
                point = text[ahead]
                kind = classes[point]
                if kind & WORD:
                    stop = ahead + 1
                elif kind & SPACE or (
                    point in (HYPHEN, SLASH, EN_DASH, EM_DASH)
                    and classes[text[ahead - 1]] & LETTER
                    and ahead + 1 < size
                    and classes[text[ahead + 1]] & LETTER
                ):
                    break
        elif text[at] == DOT:
            while stop < size and text[stop] == DOT:
                stop += 1
        starts[count], stops[count] = at, stop
        count += 1
        at = stop
    return count
