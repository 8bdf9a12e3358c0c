import gzip
import json
import os
import random
import re
import signal
import sys
import zlib
from collections import Counter

import brotli
import pytest
import zstandard

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.sources import extractors, sandbox
from corpus_assets.sources.crawl import pages
from corpus_assets.sources.crawl.responses import NoPage, Page
from corpus_assets.sources.reader import Request
from corpus_assets.wording import meaning
from corpus_assets_tests.sources.crawl.crawls import (
    INFO,
    REQUEST,
    by_record,
    html,
    record,
    response,
)
from corpus_assets_tests.sources.reading import build_source, read_bytes, texts_of

SAID = "The farmer walked to the café in the morning, and then went home."
RUSSIAN = "Утром крестьянин пошёл на рынок, купил хлеба и молока, а потом вернулся домой к детям."
JAPANESE = "農夫は朝、市場へ歩いて行き、パンと牛乳を買ってから、子供たちの待つ家に帰りました。"
PAGE = html(SAID)
CUT = {"WARC-Truncated": "length"}
INTERIM = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
GZIP, CHUNKED = {"Content-Encoding": "gzip"}, {"Transfer-Encoding": "chunked"}


def chunked(body):
    parts = [body[at : at + 50] for at in range(0, len(body), 50)]
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in [*parts, b""])


def typed(kind):
    return {"Content-Type": kind}


def outcome(one):
    """What becomes of a record, which must not harm the page after it."""
    (_, found), after = read_bytes(INFO + REQUEST + one + response(PAGE), "a.warc")
    assert after == (2, (SAID,))
    return found if isinstance(found, str) else found[0]


AS_STORED = {
    "chunked": response(chunked(PAGE), CHUNKED),
    "gzip": response(gzip.compress(PAGE), GZIP),
    "x-gzip": response(gzip.compress(PAGE), {"Content-Encoding": "x-gzip"}),
    "chunked gzip": response(chunked(gzip.compress(PAGE)), CHUNKED | GZIP),
    "br": response(brotli.compress(PAGE), {"Content-Encoding": "br"}),
    "zstd": response(zstandard.compress(PAGE), {"Content-Encoding": "zstd"}),
    "deflate": response(zlib.compress(PAGE), {"Content-Encoding": "deflate"}),
    "bare deflate": response(zlib.compress(PAGE, wbits=-15), {"Content-Encoding": "deflate"}),
    "decoded by the crawler": response(PAGE, CHUNKED | GZIP),
    "br, decoded by the crawler": response(PAGE, {"Content-Encoding": "br"}),
    "no coding at all": response(PAGE, {"Content-Encoding": "UTF-8"}),
    "a long address": response(PAGE, url="http://a.example/" + "a" * 50_000),
    "no type": response(PAGE, typed(None)),
    "wrong type": response(b"\n<!-- a -->" + PAGE, typed("application/octet-stream")),
    "a fragment": response(SAID.encode(), typed("TEXT/HTML")),
    "headers end in LF": record("response", b"HTTP/1.0 200 OK\nServer: old\n\n" + PAGE),
    "after interim responses": record("response", INTERIM + b"HTTP/1.1 200 OK\r\n\r\n" + PAGE),
    "whole, though marked as cut": response(PAGE + b"\n<!-- cached -->\n", warc=CUT),
    "resource": record("resource", PAGE, typed("text/html")),
    "conversion": record("conversion", SAID.encode(), typed("text/plain")),
    "UTF-8 sent as Latin-1": response(PAGE, typed("text/html; charset=iso-8859-1")),
    "Latin-1": response(html(SAID, encoding="latin-1"), typed('text/html; Charset="latin1"')),
    "unknown charset": response(PAGE, typed("text/html; charset=rot13")),
    "UTF-16": response(html(SAID, encoding="utf-16")),
    "a stray byte": response(PAGE + b"<!-- \xff -->", typed("text/html; charset=utf-8")),
}


@pytest.mark.parametrize("name", AS_STORED)
def test_a_page_is_the_same_however_it_was_sent(name):
    assert outcome(AS_STORED[name]) == SAID


