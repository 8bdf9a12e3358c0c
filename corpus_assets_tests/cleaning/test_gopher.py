import re
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.cleaning.steps import gopher_quality, gopher_repetition
from corpus_assets_tests.workshop import prose

PIECES = [
    *"ab é语😀1.#-/•…,\n\r\u2028",
    " ",
    "\n\n",
    "the ",
    "of ",
    "...",
    "a b a b ",
    "x y z w v ",
]
TEXTS = st.lists(
    st.lists(st.sampled_from(PIECES), max_size=60).map("".join), min_size=1, max_size=4
)


def plain_words(text):
    text = re.sub(r"(?<=[^\W\d_])([-/–—])(?=[^\W\d_])", r" \1 ", text)
    return re.findall(r"[^\W_](?:\S*[^\W_])?|\.+|\S", text)


def plain_quality(text):
    everything, lines = plain_words(text), text.splitlines()
    words = [word for word in everything if word[0].isalnum()]
    return {
        "words_and_marks": len(everything),
        "words": len(words),
        "word_characters": sum(map(len, words)),
        "letter_words": sum(any(map(str.isalpha, word)) for word in words),
        "stop_words": len(set(words) & {"the", "be", "to", "of", "and", "that", "have", "with"}),
        "hashes": text.count("#"),
        "ellipses": text.count("...") + text.count("…"),
        "lines": len(lines),
        "bullet_lines": sum(line.lstrip().startswith(("•", "-")) for line in lines),
        "ellipsis_lines": sum(line.rstrip().endswith(("...", "…")) for line in lines),
    }


def plain_repetition(text):
    if not text.strip():
        return [0] * 13
    shares, words = [], plain_words(text)
    for units in (re.split(r"\n{2,}", text.strip()), re.split(r"\n+", text)):
        again = [unit for i, unit in enumerate(units) if unit in units[:i]]
        shares += [len(again) / len(units), sum(map(len, again)) / len(text)]
    for n in (2, 3, 4):
        grams = Counter(" ".join(words[i : i + n]) for i in range(len(words) - n + 1))
        shares.append(sum(len(gram) * times for gram, times in grams.most_common(1)) / len(text))
    for n in range(5, 11):
        seen, characters, i = set(), 0, 0
        while i + n <= len(words):
            gram = tuple(words[i : i + n])
            characters += sum(map(len, gram)) if gram in seen else 0
            i += n if gram in seen else 1
            seen.add(gram)
        shares.append(characters / len(text))
    return [min(share, 1) for share in shares]


@given(TEXTS)
def test_the_quality_kernel_equals_its_plain_twin(texts):
    counted = gopher_quality.count(pa.array(texts))
    for row, text in enumerate(texts):
        assert {name: values[row] for name, values in counted.items()} == plain_quality(text)


@given(TEXTS)
def test_the_repetition_kernel_equals_its_plain_twin(texts):
    measured = gopher_repetition.measure(pa.array(texts))
    for row, text in enumerate(texts):
        assert [each[row] for each in measured.values()] == pytest.approx(plain_repetition(text))


def test_each_drop_names_its_rule_and_value(shop):
    good, short = prose(1)[0], prose(1, seed=1, words=49)[0]
    shop.jsonl("a.jsonl", [good, short, f"{good}\n{good}", prose(1, seed=2, words=50)[0]])
    shop.recipe({"web": {"files": "a.jsonl", "clean": ["gopher_repetition", "gopher_quality"]}})
    shop.build()
    dropped = shop.stored("pool/web", "dropped.parquet")
    assert [(d["doc_id"], d["reason"], d["value"], d["threshold"]) for d in dropped] == [
        ("a.jsonl:2", "gopher_quality.min_words", 49, 50),
        ("a.jsonl:3", "gopher_repetition.max_repeated_lines", 0.5, 0.3),
    ]
    assert shop.pack().ledger["web"]["kept"] == 2
