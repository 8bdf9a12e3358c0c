import json
import pickle
import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.text.phrases import find_phrases, index_phrases
from corpus_assets.text.word_counts import count_words
from corpus_assets_tests.cleaning import twins
from corpus_assets_tests.cleaning.applying import chat, pair, parse, reasons, run

ENGLISH = "The weather was cold this morning, so we stayed at home and read our books."
GERMAN = "Das Wetter war heute Morgen kalt, also sind wir zu Hause geblieben und haben gelesen."
CHINESE = "今天早上天气很冷，所以我们待在家里看书。"


@given(twins.TEXTS)
def test_words_are_counted_as_split_finds_them(texts):
    assert count_words(pa.array(texts)).tolist() == [len(text.split()) for text in texts]


def test_length_bounds_are_inclusive():
    step = {"length": {"min_characters": 3, "max_words": 2}}
    expected = ["length.min_characters", None, None, "length.max_words"]
    assert reasons(step, ["語語", "語語語", "a b", "a b c"]) == expected


def test_length_counts_turns_and_judges_each_side_of_a_pair():
    chats = [chat("a"), chat("a", "b"), chat("a", "b", "c")]
    step = {"length": {"min_turns": 2, "max_turns": 2}}
    assert reasons(step, chats) == ["length.min_turns", None, "length.max_turns"]
    pairs = [pair("a b", "c d e"), pair("a", "b c"), pair("a b", "c d e f")]
    step = {"length": {"min_words": 2, "max_words": 3}}
    assert reasons(step, pairs) == [None, "length.min_words", "length.max_words"]


def test_length_ratio_goes_both_ways():
    pairs = [pair("a", "b c d"), pair("a", "b c d e"), pair("a b c d", "eeeee")]
    assert reasons("length_ratio", pairs) == [None, "length_ratio.max", "length_ratio.max"]
    step = {"length_ratio": {"max": 1.5, "unit": "characters"}}
    assert reasons(step, pairs) == ["length_ratio.max", "length_ratio.max", None]


def test_a_copied_target_is_found_in_disguise():
    pairs = [pair("“Good day!”", "good  DAY"), pair("Good day", "Guten Tag"), pair("1", "2")]
    assert reasons("copied_target", pairs) == ["copied_target.same_text", None, None]
    assert reasons("copied_target", pairs[2:]) == [None]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("length", "needs a bound"),
        ({"length": {"min_words": 3, "max_words": 2}}, "nothing could pass"),
        ({"length": 5}, "min_characters"),
        ({"language": "english"}, 'no language "english"'),
        ({"language": {"keep": "en", "source": "en"}}, "either"),
        ("blocklist", "needs a file"),
        ({"call": "filters.py"}, "module:function"),
    ],
)
def test_faulty_options_are_refused(step, message):
    with pytest.raises(ValueError, match=message):
        parse(step)


@pytest.mark.parametrize(
    ("step", "document", "message"),
    [
        ("copied_target", "text", "parallel"),
        ({"length": {"min_turns": 1}}, "text", "Only chats"),
        ("language", pair("a", "b"), "For pairs"),
        ({"language": {"target": "de"}}, "text", "for parallel text"),
        ({"blocklist": {"domains": "list.txt"}}, "text", r"keep: \[url\]"),
        ({"blocklist": {"words": "list.txt"}}, "text", "cannot be read"),
    ],
)
def test_a_step_that_does_not_fit_its_source_is_refused(step, document, message, tmp_path):
    with pytest.raises(RecipeError, match=message):
        run(step, [document], tmp_path)


def test_language_keeps_what_is_asked_and_names_what_it_found():
    texts = [ENGLISH, GERMAN, CHINESE, ENGLISH.upper(), f"Home\n{GERMAN * 50}\nContact us"]
    other = "language.other"
    assert reasons("language", texts) == [None, other, other, None, other]
    assert reasons({"language": ["de", "zh"]}, texts) == [other, None, None, other, None]
    assert run("language", texts).dropped[0]["detail"].to_pylist() == ["de", "zh", "de"]
    assert reasons({"language": {"min_score": 1}}, ["Hello world"]) == ["language.min_score"]
    assert parse({"language": False}).keep == ["no"]


def test_language_judges_each_side_of_a_pair():
    pairs = [pair(ENGLISH, GERMAN), pair(GERMAN, ENGLISH), pair(ENGLISH, CHINESE)]
    expected = [None, "language.source_other", "language.target_other"]
    assert reasons({"language": {"source": "en", "target": "de"}}, pairs) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_listed_words_match_whole_and_in_any_case(tmp_path, encoding):
    entries = "Spam\r\n# a comment\r\n\r\n free  money \r\nc++\r\n赌博\r\nçà"
    (tmp_path / "words.txt").write_bytes(entries.encode(encoding))
    blocked = ["SPAM!", "é spam", "get Free\n money", "c++20", "网上赌博网站", "是spam吗", "ÇÀ"]
    kept = ["spammer", "éspam", "abc++", "a comment", "carefree money", "çàe"]
    found = reasons({"blocklist": {"words": "words.txt"}}, kept + blocked, tmp_path)
    assert found == [None] * len(kept) + ["blocklist.words"] * len(blocked)


