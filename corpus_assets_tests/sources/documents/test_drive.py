"""A folder of documents and other things, read with no option."""

import io
import os
import random
import signal
import tarfile
import zipfile
from collections import Counter

import pytest

from corpus_assets.errors import DataError
from corpus_assets.recipe.starters import STARTERS
from corpus_assets.reports.finished_build import FinishedBuild
from corpus_assets.reports.report import facts
from corpus_assets.sources import extractors, sandbox
from corpus_assets.sources.documents.pdf import text as pdf_text
from corpus_assets_tests.sources.crawl import crawls
from corpus_assets_tests.sources.documents.typesetting import FILES, pdf
from corpus_assets_tests.sources.reading import build_source, jsonl, reasons

PAGE = b"<html><title>Tides &amp; times</title><body><p>High water is at noon today.</p></html>"
OTHERS = {
    "page.html": (PAGE, None),
    "README.md": (b"Welcome to the drive.", None),
    "Training plan.txt": (b"Row daily.", None),
    "Test results.pdf": (pdf([(50, 100, "All passed.")]), None),
    "Requirements.pdf": (pdf([(50, 100, "A boat.")]), None),
    "broken.docx": (b"PK\x03\x04 and no more", "document.damaged"),
    "login.pdf": (PAGE, "document.damaged"),
    "photo.JPG": (b"\xff\xd8\xff\xe0", "file.media"),
    "clip": (b"\0\0\0\x18ftypmp42", "file.media"),
    "setup.exe": (b"MZ\x90\0\3\0\0\0", "file.unsupported"),
    "old.doc": (b"\xd0\xcf\x11\xe0\xa1\xb1", "file.unsupported"),
    "backup.7z": (b"7z\xbc\xaf\x27\x1c", "file.unsupported"),
    "logo.svg": (b"<svg/>", "file.unsupported"),
    "stock.csv": (b"item,count\nrope,3\n", "file.unsupported"),
    "settings.json": (b'{\n "theme": "dark"\n}', "file.unsupported"),
}
UNREAD = {
    **{f"locked.{kind}": "document.encrypted" for kind in ("pdf", "docx", "odt")},
    "scan.pdf": "document.no_text",
    "nonsense.pdf": "document.damaged",
    **{name: reason for name, (_, reason) in OTHERS.items() if reason},
}
DRIVE = {p.name: p.read_bytes() for p in FILES.iterdir()} | {n: c for n, (c, _) in OTHERS.items()}


def archived(kind, files):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") if kind == "zip" else tarfile.open(None, "w", sink) as archive:
        for name, content in files:
            if kind == "zip":
                archive.writestr(name, content)
            else:
                (entry := tarfile.TarInfo(name)).size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return sink.getvalue()


def by_name(rows, column):
    return {row["file"].partition("/")[2]: row[column] for row in rows}


def test_every_file_is_a_document_or_has_its_reason_in_a_folder_as_in_an_archive(shop):
    for name, content in DRIVE.items():
        shop.write(f"drive/{name}", content)
    documents, dropped = build_source(shop, {"files": "drive", "keep": ["title"]})
    texts, titles = by_name(documents, "text"), by_name(documents, "meta")
    assert by_name(dropped, "reason") == UNREAD
    assert texts.keys() == DRIVE.keys() - UNREAD.keys()
    assert texts["budget.xlsx"].endswith("# Autumn\n\ncost | job\n7 | Sweep the quay")
    assert titles["page.html"] == '{"title":"Tides & times"}'
    assert by_name(dropped, "detail")["stock.csv"] == 'it has no column "text"'
    # A tar archive is read as it comes, so these are met before any document is.
    first = [name for name in OTHERS if not name.endswith((".pdf", ".docx"))] + ["budget.xlsx"]
    order = [
        *first,
        *random.Random(0).sample(sorted(DRIVE.keys() - first), len(DRIVE) - len(first)),
    ]
    for kind in ("zip", "tar"):
        shop.write(f"drive.{kind}", archived(kind, [(name, DRIVE[name]) for name in order]))
        documents, dropped = build_source(
            shop, {"files": f"drive.{kind}", "keep": ["title"]}, 10**5
        )
        assert (by_name(documents, "text"), by_name(dropped, "reason")) == (texts, UNREAD)


