import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.reports.report.charts import bin_edges
from corpus_assets_tests.reports.why.test_why import build_every_fate
from corpus_assets_tests.workshop import prose

HOSTILE = (
    "</pre></div><script>window.ran = 1</script><img src=x.png onerror='window.ran = 1'>"
    "<link rel=stylesheet href=x.css> {{ 7 * 7 }} $x^2$"
)


def cells(page, selector):
    return [row.locator("th, td").all_inner_texts() for row in page.locator(selector).all()]


def test_a_document_stays_text_and_no_request_leaves_the_page(shop, corpus, page):
    rows = [{"text": text, "id": str(n)} for n, text in enumerate(prose(20))]
    rows.append(
        {"text": HOSTILE + " ann@mail.org \u202e", "id": '"><script>window.ran = 1</script>'}
    )
    shop.jsonl("a.jsonl", rows)
    source = {"files": "a.jsonl", "id": "id", "clean": ["gopher_quality"]}
    shop.recipe({"a": source | {"exclude": ["</pre><script>window.ran = 1</script>"]}})
    shop.build()
    assert corpus("report", "--json").json == {"report": "data/reports/recipe.html"}
    address = (shop.data / "reports/recipe.html").as_uri()
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))  # what the policy blocked
    page.goto(address, wait_until="networkidle")
    assert (requests, messages) == ([address], [])
    assert page.evaluate("window.ran") is None
    assert page.locator("script, img, iframe, object, link[rel=stylesheet]").count() == 0
    shown = page.locator(".example pre").inner_text()
    assert shown.startswith(HOSTILE) and "ann@" not in shown and shown.endswith("\\u202e")
    assert page.locator(".example b").inner_text() == rows[-1]["id"]
    assert page.locator("#drops details[open] svg").get_by_text("minimum 50").is_visible()
    for chart in ("#funnel .bar", "#lengths svg", "#mixture .bar", "#tokenizer .bar"):
        assert page.locator(f"{chart} > :not(defs)").first.bounding_box()["width"] > 100
    page.set_viewport_size({"width": 420, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_the_page_shows_the_ledgers_figures(shop, corpus, page):
    build_every_fate(shop)
    page.goto((shop.root / corpus("report", "--json").json["report"]).as_uri())
    assert "No, " in page.locator(".findings").inner_text() and "a@mail" not in page.content()
    web = cells(page, "#funnel tbody tr")[0]
    tokens = sum(len(text) + 1 for text in prose(12, words=200))
    assert [web[0], *web[2:]] == ["web", "19", "16", "15", "12", "63.2%", f"{tokens:,}"]
    reasons = page.locator("#drops summary code").all_inner_texts()
    assert sorted(reasons) == sorted(r for e in shop.pack().ledger.values() for r in e["dropped"])
    assert page.locator(".example").count() == len(reasons)
    assert [row[:2] for row in cells(page, "#duplicates tr")] == [
        *(["Dropped from", "kept in web"], ["web", "2"], ["more", "1"], ["chat", "–"])
    ]


@pytest.fixture
def opened(shop, corpus, page):
    """A report with long names and a step that is listed twice, with every rule unfolded."""
    texts = [text for words in (5, 30, 60, 90) for text in prose(4, seed=words, words=words)]
    shop.jsonl("a.jsonl", [*texts, f"{texts[-1]}\n{texts[-1]}"])
    lengths = [{"length": {"min_words": least}} for least in (10, 40)]
    steps = [lengths[0], "gopher_repetition", lengths[1]]
    sources = {"a_source_with_quite_a_long_name": {"files": "a.jsonl", "clean": steps}}
    shop.recipe(sources, packs={"main": {"seq_len": 64, "tokens": 900}})
    shop.build()
    page.goto((shop.root / corpus("report", "--json").json["report"]).as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return page


def test_a_rule_has_its_sentence_its_units_and_a_histogram_for_each_listing(opened):
    rule = opened.locator("details", has_text="length.min_words")
    summary = rule.locator("summary").inner_text()
    assert "How many words it has." in summary and "8 rows" in summary
    assert rule.locator("figcaption").all_inner_texts() == [
        f"words, at length step {n}" for n in (1, 2)
    ]
    assert rule.locator("svg").get_by_text("minimum").all_text_contents() == [
        f"minimum {n}" for n in (10, 40)
    ]
    assert re.search(r"beyond the budget: \d+ documents", opened.locator("#mixture").inner_text())


SHOWN_TEXT = """() => [...document.querySelectorAll('body *')]
    .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
    .filter(e => e.checkVisibility())
    .map(e => ({
        size: parseFloat(getComputedStyle(e).fontSize) * (e.getScreenCTM?.().a ?? 1),
        color: getComputedStyle(e)[e.getScreenCTM ? 'fill' : 'color'],
    }))"""

CUT_OFF = """() => [...document.querySelectorAll('.scroll, th, td')]
    .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText)"""


@pytest.mark.parametrize("width", [390, 700, 800])
def test_the_page_is_readable_when_narrow(opened, width):
    opened.set_viewport_size({"width": width, "height": 800})
    assert opened.evaluate("document.documentElement.scrollWidth") <= width
    if width < 760:
        assert opened.evaluate(CUT_OFF) == []
    assert min(text["size"] for text in opened.evaluate(SHOWN_TEXT)) >= 11
    assert max(name.bounding_box()["height"] for name in opened.locator(".name code").all()) < 40


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_follows_the_readers_scheme(opened, scheme):
    def luminance(color):
        """As WCAG defines it, with the 0.05 that its contrast ratio adds."""
        channels = np.array(re.findall(r"\d+", color)[:3], float) / 255
        return ((channels + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722] + 0.05

    opened.emulate_media(color_scheme=scheme)
    paper = luminance(opened.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (paper < 0.5) == (scheme == "dark")
    for ink in {luminance(text["color"]) for text in opened.evaluate(SHOWN_TEXT)}:
        assert max(ink, paper) / min(ink, paper) >= 4.5


def test_a_build_that_stopped_before_its_pack_still_has_a_report(shop, corpus):
    shop.jsonl("a.jsonl", ["short", "shorter"])
    shop.recipe({"a": {"files": "a.jsonl", "clean": ["gopher_quality"]}, "b": "a.jsonl"})
    shop.build(
        assets=[*(f"{s}/{n}" for s in ("source", "pool", "signatures") for n in "ab"), "dedup"]
    )
    text = (shop.root / corpus("report", "--json").json["report"]).read_text()
    assert "finished no pack" in text and "gopher_quality.min_words drops 100.0% of a" in text


def test_what_an_earlier_pack_holds_is_counted(shop, corpus):
    shop.jsonl("a.jsonl", prose(10))
    packs = {"one": {"seq_len": 64, "tokens": 1500}, "two": {"seq_len": 64, "after": "one"}}
    shop.recipe({"a": "a.jsonl"}, packs=packs)
    shop.build()
    text = (shop.root / corpus("report", "--json").json["report"]).read_text()
    assert f"as held by an earlier pack: {len(shop.pack('one').texts())} documents" in text


@given(
    st.lists(st.floats(0, 1e7, width=32) | st.integers(0, 99), min_size=1),
    st.sampled_from([0, 0.18, 1, 50, 100_000]),
)
def test_the_threshold_is_always_the_edge_of_a_bin(values, threshold):
    edges, is_log = bin_edges(np.array(values, float), threshold)
    assert threshold in edges[1:-1] and len(edges) < 50
    assert (np.diff(edges) > 0).all() and (edges[0] > 0 or not is_log)
