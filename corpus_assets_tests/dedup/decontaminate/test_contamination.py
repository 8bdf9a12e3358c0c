import gzip
import json
import random
import re

import pytest

from corpus_assets.errors import DataError, RecipeError
from corpus_assets_tests.dedup.plain import dropped, words_of, writer

QUESTION = "Mara’s well-fed hens lay 1,200 eggs a year. She sells 3/4 of them; how many are left?"
DISGUISES = [
    str.upper,
    lambda text: re.sub(r"\s+", "\n\u00a0 ", text),
    lambda text: re.sub(r"[^\w\s]|_", "", text),
    lambda text: re.sub(r"[^\w\s]|_", " ", text).title(),
    lambda text: re.sub(r"([^\w\s]) ", r"\1", text).replace("’", "'"),
    lambda text: ", ".join(f"*{word}*" for word in text.split()),
]


def judge(shop, pages, items, words=None, **options):
    """For each dropped page's index, the id of the item that its verdict names."""
    shop.jsonl("web.jsonl", pages)
    shop.jsonl("exam.jsonl", [{"q": item, "n": f"q{i}"} for i, item in enumerate(items)])
    exam = {"files": "exam.jsonl", "text": "q", "id": "n"} | ({"words": words} if words else {})
    shop.recipe({"web": "web.jsonl"}, decontaminate={"exam": exam}, **options)
    shop.build()
    verdicts = dropped(shop)
    assert all(row["reason"] == "contaminated.exam" for row in verdicts.values())
    return {record - 1: row["detail"] for (_, record), row in verdicts.items()}


def test_a_question_is_found_in_any_case_spacing_or_punctuation(shop):
    pages = [f"Riddle {i}: {disguise(QUESTION)} Solve it" for i, disguise in enumerate(DISGUISES)]
    assert judge(shop, [*pages, "Hens lay eggs."], [QUESTION]) == dict.fromkeys(range(6), "q0")
    assert shop.pack().ledger["web"] == {"read": 7, "kept": 1, "dropped": {"contaminated.exam": 6}}


def test_thirteen_whole_words_match_and_twelve_do_not(shop):
    item = writer(0)[0](30)
    run = " ".join(item[9:22])
    halves = [" ".join(item[:7]), " ".join(item[7:14])]
    pages = [run, " ".join(item[9:21]), f"x{run}", f"{run}x", *halves, f"so {run}."]
    assert judge(shop, pages, [" ".join(item)]) == {0: "q0", 6: "q0"}


def test_short_items_match_whole_down_to_eight_words(shop, caplog):
    eight, seven = "a b c d e f g h", "which river runs through the old town"
    pages = [f"see {eight} here", "a b c d e f g z", f"so {seven} now"]
    assert judge(shop, pages, [seven, eight]) == {0: "q1"}
    assert caplog.text.count('1 of the 2 items of benchmark "exam" have under 8 words') == 1


def test_a_benchmark_of_mostly_short_items_stops_the_build_until_words_fits_them(shop):
    with pytest.raises(DataError, match=r'1 of the 1 items.*set "words"'):
        judge(shop, ["yes or no", "maybe"], ["yes or no"])
    assert judge(shop, ["yes or no", "maybe"], ["yes or no"], words=3) == {0: "q0"}


def test_one_unreadable_item_stops_the_build_unless_that_is_allowed(shop):
    shop.jsonl("web.jsonl", ["A page."])
    shop.write("exam.jsonl", f'{{"text": "{QUESTION}"}}\n' * 200 + "{broken\n")
    shop.recipe({"web": "web.jsonl"}, decontaminate={"exam": {"files": "exam.jsonl"}})
    with pytest.raises(DataError, match=r"1 row of benchmark.*max_bad_rows.*exam.jsonl:201"):
        shop.build()
    allowed = {"files": "exam.jsonl", "max_bad_rows": 0.01}
    shop.recipe({"web": "web.jsonl"}, decontaminate={"exam": allowed})
    assert shop.build().built


