"""Words in scripts that have no spaces, cut without a dictionary.

The pieces are not always true words, but there are about as many of them, and a passage that
repeats is cut alike each time, which is all that the rules need.

- Han and hiragana go in twos. The commonest particles stand alone, and so start the count anew.
- A run of katakana is one word.
- Thai, Lao, Khmer and Myanmar are cut before a vowel that is written first, and otherwise before a
  consonant once the piece is long enough.
"""

import unicodedata
from functools import cache

import numpy as np

from corpus_assets.text.buffers import Bytes
from corpus_assets.text.characters import LETTER, SPACE, WORD, character_classes, point_at
from corpus_assets.text.kernel import inlined
from corpus_assets.text.scan import FOLLOWS, count, first_bits
from corpus_assets.text.wide import BLOCK, lowest_bit, matching

UNSPACED, ALONE = 64, 128  # more class bits
DIVIDERS = "\u200b་༌፡"  # the space of no width, Tibetan's tsheg, and Ethiopic's word space

_PARTICLES = "的了是在和与與也而都就把被及或我你他她のをはがにでともへ"
_SCRIPTS = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # Han
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),  # narrow katakana
    (0x20000, 0x3FFFF),  # rarer Han
)
_SOUTHEAST_ASIAN, _HIRAGANA, _KATAKANA, _HAN = range(4)
_LONG_ENOUGH = 5  # code points


def classes_for(habits: int) -> Bytes:
    return _classes_of_any_script() if habits else character_classes()


@cache
def _classes_of_any_script() -> Bytes:
    """Invisible characters, such as Persian's non-joiner, belong to the word that they are in."""
    classes = character_classes().copy()
    rest = np.flatnonzero(classes[:0x10000] == 0).tolist()
    classes[[point for point in rest if unicodedata.category(chr(point)) == "Cf"]] = WORD
    classes[list(map(ord, DIVIDERS))] = SPACE
    for first, last in _SCRIPTS:
        script = classes[first : last + 1]
        script[script & WORD != 0] |= UNSPACED
    classes[[point for point in range(0xE00, 0x1800) if chr(point).isdigit()]] = WORD
    classes[list(map(ord, _PARTICLES))] |= ALONE
    return classes


@inlined
def cut_unspaced(text: Bytes, kinds: Bytes, edges: Bytes, cut: int) -> None:
    """Sets `edges` to `cut` wherever a word of such a script touches another word."""
    one, three = np.uint64(1), np.uint64(3)
    size, script, after_leading, point = 0, _HAN, False, np.uint32(0)
    for block in range(0, len(text), BLOCK):
        own = matching(kinds, block, UNSPACED | FOLLOWS, UNSPACED) & first_bits(len(text) - block)
        while own:
            start = block + lowest_bit(own)
            at = np.uint64(start)
            own &= own - 1
            left, kind, before = kinds[at - one], kinds[at], script
            if 0xE4 <= text[at] <= 0xE9:  # the commonest needs no decoding
                script = _HAN
            else:
                point = point_at(text, start)[0]
                script = _script(point)
            if script == _SOUTHEAST_ASIAN:
                is_long = (size >= _LONG_ENOUGH) & (not _trails(point))
                is_new = (_leads(point) | is_long) & (not after_leading)
                after_leading = _leads(point)
            else:
                is_new = ((left | kind) & ALONE != 0) | ((size >= 2) & (script != _KATAKANA))
            is_new = ((is_new | (script != before)) & (kind & LETTER != 0)) | (left & UNSPACED == 0)
            edges[at] |= cut * (is_new & (left & WORD != 0))
            size = size * (not is_new) + 1
            stop = at + three + np.uint64(text[at] >= 0xF0)
            if kinds[stop] & (WORD | UNSPACED) == WORD:
                edges[stop] = cut


@inlined
def _script(point: np.uint32) -> int:
    if point < 0x3000:
        return _SOUTHEAST_ASIAN
    if 0x3040 <= point < 0x3100:
        return _HIRAGANA if point < 0x30A0 else _KATAKANA
    return _KATAKANA if 0xFF00 <= point < 0x10000 else _HAN


@inlined
def _leads(point: np.uint32) -> bool:
    """The vowels of Thai and Lao that are written before their consonant."""
    return bool(0x0EC0 <= point | 0x80 <= 0x0EC4)


@inlined
def _trails(point: np.uint32) -> bool:
    """Those that are written after it."""
    return bool(0x0EAF <= point | 0x80 <= 0x0EB3)


@inlined
def fewest_words(text: Bytes, start: int, stop: int) -> int:
    """A range has at least this many words, to tell by the first bytes of common Han alone."""
    return (count(text, start, stop, 0xFE, 0xE6) + count(text, start, stop, 0xFF, 0xE5)) // 2
