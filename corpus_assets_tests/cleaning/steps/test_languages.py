"""`fineweb`, the quality steps in other languages, and words where a source names its language."""

import itertools
import random
import re
import unicodedata
from pathlib import Path

import pyarrow as pa
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.cleaning.stage import clean
from corpus_assets.cleaning.steps import fineweb_quality, gopher_quality
from corpus_assets.cleaning.stop_words import count_stop_words, listed_for
from corpus_assets.cleaning.thresholds import LANGUAGES
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.pipeline.project import CHOICES
from corpus_assets.recipe.sections.source import SourceOptions
from corpus_assets.text.habits import habits_of
from corpus_assets.text.sentences import count_sentences
from corpus_assets.text.word_counts import count_words
from corpus_assets.tokenization.chunk import cut_passages
from corpus_assets_tests.cleaning import twins
from corpus_assets_tests.cleaning.applying import as_table, edited, pair, parse, reasons
from corpus_assets_tests.workshop import prose

NEWS = yaml.safe_load(Path(__file__).with_name("news.yaml").read_bytes())
SAMPLES = {
    "en": "parallel/*src.eng",
    "de": "parallel/*ref.deu",
    "zh": "parallel/*ref.zho-CN",
    "ar": "languages/*arb",
    "fr": "languages/*fra",
    "hi": "languages/*hin",
    "ja": "languages/*jpn",
    "ru": "languages/*rus",
    "th": "languages/*tha",
    "tr": "languages/*tur",
}


def articles(samples, language):
    (path,) = samples.glob(f"{SAMPLES[language]}.txt")
    ids = (samples / "parallel/DOCUMENT_IDS.tsv").read_text().split()
    lines = zip(ids, path.read_text("utf-8").split("\n"), strict=False)
    return ["\n".join(x for _, x in own) for _, own in itertools.groupby(lines, lambda x: x[0])]


def cleaned_by(documents, **options):
    source = SourceOptions.model_validate(options, context=CHOICES)
    return clean(as_table(documents), [step.bind(None, source) for step in source.clean])


def ledger(cleaned):
    return sorted(
        (r["record"], r["reason"]) for table in cleaned.dropped for r in table.to_pylist()
    )


@pytest.mark.parametrize("language", NEWS)
def test_news_is_kept_however_it_was_saved_and_its_spoiled_copies_are_not(language):
    text = NEWS[language]
    lines = text.splitlines()
    saved = [text, unicodedata.normalize("NFD", text), text.replace("\n", "\r\n")]
    saved += [text.replace("\n", "\u200f \n")] * (language != "en")
    menu = "\n".join(line[at : at + 5] for line in lines for at in range(0, len(line), 5))
    other = NEWS["de" if language != "de" else "nl"]
    cleaned = cleaned_by(
        [*saved, text + f"{lines[0]}\n" * 6, menu, other], clean={"fineweb": language}
    )
    assert cleaned.documents["text"].to_pylist() == saved
    repeated, _, foreign = (reason for _, reason in ledger(cleaned))
    assert (repeated, foreign) == ("gopher_repetition.max_repeated_lines", "language.other")


@pytest.mark.parametrize("language", SAMPLES)
def test_nine_in_ten_real_articles_are_kept(samples, language):
    found = reasons({"fineweb": language}, articles(samples, language))
    assert len(found) == 123 and found.count(None) >= 111


def test_the_thresholds_are_those_that_fineweb_2_published(samples):
    figures = yaml.safe_load((samples / "languages/fineweb-2/hin_Deva.yml").read_bytes())
    repetition, lines, words = (
        parse({name: "hi"}) for name in ("gopher_repetition", "fineweb_quality", "gopher_quality")
    )
    assert repetition.max_repeated_lines == figures["dup_line_frac"]
    for key, option in (
        ("top_n_grams", "max_top_{}_gram"),
        ("dup_n_grams", "max_repeated_{}_grams"),
    ):
        assert [[n, getattr(repetition, option.format(n))] for n, _ in figures[key]] == figures[key]
    assert lines.min_punctuated_lines == figures["line_punct_thr"]
    assert lines.max_line_breaks == figures["new_line_ratio"]
    assert words.min_letter_words == figures["max_non_alpha_words_ratio"]
    assert words.min_mean_word_length == figures["min_avg_word_length"]
    assert words.max_mean_word_length == figures["max_avg_word_length"]


def test_in_english_it_is_the_chain_written_out(samples):
    texts = [*articles(samples, "en"), NEWS["de"]]
    c4 = {"c4_quality": {"terminal_punctuation": False}}
    chain = ["language", "gopher_repetition", "gopher_quality", c4, "fineweb_quality"]
    whole, written = cleaned_by(texts, clean="fineweb"), cleaned_by(texts, clean=chain)
    assert whole.documents == written.documents and whole.thresholds == written.thresholds
    assert ledger(whole) == ledger(written) and len(ledger(whole)) == 7


