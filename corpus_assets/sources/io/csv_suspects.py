"""Records of a CSV file that are well formed, but are not what they seem.

One is a header that stands among the rows, where files were joined. The other is many rows that
two stray quotes have made one cell of.
"""

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.sources.io.csv_dialect import Header
from corpus_assets.sources.io.delimited import joined_bytes, line_offsets, positions
from corpus_assets.sources.pieces import Reject
from corpus_assets.text.buffers import Numbers

ROW_LIKE_SHARE = 0.8  # of a record's lines
FEWEST_ROW_LIKE = 3  # or with tabs, which prose does not hold, 2
# Any line looks like a row of one column, so there it takes this many lines in one record, and
# this many records of one line for each record of several.
ONE_COLUMN_ODDS = 100


def repeated_headers(records: pa.Array, lines: Numbers, header: Header, file: str) -> list[Reject]:
    """`lines` has the line on which each record starts."""
    names = [name.casefold() for name in header.names]
    if not header.length or not any(names):
        return []
    # Room for quotes, padding, a byte order mark and delimiters at the end.
    longest = sum(len(name.encode()) + 8 for name in names) + 32
    found = np.flatnonzero(pc.binary_length(records).to_numpy() <= longest)
    for name in sorted(header.names, key=len, reverse=True)[:4]:
        if len(found) and name.isascii() and '"' not in name:
            holds = pc.match_substring(records.take(found), name, ignore_case=True)
            found = found[holds.to_numpy(zero_copy_only=False)]
    rejects = []
    for line, record in zip(lines[found].tolist(), records.take(found).to_pylist(), strict=True):
        split = header.dialect.split(record.decode("utf-8", "replace").removeprefix("\ufeff"))
        cells = [cell.strip(" \t").casefold() for cell, _ in split]
        if cells[: len(names)] == names and not any(cells[len(names) :]):
            rejects.append(Reject(file, line, "header", "it repeats the header"))
        elif sorted(filter(None, cells)) == sorted(filter(None, names)):
            raise DataError(
                f"Line {line:,} of {file} is a second header, with the columns in another order. "
                'Keep the files that were joined apart, and name them all in "files".'
            )
    return rejects


def require_no_swallowed_rows(
    records: pa.Array, lines: Numbers, lengths: Numbers, header: Header, file: str
) -> None:
    """Refuse a record whose lines look like rows. `lengths` counts their lines."""
    if not len(several := np.flatnonzero(lengths > 1)):
        return
    if len(header.names) == 1:
        are_rare = len(several) * ONE_COLUMN_ODDS <= len(records)
        suspects = several[(lengths[several] >= ONE_COLUMN_ODDS) & are_rare]
    else:
        is_row = _row_like(joined_bytes(records.take(several)), header)
        counts = np.add.reduceat(is_row, np.cumsum(lengths[several]) - lengths[several], dtype=int)
        fewest = 2 if header.dialect.delimiter == b"\t" else FEWEST_ROW_LIKE
        suspects = several[counts >= np.maximum(fewest, ROW_LIKE_SHARE * lengths[several])]
    if len(suspects):
        first, count = int(lines[suspects[0]]), int(lengths[suspects[0]])
        raise DataError(
            f"Line {first:,} of {file} opens a quote that line {first + count - 1:,} closes, so "
            f"{count:,} lines that look like rows would be one row. If they are rows, put each of "
            'the two cells in quotes, and double the quotes within it: """like this". If they are '
            "one cell, say how the file escapes quotes: escape: '\"' if it doubles them, or "
            "escape: '\\'."
        )


def _row_like(block: bytes, header: Header) -> npt.NDArray[np.bool_]:
    """For each line: whether it has a row's delimiters, and those are not just punctuation."""
    dialect, offsets = header.dialect, line_offsets(block)
    marks = positions(block, dialect.delimiter)
    counts = np.diff(np.searchsorted(marks, offsets))
    # The header's names leave out a delimiter that ends every line.
    is_row: npt.NDArray[np.bool_] = np.isin(counts - len(header.names), (-1, 0))
    if dialect.delimiter != b"\t" and not dialect.padded:
        unspaced = marks[np.frombuffer(block, np.uint8)[marks + 1] > ord(" ")]
        is_row &= np.diff(np.searchsorted(unspaced, offsets)) > 0
    return is_row
