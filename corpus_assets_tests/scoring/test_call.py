import json
import pickle
import re

import numpy as np
import pytest
import yaml

from corpus_assets.errors import DataError, RecipeError
from corpus_assets_tests.public_models import model_folder
from corpus_assets_tests.scoring.scored import score, scores_of
from corpus_assets_tests.workshop import CHECKOUT, prose

JUDGE = {"q": {"call": "judge:rate"}}
IMPORTS = "import numpy as np, polars as pl, pyarrow as pa\n"
LOGGED = """
from pathlib import Path

def note(line):
    with (Path(__file__).parent / "log").open("a") as log:
        log.write(line + "\\n")

note("loaded")

def rate(frame):
    for text in frame["text"]:
        note(f"rate {text}")
    return frame["text"].str.len_chars()

def other(frame):
    note("other")
    return [0] * len(frame)
"""


def judged(shop, answer, source=None):
    shop.jsonl("web/a.jsonl", [{"text": "x" * n, "stars": 10 * n} for n in (1, 2, 3)])
    shop.write("judge.py", f"{IMPORTS}def rate(frame):\n    return {answer}\n")
    score(shop, JUDGE, source)
    return scores_of(shop, "q")


def log_of(shop):
    log = shop.root / "log"
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return lines


@pytest.mark.parametrize(
    "answer",
    [
        "frame['text'].str.len_chars()",
        "pl.col('stars') / 10",
        "frame.select(pl.col('row') + 1)",
        "frame.lazy().select(pl.col('row') + 1)",
        "[True, 2.0, np.float32(3)]",
        "np.array([[1], [2], [3]], np.float16)",
        "pa.array([1, 2, 3])",
    ],
)
def test_each_way_of_returning_numbers(shop, caplog, answer):
    assert judged(shop, answer, {"keep": ["stars"]}) == [1, 2, 3]
    assert "no score" not in caplog.text


def test_the_frame_is_that_of_a_cleaning_step(shop):
    shop.jsonl("web/a.jsonl", [{"text": "one", "stars": 4}])
    same = "seen = []\ndef rate(frame):\n    seen.append(frame)\n    return [%s]\n"
    shop.write("judge.py", same % "len(seen) == 1 or frame.equals(seen[0]) + len(seen)")
    score(shop, JUDGE, {"keep": ["stars"], "clean": [{"call": "judge:rate"}]})
    assert scores_of(shop, "q") == [3]


@pytest.mark.parametrize(
    "answer",
    [
        "[None, 2, float('nan')]",
        "pl.Series([None, 2, float('inf')], dtype=pl.Float32)",
        "np.ma.masked_array([1, 2, 3], [1, 0, 1])",
    ],
)
def test_what_is_no_number_is_counted_and_warned_of(shop, caplog, answer):
    np.testing.assert_equal(judged(shop, answer), [np.nan, 2, np.nan])
    assert sum(stats["unscored"] for stats in shop.outputs().stats("scores/web/q")) == 2
    assert "scores/web/q" in caplog.text and "no score" in caplog.text


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("[1, 2]", "returned 2 values for 3 rows"),
        ("pl.col('row').mean()", "returned 1 values for 3 rows"),
        ("None", "returned NoneType"),
        ("0.5", "returned float"),
        ("frame", "returned a frame of 7 columns"),
        ("frame['text']", "returned values of type String"),
        ("[1, '2', 3]", "returned values of type str"),
        ("np.zeros((3, 2))", r"returned an array of shape \(3, 2\)"),
        ("[10**400] * 3", "returned a number that is too large"),
        ("1 / 0", r"raised ZeroDivisionError.*judge.py, line 3"),
        ("pl.col('none')", "raised ColumnNotFoundError"),
    ],
)
def test_a_faulty_answer_is_explained(shop, answer, message):
    with pytest.raises(DataError, match=f'(?s)"judge:rate" {message}.*recipe.yaml'):
        judged(shop, answer)


def test_a_missing_function_is_named(shop):
    shop.jsonl("web/a.jsonl", ["one"])
    shop.write("judge.py", "def rates(frame): ...")
    with pytest.raises(RecipeError, match=r'no function "rate"\. Did you mean "rates"'):
        score(shop, JUDGE)


def test_a_part_with_nothing_left_is_not_handed_over(shop):
    assert judged(shop, "1 / 0", {"clean": [{"length": {"min_words": 5}}]}) == []


