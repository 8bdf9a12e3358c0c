"""Archives, long windows, partitioned folders and the user's own reader."""

import gzip
import io
import json
import lzma
import tarfile
import zipfile

import pytest
import zstandard

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.sources.io import detection
from corpus_assets_tests.sources.crawl import crawls
from corpus_assets_tests.sources.reading import WRITERS, build_source, jsonl, read_bytes, texts_of
from corpus_assets_tests.sources.remote.conftest import hub  # noqa: F401
from corpus_assets_tests.workshop import prose


def tar(members):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w") as archive:
        for name, content in members:
            entry = tarfile.TarInfo(name)
            if content is None:
                entry.type, entry.linkname = tarfile.SYMTYPE, "a.txt"
            entry.size = len(content or b"")
            archive.addfile(entry, io.BytesIO(content or b""))
    return sink.getvalue()


def zipped(members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        for name, content in members:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o120777 if content is None else 0o100644) << 16
            archive.writestr(entry, content or b"a.txt", zipfile.ZIP_DEFLATED)
    return sink.getvalue()


ARCHIVES = {"a.tar": tar, "a.tgz": lambda members: gzip.compress(tar(members)), "a.zip": zipped}


@pytest.fixture(params=["local", "remote"])
def place(request, shop):
    """Puts a file under `web/`, and gives what `files` takes for it."""

    def local(name, content):
        return str(shop.write(f"web/{name}", content).relative_to(shop.root))

    def remote(name, content):
        (server := request.getfixturevalue("hub")).web[name] = content
        return f"{server.url}/web/{name}"

    return local if request.param == "local" else remote


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ARCHIVES)
def test_each_member_is_read_by_its_format(shop, place, name):
    rows = {kind: [{"text": f"from {kind}", "n": "1"}] for kind in WRITERS}
    members = [(f"./d/x.{kind}", write(rows[kind])) for kind, write in WRITERS.items()]
    members += [
        ("y.jsonl.gz", gzip.compress(jsonl([{"text": "packed"}]))),
        ("c.warc", crawls.response(crawls.html("A page."))),
        ("../out.txt", b"first"),
        ("../out.txt", b"second"),
        ("link", None),
        ("__MACOSX/._x.jsonl", b"\0\5\26\7"),
        ("logo.png", b"\x89PNG"),
    ]
    source = {"files": place(name, ARCHIVES[name](members)), "exclude": "*.png"}
    documents, dropped = build_source(shop, source, 2000)
    assert {row["file"].removeprefix(f"web/{name}/"): row["text"] for row in documents} == {
        **{f"d/x.{kind}": f"from {kind}" for kind in WRITERS},
        "y.jsonl.gz": "packed",
        "c.warc": "A page.",
        "../out.txt": "first",
        "./../out.txt": "second",
    }
    assert [(row["file"], row["reason"]) for row in dropped] == [
        (f"web/{name}/link", "archive.link")
    ]
    assert not list(shop.root.parent.rglob("out.txt"))
    dropped = build_source(shop, {"files": source["files"]}, 2000)[1]
    assert (f"web/{name}/logo.png", "file.media") in [(r["file"], r["reason"]) for r in dropped]


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "feather", "csv"])
def test_a_member_that_is_longer_than_its_head_is_streamed(monkeypatch, kind):
    monkeypatch.setattr(detection, "MEMBER_HEAD_BYTES", 3000)
    texts = prose(40)
    content = tar([(f"x.{kind}", WRITERS[kind]([{"text": text} for text in texts]))])
    assert [text for _, (text,) in read_bytes(content, "a.tar")] == texts


