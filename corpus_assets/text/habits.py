"""How each language divides its words, as bits for the kernels. English has none of them.

They follow the word splitters that FineWeb-2's thresholds were measured with.
"""

from unicodedata import unidata_version

ENGLISH = "en"
VERSION = 3  # raise it when words or sentences divide otherwise in any language but English

ANY_SCRIPT = 1  # all but English: scripts without spaces are cut, and any letter can be an initial
WHOLE_COMPOUNDS = 2  # `E-Mail-Adresse` is one word
WHOLE_NUMBERED = 4  # so is `20-letý`
WHOLE_ENDINGS = 8  # and `EU:n`
ORDINALS = 16  # and `3.`
ELISION = 32  # `l'eau` is two
LONE_MARKS = 64  # any ASCII mark between letters is a word of its own
GREEK_QUESTIONS = 128  # `;` ends a sentence
SPACED_SENTENCES = 256  # a space ends a sentence, and no mark does
UNSPACED_WORDS = 512
BAR_FOR_DANDA = 1024  # `|` ends a sentence, as most keyboards have no `।`

WITH_DANDA = "as bh bn hi mai ne or pa sa"
_LANGUAGES = {
    WHOLE_COMPOUNDS: "da de el es fi hu nl pt ro sv",
    WHOLE_NUMBERED: "ar bg cs da de el es fa fi fr he hu it nl pt ro ru sv tr uk",
    WHOLE_ENDINGS: "fi sv",
    ORDINALS: "da de el hu tr",
    ELISION: "fr it",
    LONE_MARKS: "bn hi vi",
    GREEK_QUESTIONS: "el",
    SPACED_SENTENCES: "lo th",
    UNSPACED_WORDS: "ja km lo my th wuu yue zh",
    BAR_FOR_DANDA: WITH_DANDA,
}


def habits_of(language: str | None) -> int:
    if language in (None, ENGLISH):
        return 0
    return ANY_SCRIPT | sum(bit for bit, codes in _LANGUAGES.items() if language in codes.split())


def what_divides(*languages: str | None) -> object:
    """For a fingerprint. None where all are English or not named."""
    habits = list(map(habits_of, languages))
    return [VERSION, unidata_version, *habits] if any(habits) else None