def test_only_what_is_new_is_scored(shop):
    shop.write("judge.py", LOGGED)
    shop.jsonl("web/a.jsonl", ["one", "three"])
    score(shop, JUDGE)
    assert log_of(shop) == ["loaded", "rate one", "rate three"]

    shop.jsonl("web/b.jsonl", ["four"])
    score(shop, JUDGE)
    assert log_of(shop) == ["rate four"]

    score(shop, JUDGE | {"second": {"call": "judge:other"}})
    assert set(log_of(shop)) == {"other"}
    assert scores_of(shop, "q") == [3, 5, 4] and scores_of(shop, "second") == [0, 0, 0]


def test_an_edit_to_the_code_or_to_what_it_reads_scores_again(shop):
    shop.jsonl("web/a.jsonl", ["one"])
    code = "from pathlib import Path\nN = int(Path(__file__).with_name('n').read_text())\n"
    for number, factor in ((1, 1), (2, 1), (2, 5)):
        shop.write("n", str(number))
        shop.write("judge.py", f"{code}def rate(frame):\n    return [N * {factor}]\n")
        score(shop, {"q": {"call": "judge:rate", "depends": ["n"]}})
        assert scores_of(shop, "q") == [number * factor]


def test_the_work_pickles_and_prints_to_standard_error(shop, capsys):
    judged(shop, "print('thinking') or [1, 2, 3]")
    printed = capsys.readouterr()
    assert "thinking" in printed.err and not printed.out
    graph, outputs = shop.graph(), shop.outputs()
    (pool,), scorer = outputs.all("pool/web"), graph.assets["scorer/q"]
    (task,) = next(scorer.plan(None, outputs))
    for work in (task.work, scorer.work(outputs.one("scorer/q"), pool)):
        pickle.loads(pickle.dumps(work))(shop.root)
    assert np.load(shop.root / "scores.npy").tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ("frame.with_columns(quality=1, keep=True)", '"quality"'),
        ("frame.with_columns(stars=0).tail(2)", '"stars"'),
        ("frame.reverse().head(2)", None),
    ],
)
def test_a_cleaning_step_says_which_columns_are_discarded(shop, caplog, answer, named):
    shop.jsonl("a.jsonl", [{"text": text, "stars": n} for n, text in enumerate(prose(3))])
    shop.write("judge.py", f"def rate(frame):\n    return {answer}\n")
    shop.recipe({"a": {"files": "a.jsonl", "keep": ["stars"], "clean": [{"call": "judge:rate"}]}})
    shop.build(assets=["source/a", "pool/a"])
    found = re.findall(r'returned in (.*) is discarded.*under "scorers"', caplog.text)
    assert found == ([named] if named else [])


@pytest.mark.slow
def test_a_worker_loads_the_function_once_and_leaves_json_alone(shop):
    shop.write("judge.py", LOGGED + "print('ready')\n")
    texts = prose(24)
    for number, text in enumerate(texts):
        shop.jsonl(f"web/{number:02}.jsonl", [text])
    shop.recipe({"web": {"files": "web/*", "scores": ["q"]}}, scorers=JUDGE, shards=8)
    done = shop.run("build", "--workers", 2, "--json")
    assert json.loads(done.stdout) and "ready" in done.stderr
    assert log_of(shop).count("loaded") <= 2 < len(shop.outputs().all("scores/web/q"))
    assert scores_of(shop, "q") == list(map(len, texts))


@pytest.mark.slow
def test_the_onnx_example_of_the_manual(shop):
    page = (CHECKOUT / "docs/guides/quality.md").read_text("utf-8")
    model, *files, _, folder = re.search(r"`hf download (.*?)`", page)[1].split()
    (shop.root / folder).symlink_to(model_folder(model, files))
    code, recipe = re.search(
        r"(?s)```python\n(# topic.py.*?)```\s*```yaml\n(.*?)```", page
    ).groups()
    shop.write("topic.py", code)
    texts = [
        "Cells turn glucose into energy, and this chapter explains the chemical reactions. " * 40,
        "Newton's second law says that force equals mass times acceleration.",
        "Buy two pairs of shoes this weekend and get free shipping!",
        "The striker scored twice, and the home side won the cup.",
    ]
    shop.jsonl("web/a.jsonl", texts)
    score(shop, yaml.safe_load(recipe)["scorers"])
    scores = scores_of(shop, "science")
    assert min(scores[:2]) > max(scores[2:]) + 0.05