def test_a_drive_in_a_bucket_is_read_as_a_folder_is(shop, bucket):
    for name, content in DRIVE.items():
        bucket.client.put(f"drive/{name}", content)
    documents, dropped = build_source(shop, {"files": f"{bucket.url}/drive/", "keep": ["title"]})
    assert {row["file"].rpartition("/")[2]: row["reason"] for row in dropped} == UNREAD
    assert len(documents) == len(DRIVE) - len(UNREAD)


def test_the_starter_goes_from_a_drive_to_a_pack_and_the_report_counts_partial_scans(shop):
    for name, content in DRIVE.items():
        shop.write(f"documents/{name}", content)
    shop.write("documents/cut.zip", archived("zip", [("a.txt", b"A note.")])[:-30])
    shop.write("documents/latin.txt", "Grüße".encode("latin-1"))
    shop.write("recipe.yaml", STARTERS["documents"].read_text())
    shop.overrides = ["tokenizer.vocab_size=300"]
    shop.build()
    account = shop.pack("main", "documents").ledger["library"]
    assert account["read"] == len(DRIVE) + 2 and account["kept"] >= 4
    assert Counter(account["dropped"]) >= Counter([*UNREAD.values(), *["file.unsupported"] * 2])
    build = FinishedBuild(shop.graph().project)
    said = " ".join(facts.findings(build, [facts.source_facts(build, "library")], {}, []))
    assert "1 partly scanned file, read without the scanned pages: documents/partly-" in said


def test_among_a_datasets_files_what_cannot_be_read_still_stops_the_build(shop):
    files = [("rows.jsonl", jsonl([{"text": "A row."}])), ("LICENSE.pdf", DRIVE["essay.pdf"])]
    files += [("logo.png", b"\x89PNG")]
    for name, content in files:
        shop.write(f"set/{name}", content)
    assert reasons(build_source(shop, "set")[1]) == [(0, "description"), (0, "file.media")]
    shop.write("set/more.7z", DRIVE["backup.7z"])
    shop.write("set.tar", archived("tar", [("more.7z", DRIVE["backup.7z"]), *files]))
    for source in ("set", "set.tar"):
        with pytest.raises(DataError, match=r"more\.7z is packed with 7z"):
            build_source(shop, source)
    shop.write("set/paper.pdf", DRIVE["essay.pdf"])
    shop.jsonl("set/rows.jsonl", [{"body": "A row."}])
    with pytest.raises(DataError, match=r'rows\.jsonl has no column "text"'):
        build_source(shop, "set")


def test_a_pdf_in_a_crawl_is_read_as_a_file_is(shop):
    kind = {"Content-Type": "application/pdf"}
    bodies = (DRIVE["Test results.pdf"], DRIVE["scan.pdf"])
    records = [crawls.response(b, kind, url=f"http://a.example/{n}") for n, b in enumerate(bodies)]
    shop.write("a.warc.gz", crawls.by_record(records))
    documents, dropped = build_source(shop, {"files": "a.warc.gz", "id": "url"})
    assert [(d["doc_id"], d["text"]) for d in documents] == [("http://a.example/0", "All passed.")]
    assert [(d["doc_id"], d["reason"]) for d in dropped] == [
        ("http://a.example/1", "document.no_text")
    ]


def unreliable(content, parse=pdf_text.parse):
    if b"crash" in content:
        os.kill(os.getpid(), signal.SIGTRAP)
    while b"hang" in content:
        pass
    return parse(content + bytes(1 << 31) if b"swell" in content else content)


def test_a_crash_a_hang_or_greed_costs_one_file_and_a_new_version_reads_again(shop, monkeypatch):
    monkeypatch.setattr(sandbox, "CPU_SECONDS", 0.5)
    monkeypatch.setattr(pdf_text, "parse", unreliable)
    words = ["One", "crash", "Two", "hang", "swell", "Three"]
    files = [(f"{n}.pdf", pdf([(50, 100, word)])) for n, word in enumerate(words)]
    shop.write("a.tar", archived("tar", files))
    documents, dropped = build_source(shop, "a.tar")
    assert [document["text"] for document in documents] == ["One", "Two", "Three"]
    assert reasons(dropped) == [(0, "document.damaged")] * 3
    monkeypatch.undo()
    assert len(build_source(shop, "a.tar")[0]) == 3
    monkeypatch.setattr(extractors, "DOCUMENTS_VERSION", 0)
    assert len(build_source(shop, "a.tar")[0]) == 6
