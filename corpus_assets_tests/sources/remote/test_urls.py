import gzip
import json
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.sources.reader import ReadOptions
from corpus_assets.sources.remote import retries
from corpus_assets.sources.remote.access import Access
from corpus_assets.sources.remote.file import RemoteFile
from corpus_assets.sources.remote.pieces import Unopened
from corpus_assets_tests.sources.crawl import crawls
from corpus_assets_tests.sources.remote.contents import jsonl, parquet, read
from corpus_assets_tests.workshop import prose

TEXTS = prose(200, words=20)
BASE = "redpajama-data-1T/v1.0.0"


def test_web_hub_and_local_files_make_one_source(shop, hub):
    hub.web |= {"a b.csv": b"text\nfrom csv\n", "b.jsonl.gz": gzip.compress(jsonl(["from gzip"]))}
    hub.add("o/d", {"x/C#.jsonl": jsonl(["from hub"]), "x/no.jsonl": b"", "y.jsonl": jsonl(["no"])})
    shop.jsonl("local.jsonl", ["from disk"])
    web = [f"{hub.url}/web/a%20b.csv", f"{hub.url}/web/b.jsonl.gz"]
    read(shop, {"files": [*web, "hf://datasets/o/d/x/*", "local.jsonl"], "exclude": "no.*"})
    assert {row["file"]: row["text"] for row in shop.stored("source/s")} == {
        "local.jsonl": "from disk",
        "o/d/x/C#.jsonl": "from hub",
        "web/a b.csv": "from csv",
        "web/b.jsonl.gz": "from gzip",
    }


@settings(max_examples=40)
@given(
    texts=st.lists(st.text("ab <|é", min_size=1, max_size=60).map("x{}x".format), min_size=1),
    separator=st.sampled_from(["\n", "\n\n", "\n<|end|>\n"]),
    windows=st.booleans(),
    ends=st.booleans(),
    size=st.integers(7, 90),
)
def test_byte_ranges_of_any_size_give_the_documents_of_the_whole(
    hub, tmp_path, texts, separator, windows, ends, size
):
    content = separator.join(texts) + separator * ends
    content = ("\ufeff" + content.replace("\n", "\r\n") if windows else content).encode()
    hub.web[name := f"{len(hub.web)}.txt"] = content
    file = RemoteFile(name, "web", f"{hub.url}/web/{name}", len(content), "")
    access = Access(ReadOptions(separator=separator), size, tmp_path)
    pieces = Unopened(name, 0, 1, (file,), access, len(content)).cut()
    assert len(pieces) == -(-len(content) // size)
    batches = [rows for piece in pieces for rows in piece.rows(["text"])]
    assert [text for rows in batches for text in rows.table["text"].to_pylist()] == texts


@pytest.mark.parametrize("content", [jsonl(TEXTS), parquet(TEXTS, 20)], ids=["jsonl", "parquet"])
def test_a_server_that_tells_neither_size_nor_version_is_read(shop, hub, content):
    def chunked(reply):
        body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(content), content)
        return replace(
            reply, body=body, headers={"Transfer-Encoding": "chunked", "Content-Length": None}
        )

    hub.web["export"], hub.honours_range = content, False
    hub.fail("export", chunked, times=3)
    hub.fail("export", lambda reply: replace(chunked(reply), hang_up_after=5000))
    hub.fail("export", chunked, times=100)
    assert read(shop, f"{hub.url}/web/export", 2048) == TEXTS
    assert all(piece.reach > 1 for piece in shop.graph(2048).assets["source/s"].pieces())


def test_a_file_that_changed_since_it_was_pinned_is_refused(shop, hub):
    hub.web["a.jsonl"] = jsonl(["old"])
    url = f"{hub.url}/web/a.jsonl"
    assert read(shop, url) == ["old"]
    hub.web["a.jsonl"] = jsonl(["new"])
    assert read(shop, url) == ["old"]
    with pytest.raises(DataError, match=r"a.jsonl has changed since it was pinned.*--upgrade"):
        read(shop, {"files": url, "id": "text"})
    (shop.root / "recipe.lock").unlink()
    assert read(shop, url) == ["new"]