def test_a_calendar_does_not_match_a_list_of_numbers_in_an_item(shop):
    days, primes = " ".join(map(str, range(1, 20))), "2 3 5 7 11 13 17 19 23 29"
    pages = [f"May {days}", f"Sum these: {days}", f"Primes: {primes}"]
    assert judge(shop, pages, [f"Sum these {days}", primes]) == {1: "q0", 2: "q1"}


@pytest.mark.parametrize("length", [13, 11])
def test_matches_equal_those_of_a_plain_search(shop, monkeypatch, length):
    monkeypatch.setattr("corpus_assets.dedup.decontaminate.index.BATCH_BYTES", 100)
    rng = random.Random(1)
    # No word is the start of another, so the same letters are the same words.
    vocabulary = ["ab", "cde"]

    def text(most):
        return " ".join(rng.choices(vocabulary, k=rng.randint(1, most)))

    items = [item for item in (text(30) for _ in range(12)) if not 8 <= len(item.split()) < 10]
    pages = list(dict.fromkeys(text(60) for _ in range(400)))
    runs = [
        [" ".join(words[i : i + length]) for i in range(max(len(words) - length + 1, 1))]
        * (len(words) >= 8)
        for words in map(words_of, items)
    ]
    found = judge(shop, pages, items, length)
    assert set(found) == {i for i, p in enumerate(pages) if any(r in p for rs in runs for r in rs)}
    assert all(any(run in pages[i] for run in runs[int(item[1:])]) for i, item in found.items())
    assert 30 < len(found) < len(pages) - 30


def test_a_contaminated_document_takes_no_clean_twin_with_it(shop):
    page = " ".join(writer(2)[0](400))
    pages = [f"{page} {QUESTION}", f"{page} {QUESTION}", page]
    assert judge(shop, pages, [QUESTION], dedup="near") == {0: "q0", 1: "q0"}


def test_a_benchmark_may_share_its_name_with_a_source_and_an_edit_of_it_is_seen(shop):
    shop.jsonl("train.jsonl", [QUESTION, "other"])
    shop.jsonl("test.jsonl", ["nothing that any page of the corpus has in it"])
    benchmarks = {"hens": {"files": str(shop.root / "test.jsonl")}}
    shop.recipe({"hens": "train.jsonl"}, decontaminate=benchmarks)
    shop.build()
    assert len(shop.pack().texts()) == 2
    assert str(shop.root).encode() not in b"".join(shop.pack().files().values())
    shop.jsonl("test.jsonl", [QUESTION])
    built = shop.build().built
    assert shop.pack().texts() == ["other"]
    assert "source/hens-benchmark" in built and not {"source/hens", "tokens/hens"} & set(built)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": ""}\n', 'Benchmark "exam" is empty'),
        ('{"text": "a"}\n{oops\n', "1 of the 2 rows"),
    ],
)
def test_a_benchmark_that_cannot_be_read_fails_the_build(shop, content, message):
    shop.jsonl("web.jsonl", ["page"])
    shop.write("exam.jsonl", content)
    shop.recipe({"web": "web.jsonl"}, decontaminate={"exam": {"files": "exam.jsonl"}})
    with pytest.raises(DataError, match=message):
        shop.build()


def test_options_that_would_do_nothing_to_a_benchmark_are_refused(shop):
    shop.recipe({"web": "a"}, decontaminate={"exam": {"files": "b", "clean": ["gopher_quality"]}})
    with pytest.raises(RecipeError, match='"clean" would do nothing'):
        shop.graph()


