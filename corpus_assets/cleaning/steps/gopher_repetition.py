"""The repetition rules of Gopher (Rae et al. 2021, arXiv:2112.11446, table A1).

An n-gram can repeat only where its first n - 1 words do, so each length looks only at the places
that repeated at the length before. In ordinary prose few are left after the third.
"""

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.cleaning.step import Outcome, Rule, Step
from corpus_assets.recipe.values import Fraction
from corpus_assets.text.buffers import Bytes, Offsets, string_buffers
from corpus_assets.text.characters import (
    SPACE,
    UNICODE_VERSION,
    Points,
    character_classes,
    decode,
    longest,
)
from corpus_assets.text.kernel import kernel, subkernel
from corpus_assets.text.words import Places, split_words

Keys = npt.NDArray[np.uint64]
Shares = npt.NDArray[np.float64]

LF = ord("\n")
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
LAST_TOP, LAST_REPEATED = 4, 10

RULES = (
    *("max_repeated_paragraphs", "max_repeated_paragraph_characters"),
    *("max_repeated_lines", "max_repeated_line_characters"),
    *(f"max_top_{n}_gram" for n in range(2, LAST_TOP + 1)),
    *(f"max_repeated_{n}_grams" for n in range(LAST_TOP + 1, LAST_REPEATED + 1)),
)


class GopherRepetition(Step):
    """Drops documents that repeat themselves (Rae et al. 2021, arXiv:2112.11446)."""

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

    def depends_on(self) -> object:
        return UNICODE_VERSION

    def apply(self, documents: pa.Table) -> Outcome:
        measured = measure(documents["text"]).items()
        return Outcome([Rule.at_most(name, each, getattr(self, name)) for name, each in measured])


def measure(texts: pa.Array) -> dict[str, Shares]:
    shares = np.zeros((len(texts), len(RULES)))
    _measure_all(*string_buffers(texts), character_classes(), shares)
    # Occurrences of the top n-gram can overlap; capped, a limit of 1 turns any rule off.
    return dict(zip(RULES, np.minimum(shares, 1).T, strict=True))


@kernel
def _measure_all(data: Bytes, offsets: Offsets, classes: Bytes, out: Shares) -> None:
    room = longest(offsets) + 1
    points = np.empty(room, np.uint32)
    starts, stops = np.empty(room, np.int32), np.empty(room, np.int32)
    for row in range(len(offsets) - 1):
        text = decode(data[offsets[row] : offsets[row + 1]], points)
        first, last = 0, len(text)
        while first < last and classes[text[first]] & SPACE:
            first += 1
        while last > first and classes[text[last - 1]] & SPACE:
            last -= 1
        if first == last:
            continue
        for column, stretch, breaks in ((0, text[first:last], 2), (2, text, 1)):
            count = _split_at_breaks(stretch, breaks, starts, stops)
            firsts = _first_places(_hash_ranges(stretch, starts[:count], stops[:count]))
            repeats = characters = 0
            for i in range(count):
                if firsts[i] != i:
                    repeats += 1
                    characters += stops[i] - starts[i]
            out[row, column], out[row, column + 1] = repeats / count, characters / len(text)
        count = split_words(text, classes, starts, stops)
        _measure_grams(text, starts[:count], stops[:count], out[row, 4:])


@subkernel
def _split_at_breaks(text: Points, breaks: int, starts: Places, stops: Places) -> int:
    """Split wherever `breaks` or more line feeds stand in a row."""
    count = at = starts[0] = 0
    while at < len(text):
        stop = at
        while at < len(text) and text[at] == LF:
            at += 1
        if at - stop >= breaks:
            stops[count] = stop
            count += 1
            starts[count] = at
        at += 1
    stops[count] = len(text)
    return count + 1


@subkernel
def _hash_ranges(text: Points, starts: Places, stops: Places) -> Keys:
    keys = np.empty(len(starts), np.uint64)
    for i in range(len(starts)):
        key = np.uint64(stops[i] - starts[i])
        for point in text[starts[i] : stops[i]]:
            key = ((key << np.uint64(23)) | (key >> np.uint64(41))) * MULTIPLIER + np.uint64(point)
        keys[i] = key
    return keys


@subkernel
def _first_places(keys: Keys) -> Places:
    """For each key, where it first occurs."""
    bits = 4
    while 1 << bits < 3 * len(keys):
        bits += 1
    table = np.full(1 << bits, -1, np.int32)
    firsts = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        slot = np.int64((keys[i] * MULTIPLIER) >> np.uint64(64 - bits))
        while table[slot] >= 0 and keys[table[slot]] != keys[i]:
            slot = (slot + 1) & ((1 << bits) - 1)
        if table[slot] < 0:
            table[slot] = i
        firsts[i] = table[slot]
    return firsts


@subkernel
def _measure_grams(text: Points, starts: Places, stops: Places, out: Shares) -> None:
    total = len(starts)
    words = _first_places(_hash_ranges(text, starts, stops))
    before = np.zeros(total + 1, np.int64)  # characters in the words before each
    for i in range(total):
        before[i + 1] = before[i] + stops[i] - starts[i]
    places = np.arange(total).astype(np.int32)  # where a gram that may repeat starts
    grams = words.copy()  # equal grams share a number: the index of their first in `places`
    keys, counts = np.empty(total, np.uint64), np.empty(total, np.int32)
    live = total
    for n in range(1, min(LAST_REPEATED, total) + 1):
        counts[:live] = 0
        for i in range(live):
            counts[grams[i]] += 1
        if 2 <= n <= LAST_TOP:
            best, place = 1, 0
            for i in range(live):
                if counts[i] > best:
                    best, place = counts[i], places[i]
            out[n - 2] = best * (before[place + n] - before[place] + n - 1) / len(text)
        elif n > LAST_TOP:
            seen = np.zeros(live, np.bool_)
            characters = resume = 0
            for i in range(live):
                if places[i] >= resume:
                    if seen[grams[i]]:
                        resume = places[i] + n
                        characters += before[resume] - before[places[i]]
                    seen[grams[i]] = True
            out[n - 2] = characters / len(text)
        kept = 0
        for i in range(live):
            place = places[i]
            if counts[grams[i]] > 1 and place + n < total:
                keys[kept] = (np.uint64(grams[i]) << np.uint64(32)) | np.uint64(words[place + n])
                places[kept] = place
                kept += 1
        live = kept
        grams = _first_places(keys[:live])


PLUGIN = GopherRepetition
