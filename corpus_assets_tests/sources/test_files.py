import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from corpus_assets import DataError
from corpus_assets_tests.workshop import prose

TEXTS = [*prose(40, words=12), "é\u2028two\x00\rlines\nhere"]
LINES = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in TEXTS).encode()


def parquet(texts):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"text": texts, "n": range(len(texts))}), sink, row_group_size=7)
    return sink.getvalue().to_pybytes()


FILES = {
    "plain.jsonl": LINES,
    "windows.JSONL": b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n").rstrip(),
    "members.jsonl.gz": gzip.compress(LINES[:999]) + gzip.compress(LINES[999:]),
    "frames.jsonl.gz": zstandard.compress(LINES[:999]) + zstandard.compress(LINES[999:]),
    "table.bin": parquet(TEXTS),
    "stories.txt": "\r\n<|end|>\r\n".join(TEXTS).encode(),
}


@pytest.mark.parametrize("piece_bytes", [None, 300])
@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_documents(shop, name, piece_bytes):
    shop.write(name, FILES[name])
    separator = {"separator": "<|end|>"} if name.endswith("txt") else {}
    shop.recipe({"web": {"files": name, **separator}}, shards=3)
    shop.build(piece_bytes, ["source/web"])
    assert shop.texts("source/web") == TEXTS


@pytest.mark.parametrize("name", ["members.jsonl.gz", "frames.jsonl.gz", "table.bin"])
def test_a_cut_off_file_is_named(shop, name):
    shop.write(name, FILES[name][:-20])
    shop.recipe({"web": name})
    with pytest.raises(DataError, match=f"{name} is cut off"):
        shop.build()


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


def test_an_empty_source_fails(shop):
    shop.write("a.jsonl", "")
    shop.recipe({"web": "a.jsonl"})
    with pytest.raises(DataError, match='Source "web" is empty'):
        shop.build()
