import bz2
import gzip
import json
import lzma
import os
import time

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import zstandard

from corpus_assets import DataError, RecipeError
from corpus_assets_tests.sources.reading import (
    WRITERS,
    build_source,
    jsonl,
    parquet,
    read_bytes,
    reasons,
    texts_of,
)
from corpus_assets_tests.workshop import prose

ODD = ['é\u2028a\u2029b\x85c\x0cd\re\x00f\n"g", [h]\\', "2020-01-01", "007", "1e5", "NA", "null"]
TEXTS = [*prose(40, words=12), *ODD]
ROWS = [{"n": number, "text": text} for number, text in enumerate(TEXTS)]
FILES = {kind: write(ROWS) for kind, write in WRITERS.items()}
PACKERS = {"gz": gzip.compress, "zst": zstandard.compress, "bz2": bz2.compress, "xz": lzma.compress}
BOM = b"\xef\xbb\xbf"


def texts_in(content, name, **options):
    return [values[0] for _, values in read_bytes(content, name, **options)]


@pytest.mark.parametrize("piece_bytes", [None, 300])
@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_documents(shop, kind, piece_bytes):
    shop.write(f"mes données [1]/A b.{kind.upper()}", FILES[kind])
    assert texts_of(shop, f"mes données [1]/*.{kind}", piece_bytes) == TEXTS


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("kind", FILES)
def test_every_member_is_unpacked_whatever_the_name(kind, packer):
    pack = PACKERS[packer]
    assert texts_in(pack(FILES[kind][:999]) + pack(FILES[kind][999:]), "data.gz") == TEXTS


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.txt", "a.csv", "a.jsonl.zst", "a"])
@pytest.mark.parametrize("kind", ["jsonl", "json", "parquet", "arrow"])
def test_the_bytes_decide_the_format(kind, name):
    assert texts_in(FILES[kind], name) == TEXTS


def test_format_overrides_the_bytes():
    assert texts_in(b'{"text": "a"}\n', "a.txt", format="text") == ['{"text": "a"}\n']


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("kind", ["jsonl", "json", "csv", "tsv"])
def test_files_saved_on_windows(kind, encoding):
    lines = FILES[kind].decode().replace("\r\n", "\n").replace("\n", "\r\n")
    saved = "\ufeff\r\n" + lines.replace(".\r\n", ".\r\n\r\n").replace("}\r\n", "}\r\n \r\n")
    assert texts_in(saved.rstrip().encode(encoding), f"a.{kind}") == TEXTS


def test_indented_objects_and_arrays_of_strings():
    assert texts_in("".join(json.dumps(r, indent=2) for r in ROWS).encode(), "a.jsonl") == TEXTS
    assert texts_in(json.dumps(TEXTS).encode(), "a.json") == TEXTS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "café “x”\n"),
        ("a.jsonl", '{"text": "café “x”\\n"}'),
        ("a.csv", 'text\n"café “x”\n"'),
    ],
)
def test_windows_1252_is_never_garbled(shop, name, content):
    shop.write(name, content.encode("cp1252"))
    shop.recipe({"s": name})
    with pytest.raises(DataError, match=f"(?s){name}.*not UTF-8.*encoding: windows-1252"):
        shop.build()
    assert texts_of(shop, {"files": name, "encoding": "windows-1252"}) == ["café “x”\n"]


def test_a_few_rows_in_another_encoding_give_a_warning(shop, caplog):
    shop.write("a.txt", b"plain\n" * 200 + b"caf\xe9")
    build_source(shop, {"files": "a.txt", "separator": "\n"})
    assert "encoding: windows-1252" in caplog.text


def test_a_byte_that_the_encoding_lacks_spoils_one_row():
    found = read_bytes(b"caf\xe9\n\x81\nend", "a.txt", separator="\n", encoding="cp1252")
    assert found == [(1, ("café",)), (2, "bad_row.encoding"), (3, ("end",))]


