"""A JSON array, or objects that run over several lines. Streamed: memory follows one record.

Records are found by following strings and nesting, then parsed one by one, so that a fault inside
one spoils no other. A fault that hides where records end stops the build.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from corpus_assets.errors import DataError
from corpus_assets.sources.io.delimited import GIVE_UP
from corpus_assets.sources.io.json_records import (
    SCAN_BYTES,
    Records,
    Scanner,
    all_within_limits,
    may_hide_others,
)
from corpus_assets.sources.io.streams import chunks_of, from_chunks
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.reader import (
    COLUMNS_SHOWN,
    LIMIT,
    Claim,
    Cut,
    Reader,
    ReadOptions,
    Refused,
    Request,
)
from corpus_assets.sources.rows.cells import MAX_VALUES, from_json

_SURE = re.compile(
    rb'\s*(\[\s*){1,2}\{\s*"|\s*\[\s*\]\s*\Z'  # an array of objects, or of arrays of them
    rb'|\s*\{\s*\n\s*"[^"\n]*"\s*:'  # an indented object
)
_LIKELY = re.compile(rb'\s*(\[\s*)+(["{]|(\]|null|-?[\d.]+)\s*,)')
_KEY = re.compile(rb'\s*("(?:[^"\\\n]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+")\s*:\s*')
KEY_BYTES = 4096
_GAP = b" \t\r\n,"


class Json(Reader):
    extensions = (".json",)

    def claim(self, extension: str, head: bytes, options: ReadOptions) -> Claim:
        return super().claim(extension, head, options)._replace(is_narrow=False)

    def confidence(self, head: bytes) -> int:
        return 2 if _SURE.match(head) else 1 if _LIKELY.match(head) else 0

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        records = Records(request, at_start=True, bare_text=True)
        batch: list[tuple[int, bytes]] = []
        held = 0
        if field := request.options.field:
            stream = from_chunks(_lists_under(field, stream, request))
        try:
            for number, record in _split(stream, request):
                if record is None:
                    yield request.only([request.too_large(number)])
                    continue
                batch.append((number, record))
                if (held := held + len(record)) >= request.batch_bytes:
                    full, batch, held = batch, [], 0
                    yield _parse(full, records, request)
        except DataError:
            _parse(batch, records, request)  # an earlier fault may be the cause of this one
            raise
        yield _parse(batch, records, request)
        records.require_columns()


def _lists_under(field: str, stream: BinaryIO, request: Request) -> Iterator[bytes]:
    """Yield the text of the list that each object of a file has under a key."""
    scanner, is_inside, has_field, since_mark = Scanner(), False, False, b""
    lists: list[str] = []

    def lacking() -> DataError:
        return Refused(
            f'{request.file} has an object with no list under "{field}". The keys that hold lists '
            f'are: {", ".join(lists) or "none"}. Correct "field", or remove it.',
            "field",
        )

    for chunk in chunks_of(stream, min(SCAN_BYTES, request.batch_bytes)):
        positions, steps, depths = scanner.scan(chunk)
        outer, start = depths - (steps > 0) <= 1, 0  # the marks that lie in no value of an object
        for at, depth in zip(positions[outer].tolist(), depths[outer].tolist(), strict=True):
            before, since_mark, start = chunk[start:at], since_mark + chunk[start:at], at + 1
            if is_inside:
                yield before + chunk[at:start]
                is_inside = False
            elif depth == 2 and chunk[at] == ord("[") and (key := _KEY.fullmatch(since_mark)):
                name = from_json(key[1].decode(errors="replace"))
                lists += [name] * (name not in lists and len(lists) < COLUMNS_SHOWN)
                if is_inside := name == field:
                    has_field = True
                    yield b"["
            elif depth <= 0:
                if not has_field:
                    raise lacking()
                has_field = False
            since_mark = b""
        if is_inside:
            yield chunk[start:]
        since_mark = (since_mark + chunk[start:])[-KEY_BYTES:]
    if scanner.depth or scanner.in_string:
        raise request.damaged("JSON: a bracket or a string is never closed")


def _parse(batch: list[tuple[int, bytes]], records: Records, request: Request) -> Rows:
    texts = [text for _, text in batch]
    offsets = np.cumsum([0, *map(len, texts)])
    rows = records.parse(batch, all_within_limits(b"".join(texts), offsets))
    by_number = dict(batch) if rows.rejects else {}
    for reject in rows.rejects:
        _require_single(reject.record, by_number[reject.record], request)
    return rows


def _require_single(number: int, record: bytes, request: Request) -> None:
    """An element that is set aside counts as one row, so it must not hold others."""
    if may_hide_others(record := record.lstrip(_GAP)):
        start = " ".join(record[:400].decode("utf-8", "replace").split())[:80]
        raise Refused(
            f"Element {number:,} of {request.file} is not valid JSON, and runs on into the "
            "elements after it. Look for a quote that is not escaped, or a missing bracket or "
            f"comma, in the element that begins: {start}"
        )


def _split(stream: BinaryIO, request: Request) -> Iterator[tuple[int, bytes | None]]:
    """The number and the text of each record; None for one that is too large."""
    scanner = Scanner()
    level = None  # the depth between records: 1 in an array, 0 where objects follow each other
    begun: list[bytes] = []  # of a record that earlier chunks began
    length = marks = 0  # of that record
    number = 1
    for chunk in chunks_of(stream, min(SCAN_BYTES, request.batch_bytes)):
        if level is None:
            if not (chunk := chunk.lstrip()):
                continue
            level = int(chunk.startswith(b"["))
        positions, steps, depths = scanner.scan(chunk)
        if level:
            ends = positions[(depths == 0) | ((depths == 1) & (steps >= 0))]
        else:
            ends = positions[(depths == 0) & (steps < 0)] + 1
        if len(strays := positions[depths < 0]):
            ends = ends[ends <= strays[0]]
        start, marks = 0, len(positions) + marks * (not len(ends))
        if len(ends) > len(chunk) // 2 + 100:
            raise request.damaged("JSON: commas with nothing between them")
        for end in ends.tolist():
            record, start = chunk[start:end], end + level
            if length + len(record) > request.record_bytes:
                if length <= request.record_bytes:
                    _require_single(number, b"".join([*begun, record]), request)
                yield number, None
                number += 1
            elif record := (b"".join([*begun, record]) if begun else record).strip(_GAP):
                yield number, record
                number += 1
            begun, length = [], 0
        if len(strays):
            raise request.damaged(f"JSON: a bracket after element {number - 1:,} closes nothing")
        if length <= request.record_bytes:
            begun.append(chunk[start:])
        length += len(chunk) - start
        if length > request.record_bytes and begun:
            _require_single(number, b"".join(begun), request)
            begun = []
        if marks > GIVE_UP * MAX_VALUES:
            raise Refused(
                f"{request.file} has a record that has not ended after {marks:,} values, far "
                f"past the limit of {MAX_VALUES:,}. Check the file, or save it as JSON Lines."
            )
        if length > GIVE_UP * request.record_bytes:
            raise Refused(
                f"{request.file} has a record that has not ended after {length // 10**6:,} MB, "
                f"far past {LIMIT}. Check the file, or save it as JSON Lines."
            )
    rest = b"".join(begun).strip(_GAP)
    if scanner.depth or scanner.in_string:
        _require_single(number, rest, request)
        unclosed = "a string" if scanner.in_string else "a bracket"
        raise request.damaged(f"JSON: {unclosed} is never closed, at element {number:,}")
    if rest:
        yield number, rest