@pytest.mark.parametrize(
    ("text", "charset"),
    [(RUSSIAN, "windows-1251"), (JAPANESE, "shift_jis"), (JAPANESE, "iso-2022-jp")],
)
@pytest.mark.parametrize(
    ("sent", "meta"),
    [
        ("{}", ""),
        ("", "{}"),
        ("", ""),
        ("utf-8", ""),
        ("iso-8859-1", "{}"),
        ("{}", "utf-8"),
        ("{}", "iso-8859-1"),
        ("{}", "koi8-r"),
    ],
)
def test_a_charset_that_is_wrong_or_missing(text, charset, sent, meta):
    page = html(text, head=meta and f'<meta charset="{meta.format(charset)}">', encoding=charset)
    assert outcome(response(page, typed(f"text/html; charset={sent.format(charset)}"))) == text


@pytest.mark.parametrize(
    ("text", "label", "codec"),
    [
        (f"①{JAPANESE}", "Shift_JIS", "cp932"),
        ("똠얌꿍은 태국의 음식이다.", "euc-kr", "cp949"),
        ("这本书的价格是€5，作者姓𠮷。", "gb2312", "gb18030"),
        ("佢哋喺屋企食飯。", "big5", "big5hkscs"),
        ("เขาพูดว่า “สวัสดี” แล้วก็ไป…", "TIS-620", "cp874"),
        (RUSSIAN, "utf-16", "utf-16"),
    ],
)
def test_a_charset_is_as_wide_as_in_browsers_and_may_be_named_late(text, label, codec):
    head = f'<script>{"a = 1;" * 300}</script><meta charset="{label}">'
    page = html(text, head=head, encoding=codec)
    assert outcome(response(page, typed("text/html; charset=iso-8859-1"))) == text


def test_a_server_that_names_a_western_charset_comes_before_a_stale_meta():
    text = "L'été dernier, le garçon a été à Besançon, où il a créé un café."
    page = html(text, head='<meta charset="windows-1251">', encoding="latin-1")
    assert outcome(response(page, typed("text/html; charset=iso-8859-1"))) == text


def test_a_stray_byte_does_not_garble_a_page_in_an_older_charset():
    page = html(JAPANESE * 9, head='<meta charset="euc-jp">', encoding="euc-jp")
    assert outcome(response(page + b"<!-- \xff -->")) == JAPANESE * 9


