import gzip
import io
import itertools
import random
import re

import pytest
import zstandard
from warcio.archiveiterator import ArchiveIterator

from corpus_assets.errors import DataError
from corpus_assets.sources.crawl.members import Members
from corpus_assets.sources.io.detection import detect, read_rows
from corpus_assets.sources.reader import Request
from corpus_assets_tests.sources.crawl.crawls import (
    INFO,
    REQUEST,
    by_record,
    html,
    record,
    response,
)
from corpus_assets_tests.sources.reading import build_source, read_bytes
from corpus_assets_tests.sources.remote.conftest import hub  # noqa: F401
from corpus_assets_tests.workshop import prose

PIECE = 40_000


def page(text, number, rng):
    padding = f"<script>{rng.randbytes(rng.randrange(3000)).hex()}</script>"
    return response(html(text, head=padding), url=f"http://a.example/{number}")


def crawl(seed=0, count=60):
    """Pages, and among them downloads that are WARC files themselves."""
    rng, texts = random.Random(seed), prose(count, seed, words=20)
    records = [INFO]
    for number, text in enumerate(texts):
        records += [REQUEST, page(text, number, rng)]
        if number % 25 == 10:
            inner = [page("Never a document.", n, rng) for n in range(50)]
            for body in (by_record(inner), b"".join(inner)):
                records.append(response(body, {"Content-Type": "application/warc"}))
    return records, texts


RECORDS, TEXTS = crawl()
LAYOUTS = {
    "by record": by_record(RECORDS),
    "stored": by_record(RECORDS, 0),
    "whole": gzip.compress(b"".join(RECORDS)),
    "joined": by_record(RECORDS[:50]) + gzip.compress(b"".join(RECORDS[50:])),
    "plain": (PLAIN := b"".join(RECORDS)),
    "in blocks": by_record(PLAIN[at : at + 65280] for at in range(0, len(PLAIN), 65280)),
    "zstd": zstandard.compress(b"".join(RECORDS)),
}


def pieces_of(shop):
    return shop.graph(PIECE).assets["source/s"].pieces()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_large_file_is_shared_and_gives_each_response_once(shop, layout):
    shop.write("a.warc.gz", LAYOUTS[layout])
    documents, dropped = build_source(shop, {"files": "a.warc.gz", "id": "url"}, PIECE)
    assert [document["text"] for document in documents] == TEXTS
    assert [row["reason"] for row in dropped] == ["warc.not_html"] * 4
    assert len({(row["file"], row["record"]) for row in documents + dropped}) == 64
    assert len(pieces_of(shop)) > 2
    theirs = ArchiveIterator(io.BytesIO(LAYOUTS["plain"]))
    urls = [r.rec_headers["WARC-Target-URI"] for r in theirs if r.rec_type == "response"]
    assert sorted(row["doc_id"] for row in documents + dropped) == sorted(urls)


@pytest.mark.parametrize("layout", ["stored", "joined", "whole"])
def test_a_remote_file_gives_what_a_local_one_does(shop, hub, layout):  # noqa: F811
    hub.web["a.warc.gz"] = shop.write("web/a.warc.gz", LAYOUTS[layout]).read_bytes()
    local = build_source(shop, {"files": "web/a.warc.gz"}, PIECE)
    assert build_source(shop, {"files": f"{hub.url}/web/a.warc.gz"}, PIECE) == local
    assert (len(pieces_of(shop)) > 1) == (layout not in ("whole", "plain"))


@pytest.mark.parametrize("seed", range(3))
def test_only_true_records_are_taken_for_starts(seed):
    members = [by_record([each], 0) for each in crawl(seed, 20)[0]]
    starts = [0, *itertools.accumulate(map(len, members))][:-1]
    content = b"".join(members)
    assert content.count(b"\x1f\x8b\x08") > len(starts) + 20
    file = Members(io.BytesIO(content), len(content))
    for at in range(0, len(content), 5003):
        true = next((start for start in starts if at <= start < at + 30_000), None)
        assert file.start_within(at, at + 30_000) == true


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_no_cut_within_a_record_passes_for_the_end(pack):
    records = [INFO, REQUEST, record("conversion", b"text\n"), record("metadata", b"")]
    ends = set(itertools.accumulate(map(len, records)))
    ends |= {end - 2 for end in ends}  # some writers end a record with one line break
    whole = b"".join(records)
    for length in set(range(1, len(whole))) - ends:
        with pytest.raises(DataError, match=r"a\.warc is cut off or damaged"):
            read_bytes(pack(whole[:length]), "a.warc")
    assert read_bytes(pack(whole), "a.warc") == [(1, ("text\n",))]


