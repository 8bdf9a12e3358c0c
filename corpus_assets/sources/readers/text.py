"""Plain text: a document a file, or between separators. CRLF is read as LF."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.schemas.documents import TEXT
from corpus_assets.sources.io.delimited import Delimiter, blocks, cut_at_records, unix_lines
from corpus_assets.sources.io.streams import chunks_of
from corpus_assets.sources.io.tabular import rows_of
from corpus_assets.sources.pieces import Rows
from corpus_assets.sources.reader import LIMIT, Claim, Cut, Reader, ReadOptions, Request

SCHEMA = pa.schema([("text", TEXT)])
LONG_BYTES = 100_000  # a shorter file may well hold one document


class Text(Reader):
    extensions = (".txt", ".text", ".md", ".rst", ".tex")
    holds_rows = False

    def confidence(self, head: bytes) -> int:
        return 1

    def claim(self, extension: str, head: bytes, options: ReadOptions) -> Claim:
        claim = super().claim(extension, head, options)
        return claim._replace(is_asked=options.separator is not None, is_narrow=False)

    def cut(self, path: Path, request: Request) -> list[Cut] | None:
        if request.separator is None:
            return None
        return cut_at_records(path, Delimiter(request.separator), request)

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        if request.separator is None:
            whole = b"".join(chunks_of(stream, limit=request.record_bytes + 1))
            if len(whole) > request.record_bytes:
                raise DataError(
                    f"{request.file} is over {LIMIT}. Say what divides its documents, as in "
                    'separator: "\\n\\n".'
                )
            yield _decode(pa.array([unix_lines(whole)], pa.large_binary()), 0, request)
            return
        delimiter = Delimiter(request.separator)
        for block, _, first in blocks(stream, delimiter, request, cut.first_record):
            if block is None:
                yield request.only([request.too_large(first)])
                continue
            joined = pa.array([unix_lines(block)], pa.large_binary())
            raw = pc.split_pattern(joined, delimiter.text).flatten()
            if not raw[-1].as_py().strip():  # what follows the last separator is no record
                raw = raw[:-1]
            if cut.start == 0 and first == 1 and delimiter.text not in joined[0].as_py():
                _require_one_document(block, request)
            yield _decode(raw, first, request)


def _require_one_document(block: bytes, request: Request) -> None:
    """Refuse a file that lacks its separator, where it evidently holds many documents."""
    separator = str(request.separator)
    if re.search(r"\\n(?![a-z])", separator) and b"\n" in block:
        cause = 'For a line break, write it in double quotes: separator: "\\n"'
    elif "\n" in separator and b"\n" not in block and block.count(b"\r") > 1:
        cause = "Its lines end in a bare CR. Save it with LF or CRLF"
    elif len(block) > LONG_BYTES and separator != "\n":
        cause = (
            'Check the spelling of "separator". If the file is one document, end it with the '
            "separator, or read it in a source that has none"
        )
    else:
        return
    raise DataError(f"{request.file} does not hold its separator. {cause}.", "separator")


def _decode(raw: pa.Array, first_record: int, request: Request) -> Rows:
    records = np.arange(first_record, first_record + len(raw))
    rejects = []
    try:
        texts = raw.cast(TEXT)
    except pa.ArrowInvalid:
        decoded, sound = [], []
        for record, text in enumerate(raw.to_pylist(), first_record):
            try:
                decoded.append(text.decode())
                sound.append(record)
            except UnicodeDecodeError as error:
                rejects.append(request.undecodable(record, error))
        texts, records = pa.array(decoded, TEXT), np.array(sound, np.int64)
    if request.separator is not None:
        texts = pc.ascii_trim(texts, "\r\n")
    if list(request.columns) == ["text"]:
        return request.rows(pa.table([texts], schema=SCHEMA), records, rejects)
    rows = rows_of(pa.record_batch([texts], schema=SCHEMA), records, request)
    rows.rejects.extend(rejects)
    return rows