def test_a_login_or_a_signature_in_a_url_is_sent_and_never_written(shop, hub):
    hub.web["a.jsonl"] = jsonl(["a"])
    url = f"{hub.url.replace('//', '//me:Secret1@')}/web/%s?signature=Secret2"
    shop.recipe({"s": url % "a.jsonl"})
    shop.build()
    assert all(
        c.query == {"signature": "Secret2"} and c.headers["Authorization"] for c in hub.calls
    )
    written = (path for path in shop.root.rglob("*") if path.is_file() and path != shop.path)
    assert not any(b"Secret" in path.read_bytes() for path in written)
    with pytest.raises(DataError, match="HTTP 404") as refused:
        read(shop, url % "absent.jsonl")
    assert "Secret" not in str(refused.value)


def test_urls_that_differ_only_in_their_query_are_different_files(shop, hub):
    hub.web["get"] = jsonl(["a"])
    assert read(shop, {"files": [f"{hub.url}/web/get?part={n}" for n in (1, 2, 2)]}) == ["a", "a"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<!DOCTYPE html><html>Log in</html>", "is an HTML or XML page"),
        (parquet(TEXTS, 20)[:-100], "cut off or damaged"),
    ],
    ids=["page", "cut"],
)
def test_what_is_not_the_data_is_refused(shop, hub, content, message):
    hub.web["a.parquet"] = content
    with pytest.raises(DataError, match=message):
        read(shop, f"{hub.url}/web/a.parquet", 2048)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("ftp://127.0.0.1/a", "A URL starts with"),
        ("http://127.0.0.1/*.jsonl", "cannot be listed"),
        ("http://127.0.0.1:port/a", "is not a URL"),
        ("hf://o/d/a.jsonl", "hf://datasets/OWNER/NAME"),
    ],
)
def test_a_malformed_url_is_a_mistake_in_the_recipe(shop, url, message):
    shop.recipe({"s": url})
    with pytest.raises(RecipeError, match=message):
        shop.graph()


def test_redpajamas_lists_are_read_from_the_web_or_from_a_mirror(shop, hub, monkeypatch):
    files = {
        "arxiv/a.jsonl": jsonl([{"text": "paper", "meta": {"id": 1}}]),
        "common_crawl/c.jsonl.gz": gzip.compress(jsonl([{"text": "page", "source": "cc"}])),
    }
    for name, content in files.items():
        hub.web[f"{BASE}/{name}"] = content
        shop.write(f"copies/{name}", content)
    shop.write("list.txt", "".join(f"{hub.url}/web/{BASE}/{name}\r\n\r\n" for name in files))

    def found(**options):
        read(shop, {"urls": "list.txt", "keep": "meta.*", **options})
        return [(r["file"], r["text"], json.loads(r["meta"])) for r in shop.stored("source/s")]

    expected = [
        ("arxiv/a.jsonl", "paper", {"id": 1}),
        ("common_crawl/c.jsonl.gz", "page", {"source": "cc"}),
    ]
    assert found(mirror="copies") == expected
    with monkeypatch.context() as patch:
        patch.setenv("RED_PAJAMA_DATA_DIR", str(shop.root / "copies"))
        assert found() == expected
    assert not hub.calls
    assert found() == expected
    assert hub.calls


def test_url_base_says_what_the_mirror_stands_for(shop, hub):
    shop.jsonl("copies/x/a.jsonl", ["a"])
    source = {"files": f"{hub.url}/v2/x/a.jsonl", "mirror": "copies"}
    assert read(shop, {**source, "url_base": f"{hub.url}/v2/"}) == ["a"]
    with pytest.raises(DataError, match=r"no copy of.*copies/v2/x/a.jsonl.*url_base"):
        read(shop, source)
    with pytest.raises(DataError, match="leads out of the mirror"):
        read(shop, {**source, "files": f"{hub.url}/%2e%2e/recipe.yaml"})


def test_a_bad_line_of_a_list_is_named(shop):
    shop.write("list.txt", "# files\nhttp://127.0.0.1/a\n../secrets.txt\n")
    with pytest.raises(DataError, match=r"list.txt, line 3"):
        read(shop, {"urls": "list.txt"})


@pytest.mark.parametrize("header", ["Last-Modified", "ETag"])
def test_another_query_is_another_file_though_size_and_version_are_the_same(shop, hub, header):
    def versioned(reply):
        return replace(reply, headers={**reply.headers, "ETag": None, header: '"the same"'})

    hub.fail("get", versioned, times=100)
    for part in ("one", "two"):
        hub.web["get"] = jsonl([part])
        assert read(shop, f"{hub.url}/web/get?part={part}") == [part]


