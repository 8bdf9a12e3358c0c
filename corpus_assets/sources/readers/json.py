"""A JSON array, or objects that run over several lines. Streamed: memory follows one record.

Records are found by following strings and nesting, then parsed one by one, so that a fault inside
one spoils no other.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from corpus_assets.errors import DataError
from corpus_assets.sources.cells import MAX_VALUES
from corpus_assets.sources.delimited import GIVE_UP
from corpus_assets.sources.json_records import SCAN_BYTES, Records, Scanner, all_within_limits
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.reader import LIMIT, Cut, Reader, Request
from corpus_assets.sources.streams import chunks_of

_SURE = re.compile(
    rb'\s*\[\s*\{\s*"|\s*\[\s*\]\s*\Z'  # an array of objects
    rb'|\s*\{\s*\n\s*"[^"\n]*"\s*:'  # an indented object
)
_LIKELY = re.compile(rb'\s*\[\s*["{]')
_GAP = b" \t\r\n,"


class Json(Reader):
    extensions = (".json",)

    def confidence(self, head: bytes) -> int:
        return 2 if _SURE.match(head) else 1 if _LIKELY.match(head) else 0

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        records = Records(request, at_start=True, bare_text=True)
        batch: list[tuple[int, bytes]] = []
        held = 0
        for number, record in enumerate(_split(stream, request), 1):
            if record is None:
                yield request.only([request.too_large(number)])
                continue
            batch.append((number, record))
            if (held := held + len(record)) >= request.batch_bytes:
                yield _parse(batch, records)
                batch, held = [], 0
        yield _parse(batch, records)
        records.require_columns()


def _parse(batch: list[tuple[int, bytes]], records: Records) -> Rows:
    texts = [text for _, text in batch]
    offsets = np.cumsum([0, *map(len, texts)])
    return records.parse(batch, all_within_limits(b"".join(texts), offsets))


def _split(stream: BinaryIO, request: Request) -> Iterator[bytes | None]:
    """The text of each record; None for one that is too large."""
    scanner = Scanner()
    level = None  # the depth between records: 1 in an array, 0 where objects follow each other
    begun: list[bytes] = []  # of a record that earlier chunks began
    length = marks = 0  # of that record
    for chunk in chunks_of(stream, min(SCAN_BYTES, request.batch_bytes)):
        if level is None:
            if not (chunk := chunk.lstrip()):
                continue
            level = int(chunk.startswith(b"["))
        positions, steps, depths = scanner.scan(chunk)
        if depths.min(initial=0) < 0:
            raise request.damaged("JSON: a bracket closes nothing")
        if level:
            ends = positions[(depths == 0) | ((depths == 1) & (steps >= 0))]
        else:
            ends = positions[(depths == 0) & (steps < 0)] + 1
        start, marks = 0, len(positions) + marks * (not len(ends))
        if len(ends) > len(chunk) // 2 + 100:
            raise request.damaged("JSON: commas with nothing between them")
        for end in ends.tolist():
            record, start = chunk[start:end], end + level
            if length + len(record) > request.record_bytes:
                yield None
            elif record := (b"".join([*begun, record]) if begun else record).strip(_GAP):
                yield record
            begun, length = [], 0
        length += len(chunk) - start
        if length <= request.record_bytes:
            begun.append(chunk[start:])
        if marks > GIVE_UP * MAX_VALUES:
            raise DataError(
                f"{request.file} has a record that has not ended after {marks:,} values, far "
                f"past the limit of {MAX_VALUES:,}. Check the file, or save it as JSON Lines."
            )
        if length > GIVE_UP * request.record_bytes:
            raise DataError(
                f"{request.file} has a record that has not ended after {length // 10**6:,} MB, "
                f"far past {LIMIT}. Check the file, or save it as JSON Lines."
            )
    if scanner.depth or scanner.in_string:
        unclosed = "a string" if scanner.in_string else "a bracket"
        raise request.damaged(f"JSON: {unclosed} is never closed")
    if rest := b"".join(begun).strip(_GAP):
        yield rest


PLUGIN = Json()
