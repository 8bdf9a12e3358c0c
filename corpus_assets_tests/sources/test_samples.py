"""Real files, against what Python's own readers make of them."""

import csv
import gzip
import json

import pytest
import zstandard

from corpus_assets import DataError
from corpus_assets_tests.sources.reading import build_source, texts_of


def json_rows(path):
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    elif content.startswith(b"\x28\xb5"):
        content = zstandard.ZstdDecompressor().decompressobj().decompress(content)
    if content.startswith(b"["):
        return json.loads(content)
    return [json.loads(line) for line in content.splitlines()]


def test_json_files(shop, samples):
    for path in sorted(samples.glob("*/*.json*")):
        rows = json_rows(path)
        if not (
            key := next((k for k in ("text", "prompt", "question", "output") if k in rows[0]), None)
        ):
            with pytest.raises(DataError, match=f'no column "text". It has: {next(iter(rows[0]))}'):
                build_source(shop, str(path))
            continue
        documents, dropped = build_source(shop, {"files": str(path), "text": key}, 300_000)
        assert [row["text"] for row in documents] == [r[key] for r in rows if r[key].strip()], path
        assert len(documents) + len(dropped) == len(rows)


def test_chats(shop, samples):
    for path in sorted(samples.glob("chat/[ms]*")):
        rows = json_rows(path)
        key = "messages" if "messages" in rows[0] else "conversations"
        source = {"files": str(path), "messages": key, "keep": ["label"] * ("kto" in path.name)}
        documents, _ = build_source(shop, source)
        for row, document in zip(rows, documents, strict=True):
            for turn, segment in zip(row[key], document["segments"], strict=True):
                said = turn.get("content", turn.get("value"))
                if isinstance(said, list):
                    said = "".join(part["value"] for part in said if part["type"] == "text")
                if turn.get("from") == "function_call":
                    (call,) = json.loads(segment["extra"])["tool_calls"]
                    assert call["function"] == json.loads(said)
                else:
                    assert segment["text"] == said


def test_tables(shop, samples):
    with (samples / "tables/text_units.csv").open(newline="", encoding="utf-8") as file:
        expected = [row["text"] for row in csv.DictReader(file)]
    assert texts_of(shop, str(samples / "tables")) == expected * 2


def test_text_files(shop, samples):
    for path in sorted(samples.glob("[gpsw]*/*.txt")):
        encoding = "latin-1" if path.name == "8tcng10.txt" else "utf-8-sig"
        source = {"files": str(path), "encoding": encoding}
        assert texts_of(shop, source) == [path.read_text(encoding)], path
