import re
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from corpus_assets.assets.scores import distribution
from corpus_assets.assets.scores.histogram import Colors, histogram
from corpus_assets.orchestration.metadata import partition_metadata
from corpus_assets_tests.workshop import prose

SCORER = """
def grade(frame):
    return frame["text"].str.extract(r"^Grade (\\d+)").cast(float)
"""
LEAST = {"fair": 1, "fine": 3}
SLICES = {
    "best": {"source": "web", "by": "grade", "top": "10%"},
    "good": {"source": "web", "by": "grade", "top": ["10%", "40%"]},
    "poor": {"source": "web", "where": "grade < 20"},
}


@pytest.fixture
def sliced(shop):
    """A hundred documents are graded 1 to 100, one is a copy, and three have no grade."""
    shop.write("grades.py", SCORER)
    graded = [f"Grade {n}, <b>ann@mail.org</b> {t}" for n, t in enumerate(prose(100, words=30), 1)]
    shop.jsonl("web.jsonl", [*graded, graded[-1], *prose(3, seed=1)])
    shop.jsonl("tales.jsonl", prose(10, seed=2))
    shop.jsonl("held.jsonl", prose(2, seed=3))
    web = {"files": "web.jsonl", "scores": ["grade"]}
    shop.recipe(
        {"web": web, "tales": "tales.jsonl", "held": {"files": "held.jsonl", "into": "val"}},
        scorers={"grade": {"call": "grades:grade"}},
        slices=SLICES,
        packs={"main": {"seq_len": 64, "mix": {"best": 3, "good": 2, "poor": 1, "tales": 1}}},
        shards=1,
    )
    shop.build()
    return shop


def test_dagster_shows_histograms_cut_offs_and_samples(sliced):
    assets, outputs = sliced.graph().assets, sliced.outputs()
    own = partition_metadata(assets["scores/web/grade"], 0, outputs)
    assert (own["documents"], own["unscored"]) == (104, 3)
    assert own["sample, highest"].startswith("100 │ web.jsonl:101 │ this or more keeps 2 ")
    assert own["sample, top 50.5%"].startswith("51 │ web.jsonl:51 │")
    assert own["sample, lowest"].startswith("1 │ web.jsonl:1 │")
    mix = partition_metadata(assets["mix/main"], None, outputs)
    assert "Grade" not in str(own) + str(mix)
    cuts = {key.partition(", ")[2]: mix[key][:2] for key in mix if "cut-off" in key}
    assert cuts == {"top 10%, cut-off of best": "91", "top 40%, cut-off of good": "61"}
    picture = b64decode(re.search(r"base64,(.*)\)", mix["grade of web: histogram"].value)[1])
    words = list(ElementTree.fromstring(picture).itertext())
    bands = ["best: 91 to 100", "good: 61 to 90", "poor: 1 to 19"]
    assert words == ["3", "1", "50.5", "100", *bands]


def test_a_sample_of_the_scores_keeps_the_counts_and_both_ends(sliced, monkeypatch):
    monkeypatch.setattr(distribution, "SAMPLED", 15)
    pools, scores = map(sliced.outputs().all, ("pool/web", "scores/web/grade"))
    found = distribution.distribution_of(list(map(distribution.ScoredPart, pools, scores)))
    assert (found.scored, found.unscored) == (101, 3)
    assert len(found.values) <= 17
    assert (found.values[0], found.values[-1]) == (100, 1)


@pytest.mark.parametrize("values", [[0.0], [7.0] * 3, [-1e30, 1e30], [1e-9, 2e-9], [1e20] * 2])
def test_any_scores_can_be_drawn(values):
    drawn = ElementTree.fromstring(histogram(np.array(values), [], "<", Colors(), len(values)))
    bars = drawn.findall("{*}rect")[2:]
    assert len(bars) == len(set(values))
    assert all(0 < float(bar.get("x")) < 330 for bar in bars)


def test_whole_scores_show_what_each_cut_off_keeps_and_the_recipe_has_every_slice(shop, corpus):
    grades = [0] * 41 + [1] * 30 + [2] * 20 + [3] * 9
    shop.write("grades.py", SCORER)
    shop.jsonl("web.jsonl", [f"Grade {n}, {t}" for n, t in zip(grades, prose(100), strict=True)])
    shop.recipe(
        {"web": {"files": "web.jsonl", "scores": ["grade"]}},
        scorers={"grade": {"call": "grades:grade"}},
        slices={name: {"source": "web", "where": f"grade >= {n}"} for name, n in LEAST.items()},
        packs={name: {"seq_len": 64, "mix": {name: 1}} for name in LEAST},
    )
    ids = {name: shop.pack(name).manifest["id"] for name in shop.build().packs}
    text = unescape((shop.root / corpus("report", "--json").json["report"]).read_text())
    kept = re.findall(r"<span>(\d) · [^<]* keeps (\d+) documents, ([\d.]+)%", text)
    assert kept == [
        ("3", "9", "9.0"),
        ("2", "29", "29.0"),
        ("1", "59", "59.0"),
        ("0", "100", "100.0"),
    ]
    assert "1 · top 59%, cut-off of fair" in text
    chart = ElementTree.fromstring(re.search(r"<svg xmlns.*?</svg>", text)[0])
    words = ["41", "30", "20", "9", *"0123", "fair: 1 to 3", "fine: 3 to 3"]
    assert (list(chart.itertext()), len(chart.findall("{*}path"))) == (words, 2)
    shown = re.search(r'<pre class="recipe">(.*)</pre>', text, re.DOTALL)[1]
    assert yaml.safe_load(shown)["slices"].keys() == LEAST.keys()
    shop.write("recipe.yaml", shown)
    assert {name: shop.pack(name).manifest["id"] for name in shop.build().packs} == ids


@pytest.mark.slow
def test_the_report_of_a_pack_with_slices(sliced, corpus, page):
    corpus("report")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((sliced.data / "reports/recipe.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert "100 documents scored, 3 without a score" in page.locator("#scores h3").inner_text()
    assert page.locator("#scores svg").get_by_text("best: 91 to 100").is_visible()
    samples = page.locator("#scores pre").all_inner_texts()
    assert samples[0].startswith("Grade 100, <b>") and samples[-1].startswith("Grade 1,")
    assert "ann@" not in page.content()
    total = sum(split["tokens"] for split in sliced.pack().manifest["splits"].values())
    assert page.locator("#funnel .value").last.inner_text().startswith(f"{total:,} tokens")
    assert page.locator(".slice").first.inner_text() == (
        "best has 10 documents of web, with grade from 91 to 100. "
        "It leaves out 3 for want of a score, 90 by rank."
    )
    swatches = page.locator("#mixture tbody .swatch").all()
    assert len({each.get_attribute("style") for each in swatches[:4]}) == 4
