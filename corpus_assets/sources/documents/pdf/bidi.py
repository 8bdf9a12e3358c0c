"""From a line as it lies on the page to the order in which it was typed.

PDFium's own order has the letters of a ligature backwards, and depends on how the file was written.
So a line with right-to-left script is put together again from the places of its glyphs.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

Place = TypeVar("Place", float, np.ndarray)

_SCRIPTS = "\u0590-\u08ff\ufb1d-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc"
LEFTWARD = re.compile(f"[{_SCRIPTS}]+")
_CLASSES = {"L": "L", "R": "R", "AL": "R", "EN": "N", "AN": "N", "CS": ",", "ES": ",", "ET": "%"}
_NUMBER = "%?N(?:,?N)*%?"
_RIGHTWARD_RUN = re.compile(f"L(?:[^R]*[LN])?|{_NUMBER}")
_LEFTWARD_RUN = re.compile("R(?:[^L]*R)?")
_IN_ORDER = re.compile("\u0644[\u0622\u0623\u0625\u0627]|\u0627\u0644\u0644\u0647")
_PAIRS = dict(zip("()[]{}", ")(][}{", strict=True))
_BACKWARDS = re.compile(r"(?<!\S)[)\]}](?=\w)|(?<=\S)[(\[{](?!\w)")


@dataclass
class _Glyph:
    text: str
    left: float
    right: float


def is_leftward(text: str) -> bool:
    """Tell whether most of a text's letters are of a right-to-left script."""
    found = 0 if text.isascii() else sum(map(len, LEFTWARD.findall(text)))
    return found > 0 and 2 * found > sum(map(str.isalpha, text))


def stretches(
    letters: list[str], lefts: list[float], rights: list[float], size: float, leftward: bool
) -> list[tuple[str, float, float]]:
    """Return the text and the edges of each stretch between wide gaps, in the order of reading."""
    found: list[tuple[list[str], float, float]] = []
    for glyph in _glyphs(letters, lefts, rights):
        if not found or glyph.left - found[-1][2] > 1.2 * size:
            found.append(([], glyph.left, glyph.left))
        seen, left, right = found[-1]
        seen += [" "] * (glyph.left - right > 0.14 * size) + [glyph.text] * bool(glyph.text)
        found[-1] = seen, left, max(right, glyph.right)
    typed = [(_logical(seen, leftward), left, right) for seen, left, right in found]
    return [each for each in (typed[::-1] if leftward else typed) if each[0]]


def _glyphs(letters: list[str], lefts: list[float], rights: list[float]) -> list[_Glyph]:
    """Return them from left to right, each with its vowel marks."""
    glyphs: list[_Glyph] = []
    marks: list[_Glyph] = []
    spelt: dict[tuple[float, float], str] = {}
    for letter, left, right in zip(letters, lefts, rights, strict=True):
        spelt[left, right] = spelt.get((left, right), "") + letter
    for (left, right), text in spelt.items():
        if len(text) > 1:
            # A Latin letter that is said to be a right-to-left word as well is only that letter.
            is_latin = any(letter.isascii() and letter.isalpha() for letter in text)
            text = LEFTWARD.sub("" if is_latin else lambda run: _ligature(run[0]), text)
        text = "".join(letter for letter in text if letter.isascii() or not _is_stray(letter))
        is_mark = text and all(map(unicodedata.combining, text))
        (marks if is_mark else glyphs).append(_Glyph(text, left, right))
    for mark in marks if glyphs else ():
        middle = mark.left + mark.right
        min(glyphs, key=lambda glyph: abs(glyph.left + glyph.right - middle)).text += mark.text
    return sorted(glyphs, key=lambda glyph: glyph.left + glyph.right)


def _is_stray(letter: str) -> bool:
    """Tell whether it is a spacing accent, which here is only the number of a vowel's glyph."""
    return "\u02b0" <= letter <= "\u02ff"


def _ligature(run: str) -> str:
    """Turn a glyph's letters round again, unless PDFium spelt them out itself."""
    is_one_letter = all(map(unicodedata.combining, run[1:]))
    return run if is_one_letter or _IN_ORDER.fullmatch(run) else run[::-1]


def _logical(seen: list[str], leftward: bool) -> str:
    if leftward:
        seen = _turned(seen, _RIGHTWARD_RUN)[::-1]
    else:
        for run in _runs(seen, _LEFTWARD_RUN):
            seen[run] = _turned(seen[run], _RIGHTWARD_RUN)[::-1]
    # Writers differ on whether a bracket is named by its shape or by its meaning.
    return _BACKWARDS.sub(lambda found: _PAIRS[found[0]], " ".join("".join(seen).split()))


def _turned(glyphs: list[str], pattern: re.Pattern[str]) -> list[str]:
    for run in _runs(glyphs, pattern):
        glyphs[run] = glyphs[run][::-1]
    return glyphs


def _runs(glyphs: list[str], pattern: re.Pattern[str]) -> Iterator[slice]:
    classes = "".join(_CLASSES.get(unicodedata.bidirectional(each[0]), " ") for each in glyphs)
    return (slice(*found.span()) for found in pattern.finditer(classes))
