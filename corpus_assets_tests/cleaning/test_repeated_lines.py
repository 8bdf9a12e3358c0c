import random
import re
import shutil

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_assets import documents, stream
from corpus_assets.assets import lines as lines_asset
from corpus_assets.cleaning.lines.cuts import lines_to_cut
from corpus_assets.cleaning.lines.keys import LINE, lines_of
from corpus_assets.cleaning.lines.tally import Tally, added_up, entries_of
from corpus_assets.cleaning.step import STEPS
from corpus_assets.errors import RecipeError
from corpus_assets.schemas.documents import DOCUMENTS
from corpus_assets.schemas.tables import fill_table
from corpus_assets_tests.workshop import prose

LINES = [
    *("Home", " Home\t", "\u3000Home\u00a0", "home", "Home\0", "", " ", "Пока", "a\rb", "\r"),
    *("9 replies", "12 replies", "٣ replies", "replies", "x1", "x123", "x1y2", "x12y"),
    *("1234567", "12345678", "A line of more than fourteen bytes"),
    *("```", "1. ```c", "> ````", "~~~", "```a```", "}", "    Home", "\tHome"),
]
FOOTER = "All rights reserved."


def twin(texts, min_documents, fold_digits=False):
    """`texts` are in the order of file and record."""

    def key(line):
        return re.sub(r"\d+", "0", line.strip()) if fold_digits else line.strip()

    def keys(text):
        fence = None
        for line in text.split("\n"):
            bare = line.strip().lstrip(" >-*+.)0123456789")
            marks = re.fullmatch(r"(`{3,})[^`]*|(~{3,})[^~]*", bare)
            indent = line[: len(line) - len(line.lstrip())]
            is_code = fence or marks or 4 * indent.count("\t") + indent.count(" ") >= 4
            yield "" if is_code or not any(map(str.isalnum, line)) else key(line)
            if not fence:
                fence = marks and (marks[1] or marks[2])
            elif re.fullmatch(f"{fence}+", bare):
                fence = None

    pages = {}
    for text in dict.fromkeys(texts):
        for line in set(keys(text)) - {""}:
            pages.setdefault(line, []).append(text)

    def cut(text):
        lines = text.split("\n")
        having = [pages.get(each, []) for each in keys(text)]
        stays = [len(each) < min_documents or each[0] == text for each in having]
        kept = "\n".join(line for line, stay in zip(lines, stays, strict=True) if stay)
        return kept if stays[-1] else kept.removesuffix("\r")

    return list(map(cut, texts))


def site(count, seed=0):
    return [f"Menu\n{text}\n{FOOTER}" for text in prose(count, seed, words=12)]


def web(shop, *steps, files="web/*.jsonl", **options):
    shop.recipe({"web": {"files": files, "clean": list(steps)}}, **options)


def summary(shop, key="lines/web"):
    return shop.outputs().all(key)[0].stats


pages = st.builds(str.join, st.sampled_from(["\n", "\r\n"]), st.lists(st.sampled_from(LINES)))


@settings(max_examples=120)
@given(st.lists(pages, min_size=1, max_size=8), st.integers(2, 4), st.booleans(), st.randoms())
def test_a_batch_is_cut_as_the_twin_cuts_it_in_any_order(texts, least, fold, rng):
    texts = [*texts, *rng.choices(texts, k=2)]
    order = rng.sample(range(len(texts)), len(texts))
    columns = {"file": [f"f{n // 3}" for n in order], "record": [n % 3 for n in order]}
    table = fill_table(DOCUMENTS, columns | {"text": [texts[n] for n in order]})
    step = STEPS["repeated_lines"](min_documents=least, fold_digits=fold)
    expected = twin(texts, least, fold)
    assert step.apply(table).documents["text"].to_pylist() == [expected[n] for n in order]


def test_code_blocks_stay_whole():
    code = "```c\n#include <a.h>\nint f() {\n  return 0;\n}\n```\nOr:\n    return 0\n}"
    texts = [f"Lesson {n}\n{code}\nSubscribe." for n in range(6)]
    table = fill_table(DOCUMENTS, {"file": ["f"] * 6, "record": range(6), "text": texts})
    cut = [text.replace("Or:\n", "").removesuffix("\nSubscribe.") for text in texts[1:]]
    assert STEPS["repeated_lines"]().apply(table).documents["text"].to_pylist() == [texts[0], *cut]


def test_cuts_worked_out_on_paper():
    texts = ["a\nM\nM", "M\r\nb\r\n\r\n M \r\nM", "a\nM\nM", "M\n\nc\nM\n", "d\nd\nd", "M"]
    cut = ["a\nM\nM", "b\r\n", "a\nM\nM", "\nc\n", "d\nd\nd", ""]
    table = fill_table(DOCUMENTS, {"file": ["f"] * 6, "record": range(6), "text": texts})
    for least, expected in ((4, cut), (5, texts)):
        step = STEPS["repeated_lines"](min_documents=least)
        assert step.apply(table).documents["text"].to_pylist() == expected == twin(texts, least)


