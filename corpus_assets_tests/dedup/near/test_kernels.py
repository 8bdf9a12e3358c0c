import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.dedup.exact import find_copies
from corpus_assets.dedup.folding import fold
from corpus_assets.dedup.near.bands import bands_for
from corpus_assets.dedup.shingles import shingle_sets, sketch
from corpus_assets.schemas.documents import DOCUMENTS
from corpus_assets.schemas.tables import fill_table
from corpus_assets_tests.dedup.plain import jaccard, shingles_of, words_of, writer

ALPHABET = "+=!(abAB12  \n.,'’-_\0éÉßﬁİＡΣςЖ한中文𠀀のカกั\u0301\u00ad\u200b\u00a0कि😀\ufe0f"
texts = st.lists(st.text(ALPHABET, max_size=40), max_size=6)


def folded_words(strings, operators=False):
    texts = pa.array(["skipped", *strings], pa.large_string())[1:]
    letters, starts, firsts = fold(texts, operators)
    data = letters[: starts[-1]].astype(np.uint8).tobytes()
    words = [data[starts[i] : starts[i + 1]].decode() for i in range(len(starts) - 1)]
    return [words[firsts[i] : firsts[i + 1]] for i in range(len(strings))]


def table(strings):
    return fill_table(DOCUMENTS, {"text": strings})


def test_folding_by_hand():
    text = "Janet’s ＣＡＦÉ, cafe\u0301: Straße ﬁ\u00adne—中文ok"
    assert folded_words([text]) == [
        ["janet", "s", "cafe", "cafe", "strasse", "fine", "中", "文", "ok"]
    ]


@given(texts, st.booleans())
def test_folding_equals_its_plain_twin(strings, operators):
    assert folded_words(strings, operators) == [words_of(text, operators) for text in strings]


def test_operators_are_words_and_hyphens_and_optional_marks_are_not():
    text = "f(x+y) <= -5 × !ok - well-known! كَتَبَ الـولد שָׁלוֹם"
    expected = "f x + y < = - 5 × ! ok well known كتب الولد שלום"
    assert folded_words([text], operators=True) == [expected.split()]


def test_formulas_that_differ_in_their_operators_are_all_kept(shop):
    terms = ("(x + y) * (x + y)", "(x + y) * (x - y)", "(x - y) / (x - y)")
    texts = [f"Simplify the expression {each} for any real x and y." for each in terms]
    shop.jsonl("a.jsonl", [*texts, texts[0].upper()])
    shop.recipe({"sums": "a.jsonl"}, dedup="near")
    shop.build()
    assert sorted(shop.pack().texts()) == sorted(texts)


def test_every_character_folds_within_its_room_and_gives_no_empty_word():
    every = "".join(chr(point) for point in range(0x32000) if not 0xD800 <= point < 0xE000)
    assert np.diff(fold(pa.array([" ".join(every)])).starts).min() > 0


@given(st.lists(st.lists(st.sampled_from(["a", "B", "abcdefgh", "abcdefghi", "中"]), max_size=30)))
def test_shingles_are_equal_where_their_words_are(documents):
    strings = [" ".join(words) for words in documents]
    hashes, offsets = shingle_sets(table(strings))
    ours = [hashes[offsets[i] : offsets[i + 1]].tolist() for i in range(len(strings))]
    plain = [shingles_of(text) for text in strings]
    assert all(each == sorted(set(each)) for each in ours)
    assert [len(set(a) & set(b)) for a in ours for b in ours] == [
        len(a & b) for a in plain for b in plain
    ]


@pytest.mark.parametrize(("length", "shared"), [(5, 0), (8, 7), (200, 100), (200, 190)])
def test_sketches_estimate_jaccard_as_independent_draws_would(length, shared):
    words, _ = writer(length)
    firsts = [words(length) for _ in range(400)]
    strings = [" ".join(x) for a in firsts for x in (a, a[:shared] + words(length - shared))]
    sketches = sketch(table(strings), np.arange(800, dtype=np.uint64))
    estimates = (sketches[::2] == sketches[1::2]).mean(axis=1)
    similarity = jaccard(*strings[:2])
    expected = similarity + (1 - similarity) / 256
    assert estimates.mean() == pytest.approx(expected, abs=0.008)
    assert estimates.std() == pytest.approx((expected * (1 - expected) / 128) ** 0.5, rel=0.2)


def test_bands_follow_the_threshold():
    assert [bands_for(t)[:2] for t in (0.5, 0.8, 0.9, 1)] == [(42, 3), (21, 6), (12, 10), (1, 128)]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2))), st.randoms())
def test_copies_equal_their_plain_twin(hashes, rng):
    order = rng.sample(range(len(hashes)), len(hashes))
    seen, expected = {}, set()
    for document in order:
        same = seen.setdefault(hashes[document], [])
        if same:
            expected.add((document, same[0], len(same)))
        same.append(document)
    high, low = np.array(hashes, np.uint64).reshape(-1, 2).T
    assert set(zip(*find_copies(high, low, np.argsort(order)), strict=True)) == expected
