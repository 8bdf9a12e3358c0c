import pytest

from corpus_assets.errors import DataError
from corpus_assets_tests.asking.lessons import (
    RATE,
    by_source,
    lesson,
    pages,
    rating,
    teach,
    write_recipe,
)
from corpus_assets_tests.stand_in_model import completion


def scores(corpus):
    query = "SELECT text, edu FROM documents WHERE source = 'web'"
    return {row["text"]: row["edu"] for row in corpus("sql", "--query", query, "--json").json}


def test_an_answer_without_a_score_is_no_zero(shop, model, corpus):
    shop.jsonl("web/a.jsonl", texts := pages(14))
    odd = {texts[12]: "Hard to say.", texts[13]: completion("It has 2", "length")}
    model.reply = lambda prompt: odd.get(prompt[6:]) or teach(prompt)
    options = {
        "scorers": {"edu": {"ask": "teacher", "prompt": RATE}},
        "slices": {"poor": {"source": "web", "where": "edu < 2"}},
        "packs": {"main": {"seq_len": 64, "mix": {"poor": 1}}},
    }
    write_recipe(shop, model, {"scores": ["edu"]}, None, **options)
    assert "Score" in corpus("preview").words
    shop.build()
    assert scores(corpus) == {text: None if text in odd else rating(text) for text in texts}
    assert set(shop.pack().texts()) == {text for text in texts[:12] if rating(text) < 2}

    options["scorers"]["edu"]["pattern"] = r"has (\d)"
    write_recipe(
        shop, model, {"scores": ["edu"]}, None, **options | {"packs": {"main": {"seq_len": 8}}}
    )
    shop.build()
    assert set(scores(corpus).values()) == {2, None}
    assert len(model.requests) == 14


def test_a_classifier_learns_from_a_sample_of_train_and_selects_what_is_rewritten(
    shop, model, corpus
):
    shop.jsonl("web/a.jsonl", texts := pages(400))
    scorers = {"edu": {"ask": "teacher", "prompt": RATE, "distill": "150 docs"}}
    sources = {"scores": ["edu"]}, {"where": "edu >= 4"}
    write_recipe(shop, model, *sources, scorers=scorers, holdout={"val": "25%"})
    planned = corpus("plan", "--json").json["requests"]
    assert [planned[key]["count"] for key in ("scorer/edu", "source/lessons")] == [150, 400]
    shop.build(piece_bytes=20_000)
    rated = {prompt[6:] for prompt in model.answered if prompt.startswith("Rate")}
    assert len(rated) == 150 and rated <= set(by_source(shop.pack())["web"].values())

    found = scores(corpus)
    unseen = [text for text in texts if text not in rated]
    same = sum(int(found[text]) == rating(text) for text in unseen) / len(unseen)
    measured = shop.outputs().one("scorer/edu").stats["measured"]
    assert same > 0.7 and measured["same"] == pytest.approx(same, abs=0.2)
    assert set(shop.texts("pool/lessons")) == {lesson(text) for text in texts if found[text] >= 4}
    corpus("report")
    report = (shop.data / "reports/recipe.html").read_text()
    assert "learned from 120 model-labelled documents. On 30 others" in report
    assert "model-labelled, by stand-in" in (shop.pack().folder / "README.md").read_text()

    asked = len(model.requests)
    scorers["edu"]["freeze"] = True
    write_recipe(shop, model, *sources, scorers=scorers, holdout={"val": "25%"}, shards=3)
    shop.build()
    assert scores(corpus) == found and len(model.requests) == asked

    shop.jsonl("web/b.jsonl", pages(60, seed=1))
    shop.build()
    assert scores(corpus).items() > found.items()
    assert {prompt.split(":")[0] for prompt in model.answered[asked:]} == {"Rewrite"}


def test_ratings_that_teach_nothing_stop_the_build(shop, model):
    shop.jsonl("web/a.jsonl", pages(30))
    scorers = {"edu": {"ask": "teacher", "prompt": RATE, "distill": "25 docs"}}
    model.reply = lambda prompt: "3"
    write_recipe(shop, model, {"scores": ["edu"]}, None, scorers=scorers)
    with pytest.raises(DataError, match="as 3, which teaches nothing"):
        shop.build()