@pytest.mark.parametrize(
    ("language", "text", "words", "marks"),
    [
        ("de", "Die E-Mail-Adresse kam am 3. Mai.", 6, 1),
        ("fr", "L'eau qu’il boit, dit-on", 7, 2),
        ("fi", "EU:n 20-vuotias", 2, 0),
        ("ru", "В 1999 г. кто-то", 5, 1),
        ("hi", "धीरे-धीरे किताबें पढ़ीं।वह 3,5", 6, 2),
        ("fa", "می\u200cروم\u200f کتاب\u200cها", 2, 0),
        ("zh", "他们在2018年买了iPhone，很高兴。", 9, 2),  # 他|们|在|2018|年买|了|iPhone|很高|兴
        ("ja", "コンピューターを使います", 5, 0),  # コンピューター|を|使|いま|す
        ("th", "เขาไปโรงเรียน\u200bทุกปี", 5, 0),  # เขา|ไป|โรง|เรียน|ทุกปี
    ],
)
def test_words_by_hand(language, text, words, marks):
    counted = gopher_quality.measure(pa.array([text]), habits_of(language))
    assert (counted["words"][0], counted["words_and_marks"][0]) == (words, words + marks)


UNSPACED = st.lists(st.sampled_from([*"语言的𠀀のすカーเกา่ a1，。\n", "ไป"]), max_size=90).map(
    "".join
)


@given(st.lists(UNSPACED, min_size=1, max_size=3))
def test_words_without_spaces_equal_their_plain_twin(texts):
    expected = [len(twins.unspaced_words(text)) for text in texts]
    assert count_words(pa.array(texts), "zh").tolist() == expected


@given(twins.TEXTS, st.sampled_from(LANGUAGES[1:]))
def test_length_and_the_rules_count_the_same_words(texts, language):
    counted = gopher_quality.measure(pa.array(texts), habits_of(language))
    assert count_words(pa.array(texts), language).tolist() == counted["words"].tolist()


@pytest.mark.parametrize(
    ("language", "text", "sentences", "is_punctuated"),
    [
        ("el", "Πού είσαι; Έρχεσαι;", 2, True),
        ("de", "Er kam; sie ging;", 1, False),
        ("hi", "वह आया। वह गई।", 2, True),
        ("fa", "او آمد. کجایی؟", 2, True),
        ("zh", "他来了。她说：“走吧。”", 2, True),
        ("ja", "来た。「行こう」", 2, True),
        ("th", "เขามาแล้ว เธอไปเมื่อ 5 โมง", 2, False),
    ],
)
def test_sentence_ends(language, text, sentences, is_punctuated):
    texts, habits = pa.array([text]), habits_of(language)
    assert count_sentences(texts, habits)[0] == sentences
    assert fineweb_quality.measure(texts, 30, habits)["min_punctuated_lines"][0] == is_punctuated


@pytest.mark.parametrize("language", ["bn", "el", "ja", "th", "zh"])
def test_c4_keeps_the_sentences_of_other_scripts(language):
    text = NEWS[language]
    assert edited({"c4_quality": language}, f"{text[:2]}\n{text}") == [text.strip()]


def marked(text, letters, marks):
    return re.sub(letters, lambda letter: letter[0] + marks[ord(letter[0]) % len(marks)], text)


TYPED = {
    "ar": lambda text: marked(text, "[ب-ي]", "\u064e\u064f\u0650\u0652\u0640"),
    "he": lambda text: marked(text, "[א-ת]", "\u05b4\u05b7\u05b8\u05bc"),
    "ru": lambda text: marked(text, "[аоеи]", "\u0301"),
    "fa": lambda text: text.translate(str.maketrans("یک", "يك")),
    "ro": lambda text: text.translate(str.maketrans("șț", "şţ")),
    "hi": lambda text: text.replace("।", "|"),
    "bn": lambda text: text.replace("।", "|"),
}


@pytest.mark.parametrize("language", TYPED)
def test_optional_marks_and_stand_ins_are_measured_as_the_clean_text_is(request, language):
    text = NEWS.get(language) or articles(request.getfixturevalue("samples"), language)[2]
    texts = [text, TYPED[language](text)]
    cleaned = cleaned_by(texts, clean={"fineweb": language})
    assert texts[0] != texts[1] and cleaned.documents["text"].to_pylist() == texts
    assert all(clean == typed for clean, typed in cleaned.measures.values())


def test_the_tsheg_and_the_ethiopic_word_space_divide_words():
    assert count_words(pa.array(["དཔྱིད་ཀའི་དུས་སུ། གྲུ་ཁ།"]), "bo").tolist() == [6]
    assert count_words(pa.array(["ሰላም፡ለዓለም፡ሁሉ።"]), "am").tolist() == [3]


def test_stop_words_are_counted_once_each_and_inside_words_only_where_they_cling():
    texts = pa.array(["na na kwa", "nana Na", "학교에서 책을", "kwa na ya 的"])
    words = ("na", "kwa", "ya", "에서", "을", "的", "na")
    assert count_stop_words(texts, words, "de", 3).tolist() == [2, 0, 2, 3]