@pytest.mark.parametrize("seed", range(5))
def test_builds_equal_the_twin_for_any_shards_pieces_bundles_and_ranges(shop, monkeypatch, seed):
    rng = random.Random(seed)
    least, fold = rng.randint(2, 5), seed % 2 == 1
    lines = [*LINES[:-8], "}", *prose(120, seed, words=2)]
    some = [rng.choice(["\n", "\r\n"]).join(rng.choices(lines, k=4)) + "\nEnd" for _ in range(70)]
    texts = rng.choices([*some, "End"], k=100)
    edges = [0, *sorted(rng.sample(range(1, 100), 11)), 100]
    for number in range(12):
        shop.jsonl(f"web/{number:02}.jsonl", texts[edges[number] : edges[number + 1]])
    cut = twin(texts, least, fold)
    step = {"repeated_lines": {"min_documents": least, "fold_digits": fold}}
    summaries = []
    for shards, piece_bytes, at_once in ((1, None, 1 << 20), (rng.randint(2, 5), 600, 60)):
        monkeypatch.setattr(lines_asset, "LINES_AT_ONCE", at_once)
        web(shop, step, shards=shards)
        shop.build(piece_bytes, ["source/web", "lines/web", "pool/web"])
        assert shop.texts("pool/web") == [text for text in cut if text.strip()]
        summaries.append(summary(shop))
    assert len({part.result.key for part in shop.outputs().all("lines/web")}) > 4
    assert len({str({**each, "commonest": None}) for each in summaries}) == 1
    assert summaries[1]["bytes"] == len("".join(texts).encode()) - len("".join(cut).encode())
    assert summaries[1]["commonest"][0] == {"line": "End", "times": 100}


@pytest.mark.slow
def test_workers_change_nothing(shop):
    texts = site(40)
    for number, text in enumerate(texts):
        shop.write(f"web/{number:02}.txt", text)
    web(shop, "normalize", "repeated_lines", "repeated_lines", files="web/*.txt", shards=3)
    said = shop.run("build", "--workers", 2).stderr
    assert "78 lines from 39 documents" in said and f"40 times: {FOOTER}" in said
    assert shop.texts("pool/web") == twin(texts, 5)
    files = shop.pack().files()
    shutil.rmtree(shop.data)
    shop.build()
    assert shop.pack().files() == files


def test_keys_that_share_a_half_are_told_apart():
    lines = np.zeros(7, LINE)
    lines["high"], lines["low"], lines["row"] = 7, [3, 1, 2, 3, 1, 4, 0], range(7)
    pages = np.tile(np.arange(7, dtype=np.uint64), (3, 1))
    tally = Tally.of(added_up(lines["high"], lines["low"], lines["row"], pages, 2))
    verdicts = tally.firsts[:, tally.is_repeated(2)]
    assert lines_to_cut(lines, pages, verdicts)["row"].tolist() == [3, 4]


def test_a_line_on_every_page_takes_few_entries():
    lines = lines_of(pa.array(["Menu"] * 1000), False)
    pages = np.tile(np.arange(1000, dtype=np.uint64), (3, 1))
    assert Tally.of(entries_of(lines, pages)).entries(5).shape == (6, 5)


def test_it_stands_at_its_place_and_may_stand_twice(shop):
    shop.jsonl("web/a.jsonl", ["M\nx", "M\nfirst\nA", "M\nsecond\nB", "M\nno\nC", "M\nthird\nA"])
    steps = [
        {"length": {"min_characters": 4}},
        {"repeated_lines": 4},
        {"length": {"min_characters": 5}},
        {"regex": {"replace": {"B": "A"}}},
        {"repeated_lines": 3},
    ]
    web(shop, *steps)
    built = list(shop.build().built)
    assert built[1:6] == ["sifted/web", "lines/web", "sifted/web/2", "lines/web/2", "pool/web"]
    assert shop.texts("pool/web") == ["M\nfirst\nA", "second", "third"]
    assert shop.pack().ledger["web"]["dropped"] == {"length.min_characters": 2}
    assert shop.outputs().stats("sifted/web/2")[0]["thresholds"] == {"length.min_characters#2": 5}


