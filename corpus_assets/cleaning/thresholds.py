"""The thresholds of the quality rules in languages other than English.

The figures are FineWeb-2's (Penedo et al. 2025, arXiv:2506.20920).
"""

_IN_THOUSANDTHS = (
    "gopher_repetition.max_repeated_lines",
    *(f"gopher_repetition.max_top_{n}_gram" for n in range(2, 5)),
    *(f"gopher_repetition.max_repeated_{n}_grams" for n in range(5, 11)),
    "fineweb_quality.min_punctuated_lines",
    "fineweb_quality.max_line_breaks",
    "gopher_quality.min_letter_words",
)
_IN_CHARACTERS = ("gopher_quality.min_mean_word_length", "gopher_quality.max_mean_word_length")
_FIGURES = {
    "ar": (304, 197, 172, 146, 165, 153, 142, 131, 120, 109, 143, 189, 787, 2, 9),
    "bg": (317, 173, 157, 139, 170, 158, 144, 131, 120, 108, 154, 142, 756, 3, 10),
    "bn": (203, 177, 158, 147, 118, 108, 99, 90, 82, 73, 125, 171, 800, 3, 24),
    "cs": (311, 206, 183, 165, 168, 157, 145, 133, 121, 109, 60, 182, 781, 3, 11),
    "da": (305, 367, 297, 232, 169, 158, 147, 134, 123, 112, 100, 182, 798, 3, 11),
    "de": (263, 169, 153, 137, 141, 134, 126, 117, 108, 98, 0, 152, 774, 0, 15),
    "el": (310, 194, 175, 156, 174, 163, 153, 142, 130, 119, 167, 116, 809, 3, 11),
    "es": (252, 156, 140, 125, 145, 136, 127, 117, 108, 99, 182, 138, 825, 3, 14),
    "fa": (246, 189, 164, 143, 157, 147, 137, 127, 117, 107, 200, 150, 812, 2, 9),
    "fi": (293, 253, 202, 179, 153, 143, 133, 122, 112, 101, 114, 161, 755, 3, 14),
    "fr": (264, 161, 149, 134, 150, 141, 131, 121, 111, 100, 100, 185, 812, 2, 11),
    "he": (340, 239, 202, 173, 160, 151, 140, 129, 118, 108, 200, 126, 799, 2, 9),
    "hi": (206, 208, 198, 161, 135, 125, 116, 108, 99, 90, 91, 316, 837, 2, 21),
    "hu": (322, 226, 198, 172, 169, 159, 148, 136, 124, 112, 67, 231, 766, 3, 15),
    "id": (241, 194, 166, 145, 166, 155, 144, 133, 122, 111, 111, 157, 805, 3, 12),
    "it": (246, 198, 156, 133, 144, 136, 127, 118, 109, 100, 25, 200, 807, 3, 21),
    "ja": (328, 239, 196, 172, 243, 225, 207, 190, 175, 159, 96, 130, 759, 1, 6),
    "ko": (374, 282, 228, 185, 201, 184, 168, 154, 140, 127, 62, 196, 791, 1, 6),
    "nl": (296, 213, 182, 158, 156, 146, 136, 126, 115, 104, 102, 154, 828, 3, 17),
    "pl": (320, 222, 198, 176, 172, 160, 148, 136, 123, 111, 87, 158, 726, 3, 12),
    "pt": (287, 371, 191, 163, 163, 153, 141, 130, 119, 108, 77, 186, 814, 3, 13),
    "ro": (289, 161, 146, 131, 160, 149, 138, 127, 117, 106, 81, 207, 779, 1, 14),
    "ru": (322, 184, 164, 146, 168, 156, 145, 133, 121, 109, 231, 139, 713, 3, 11),
    "sv": (292, 242, 195, 174, 156, 147, 136, 125, 116, 105, 200, 135, 841, 3, 12),
    "th": (349, 221, 197, 162, 185, 168, 152, 137, 124, 111, 0, 153, 900, 2, 10),
    "tr": (272, 214, 168, 147, 154, 144, 134, 124, 113, 103, 91, 222, 773, 3, 21),
    "uk": (300, 189, 172, 153, 160, 148, 136, 124, 113, 102, 167, 175, 694, 3, 11),
    "vi": (293, 223, 197, 171, 178, 163, 150, 136, 124, 111, 333, 103, 803, 3, 11),
    "zh": (287, 256, 201, 171, 198, 182, 167, 154, 140, 127, 106, 178, 735, 1, 5),
}
_FOR_ALL = {  # a largest share of 1 turns a rule off
    "gopher_repetition.max_repeated_paragraphs": 1.0,
    "gopher_repetition.max_repeated_paragraph_characters": 1.0,
    "gopher_repetition.max_repeated_line_characters": 1.0,
    "fineweb_quality.max_short_lines": 1.0,
    "fineweb_quality.max_repeated_line_characters": 0.1,
}
# FineWeb-2 splits Korean into morphemes, and joins Vietnamese syllables. Here white space divides
# both, which gives so many words for each of theirs.
_WORDS_FOR_EACH = {"ko": 0.54, "vi": 1.27}
# Of clean news, with its quotations and figures, the published share would drop a tenth or more.
_EASED_LETTER_WORDS = {"cs": 0.77, "he": 0.78, "nl": 0.82, "sv": 0.825}

LANGUAGES = ("en", *_FIGURES)


def thresholds_of(language: str, step: str) -> dict[str, float]:
    """The options of a step that differ from English's."""
    if language == "en":
        return {}
    every = _FOR_ALL | (_adapted(language) if language in _FIGURES else _mildest())
    return {key.partition(".")[2]: every[key] for key in every if key.startswith(f"{step}.")}


def _published(language: str) -> dict[str, float]:
    *shares, shortest, longest = _FIGURES[language]
    figures = [*(share / 1000 for share in shares), float(shortest), float(longest)]
    return dict(zip(_IN_THOUSANDTHS + _IN_CHARACTERS, figures, strict=True))


def _adapted(language: str) -> dict[str, float]:
    figures, letter_words = _published(language), "gopher_quality.min_letter_words"
    figures[letter_words] = share = _EASED_LETTER_WORDS.get(language, figures[letter_words])
    if words := _WORDS_FOR_EACH.get(language):
        figures[letter_words] = round(share * words / (share * words + 1 - share), 3)
        figures["gopher_quality.min_words"] = round(50 * words)
        for key in ("fineweb_quality.max_line_breaks", *_IN_CHARACTERS):
            figures[key] = round(figures[key] / words, 3)
    return figures


def _mildest() -> dict[str, float]:
    """For a language without figures: of each threshold, the mildest that any has."""
    each = list(map(_published, _FIGURES))
    return {key: (min if ".min" in key else max)(one[key] for one in each) for key in each[0]}