def test_an_archive_that_is_cut_off_or_damaged_fails():
    members = [("a.txt", b"a" * 600), ("b.txt", b"b" * 512)]
    whole = tar(members)
    cut_off = [whole[:length] for length in (300, 512, 900, 1536, 1700, 2048, 2560)]
    hiding = bytearray(zipped(members))
    hiding[hiding.index(b"PK\1\2") + 32] = 99  # a comment that covers the next entry
    for content in [
        *cut_off,
        bytes(hiding),
        whole[:1536] + b"?" + whole[1537:],
        zipped(members)[:-1],
    ]:
        with pytest.raises(DataError, match=r"a\.x is cut off or damaged"):
            read_bytes(content, "a.x")
    assert len(read_bytes(whole + tar([("c.txt", b"c")]), "joined.tar")) == 3


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([("b.tar", tar([("c.tar", tar([("d.tar", tar([("a", b"a")]))]))]))], "within 3 others"),
        ([("[Content_Types].xml", b"<a/>")], "a kind that has no reader"),
        ([("t/_delta_log/0.json", b"{}")], "a.zip/t is a Delta table"),
    ],
)
def test_archives_that_are_refused(members, cause):
    with pytest.raises(DataError, match=cause):
        read_bytes(zipped(members), "a.zip")


def test_archives_within_an_archive_are_read(shop, place):
    pages = [("1.txt", b"one"), ("2.txt", b"<html> is a tag")]
    inner = [("a_data.xz", lzma.compress(tar(pages))), ("b.zip", zipped([("3.txt", b"three")]))]
    source = {"files": place("all.tar.xz", lzma.compress(tar(inner))), "format": "text"}
    assert {row["file"]: row["text"] for row in build_source(shop, source)[0]} == {
        "web/all.tar.xz/a_data.xz/1.txt": "one",
        "web/all.tar.xz/a_data.xz/2.txt": "<html> is a tag",
        "web/all.tar.xz/b.zip/3.txt": "three",
    }


def test_joined_zip_archives_are_refused(shop, place):
    one, two = zipped([("a.txt", b"a"), ("b.txt", b"b")]), zipped([("c.txt", b"c")])
    for number, content in enumerate((one + two, one + zipped([]), one + two[:-30])):
        with pytest.raises(DataError, match="joined with cat"):
            texts_of(shop, place(f"{number}.zip", content))


def test_members_of_one_name_get_short_and_distinct_names(shop):
    shop.write("a.tar", tar([("3/a.txt", b"a")] * 2 + [("a.txt", b"a")] * 300))
    names = {row["file"] for row in build_source(shop, "a.tar")[0]}
    assert len(names) == 302 and max(map(len, names)) == len("a.tar/.300/a.txt")


@pytest.mark.parametrize("name", ["a.wacz", "a.zip"])
def test_a_wacz_gives_its_pages(shop, place, name):
    members = [
        ("pages/pages.jsonl", jsonl([{"format": "json-pages-1.0"}, {"text": "A page."}])),
        ("archive/rec.warc.gz", gzip.compress(crawls.response(crawls.html("A page.")))),
        ("indexes/index.idx", b"example,a)/ 2024 {}"),
        ("datapackage.json", b"{}"),
    ]
    assert texts_of(shop, place(name, zipped(members))) == ["A page."]


def test_a_long_window_needs_the_option(shop, place):
    form = zstandard.ZstdCompressionParameters(window_log=31)
    packer = zstandard.ZstdCompressor(compression_params=form).compressobj()
    frame = packer.compress(jsonl([{"text": "a post"}])) + packer.flush()
    files = place("RC_2020.zst", frame * 2)
    with pytest.raises(DataError, match='"zstd_window: 2GiB"'):
        texts_of(shop, {"files": files})
    assert texts_of(shop, {"files": files, "zstd_window": "2GB"}) == ["a post"] * 2
    with pytest.raises(DataError, match="cut off"):
        read_bytes(frame + frame[:-1], "a.zst", zstd_window="2GiB")


@pytest.mark.parametrize("kind", WRITERS)
def test_partition_keys_are_columns(kind):
    content = WRITERS[kind]([{"text": "a", "year": "1999"}])
    name = f"t/lang=de%2FAT/year=2024/by=__HIVE_DEFAULT_PARTITION__/x=1.{kind}"
    ((_, row),) = read_bytes(content, name, ("text", "lang", "year", "by"))
    assert row == ("a", "de/AT", "1999", None)
    with pytest.raises(DataError, match='no column "x"'):
        read_bytes(content, name, ("text", "x"))


