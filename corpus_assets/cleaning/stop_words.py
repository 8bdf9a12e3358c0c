"""The commonest words of a language, which prose cannot do without, from Stopwords ISO."""

import unicodedata
from functools import cache

import pyarrow as pa

from corpus_assets.text.buffers import Numbers
from corpus_assets.text.phrases import Phrases, count_distinct, index_phrases
from corpus_assets.text.spelling import plainly_spelt

LONGEST = 6  # characters. The lists also hold rarer words, which tend to be longer
# The English list has nearly every pair of letters, as countries' codes.
_SHORT_ENGLISH = "a am an as at be by do go he i if in is it me my no of on or s so t to up us we"


@cache
def listed_for(language: str) -> tuple[str, ...]:
    """Without English words, or English would pass for any language. Empty if there is no list."""
    import stopwordsiso  # it reads every list, which English has no use for

    english = {word for word in stopwordsiso.stopwords("en") if len(word) > 2}
    words = stopwordsiso.stopwords(language) - english - set(_SHORT_ENGLISH.split())
    return tuple(sorted(w for w in words if len(w) <= LONGEST and any(map(str.isalpha, w))))


def count_stop_words(
    texts: pa.Array, words: tuple[str, ...], language: str, enough: int
) -> Numbers:
    """How many different ones each text uses, up to `enough`."""
    return count_distinct(texts, _index(words, language), enough)


@cache
def _index(words: tuple[str, ...], language: str) -> Phrases:
    plain = plainly_spelt(pa.array(words), [language]).to_pylist()
    distinct = sorted({unicodedata.normalize("NFC", word) for word in plain} - {""})
    return index_phrases(pa.array(distinct), within_hangul=True)  # Korean's are endings