@pytest.mark.parametrize(
    "name", [*(f"a.{p}" for p in PACKERS), "parquet", "feather", "arrow", "json"]
)
def test_a_cut_off_file_is_named(shop, name):
    whole = FILES.get(name) or PACKERS[name[2:]](FILES["jsonl"])
    shop.write(name, whole[:-20])
    shop.recipe({"web": name})
    with pytest.raises(DataError, match=f"{name} is cut off"):
        shop.build()
    assert not (shop.data / "packs/recipe/main/latest").exists()


@pytest.mark.parametrize("packer", PACKERS)
def test_no_cut_passes_for_the_end_of_a_packed_file(packer):
    first = PACKERS[packer](jsonl(ROWS[:1]))
    whole = first + PACKERS[packer](jsonl(ROWS[1:2]))
    for length in set(range(12, len(whole))) - {len(first)}:
        with pytest.raises(DataError, match="cut off or damaged"):
            read_bytes(whole[:length], "a.jsonl")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", "LFS pointer"),
        (b"\n<!DOCTYPE html>\n<html><body>404</body></html>", "HTML"),
        (b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', "XML page"),
        (b"WARC/1.0\r\nWARC-Type: warcinfo\r\n", "WARC"),
        (b"PK\x03\x04\x14\x00", "zip archive"),
        (FILES["csv"].decode().encode("utf-16-le"), "encoding: utf-16-le"),
        (gzip.compress(gzip.compress(b"{}")), "compressed twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.parquet", "a.txt"])
def test_what_is_not_data_is_refused(content, name, cause):
    with pytest.raises(DataError, match=f"{name} .*{cause}"):
        read_bytes(content, name)


def test_bad_rows_go_in_the_ledger_up_to_the_limit(shop):
    rows = [
        b'{"text": "a\\ud83d"}',
        b"{oops",
        b'{"text": "\xff"}',
        b'{"text": null}',
        b'{"text": 7}',
    ]
    shop.write("a.jsonl", b"\n".join(rows))
    shop.recipe({"web": "a.jsonl"})
    with pytest.raises(DataError, match=r"(?s)2 of the 5 rows.*max_bad_rows.*a.jsonl:2.*a.jsonl:3"):
        shop.build()
    shop.recipe({"web": {"files": "a.jsonl", "max_bad_rows": 0.4}})
    shop.build()
    assert sorted(shop.pack().texts()) == ["7", "a\ufffd"]
    dropped = {"bad_row.encoding": 1, "bad_row.json": 1, "empty": 1}
    assert shop.pack().ledger["web"] == {"read": 5, "kept": 2, "dropped": dropped}


def test_a_fault_in_one_element_of_an_array_spoils_no_other():
    found = read_bytes(b'[{"text": "a"}, {"text": oops}, 7, {"text": "\xff"}, {"text": "b"},]', "a")
    bad = [(2, "bad_row.json"), (3, "bad_row.json"), (4, "bad_row.encoding")]
    assert found == [(1, ("a",)), *bad, (5, ("b",))]


def test_an_invalid_byte_in_parquet_spoils_one_row():
    raw = pa.array([b"a", b"\xff", b"b"])
    for column in (raw, raw.view(pa.string())):
        found = read_bytes(parquet(pa.table({"text": column})), "a")
        assert found == [(1, ("a",)), (2, "bad_row.encoding"), (3, ("b",))]


