"""CSV as spreadsheets and programs save it. A cell is text, or null where it is empty.

The file is streamed, since a quoted line break hides where records start. A block goes through
Arrow's parser; only one that fails it is read record by record.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO, ClassVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from corpus_assets.errors import DataError
from corpus_assets.schemas.documents import TEXT
from corpus_assets.sources.io.csv_dialect import HEAD_BYTES, Dialect, Header, find_header
from corpus_assets.sources.io.csv_suspects import (
    repeated_headers,
    require_no_swallowed_rows,
    require_one_row,
)
from corpus_assets.sources.io.delimited import is_utf8, joined_bytes, line_offsets, slices
from corpus_assets.sources.io.numbered import LOOKS_LIKE_A_HEADER
from corpus_assets.sources.io.streams import chunks_of, from_chunks
from corpus_assets.sources.io.tabular import MOST_ROWS, rows_of, stored_paths
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import LIMIT, Cut, Reader, Request

_NAMES = rb'(?:"?[A-Za-z_][\w.]{0,30}"?%s)'
_HEADER = re.compile(_NAMES % b"[,;\t]" + b"+" + _NAMES % rb"\r?\n")


class Csv(Reader):
    extensions: ClassVar[tuple[str, ...]] = (".csv", ".psv")
    delimiters: ClassVar[tuple[bytes, ...]] = (b",", b";", b"\t", b"|")

    def confidence(self, head: bytes) -> int:
        return int(bool(_HEADER.match(head)))

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        head = stream.read(HEAD_BYTES)
        chunks: Iterator[bytes] = itertools.chain([head], chunks_of(stream))
        if not head.strip():
            return
        if re.match(rb"[^\r\n]*\r[^\n]", head) and head.count(b"\r\n") == 0:
            # Lines end in CR, as Excel for Mac saves them. A cell's own line breaks are LF.
            head, chunks = head.replace(b"\r", b"\n"), (c.replace(b"\r", b"\n") for c in chunks)
        header = find_header(head, self.delimiters, request)
        schema = pa.schema([(name, TEXT) for name in header.names])
        used = sorted({header.names.index(path[0]) for path in stored_paths(schema, request)})
        stream = from_chunks(chunks)
        line = 1 + stream.read(header.length).count(b"\n")
        headers = [Reject(request.file, 1, *LOOKS_LIKE_A_HEADER)] * header.is_guessed
        for records, regular in _blocks(stream, header.dialect, request):
            breaks = pc.count_substring(records, "\n").to_numpy()
            lines = line + np.cumsum(breaks) - breaks
            line += int(breaks.sum())
            if not request.options.escape:
                require_no_swallowed_rows(records, lines, breaks, header, request.file)
            headers += repeated_headers(records, lines, header, request.file)
            if headers:
                is_row = ~np.isin(lines, [each.record for each in headers])
                records, lines = records.filter(is_row), lines[is_row]
            for rows in _Block(records, lines, header, used, request).read(regular):
                yield replace(rows, rejects=[*rows.rejects, *headers])
                headers = []


def _blocks(
    stream: BinaryIO, dialect: Dialect, request: Request
) -> Iterator[tuple[pa.Array, bool]]:
    """Whole records, each with its line end; and whether all their quotes are as they should be."""
    pending = b""
    while True:
        read = stream.read(max(request.batch_bytes, min(len(pending), request.record_bytes // 4)))
        pending += read if read or not pending or pending.endswith(b"\n") else b"\n"
        block = pending[: pending.rfind(b"\n") + 1]
        if dialect.quoting and b'"' in block:
            lengths, regular = dialect.record_lengths(block, is_last=not read)
            offsets = np.cumsum([0, *lengths])
        else:
            offsets, regular = line_offsets(block), True
        pending = pending[offsets[-1] :]
        if len(offsets) > 1:
            yield slices(block, offsets), regular and not dialect.padded
        if not read:
            assert not pending  # at the end of a file, any line is a record
            return
        if len(pending) > request.record_bytes:
            start = pending[:40].decode("utf-8", "replace")
            raise DataError(
                f"{request.file} has a row of over {LIMIT}, or a quote that is never closed. "
                f"Mend or remove the row that begins {start!r}."
            )


class _Block:
    def __init__(
        self,
        records: pa.Array,
        lines: npt.NDArray[np.int64],
        header: Header,
        used: list[int],
        request: Request,
    ) -> None:
        self._records, self._lines, self._header = records, lines, header
        self._used, self._request = used, request

    def read(self, regular: bool) -> Iterator[Rows]:
        """At least one batch."""
        if regular and len(self._records) and (rows := self._read_columnar()):
            yield rows
            return
        for start in range(0, max(len(self._records), 1), MOST_ROWS):
            yield self._read_by_record(slice(start, start + MOST_ROWS))

    def _read_columnar(self) -> Rows | None:
        records, names = self._records, self._header.names
        block, longest = joined_bytes(records), pc.max(pc.binary_length(records)).as_py()
        # To Arrow a bare CR ends a record, a mark is no text, and a line of spaces is a record.
        odd = (b"\r" in block and re.search(rb"\r(?!\n)", block)) or block.startswith(b"\xef\xbb")
        if (escape := self._header.dialect.escape) and escape.encode() in block:
            return None  # Arrow would drop it before any character, in quotes or not
        if odd or not is_utf8(block) or longest > self._request.record_bytes:
            return None
        filled = ~pc.ascii_is_space(records.cast(TEXT)).to_numpy(zero_copy_only=False)
        numbers = [str(index) for index in range(len(names))]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=numbers
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._header.dialect.delimiter.decode(),
                    quote_char=self._header.dialect.quoting and '"',
                    newlines_in_values=True,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(numbers, TEXT),
                    include_columns=[numbers[index] for index in self._used],
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != filled.sum():
            return None
        return self._rows([each.combine_chunks() for each in table.columns], self._lines[filled])

    def _read_by_record(self, some: slice) -> Rows:
        request, width = self._request, len(self._header.names)
        rows, lines, rejects = [], [], []
        records = self._records[some].to_pylist()
        for line, record in zip(self._lines[some].tolist(), records, strict=True):
            if record.isspace():
                continue
            if len(record) > request.record_bytes:
                rejects.append(request.too_large(line))
                continue
            try:
                cells = self._header.dialect.cells(record.decode(), width)
            except UnicodeDecodeError as error:
                rejects.append(request.undecodable(line, error))
            except ValueError as error:
                if not request.options.escape:
                    require_one_row(record.decode(), line, self._header, request.file)
                rejects.append(Reject(request.file, line, "bad_row.csv", str(error)))
            else:
                rows.append(cells)
                lines.append(line)
        columns = [pa.array([cells[index] for cells in rows], TEXT) for index in self._used]
        read = self._rows(columns, np.array(lines, np.int64))
        read.rejects.extend(rejects)
        return read

    def _rows(self, columns: list[pa.Array], lines: npt.NDArray[np.int64]) -> Rows:
        # As in text files, so that a file saved on Windows gives the same documents.
        columns = [pc.replace_substring(column, "\r\n", "\n") for column in columns]
        columns = [pc.if_else(pc.equal(column, ""), None, column) for column in columns]
        names = [self._header.names[index] for index in self._used]
        return rows_of(pa.record_batch(columns, names=names), lines, self._request)