def test_real_benchmarks_planted_in_real_pages(shop, samples):
    def column(path, name):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
            return [json.loads(line)[name] for line in lines]

    web, bench = samples / "web", samples / "bench"
    pages = column(web / "c4-sample.01.json.gz", "text") + column(web / "c4_demo.jsonl", "text")
    pages += column(web / "cc_en_head-0091.jsonl.gz", "text")
    files = {"gsm8k": ("gsm8k_test.jsonl", "question"), "code": ("HumanEval.jsonl.gz", "prompt")}
    items = [(name, item) for name, (f, c) in files.items() for item in column(bench / f, c)]
    planted = [
        f"{page[:200]} {DISGUISES[i % len(DISGUISES)](item)} {page[200:400]}"
        for i, (_, item) in enumerate(items)
        for page in [pages[i % len(pages)]]
    ]
    shop.jsonl("web.jsonl", planted + pages)
    benchmarks = {name: {"files": str(bench / f), "text": c} for name, (f, c) in files.items()}
    shop.recipe({"web": "web.jsonl"}, decontaminate=benchmarks, dedup="none")
    shop.build()
    reasons = {record - 1: row["reason"] for (_, record), row in dropped(shop).items()}
    assert reasons == {i: f"contaminated.{name}" for i, (name, _) in enumerate(items)}


@pytest.mark.parametrize(
    ("item", "phrase"),
    [
        ("แม่น้ำสายใดไหลผ่านพื้นที่ในกรุงเทพมหานครและออกสู่อ่าวไทย", "ในกรุงเทพมหานคร"),
        (
            "スマートフォンアプリケーションの開発に最も多く使われる言語はどれですか。",
            "スマートフォンアプリケーション",
        ),
        (
            "中华人民共和国全国人民代表大会每年在哪一个月份举行会议？",
            "中华人民共和国全国人民代表大会",
        ),
    ],
)
def test_without_spaces_an_item_matches_and_one_name_from_it_does_not(shop, item, phrase):
    assert judge(shop, [f"猫{phrase}犬", f"猫{item}犬"], [item]) == {1: "q0"}


def test_a_run_in_han_is_23_letters_and_spaced_words_count_whole(shop):
    han = "".join(map(chr, range(0x4E00, 0x4E40)))
    mixed = f"{han[40:47]} a b c d e f g h i"  # 7 letters stand for a little over 4 words
    pages = [han[5:28], han[5:27], mixed, mixed[1:]]
    assert judge(shop, pages, [han[:40], f"{mixed} j"]) == {0: "q0", 2: "q1"}


@pytest.mark.parametrize("file", ["jpn", "tha", "zho-CN"])
def test_translations_are_long_enough_about_as_often_as_their_english(shop, samples, file):
    def found(path):
        lines = path.read_text().splitlines()[:600]
        # A line's first half matches only where that is a whole run.
        return len(judge(shop, [line[: len(line) // 2] for line in lines], lines, dedup="none"))

    english = found(samples / "parallel/newstest2019-src.eng.txt")
    assert found(next(samples.glob(f"*/*ref.{file}.txt"))) == pytest.approx(english, rel=0.3)


def test_each_benchmark_has_its_own_words_and_a_change_is_seen(shop, caplog):
    one, two = writer(3)[0](40), writer(4)[0](40)
    shop.jsonl("one.jsonl", [" ".join(one), "just four words here"])
    shop.jsonl("two.jsonl", [" ".join(two)])
    shop.jsonl("web.jsonl", [" ".join(each[9 : 9 + n]) for each in (one, two) for n in (4, 5, 13)])
    for words, expected in ((5, [2, 3, 6]), (14, [6])):
        benchmarks = {"one": {"files": "one.jsonl", "words": words}, "two": {"files": "two.jsonl"}}
        shop.recipe({"web": "web.jsonl"}, decontaminate=benchmarks)
        built = shop.build().built
        assert [record for _, record in dropped(shop)] == expected
        assert f'1 of the 2 items of benchmark "one" have under {min(words, 8)}' in caplog.text
    assert "source/one" not in built


def test_words_is_refused_on_a_source(shop):
    shop.recipe({"web": {"files": "a", "words": 13}})
    with pytest.raises(RecipeError, match='is for an entry of "decontaminate"'):
        shop.graph()