def test_copies_stay_copies_and_an_emptied_page_is_in_the_ledger(shop):
    texts = site(3)
    shop.jsonl("web/a.jsonl", [*texts, *texts, f"Menu\n\n{FOOTER}"])
    web(shop, {"repeated_lines": 4})
    shop.build()
    assert sorted(shop.pack().texts()) == sorted([texts[0], *(t.split("\n")[1] for t in texts[1:])])
    assert shop.pack().ledger["web"]["dropped"] == {"duplicate.exact": 3, "empty": 1}
    table = documents(shop.path, shop.data).collect()
    assert table.filter(fate="empty")["text"].to_list() == [f"Menu\n\n{FOOTER}"]


def test_splits_are_drawn_by_the_text_as_read(shop):
    shop.jsonl("web/a.jsonl", site(60))
    edit, drop = {"regex": {"replace": {"Menu": "List"}}}, {"regex": {"drop": "the b"}}
    splits = []
    for steps in ([], ["repeated_lines"], [edit, "repeated_lines", drop, "repeated_lines", edit]):
        web(shop, *steps, holdout={"val": "30%"})
        shop.build()
        table = documents(shop.path, shop.data).collect().filter(fate="kept")
        splits.append(set(table.select("origin", "split").rows()))
    assert splits[0] == splits[1] > splits[2] and len(splits[2]) > 40


def test_new_files_redo_only_the_parts_whose_cuts_change(shop):
    def cleaned():
        shop.build(piece_bytes=300, assets=["source/web", "lines/web", "pool/web"])
        return {part.name: part.result.key for part in shop.outputs().all("pool/web")}

    shop.jsonl("web/b.jsonl", site(12))
    shop.jsonl("web/c.jsonl", [f"{text}\nRare" for text in prose(1, 1)])
    web(shop, {"repeated_lines": 2})
    first = cleaned()
    shop.jsonl("web/d.jsonl", [f"{text}\nRare" for text in site(4, 2)])
    second = cleaned()
    assert len(first) > 3 and first.items() < second.items()
    shop.jsonl("web/a.jsonl", site(4, 3))  # it takes the menu from the first page of b
    assert len(second.items() - cleaned().items()) == 1


def test_nothing_left_to_count(shop):
    shop.jsonl("web/a.jsonl", ["x"])
    web(shop, {"length": {"min_characters": 4}}, "repeated_lines")
    shop.build(assets=["source/web", "sifted/web", "lines/web", "pool/web"])
    assert summary(shop)["lines"] == 0 and shop.texts("pool/web") == []


def test_the_commands_show_the_cut(shop, corpus):
    line = "<script>alert(1)</script> \x1b[2J Write to desk@example.org"
    shop.jsonl("web/a.jsonl", [f"{text}\n{line}" for text in site(6)])
    web(shop, {"length": {"min_words": 2}}, "repeated_lines")
    preview = corpus("preview").words
    assert "- Menu" in preview and "counted this sample alone" in preview
    planned = corpus("plan").words
    shop.build()
    assert f"web {sum(map(len, shop.pack().documents().values()))} " in planned
    why = corpus("why", "--id", "web/a.jsonl:2").words
    assert "repeated_lines cut 3 lines" in why and f"- {FOOTER}" in why
    fates = corpus("why", "--text", FOOTER, "--json").json
    assert [f.get("bytes_cut") for f in fates] == [None, *[len(f"Menu\n\n{FOOTER}\n{line}")] * 5]
    corpus("report")
    page = next(shop.root.rglob("*.html")).read_text()
    assert "15 lines from 5 documents" in page and "&lt;script&gt;alert(1)" in page
    for shown in (preview, why, page):
        assert "desk@example.org" not in shown and "\x1b" not in shown
    assert "<script>alert" not in page


def test_limit_auto_judges_by_what_is_left(shop):
    shop.jsonl("web/a.jsonl", [f"{text}\n{FOOTER * 20}" for text in prose(3000, words=12)])
    source = {"files": "web/*.jsonl", "limit": "auto", "clean": ["normalize", "repeated_lines"]}
    shop.recipe({"web": source}, packs={"main": {"seq_len": 64, "tokens": 40_000}})
    shop.build(piece_bytes=100_000)
    assert 500 < shop.pack().ledger["web"]["read"] < 1500
    assert sum(FOOTER in text for text in shop.texts("pool/web")) == 1


def test_what_cannot_have_it_says_so(shop):
    with pytest.raises(RecipeError, match="a stream cannot apply it"):
        stream({"files": "web/*.jsonl", "clean": ["repeated_lines"]})
    web(shop, "repeated_lines", packs={"main": {"seq_len": 64, "append": True}})
    with pytest.raises(RecipeError, match=r"cannot append.*repeated_lines"):
        shop.graph()
    shop.recipe({"talk": {"files": "a.jsonl", "messages": "turns", "clean": ["repeated_lines"]}})
    with pytest.raises(RecipeError, match="a chat that lost a line"):
        shop.graph()
