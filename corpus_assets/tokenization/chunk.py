"""`chunk`: cuts documents into passages of whole paragraphs. It costs a step for each paragraph."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.schemas.documents import TEXT
from corpus_assets.text.buffers import Numbers, string_buffers
from corpus_assets.text.habits import habits_of

_BLANK_LINES = re.compile(rb"\n(?:[ \t\r]*+\n)++")
_LINE_END = re.compile(rb"\n")


class Passages(NamedTuple):
    texts: pa.Array
    row: Numbers
    number: Numbers  # within its document, from 1
    start: Numbers  # in its document's text, in bytes
    stop: Numbers


def cut_passages(texts: pa.Array, words: int, language: str | None = None) -> Passages:
    data, offsets = string_buffers(texts)
    places, passages = [], []
    for row in range(len(texts)):
        text = data[offsets[row] : offsets[row + 1]].tobytes()
        for number, (start, stop) in enumerate(_passages(text, words, language), 1):
            places.append((row, number, start, stop))
            passages.append(text[start:stop])
    columns = np.array(places, np.int64).reshape(-1, 4).T.copy()
    return Passages(pa.array(passages, TEXT), *columns)


def _passages(text: bytes, words: int, language: str | None) -> list[tuple[int, int]]:
    """Only the white space between passages is left out."""
    found: list[tuple[int, int]] = []
    count = words
    places = list(_paragraphs(text))
    paragraphs = [text[start:stop].decode() for start, stop in places]
    counts = _word_counts(paragraphs, words, language)
    for (start, stop), paragraph, more in zip(places, paragraphs, counts, strict=True):
        if more or paragraph.strip():
            if count >= words:
                count = 0
            else:
                start = found.pop()[0]
            found.append((start, stop))
            count += more
    return found or [(0, len(text))]


def _word_counts(paragraphs: list[str], enough: int, language: str | None) -> list[int]:
    if not habits_of(language):  # no more words are split off than could matter
        return [len(paragraph.split(None, enough)) for paragraph in paragraphs]
    from corpus_assets.text.word_counts import count_words  # numba is slow to load

    return list(count_words(pa.array(paragraphs, TEXT), language).tolist())


def _paragraphs(text: bytes) -> Iterator[tuple[int, int]]:
    """Blank lines divide paragraphs. In a text without any, each line is one."""
    start = 0
    for gap in (_BLANK_LINES if _BLANK_LINES.search(text.strip()) else _LINE_END).finditer(text):
        yield start, gap.start() - text.endswith(b"\r", start, gap.start())
        start = gap.end()
    yield start, len(text)