@pytest.mark.parametrize("piece_bytes", [None, 200])
def test_columns_may_drift(shop, piece_bytes):
    drift = [{"x": 1}, {"x": "one", "y": []}, {"x": {"z": None}}, {}]
    rows = [{"text": text, **drift[n // 12]} for n, text in enumerate(TEXTS)]
    rows[-1]["late"] = "last"
    shop.jsonl("a.jsonl", rows)
    documents, _ = build_source(shop, {"files": "a.jsonl", "id": "late"}, piece_bytes)
    assert [row["text"] for row in documents] == TEXTS
    assert [row["doc_id"] for row in documents[-2:]] == ["a.jsonl:45", "last"]


def test_null_missing_and_blank_texts_are_empty(shop):
    shop.jsonl("a.jsonl", [{"text": None}, {"n": 1}, " \n\u3000", "", "kept"])
    documents, dropped = build_source(shop, "a.jsonl")
    assert [row["text"] for row in documents] == ["kept"]
    assert reasons(dropped) == [(line, "empty") for line in (1, 2, 3, 4)]


@pytest.mark.parametrize("kind", FILES)
def test_a_missing_column_is_named_with_those_there_are(shop, kind):
    shop.write(f"a.{kind}", WRITERS[kind]([{"url": "text", "body": text} for text in TEXTS]))
    with pytest.raises(DataError, match=rf'a.{kind} has no column "text". It has: url, body. Set'):
        build_source(shop, f"a.{kind}", 500)
    with pytest.raises(DataError, match=r'no column "site".*sources.s.group'):
        build_source(shop, {"files": f"a.{kind}", "text": "body", "group": "site"})


@pytest.mark.parametrize("kind", FILES)
def test_case_and_padding_are_forgiven_where_one_column_fits(kind):
    assert texts_in(WRITERS[kind]([{"n": 1, " Text ": "a"}]), f"a.{kind}") == ["a"]
    assert texts_in(WRITERS[kind]([{"Text": "a", "text": "b"}]), f"a.{kind}") == ["b"]
    with pytest.raises(DataError, match="It has: Text, TEXT"):
        texts_in(WRITERS[kind]([{"Text": "a", "TEXT": "b"}]), f"a.{kind}")


@pytest.mark.parametrize("piece_bytes", [None, 300])
@pytest.mark.parametrize("ending", ["", "\r\n<|end|>\r\n"])
def test_the_last_document_needs_no_separator(shop, ending, piece_bytes):
    shop.write("a.txt", BOM + ("\r\n<|end|>\r\n".join(TEXTS) + ending).encode())
    assert texts_of(shop, {"files": "a.txt", "separator": "<|end|>"}, piece_bytes) == TEXTS


def test_only_a_line_feed_ends_a_line():
    line = "a\u2028b\x85c\x0cd\re\x00f"
    assert texts_in(f"{line}\r\nnext".encode(), "a.txt", separator="\n") == [line, "next"]


def test_a_source_with_nothing_in_it_fails(shop):
    shop.recipe({"web": "*.jsonl"})
    with pytest.raises(DataError, match="matches no file"):
        shop.build()
    shop.write("a.jsonl", "")
    with pytest.raises(DataError, match='Source "web" is empty'):
        shop.build()


def test_a_saved_dataset_is_read_without_its_caches(shop):
    import datasets

    datasets.Dataset.from_list(ROWS).save_to_disk(shop.root / "saved", num_shards=2)
    shop.write("saved/cache-0123.arrow", FILES["arrow"])
    assert texts_of(shop, "saved") == TEXTS
    (shop.root / "saved/data-00001-of-00002.arrow").unlink()
    with pytest.raises(DataError, match="lacks data-00001"):
        build_source(shop, "saved")


def test_a_folder_gives_each_data_file_once(shop):
    for name in ("a.txt", "deep/b.txt", ".hidden", "_SUCCESS", "_committed_81", "deep/.git/c.txt"):
        shop.write(f"in/{name}", name)
    (shop.root / "in/deep/loop").symlink_to("..")
    assert texts_of(shop, "in") == texts_of(shop, {"files": ["in/**/*.txt", "in/a.txt"]})
    assert texts_of(shop, "in") == texts_of(shop, "in/**.txt") == ["a.txt", "deep/b.txt"]
    (shop.root / "in/gone.txt").symlink_to("nowhere")
    with pytest.raises(DataError, match=r"gone.txt is a link to nothing"):
        build_source(shop, "in")


@pytest.mark.parametrize("pattern", ["b.*", "old", "old/", "in/old/*.txt", "old/*", "**/b.txt"])
def test_exclude(shop, pattern):
    for name in ("a.txt", "old/b.txt"):
        shop.write(f"in/{name}", name)
    assert texts_of(shop, {"files": "in", "exclude": pattern}) == ["a.txt"]


def test_settle_waits_for_a_file_to_be_left_alone(shop):
    paths = [shop.write(f"in/{name}.txt", name) for name in ("a", "b")]
    source = {"files": "in", "settle": "10m"}
    with pytest.raises(DataError, match="modified in the last 600 seconds"):
        build_source(shop, source)
    for path, expected in zip(paths, (["a"], ["a", "b"]), strict=True):
        os.utime(path, (0, time.time() - 700))
        assert texts_of(shop, source) == expected
        waiting = {f"in/{name}.txt" for name in "ab" if name not in expected}
        assert shop.graph().assets["source/s"].unsettled == waiting


def test_a_change_of_reading_options_is_never_answered_from_a_cache(shop):
    shop.write("a.txt", "é;b\nc")
    time.sleep(0.03)  # so that the file's stamp can be trusted
    assert texts_of(shop, {"files": "a.txt", "separator": ";"}, 2) == ["é", "b\nc"]
    assert texts_of(shop, {"files": "a.txt", "separator": "\n"}, 2) == ["é;b", "c"]
    source = {"files": "a.txt", "separator": "\n", "encoding": "gbk"}
    assert texts_of(shop, source, 2) == ["茅;b", "c"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"encoding": "base64"}, 'no encoding "base64"'),
        ({"format": "jsonlines"}, 'Did you mean "jsonl"'),
        ({"settle": "soon"}, "not a time"),
    ],
)
def test_mistakes_in_options(shop, option, message):
    with pytest.raises(RecipeError, match=message):
        build_source(shop, {"files": "a", **option})


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_a_file_that_changes_after_listing_is_refused(shop, kind):
    shop.write("a", FILES[kind])
    shop.recipe({"s": "a"})
    piece = shop.graph(1000).assets["source/s"].pieces()[0]
    shop.write("a", WRITERS[kind]([{**row, "text": row["text"].upper()} for row in ROWS]))
    with pytest.raises(DataError, match="a changed while it was read"):
        list(piece.rows(["text"]))