@given(st.lists(st.text("abé .", min_size=1, max_size=12), min_size=1, max_size=4))
def test_word_counts_equal_a_plain_search(tmp_path_factory, texts):
    folder = tmp_path_factory.getbasetemp()
    (folder / "few.txt").write_text("a\nbé\n")
    cleaned = run({"blocklist": {"words": "few.txt", "max_matches": 1}}, texts, folder)
    counts = [len(re.findall(r"\b(?:a|bé)\b", text)) for text in texts]
    assert cleaned.measures["blocklist.words"].tolist() == counts
    assert cleaned.documents.num_rows == sum(count <= 1 for count in counts)


URLS = {
    "https://bad.example/a": True,
    "HTTP://user:pw@WWW.Bad.Example.:8080?x": True,
    "ads.test/page": True,
    "https://a.b.wild.test": True,
    "https://notbad.example/": False,
    "https://bad.example.org/": False,
    "https://good.example/?from=a@bad.example": False,
    "https://bad.example@good.example/": False,
    "": False,
}


@pytest.mark.parametrize("source", [{"keep": ["url"]}, {"id": "url"}])
def test_listed_domains_cover_their_subdomains(tmp_path, source):
    (tmp_path / "domains.txt").write_text("bad.example\n0.0.0.0 ads.test\n*.wild.test\n")
    rows = [{"text": "a", "doc_id": url, "meta": json.dumps({"url": url})} for url in URLS]
    found = reasons({"blocklist": {"domains": "domains.txt"}}, rows, tmp_path, **source)
    assert [reason == "blocklist.domains" for reason in found] == list(URLS.values())


@pytest.mark.parametrize(
    ("content", "message"), [(b"# none\n", "no entries"), (b"a\n\xe9", "line 2")]
)
def test_an_unusable_list_is_an_error(tmp_path, content, message):
    (tmp_path / "words.txt").write_bytes(content)
    with pytest.raises(DataError, match=message):
        run({"blocklist": {"words": "words.txt"}}, ["text"], tmp_path)


def test_a_domain_is_the_same_in_unicode_and_in_punycode(tmp_path):
    (tmp_path / "domains.txt").write_text("bücher.example\nxn--mller-kva.example\n")
    hosts = ["xn--bcher-kva.example", "www.MÜLLER.example", "b%C3%BCcher.example"]
    hosts += ["mu\u0308ller。example", "bucher.example", "\ufffd.example"]
    rows = [{"text": "a", "doc_id": f"http://{host}/a"} for host in hosts]
    found = reasons({"blocklist": {"domains": "domains.txt"}}, rows, tmp_path, id="url")
    assert found == ["blocklist.domains"] * 4 + [None] * 2


def test_listed_words_are_found_however_they_are_typed(tmp_path):
    (tmp_path / "words.txt").write_text("café\nكتب\nd'or\n")
    texts = ["a cafe\u0301", "كَتَبَ", "ca\u00adfé", "louis d’or", "a cafe"]
    found = reasons({"blocklist": {"words": "words.txt"}}, texts, tmp_path)
    assert found == ["blocklist.words"] * 4 + [None]


def test_language_is_not_misled_by_capitals():
    notice = "THE COUNCIL WILL MEET ON THE FIRST MONDAY OF EACH MONTH TO HEAR FROM PEOPLE"
    texts = [
        *(f"{notice} {end}" for end in ("AT 7pm", "(see page 4)", "who live near the river")),
        "WHICH TEAM HAD THE LOWEST SCORE WHEN THE MATCH WAS PLAYED AT McARTHUR PARK?",
        ENGLISH.title(),
    ]
    assert reasons("language", [*texts, f"{GERMAN.upper()} 7h"]) == [None] * 5 + ["language.other"]


PHRASES = st.lists(st.text("abé .赌", min_size=1, max_size=4), min_size=1, max_size=8)


@given(PHRASES, st.lists(st.text("abé .赌", max_size=20), min_size=1, max_size=4))
def test_phrases_are_found_as_a_plain_search_finds_them(entries, texts):
    entries = sorted(set(entries), key=len)
    cut = r"(?:(?<![abé])|(?![abé]))"
    counts, firsts = find_phrases(pa.array(texts), index_phrases(pa.array(entries)))
    for text, count, first in zip(texts, counts, firsts, strict=True):
        found = [
            (match.start(), number)
            for number, entry in enumerate(entries)
            for match in re.finditer(rf"{cut}(?={re.escape(entry)}{cut})", text)
        ]
        assert (count, first) == (len(found), min(found)[1] if found else -1)


def test_a_list_is_read_once_and_a_drop_names_its_first_entry(tmp_path):
    (tmp_path / "words.txt").write_text("ham\nspam and\n")
    step = parse({"blocklist": {"words": "words.txt"}}).bind(tmp_path, RowOptions())
    documents = pa.table({"text": ["none", "Spam and ham"]})
    step.apply(documents)
    (tmp_path / "words.txt").unlink()
    (rule,) = pickle.loads(pickle.dumps(step)).apply(documents).rules
    assert (rule.values.tolist(), rule.details.to_pylist()) == ([0, 2], [None, "spam and"])
