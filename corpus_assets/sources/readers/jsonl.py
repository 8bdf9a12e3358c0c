"""JSON Lines. A block goes through Arrow's parser; only one that fails it is read line by line."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.json

from corpus_assets.schemas.documents import TEXT
from corpus_assets.sources.delimited import BOM, Delimiter, blocks, cut_at_records
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import Cut, Reader, Request

LINES = Delimiter("\n")
_ABSENT = object()


class JsonLines(Reader):
    extensions = (".jsonl", ".ndjson", ".json")

    def confidence(self, head: bytes) -> int:
        return int(head.removeprefix(BOM).lstrip().startswith(b"{"))

    def cut(self, path: Path, request: Request) -> list[Cut]:
        return cut_at_records(path, LINES, request)

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        line = cut.first_record
        for block in blocks(stream, LINES, request):
            if line == 1:
                block = block.removeprefix(BOM)
            yield _read_columnar(block, line, request) or _read_by_line(block, line, request)
            line += LINES.count(block)


def _read_columnar(block: bytes, first_line: int, request: Request) -> Rows | None:
    data = np.frombuffer(block, np.uint8)
    starts = np.concatenate([[0], np.flatnonzero(data[:-1] == ord("\n")) + 1])
    if not block or (data[starts] != ord("{")).any():
        return None
    schema = pa.schema([(column, TEXT) for column in request.columns])
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != len(starts) or any(c.null_count == len(c) for c in table.columns):
        return None
    return request.rows(table, range(first_line, first_line + len(starts)), [])


def _read_by_line(block: bytes, first_line: int, request: Request) -> Rows:
    objects, records, rejects = [], [], []
    for number, line in enumerate(block.split(b"\n"), first_line):
        if not line.strip():
            continue
        try:
            row = _parse(line)
        except UnicodeDecodeError as error:
            detail = f"byte {error.start + 1} is not UTF-8"
            rejects.append(Reject(request.file, number, "bad_row.encoding", detail))
        except (ValueError, RecursionError) as error:
            detail = f"not JSON: {getattr(error, 'msg', 'nested too deeply')}"
            rejects.append(Reject(request.file, number, "bad_row.json", detail))
        else:
            if isinstance(row, dict):
                objects.append(row)
                records.append(number)
            else:
                rejects.append(Reject(request.file, number, "bad_row.json", "not a JSON object"))
    columns = {}
    for column in request.columns:
        values = [_reach(row, column) for row in objects]
        if first_line == 1 and values and all(value is _ABSENT for value in values):
            raise request.lacks(column, _keys(objects))
        columns[column] = pa.array([_as_text(value) for value in values], TEXT)
    return request.rows(pa.table(columns), records, rejects)


def _parse(line: bytes) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        # Python's parser admits what people's files hold: lone surrogates, NaN, raw tabs.
        lenient = json.dumps(json.loads(line.decode(), strict=False), ensure_ascii=False)
        return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", lenient))


def _reach(row: Any, column: str) -> Any:
    if column in row:
        return row[column]
    for key in column.split("."):
        if not isinstance(row, dict) or key not in row:
            return _ABSENT
        row = row[key]
    return row


def _as_text(value: Any) -> str | None:
    if value is None or value is _ABSENT:
        return None
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _keys(objects: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for row in objects for key in row))


PLUGIN = JsonLines()