@pytest.mark.parametrize(
    ("content", "separator", "cause"),
    [("a\nb\n", "\\n", "double quotes"), ("a\rb\rc", "\n", "bare CR")],
)
def test_a_separator_that_cannot_be_meant_is_refused(shop, content, separator, cause):
    shop.write("a.txt", content)
    with pytest.raises(DataError, match=cause):
        texts_of(shop, {"files": "a.txt", "separator": separator})
    assert texts_of(shop, {"files": "a.txt", "separator": "\\newpage"}) == [content.strip()]


@pytest.mark.parametrize("write", [pq.write_table, pyarrow.feather.write_feather])
def test_repeated_values_come_in_small_batches(shop, write):
    repeated = pa.DictionaryArray.from_arrays([0] * 2000, ["x" * 10_000])
    write(pa.table({"text": repeated}), shop.root / "a")
    shop.recipe({"s": "a"})
    (piece,) = shop.graph(1_000_000).assets["source/s"].pieces()
    sizes = [len(rows.records) for rows in piece.rows(["text"])]
    assert sum(sizes) == 2000
    assert 40 <= max(sizes) <= 100


def test_a_packed_file_of_no_bytes_is_a_failed_download():
    with pytest.raises(DataError, match=r"a.jsonl.gz has no bytes"):
        read_bytes(b"", "a.jsonl.gz")


@pytest.mark.parametrize("text", ["café “x”", "é" * 70_000, "a" * 65_535 + "é b"], ids=len)
def test_a_one_byte_encoding_does_not_garble_the_utf8_files_beside_it(text):
    assert texts_in(text.encode("cp1252"), "a.txt", encoding="cp1252") == [text]
    if not text.startswith("a"):  # only the first bytes are looked at
        assert texts_in(f" {text}".encode(), "a.txt", encoding="cp1252") == [f" {text}"]


def test_text_that_opens_like_json():
    content = b'{"a": 1}\nis JSON.\n'
    assert texts_in(content, "a.txt", separator="\n") == ['{"a": 1}', "is JSON."]
    with pytest.raises(DataError, match='set "format: text"'):
        read_bytes(content, "a.md")


def test_a_long_file_that_lacks_its_separator_is_refused(shop):
    shop.write("a.txt", "A story.\n<|endoftext|>\n" * 5000)
    source = {"files": "a.txt", "separator": "<|endoftxt|>"}
    with pytest.raises(DataError, match="Check the spelling"):
        texts_of(shop, source)
    shop.write("a.txt", "A story.\n" * 20000 + "<|endoftxt|>")
    assert len(texts_of(shop, source)) == 1