def test_a_link_that_is_signed_anew_is_not_fetched_again(shop, hub):
    hub.web["a.jsonl"] = jsonl(TEXTS)
    for day in (1, 2):
        url = f"{hub.url}/web/a.jsonl?versionId=7&X-Amz-Date={day}&X-Amz-Signature=s{day}"
        assert read(shop, url) == TEXTS
    assert hub.sent("a.jsonl") < 1.1 * len(hub.web["a.jsonl"])


def test_a_mirror_cannot_stand_for_two_queries_of_one_path(shop, hub):
    shop.jsonl("copies/get", ["a"])
    with pytest.raises(DataError, match="differ only in their query"):
        read(shop, {"files": [f"{hub.url}/get?part={n}" for n in (1, 2)], "mirror": "copies"})


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("out", ["out/B.TXT", "out/a.txt", "out/day=1/c.txt"]),
        ("out/**", ["out/B.TXT", "out/a.txt", "out/day=1/c.txt"]),
        ("**.txt", ["out/B.TXT", "out/a.txt", "out/day=1/c.txt"]),
        ("out/*", ["out/B.TXT", "out/a.txt"]),
        ("out/*/[cd].txt", ["out/day=1/c.txt"]),
        ("out/.*", ["out/.a.txt.crc"]),
        ("out/_metadata", ["out/_metadata"]),
    ],
)
def test_remote_and_local_folders_give_the_same_files(shop, hub, pattern, expected):
    names = [
        *("a.txt", "B.TXT", "day=1/c.txt", "day=1_$folder$", ".a.txt.crc", "~$a.txt", "_SUCCESS"),
        *("_metadata", "_common_metadata", "_committed_81", "_started_81", "_temporary/0/d.txt"),
    ]
    files = {f"out/{name}": f"out/{name}" for name in names}
    hub.add("o/d", files)
    for name in files:
        shop.write(f"in/{name}", name)
    assert read(shop, f"in/{pattern}") == read(shop, f"hf://datasets/o/d/{pattern}") == expected


def test_a_saved_dataset_is_read_without_its_state_and_caches(shop, hub):
    import datasets

    datasets.Dataset.from_dict({"text": TEXTS}).save_to_disk(shop.root / "saved")
    files = {f"saved/{path.name}": path.read_bytes() for path in (shop.root / "saved").iterdir()}
    hub.add("o/d", {**files, "saved/cache-0123.arrow": files["saved/data-00000-of-00001.arrow"]})
    assert read(shop, "hf://datasets/o/d/saved") == TEXTS


CRAWL = "crawl-data/CC-MAIN-2024-10/a.jsonl"


@pytest.mark.parametrize("status", [403, 503])
def test_common_crawls_throttling_is_waited_out(shop, hub, monkeypatch, status):
    monkeypatch.setattr(
        retries, "time", SimpleNamespace(monotonic=lambda: 0, sleep=(waits := []).append)
    )
    hub.web[CRAWL] = jsonl(TEXTS)
    hub.fail("a.jsonl", status, times=50)
    assert read(shop, f"{hub.url}/web/{CRAWL}") == TEXTS
    assert sum(waits) >= 50
    monkeypatch.setattr(retries, "THROTTLED_WAITS", (1, 1))
    hub.fail("b.jsonl", status, times=50)
    with pytest.raises(DataError, match=f"Common Crawl has been throttling .*HTTP {status}"):
        read(shop, f"{hub.url}/web/{CRAWL.replace('a.jsonl', 'b.jsonl')}")
    assert shop.graph().assets["source/s"].uses_network  # so a schedule tries again


def test_a_large_crawl_is_fetched_in_few_requests_and_named_as_its_local_copy(shop, hub):
    rng = random.Random(0)
    texts = [rng.randbytes(900).hex() for _ in range(200)]
    records = [crawls.record("conversion", text.encode()) for text in texts]
    hub.web["a.warc.gz"] = content = crawls.by_record(records)
    shop.write("web/a.warc.gz", content)
    origins = []
    for files in ("web/a.warc.gz", f"{hub.url}/web/a.warc.gz"):
        assert read(shop, files, len(content) // 66) == texts
        origins.append([row["doc_id"] for row in shop.stored("source/s")])
    assert origins[0] == origins[1]
    assert len(hub.calls) < 50  # fewer than the 66 pieces, each of which would take two