def test_english_seldom_passes_by_another_languages_stop_words(samples):
    english = pa.array(articles(samples, "en"))
    for language in LANGUAGES[1:]:
        assert (count_stop_words(english, listed_for(language), language, 2) == 2).mean() < 0.25, (
            language
        )


def test_any_other_language_takes_stop_words():
    text = " ".join(f"{word} na kwa" for word in prose(1)[0].split())
    own = {"language": "xyz", "stop_words": ["na", "kwa"]}
    assert reasons({"gopher_quality": own}, [text, *prose(1)]) == [
        None,
        "gopher_quality.min_stop_words",
    ]
    assert reasons({"fineweb": own | {"min_score": 0}}, prose(1)) == [
        "gopher_quality.min_stop_words"
    ]
    with pytest.raises(RecipeError, match=r'does not know "xyz".*min_score: 0'):
        reasons({"fineweb": own}, [text])
    with pytest.raises(RecipeError, match=r'no rules for the language "jp".* ja .*"stop_words"'):
        reasons({"gopher_repetition": "jp"}, [text])


def test_an_option_that_is_given_wins_and_is_written_back():
    source = {"language": "de", "clean": [{"gopher_quality": {"min_letter_words": 0.8}}]}
    first = SourceOptions.model_validate(source, context=CHOICES)
    written = first.model_dump(mode="json", exclude_defaults=True)
    (step,) = SourceOptions.model_validate(written, context=CHOICES).clean
    assert (step.language, step.min_letter_words, step.max_mean_word_length) == ("de", 0.8, 15)


def test_steps_that_name_no_language_keep_their_fingerprints():
    source = SourceOptions.model_validate({"clean": ["c4_quality"]}, context=CHOICES)
    assert not {"language", "stop_words"} & {*source.settings(), *source.clean[0].settings()}
    assert parse({"length": {"min_words": 1}}).bind(None, source).depends_on() is None


def test_length_counts_words_by_the_language_that_the_source_or_a_step_names():
    length, news = {"length": {"min_words": 40}}, [NEWS["zh"]]
    assert ledger(cleaned_by(news, clean=[length])) == [(0, "length.min_words")]
    assert not ledger(cleaned_by(news, clean=[length], language="zh"))
    assert not ledger(cleaned_by(news, clean=[length, {"fineweb": "zh"}]))


@pytest.mark.parametrize("language", ["ja", "th", "zh"])
def test_a_translation_is_about_as_long_as_its_source(language):
    sides = zip(NEWS["de"].splitlines(), NEWS[language].splitlines(), strict=True)
    pairs = [*itertools.starmap(pair, sides), pair("Ja.", NEWS[language])]
    named = {"parallel": {"source": "a", "target": "b"}, "clean": "length_ratio"}
    cleaned = cleaned_by(pairs, language={"source": "de", "target": language}, **named)
    assert ledger(cleaned) == [(5, "length_ratio.max")]


def test_passages_of_chinese_lose_nothing():
    lines = random.Random(0).choices([*NEWS["zh"].splitlines(), "……"], k=40)
    passages = cut_passages(pa.array(["\n".join(lines)]), 30, "zh").texts
    assert "\n".join(passages.to_pylist()) == "\n".join(lines)
    assert all(30 <= words < 60 for words in count_words(passages, "zh")[:-1]) and len(passages) > 9


def test_naming_the_language_cuts_passages_anew(shop):
    shop.jsonl("a.jsonl", [NEWS["zh"]])
    source = {"files": "a.jsonl", "chunk": {"words": 10}, "clean": [{"language": "zh"}]}
    for named, passages in (({}, 1), ({"language": "zh"}, 4)):
        shop.recipe({"a": source | named})
        shop.build()
        assert len(shop.pack().texts()) == passages
        assert ('itself "language: zh"' in str(shop.graph().assets["pool/a"].notice_of_work())) == (
            not named
        )


@pytest.mark.parametrize(
    ("step", "language", "said"),
    [
        ("gopher_quality", "de", 'for English, but the source seems to be in German: give it "la'),
        ("fineweb", "uk", 'language.other.*seems to be in Ukrainian: give it "language: uk"'),
        ({"fineweb": "es"}, "pt", 'for Spanish.*Portuguese: write "language: pt" in place of "es"'),
        ({"length": {"min_words": 20}}, "th", 'seems to be in Thai: give it "language: th"'),
    ],
)
def test_a_source_that_is_wiped_out_is_told_its_language(shop, step, language, said):
    shop.jsonl("a.jsonl", [NEWS[language]] * 3)
    shop.recipe({"a": {"files": "a.jsonl", "clean": [step]}})
    with pytest.raises(DataError, match=said):
        shop.build()


def test_norwegian_needs_no_quotes():
    source = SourceOptions.model_validate(yaml.safe_load("language: no"), context=CHOICES)
    assert source.language == parse(yaml.safe_load("fineweb: {language: no}")).language == "no"