def test_joined_tables_give_every_row_or_an_error(shop):
    first, second = [{"text": "one"}], [{"text": "two"}]
    shop.write("a.arrow", WRITERS["arrow"](first) + WRITERS["arrow"](second))
    assert texts_of(shop, "a.arrow") == ["one", "two"]
    shop.write("a.parquet", parquet(first) + parquet(second))
    with pytest.raises(DataError, match="several Parquet files that were joined"):
        texts_of(shop, "a.parquet")


@pytest.mark.parametrize("own", [False, True])
def test_infinity_compares_as_a_number(shop, own):
    scores = ["Infinity", "-Infinity", "1e999", "NaN", "5", "3"]
    shop.write("a.jsonl", "".join(f'{{"text": "{s}", "score": {s}}}\n' for s in scores))
    shop.write("own.py", "import json\ndef rows(file): return map(json.loads, file)")
    source = {"files": "a.jsonl", "where": "score >= 4"}
    documents, _ = build_source(shop, source | {"read": {"call": "own:rows"}} if own else source)
    assert [row["text"] for row in documents] == ["Infinity", "1e999", "5"]


@pytest.mark.parametrize("short", [2000, 200_000])
@pytest.mark.parametrize("write", [pq.write_table, pyarrow.feather.write_feather])
def test_long_rows_after_short_ones_come_in_bounded_batches_and_parts(shop, write, short):
    texts = ["short"] * short + [f"{number:05}" * 4000 for number in range(2500)]
    write(pa.table({"text": texts}), shop.root / "a")
    assert texts_of(shop, "a") == texts
    parts = [pq.read_table(path) for path in shop.data.rglob("documents.parquet")]
    assert max(part["text"].nbytes for part in parts) < 9_000_000


def test_long_rows_after_short_ones_are_not_loaded_at_once(shop):
    texts = ["short"] * 2000 + [f"{number:05}" * 2000 for number in range(10_000)]
    pq.write_table(pa.table({"text": texts}), shop.root / "a", write_batch_size=64)
    shop.recipe({"s": "a"})
    (piece,) = shop.graph().assets["source/s"].pieces()
    before = pa.total_allocated_bytes()
    assert max(pa.total_allocated_bytes() - before for _ in piece.rows(["text"])) < 40_000_000


def test_no_entry_changes_the_ids_of_the_entries_before_it(shop, tmp_path_factory):
    far = tmp_path_factory.mktemp("far")
    for name in ("one/a.txt", "two/b.txt", "three/a.txt", "three/deep/c.txt"):
        (far / name).parent.mkdir(exist_ok=True)
        (far / name).write_text(name)
    for name in ("in/d.txt", "b.txt"):
        shop.write(name, name)
    added = {
        f"{far}/one/a.txt": {"one/a.txt": "a.txt"},
        f"{far}/two/*.txt": {"two/b.txt": "b.txt"},
        "in": {"in/d.txt": "in/d.txt"},
        f"{far}/three": {"three/a.txt": "three/a.txt", "three/deep/c.txt": "deep/c.txt"},
        "b.txt": {"b.txt": "./b.txt"},
        str(far): {},
    }
    entries, expected = [], {}
    for entry, names in added.items():
        entries, expected = [*entries, entry], expected | names
        documents, _ = build_source(shop, {"files": entries})
        assert len(documents) == len(expected)
        assert {row["text"]: row["doc_id"] for row in documents} == expected


def test_a_licence_is_recorded_and_reads_nothing_again(shop):
    shop.jsonl("a.jsonl", ["one", "two"])
    shop.recipe({"s": {"files": "a.jsonl"}})
    shop.build()
    stored = set((shop.data / "store/source").iterdir())
    shop.recipe({"s": {"files": "a.jsonl", "license": "odc-by"}})
    shop.build()
    assert shop.pack().manifest["sources"] == {"s": {"license": "odc-by"}}
    assert set((shop.data / "store/source").iterdir()) == stored