NO_PAGES = [
    ("status", response(PAGE, status=404)),
    ("malformed", response(html(SAID * 5, encoding="latin-1") + f"<!--{RUSSIAN}-->".encode())),
    ("status", response(PAGE, status=301)),
    ("not_html", response(b'{"a": 1}', typed("application/json"))),
    ("not_html", response(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")),
    ("truncated", response(b"%PDF", typed("application/pdf"), warc={"WARC-Truncated": "length"})),
    ("not_html", response(b"<rss>a</rss>", warc={"WARC-Identified-Payload-Type": "text/xml"})),
    ("not_html", record("response", b"a.example. 60 IN A 192.0.2.1", typed("text/dns"))),
    ("truncated", response(PAGE[:-9], warc=CUT)),
    ("truncated", response(PAGE + b"<p>Then a second page, which", warc=CUT)),
    ("truncated", response(gzip.compress(PAGE)[:-12], GZIP, warc=CUT)),
    ("truncated", response(PAGE, {"Content-Length": 9000}, warc=CUT)),
    ("status", record("response", b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 404 No\r\n\r\n" + PAGE)),
    ("malformed", response(html("\x81\x8d\x90" * 40 + "\xff\x81", encoding="latin-1"))),
    ("truncated", response(PAGE, {"Content-Length": 9000})),
    ("truncated", response(PAGE, status=206)),
    ("truncated", response(chunked(PAGE)[:-30], CHUNKED)),
    ("malformed", response(gzip.compress(PAGE)[:-12], GZIP)),
    ("malformed", response(brotli.compress(PAGE)[:-5], {"Content-Encoding": "br"})),
    ("malformed", record("response", b"what?", typed("application/http"))),
    ("no_text", response(html(head="<script>let a = 1</script>"))),
    ("malformed", record("respnose", PAGE)),
    ("no_text", response(b"")),
    ("revisit", record("revisit", b"HTTP/1.1 200 OK\r\n\r\n")),
    ("too_large", response(html("word " * 2_000_000))),
    ("too_large", record("resource", html("word " * 1_700_000), typed("text/html"))),
    ("too_large", response(gzip.compress(html("word " * 2_000_000), 1), GZIP)),
    ("too_large", response(brotli.compress(b" " * 10**7, quality=1), {"Content-Encoding": "br"})),
    ("too_complex", response(html("<div>" * 50_000 + SAID))),
]


@pytest.mark.parametrize(("cause", "one"), NO_PAGES, ids=[cause for cause, _ in NO_PAGES])
def test_a_response_without_a_page_is_in_the_ledger(cause, one):
    assert outcome(one) == f"warc.{cause}"
    assert meaning(f"warc.{cause}")


@pytest.mark.parametrize("seed", range(2))
def test_whatever_a_server_sent_is_one_row(seed):
    rng, records = random.Random(seed), []
    sent = [one.partition(b"\r\n\r\n")[2][:-4] for one in AS_STORED.values()]
    for _ in range(300):
        content = bytearray(rng.choice(sent))
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(content) + 1)
            content[at : at + rng.choice([0, 1, 9, 999])] = rng.randbytes(rng.randrange(3))
        told = {"WARC-Target-URI": "http://a.example/é", **typed("application/http")}
        one = record("response", bytes(content), told)
        records.append(one.replace("é".encode(), b"\xe9", 1))
    found = read_bytes(b"".join(records), "a.warc", ("text", "url"))
    assert [number for number, _ in found] == list(range(1, 301))


def test_a_page_that_would_take_all_memory_or_time_is_set_aside(monkeypatch):
    # Each paragraph reopens every tag that was left open, and each attribute is sought in the rest.
    reopened = "<p>" + "".join(f"<b id={n}>" for n in range(400)) + "</p><p>x" * 100_000
    attributes = "<p " + " ".join(f"a{n}=1" for n in range(500_000)) + ">"
    sandbox.release()
    monkeypatch.setattr(sandbox, "MEMORY_BYTES", 40 << 20)
    assert outcome(response(html(reopened))) == "warc.too_complex"
    monkeypatch.setattr(sandbox, "CPU_SECONDS", 0.2)
    assert outcome(response(html(attributes))) == "warc.too_complex"
    sandbox.release()


COSTLY = {
    "deep": "<div>" * 600 + SAID,
    "deep and large": "<div>" * 100 + "<p>a</p>" * 21_000,
    "reopened": "<p>" + "".join(f"<b id={n}>" for n in range(50)) + "</p><p>x" * 6000,
    "attributes": "<p " + " ".join(f"a{n}" for n in range(6000)) + f">{SAID}",
    "stray tags": SAID + "</i>" * 501_000,
}


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_page_has_one_entry_on_a_fast_machine_and_a_slow_one(shop, monkeypatch, name):
    shop.write("a.warc", response(html(COSTLY[name])) + response(PAGE))
    _, (lost,) = build_source(shop, {"files": "a.warc"})
    monkeypatch.setattr(sandbox, "CPU_SECONDS", 1e-4)
    request = Request("a.warc", (), None, 1, extractor="resiliparse")
    with pytest.raises(NoPage) as slow:
        pages.text_of(Page(html(COSTLY[name] + "<p>a" * 50_000), None), request)
    assert (lost["reason"], lost["detail"]) == (
        "warc.too_complex",
        f"http://a.example/: {slow.value.args[1]}",
    )


@pytest.mark.parametrize("extract", ["resiliparse", "trafilatura"])
def test_a_page_too_deep_or_large_for_an_extractor_is_still_read(extract):
    for markup, lines in [("<div>" * 500 + SAID, 1), (f"<p>{SAID}" * 21_000, 21_000)]:
        assert read_bytes(html(markup), "a.html", extract=extract) == [
            (0, ("\n".join([SAID] * lines),))
        ]


def test_the_language_that_the_crawler_identified_is_a_column(shop):
    wet = [
        record("conversion", text.encode(), {"WARC-Identified-Content-Language": code})
        for text, code in [(SAID, "eng"), (RUSSIAN, "rus,eng")]
    ]
    shop.write("a.wet", b"".join([*wet, record("conversion", b"None is stated.")]))
    (kept,), _ = build_source(shop, {"files": "a.wet", "where": "language = 'eng'"})
    assert kept["text"] == SAID


def end_by(number):
    os.kill(os.getpid(), number)


def test_a_kill_from_outside_is_not_laid_to_the_page():
    with pytest.raises(DataError, match="was ended"):
        sandbox.call(1, end_by, signal.SIGKILL)
    with pytest.raises(sandbox.OverLimit):
        sandbox.call(1, end_by, signal.SIGSEGV)


def test_columns_and_the_ledger_name_the_url(shop):
    found = response(PAGE, url="<http://a.example/1>")
    shop.write("a.warc.gz", by_record([INFO, found, response(PAGE, None, 500, "http://b.example")]))
    (kept,), (lost,) = build_source(shop, {"files": "a.warc.gz", "id": "url", "keep": "date"})
    assert (kept["doc_id"], kept["text"]) == ("http://a.example/1", SAID)
    assert json.loads(kept["meta"]) == {"date": "2024-05-18T01:58:10Z"}
    assert (lost["doc_id"], lost["detail"]) == ("http://b.example", "http://b.example: HTTP 500")


def test_an_html_file_is_extracted_only_where_the_recipe_says_so(shop):
    shop.write("a.html.gz", gzip.compress(PAGE))
    assert texts_of(shop, {"files": "a.html.gz", "format": "text"}) == [PAGE.decode()]
    assert texts_of(shop, {"files": "a.html.gz"}) == [SAID]
    assert texts_of(shop, {"files": "a.html.gz", "extract": "resiliparse"}) == [SAID]
    with pytest.raises(RecipeError, match="is for warc and html"):
        texts_of(shop, {"files": "a.html.gz", "format": "wet", "extract": "trafilatura"})


def test_another_version_of_the_extractor_redoes_pages_and_nothing_else(shop, monkeypatch):
    shop.write("a.warc", response(PAGE))
    shop.write("b.wet", record("conversion", b"text"))
    shop.recipe({"warc": "a.warc", "wet": "b.wet"})

    def identities():
        return [shop.graph().assets[f"source/{s}"].pieces()[0].identity() for s in ("warc", "wet")]

    before = identities()
    monkeypatch.setattr(extractors, "_version", lambda package: "99")
    assert [a == b for a, b in zip(before, identities(), strict=True)] == [False, True]


@pytest.mark.parametrize("library", ["fastwarc", "resiliparse"])
def test_without_the_extra_the_message_says_what_to_install(monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(DataError, match=r"a.warc needs .*corpus-assets\[crawl\]"):
        read_bytes(response(PAGE), "a.warc")


def test_common_crawls_own_files(samples):
    for name in ("whirlwind.warc.gz", "whirlwind.warc.wet.gz"):
        content = (samples / "crawl" / name).read_bytes()
        ((_, (text, url)),) = read_bytes(content, name, ("text", "url"))
        assert url == "https://an.wikipedia.org/wiki/Escopete"
        assert "Escopete ye un municipio d'a provincia de Guadalachara" in text


def fours(text):
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[at : at + 4]) for at in range(max(len(words) - 3, bool(words))))


@pytest.mark.parametrize(
    ("extract", "least"),
    [("resiliparse", 0.93), pytest.param("trafilatura", 0.95, marks=pytest.mark.slow)],
)
def test_extraction_agrees_with_labelled_articles(samples, extract, least):
    precisions, recalls = [], []
    for name, label in json.loads((samples / "crawl/gold/articles.json").read_bytes()).items():
        content = (samples / f"crawl/articles/{name}.html.gz").read_bytes()
        ((_, row),) = read_bytes(content, "a.html", extract=extract)
        found, true = fours("" if isinstance(row, str) else row[0]), fours(label["articleBody"])
        shared = (found & true).total()
        precisions += [shared / found.total()] if found else []
        recalls += [shared / true.total()] if true else []
    precision, recall = sum(precisions) / len(precisions), sum(recalls) / len(recalls)
    print(f"F1 {(f1 := 2 * precision * recall / (precision + recall)):.4f}")
    assert f1 >= least