THREE = [response(html(f"Page {n}."), url=f"http://a.example/{n}") for n in range(3)]


@pytest.mark.parametrize("ending", [b"", b"\n", b"\r\n", b"\n\n", b"\r\n" * 3])
@pytest.mark.parametrize("line_end", [b"\r\n", b"\n"])
def test_what_warcio_reads_is_read(ending, line_end):
    split = (each[:-4].partition(b"\r\n\r\n") for each in THREE)
    content = by_record((a + b).replace(b"\r\n", line_end) + c + ending for a, b, c in split)
    theirs = [r.rec_headers["WARC-Target-URI"] for r in ArchiveIterator(io.BytesIO(content))]
    found = read_bytes(content, "a.warc.gz", ("text", "url"))
    assert [row for _, row in found] == [(f"Page {n}.", url) for n, url in enumerate(theirs)]
    assert len(found) == 3


@pytest.mark.parametrize("pack", [by_record, b"".join])
def test_an_arc_file_is_read_as_warcio_reads_it(shop, pack):
    def arc(url, content):
        return b"%s 192.0.2.1 20080430204825 text/html %d\n%s\n" % (url, len(content), content)

    fields = b"1 0 Tests\nURL IP-address Archive-date Content-type Archive-length\n"
    sent = (each.partition(b"\r\n\r\n")[2][:-4] for each in RECORDS if b"<script>" in each[:300])
    pages = [arc(b"http://a.example/%d" % n, each) for n, each in enumerate(sent)]
    shop.write("a.arc.gz", content := pack([arc(b"filedesc://a.arc", fields), *pages]))
    documents, dropped = build_source(shop, {"files": "a.arc.gz", "id": "url"}, PIECE)
    theirs = [r.rec_headers["uri"] for r in ArchiveIterator(io.BytesIO(content))][1:]
    assert {d["doc_id"]: d["text"] for d in documents} == dict(zip(theirs, TEXTS, strict=True))
    assert dropped == []


@pytest.mark.parametrize("pack", [by_record, b"".join])
@pytest.mark.parametrize("bad", range(3))
@pytest.mark.parametrize("error", [-50, -2, 7, 300, None])
def test_a_record_of_a_wrong_length_is_in_the_ledger_with_its_offset(pack, bad, error):
    def misstated(found):
        return b"" if error is None else b"Content-Length: %d\r\n" % (int(found[1]) + error)

    records = list(THREE)
    records[bad] = re.sub(rb"Content-Length: (\d+)\r\n", misstated, records[bad])
    request = Request("a.warc", ("text",), None, 1 << 20, extractor="resiliparse")
    stream = io.BytesIO(pack(records))
    (rows,) = read_rows(stream, detect(stream, "a.warc", request.options), request)
    assert rows.table["text"].to_pylist() == [f"Page {n}." for n in range(3) if n != bad]
    (lost,) = rows.rejects
    assert (lost.record, lost.reason) == (bad + 1, "warc.malformed")
    assert lost.detail.startswith(
        f"http://a.example/{bad}: the record at byte {bad * len(THREE[0])}:"
    )


@pytest.mark.parametrize("layout", ["by record", "whole", "plain"])
@pytest.mark.parametrize("where", ["local", "remote"])
def test_a_large_file_that_is_cut_off_fails_by_name(shop, hub, layout, where):  # noqa: F811
    hub.web["a.warc.gz"] = shop.write("a.warc.gz", LAYOUTS[layout][:-5]).read_bytes()
    files = "a.warc.gz" if where == "local" else f"{hub.url}/web/a.warc.gz"
    with pytest.raises(DataError, match=r"a\.warc\.gz\S* is cut off or damaged"):
        build_source(shop, {"files": files}, PIECE)


def test_a_limit_reads_few_of_a_files_pieces(shop):
    shop.write("a.warc.gz", by_record(crawl(count=10)[0] * 40))
    documents, _ = build_source(shop, {"files": "a.warc.gz", "limit": "5 docs"}, PIECE)
    assert len(documents) == 5
    assert len(list(shop.data.glob("store/source/*/*"))) <= 3 < len(pieces_of(shop)) / 4


def test_a_small_remote_file_is_read_though_its_name_hides_its_pages(shop, hub):  # noqa: F811
    hub.web["download"] = response(html("One page."))
    (document,), _ = build_source(shop, {"files": f"{hub.url}/web/download"})
    assert document["text"] == "One page."