def test_a_condition_on_partition_keys(shop, place):
    content = WRITERS["parquet"]([{"text": "a"}])
    files = [place(f"year={year}/0.parquet", content) for year in (999, 2024)]
    source = {"files": files, "where": "year > 2000", "keep": "year"}
    (kept,), (dropped,) = build_source(shop, source)
    assert (json.loads(kept["meta"]), dropped["reason"]) == ({"year": "2024"}, "where")


UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"


@pytest.mark.parametrize(
    ("log", "what"),
    [
        ("_delta_log/0.json", "a Delta"),
        (".hoodie/hoodie.properties", "a Hudi"),
        (f"metadata/00001-{UUID}.metadata.json", "an Iceberg"),
        ("metadata/v2.metadata.json", "an Iceberg"),
        ("snapshot/snapshot-1", "a Paimon"),
    ],
)
def test_a_table_with_a_log_is_refused(shop, hub, log, what):  # noqa: F811
    table = {f"t/{log}": b"{}", f"t/y=1/{UUID}.parquet": WRITERS["parquet"]([{"text": "a"}])}
    hub.add("o/d", table)
    for name, content in table.items():
        shop.write(name, content)
    shop.write("t.tar", tar(table.items()))
    on_hub = ("hf://datasets/o/d/t/*/*.parquet", "hf://datasets/o/d/t/y=1/*")
    for source in ("t", "t/y=1", "**/*.parquet", "t.tar", *on_hub):
        with pytest.raises(DataError, match=f"t is {what} table"):
            texts_of(shop, source)
    with pytest.raises(DataError, match=f"t is {what} table"):
        texts_of(shop, {"hub": "o/d", "data_dir": "t/y=1"})
    assert texts_of(shop, f"t/y=1/{UUID}.parquet") == ["a"]


READER = """
from pathlib import Path
from xml.etree import ElementTree

def pages(file):
    row = {"mark": Path(%r).read_text()}
    for _, element in ElementTree.iterparse(file):
        if element.tag == "page":
            row["body"] = element.text%s
            yield row
"""


def test_a_reader_of_ones_own_is_fingerprinted_with_what_it_depends_on(shop, place):
    mark = str(shop.write("mark.txt", "!"))
    shop.write("readers.py", READER % (mark, ""))
    dump = gzip.compress(b"<?xml version='1.0'?><all><page>a</page><page>b</page></all>")
    read = {"call": "readers:pages", "depends": "mark.txt"}
    source = {"files": place("dump.gz", dump), "read": read, "text": "{body}{mark}"}
    assert texts_of(shop, source) == ["a!", "b!"]
    shop.write("mark.txt", "?")
    assert texts_of(shop, source) == ["a?", "b?"]
    shop.write("readers.py", READER % (mark, ".upper()"))
    assert texts_of(shop, source) == ["A?", "B?"]
    assert [row["record"] for row in shop.stored("source/s")] == [1, 2]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("yield {'text': 'a'}; 1 / 0", r"a.bin, row 2: .*ZeroDivisionError.*own.py, line 1"),
        ("yield 'a'", "gave str. It must yield a dict"),
        ("pass", "returned NoneType"),
        ("yield {'body': 'a'}", 'no column "text". It has: body'),
    ],
)
def test_a_reader_that_fails_is_named_with_its_file(shop, body, cause):
    shop.write("own.py", f"def rows(file): {body}")
    shop.write("a.bin", b"%PDF-1.4")
    with pytest.raises(DataError, match=cause):
        texts_of(shop, {"files": "a.bin", "read": {"call": "own:rows"}})


def test_a_reader_of_ones_own_takes_no_format(shop):
    with pytest.raises(RecipeError, match='Remove "format"'):
        texts_of(shop, {"files": "a", "format": "csv", "read": {"call": "own:rows"}})
