"""JSON records one at a time, and the structure of JSON text without parsing it."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.schemas.documents import MAX_DOCUMENT_BYTES
from corpus_assets.sources.io.delimited import positions, slices
from corpus_assets.sources.pieces import IfPresent, Reject, Rows
from corpus_assets.sources.reader import COLUMNS_SHOWN, Request
from corpus_assets.sources.rows import cells
from corpus_assets.sources.rows.cells import ABSENT, MAX_DEPTH, MAX_VALUES, WHOLE_ROW

SCAN_BYTES = 1 << 18
SEARCH_BYTES = MAX_DOCUMENT_BYTES  # a file lacks a column that is not in this much of its start

_EITHER_BRACKET = 0x20  # the one bit that tells a brace from a square bracket
_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1
# After a colon or an opening bracket, an object is a value of the element's own.
_OBJECT_START = re.compile(rb'[^\s:\[]\s*+\{(?=\s*+"[^"\n]*+"\s*+:)')
_STARTS = (re.compile(rb'[,\]]\s*+\[\s*+["{]'), re.compile(rb'"\s*+,\s*+"'), _OBJECT_START)


def _nested(depth: int) -> str:
    inner = rf"|[\[{{]{_nested(depth - 1)}[\]}}]" if depth else ""
    return rf'(?:[^"\[\]{{}}]|"(?:[^"\\]|\\.)*"{inner})*'


_SHALLOW = f"^{_nested(5)}$"


class Marks(NamedTuple):
    """The brackets and commas that stand outside strings."""

    positions: npt.NDArray[np.intp]
    steps: npt.NDArray[np.int8]  # 1 opens, -1 closes, 0 is a comma
    depths: npt.NDArray[np.int64]  # after each


class Scanner:
    """Follows strings and nesting through JSON text that is given chunk by chunk."""

    def __init__(self) -> None:
        self.depth, self.in_string, self._escaped = 0, False, False

    def scan(self, chunk: bytes) -> Marks:
        if self._escaped:
            chunk = b"_" + chunk[1:]
        # In a run of backslashes, every other one escapes the byte after it.
        slashes = positions(chunk, b"\\")
        firsts = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-2) > 1, slashes, 0))
        is_escaped = np.zeros(len(chunk) + 1, bool)
        is_escaped[slashes[(slashes - firsts) % 2 == 0] + 1] = True
        self._escaped = bool(is_escaped[-1])
        quotes = positions(chunk, b'"')
        quotes = quotes[~is_escaped[quotes]]
        data = np.frombuffer(chunk, np.uint8)
        folded = data | _EITHER_BRACKET
        marks = np.flatnonzero((folded == ord("{")) | (folded == ord("}")) | (data == ord(",")))
        marks = marks[np.searchsorted(quotes, marks) % 2 == self.in_string]
        steps = _STEP[data[marks]]
        depths = self.depth + np.cumsum(steps, dtype=np.int64)
        self.in_string ^= len(quotes) % 2 == 1
        self.depth = int(depths[-1]) if len(depths) else self.depth
        return Marks(marks, steps, depths)


def past_limits(record: bytes) -> tuple[str, str] | None:
    """The reason and detail, where parsing the record would take too much stack or memory."""
    if len(record) <= MAX_VALUES and record.count(b"[") + record.count(b"{") <= MAX_DEPTH:
        return None
    scanner, values = Scanner(), 0
    for start in range(0, len(record), SCAN_BYTES):
        marks = scanner.scan(record[start : start + SCAN_BYTES])
        if marks.depths.max(initial=0) > MAX_DEPTH:
            return "bad_row.nesting", f"nested over {MAX_DEPTH} deep"
        if (values := values + int(np.count_nonzero(marks.steps >= 0))) > MAX_VALUES:
            return "bad_row.too_large", f"over {MAX_VALUES:,} values"
    return None


def may_hide_others(record: bytes) -> bool:
    """Whether an element that cannot be read holds what may be the start of another.

    A stray quote or a lost bracket hides the ends of all elements up to the next such fault.
    """
    if not record.startswith(b"{"):
        is_list = record.startswith(b"[")
        return any(start.search(record) for start in _STARTS[: 1 if is_list else None])
    scanner = Scanner()
    starts = np.fromiter((found.end() - 1 for found in _OBJECT_START.finditer(record)), np.int64)
    for at in range(0, starts.max(initial=-1) + 1, SCAN_BYTES):
        marks = scanner.scan(record[at : at + SCAN_BYTES])
        here = starts[np.searchsorted(starts, at) : np.searchsorted(starts, at + SCAN_BYTES)]
        # An object of the element's own stands outside any string, in a list within the element.
        if not np.isin(here - at, marks.positions[marks.depths > 2]).all():
            return True
    return False


def all_within_limits(block: bytes, offsets: npt.NDArray[np.int64]) -> bool:
    """Of the records between offsets. Few need more than a count of their brackets."""
    longest = np.diff(offsets).max(initial=0)
    if longest <= MAX_DEPTH or longest > MAX_VALUES:
        return bool(longest <= MAX_DEPTH)
    opened = np.diff(np.searchsorted(positions(block, b"{", _EITHER_BRACKET), offsets))
    suspects = slices(block, offsets).filter(opened > MAX_DEPTH)
    deep = suspects.filter(pc.invert(pc.match_substring_regex(suspects, _SHALLOW)))
    return not any(map(past_limits, deep.to_pylist()))


class Records:
    """Parses a file's records, and notices a column that none of them has."""

    def __init__(self, request: Request, at_start: bool, bare_text: bool = False) -> None:
        self._request, self._bare_text = request, bare_text
        needed = [c for c in request.columns if c != WHOLE_ROW and not request.may_lack(c)]
        self._unseen = needed if at_start else []
        self._present: dict[str, None] = {}
        self._objects = self._bytes = 0

    def saw_every_column(self) -> None:
        self._unseen = []

    def require_columns(self) -> None:
        if self._unseen and self._objects:
            raise self._request.lacks(self._unseen[0], list(self._present))

    def parse(self, numbered: Iterable[tuple[int, bytes]], within_limits: bool) -> Rows:
        request = self._request
        objects, records, rejects, held = [], [], [], 0
        for number, record in numbered:
            fault = None if within_limits else past_limits(record)
            row = Reject(request.file, number, *fault) if fault else self._parse_one(number, record)
            if isinstance(row, Reject):
                rejects.append(row)
            else:
                objects.append(row)
                records.append(number)
                held += len(record)
        columns = {column: self._column(objects, column) for column in request.columns}
        self._objects += len(objects)
        self._bytes += held
        if self._unseen:
            self._note_keys(objects)
            if self._bytes > SEARCH_BYTES:
                self.require_columns()
        return request.rows(pa.table(columns), records, rejects)

    def _parse_one(self, number: int, record: bytes) -> Any:
        request = self._request
        if not self._bare_text and not record.lstrip().startswith(b"{"):
            return Reject(request.file, number, "bad_row.json", "not a JSON object")
        try:
            row = cells.from_json(record)
        except UnicodeDecodeError as error:
            return request.undecodable(number, error)
        except ValueError as error:
            cause = str(getattr(error, "msg", error)).removesuffix(" at")
            place = f" at character {error.pos + 1}" if hasattr(error, "pos") else ""
            if b"}\r{" in record:
                cause, place = "its lines end in a bare CR. Save it with LF or CRLF", ""
            return Reject(request.file, number, "bad_row.json", f"not JSON: {cause}{place}")
        if isinstance(row, dict):
            return row
        if self._bare_text and isinstance(row, str | list):
            return {"text": row}
        return Reject(request.file, number, "bad_row.json", "not a JSON object")

    def _column(self, objects: list[dict[str, Any]], path: str) -> pa.Array:
        if path == WHOLE_ROW:
            return cells.from_values(objects)
        if isinstance(path, IfPresent):  # few rows have it, so it is not searched for
            return cells.from_values([row.get(path) for row in objects])
        values = [row[path] if path in row else cells.reach(row, path) for row in objects]
        if path in self._unseen and any(value is not ABSENT for value in values):
            self._unseen.remove(path)
        return cells.from_values([None if value is ABSENT else value for value in values])

    def _note_keys(self, objects: list[dict[str, Any]]) -> None:
        nested = "." in self._unseen[0]
        for row in objects:
            if len(self._present) > COLUMNS_SHOWN:
                return
            for key, value in row.items():
                inner = value if nested and isinstance(value, dict) else ()
                self._present.update(dict.fromkeys([f"{key}.{name}" for name in inner] or [key]))
