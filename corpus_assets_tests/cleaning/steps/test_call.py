import os
import pickle

import pytest

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.recipe.user_code import find_function
from corpus_assets_tests.cleaning.applying import chat, edited, pair, reasons, run

TEXTS = ["a", "bbb", "ccccc"]
SIZE = 'pl.col("text").str.len_chars()'


def call(folder, body, **options):
    header = "import numpy as np\nimport polars as pl\n\ndef judge(frame, n=1):\n"
    (folder / "filters.py").write_text(f"{header}    return {body}\n")
    return {"call": {"function": "filters:judge", **options} if options else "filters:judge"}


@pytest.mark.parametrize(
    "body",
    [
        f"{SIZE} > 1",
        'frame["text"] != "a"',
        '[text != "a" for text in frame["text"]]',
        "np.arange(len(frame)) > 0",
        f"frame.filter({SIZE} > 1).reverse()",
        f"frame.lazy().select(keep={SIZE} > 1)",
        "[None, True, True]",
    ],
)
def test_each_way_of_saying_what_to_keep(tmp_path, body):
    assert reasons(call(tmp_path, body), TEXTS, tmp_path) == ["call.judge", None, None]


def test_scores_are_bounded_and_recorded(tmp_path):
    step = call(tmp_path, f"{SIZE} * n", min=3, max=6, arguments={"n": 2})
    assert reasons(step, TEXTS, tmp_path) == ["call.judge_min", None, "call.judge_max"]
    assert run(step, TEXTS, tmp_path).measures["call.judge_min"].tolist() == [2, 6, 10]


def test_kept_columns_are_in_the_frame(tmp_path):
    metas = ['{"score": 1, "odd": 1}', '{"score": 2.5, "odd": "x"}', None]
    rows = [{"text": "a", "meta": meta} for meta in metas]
    step = call(tmp_path, 'frame.filter(pl.col("score") > 2, pl.col("odd") == "x")')
    assert reasons(step, rows, tmp_path) == ["call.judge", None, "call.judge"]


@pytest.mark.parametrize("body", ["{}", "frame.with_columns({})"])
def test_a_function_edits_texts_and_turns(tmp_path, body):
    step = call(tmp_path, body.format('pl.col("text") + "!"'))
    assert edited(step, "a", "b", base=tmp_path) == ["a!", "b!"]
    assert edited(step, chat("a", "b"), chat("c"), base=tmp_path) == [["a!", "b!"], ["c!"]]
    assert edited(step, pair("a", "b"), base=tmp_path) == [["a!", "b!"]]


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("None", {}, "returned NoneType"),
        ("[True]", {}, "1 rows for 3"),
        ("pl.concat([frame, frame])", {}, "added rows"),
        ('frame.select("doc_id")', {}, "none of the columns"),
        ("frame.with_columns(keep=1)", {}, 'Int32 for "keep"'),
        (SIZE, {}, '"min" or "max"'),
        ("frame", {"min": 1}, "no scores"),
        ("[1.0, np.nan, 2.0]", {"min": 1}, "NaN"),
        ("1 / 0", {}, r"ZeroDivisionError.*filters.py, line 5"),
        ('pl.col("absent")', {}, "absent"),
    ],
)
def test_a_faulty_answer_is_explained(tmp_path, body, options, message):
    with pytest.raises(DataError, match=message):
        run(call(tmp_path, body, **options), TEXTS, tmp_path)


def test_an_edit_to_an_imported_module_is_seen_at_the_same_size_and_time(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "mine.py").write_text("def f():\n    from lib import limits\n    return limits.N")
    found = []
    for number in (1, 2):
        (tmp_path / "lib" / "limits.py").write_text(f"N = {number}")
        os.utime(tmp_path / "lib" / "limits.py", (0, 0))
        found.append(pickle.loads(pickle.dumps(find_function("mine:f", tmp_path, "text"))))
    assert found[0].digest != found[1].digest
    assert [found[0](), found[1](), found[0]()] == [1, 2, 1]
    assert not list(tmp_path.rglob("__pycache__"))


def test_finding_runs_nothing_and_does_not_depend_on_the_folder(tmp_path):
    digests = set()
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        (folder / "mine.py").write_text("raise SystemExit(3)")
        digests.add(find_function("mine:f", folder, "text").digest)
    assert len(digests) == 1


def test_an_installed_function_is_found(tmp_path):
    assert find_function("html:unescape", tmp_path, "text")("&amp;") == "&"


@pytest.mark.parametrize(
    ("name", "source", "reference", "message"),
    [
        ("mine", "", "absent:f", "no installed module"),
        ("mine", "def score(): pass", "mine:scor", 'Did you mean "score"'),
        ("mine", "\ndef f(:", "mine:f", "mine.py, line 2"),
        ("mine", "import absent", "mine:f", "No module named 'absent'.*line 1"),
        ("json", "", "json:f", "Rename it"),
    ],
)
def test_a_function_that_cannot_be_loaded_is_explained(tmp_path, name, source, reference, message):
    (tmp_path / f"{name}.py").write_text(source)
    with pytest.raises(RecipeError, match=message):
        find_function(reference, tmp_path, "text").load()


def test_an_edit_of_another_column_of_text_is_refused_since_it_would_be_lost(tmp_path):
    step = call(tmp_path, 'frame.with_columns(author=pl.lit("<NAME>"))')
    with pytest.raises(DataError, match='changed the column "author"'):
        run(step, [{"text": "a", "meta": '{"author": "someone"}'}], tmp_path, keep=["author"])
