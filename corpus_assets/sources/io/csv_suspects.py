"""Records of a CSV file that are well formed, but are not what they seem.

One is a header that stands among the rows, where files were joined. The other is many rows that
two stray quotes have made one cell of.
"""

import contextlib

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
QUOTING_SHOWN = 10  # other cells of several lines; beside so many, each line must be exactly a row
# Any line looks like a row of one column, so there it takes this many lines in one record, and
# this many records of one line for each record of several.
ONE_COLUMN_ODDS = 100


def repeated_headers(records: pa.Array, lines: Numbers, header: Header, file: str) -> list[Reject]:
    """`lines` has the line on which each record starts."""
    written = header.unused or header.names
    names = [name.casefold() for name in written]
    if not header.length or not any(names):
        return []
    # Room for quotes, padding, a byte order mark and delimiters at the end.
    longest = sum(len(name.encode()) + 8 for name in names) + 32
    found = np.flatnonzero(pc.binary_length(records).to_numpy() <= longest)
    for name in sorted(written, key=len, reverse=True)[:4]:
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
        starts, lengths_of = np.cumsum(lengths[several]) - lengths[several], lengths[several]
        is_numbered = pc.all(pc.match_substring_regex(records, r"^\d")).as_py()
        like, exact = (
            np.add.reduceat(is_row, starts, dtype=int)
            for is_row in _row_like(joined_bytes(records.take(several)), header, is_numbered)
        )
        fewest = 2 if header.dialect.delimiter == b"\t" else FEWEST_ROW_LIKE
        is_suspect = like >= np.maximum(fewest, ROW_LIKE_SHARE * lengths_of)
        if np.count_nonzero(~is_suspect) >= QUOTING_SHOWN:
            is_suspect &= exact == lengths_of
        else:
            for at in np.flatnonzero(~is_suspect & (exact == lengths_of)):
                is_suspect[at] = _are_two_rows(records, several[at], header.dialect.delimiter)
        suspects = several[is_suspect]
    if len(suspects):
        raise _swallowed(int(lines[suspects[0]]), int(lengths[suspects[0]]), file)


def _are_two_rows(records: pa.Array, at: int, mark: bytes) -> bool:
    """Whether the cell holds a row's first or last value: the next number, or a common label."""
    first, second = records[at].as_py().splitlines()[:2]
    if b'""' in first + second:
        return False
    own, start, end = first.split(mark)[0], second.split(mark)[0], first.split(mark)[-1]
    if own.isdigit() and len(own) < 20 and start == b"%d" % (int(own) + 1):
        return True
    starts = pc.starts_with(records, start + mark)
    ends = pc.or_(*(pc.ends_with(records, mark + end + each) for each in (b"\n", b"\r\n")))
    return bool((start and pc.sum(starts).as_py() > 1) or (end and pc.sum(ends).as_py() > 1))


def require_one_row(record: str, line: int, header: Header, file: str) -> None:
    """Refuse a malformed record that holds sound rows, since it would count as one bad row."""
    lines, rows = record.rstrip("\r\n").split("\n"), 0
    for each in lines[1:]:
        with contextlib.suppress(ValueError):
            rows += any(header.dialect.cells(each, len(header.names)))
    if rows >= max(FEWEST_ROW_LIKE, ROW_LIKE_SHARE * (len(lines) - 1)):
        raise _swallowed(line, len(lines), file)


def _swallowed(first: int, count: int, file: str) -> DataError:
    return DataError(
        f"Line {first:,} of {file} opens a quote that line {first + count - 1:,} closes, so "
        f"{count:,} lines that look like rows would be one row. If they are rows, put each of "
        'the two cells in quotes, and double the quotes within it: """like this". If they are '
        "one cell, say how the file escapes quotes: escape: '\"' if it doubles them, or "
        "escape: '\\'."
    )


def _row_like(block: bytes, header: Header, is_numbered: bool) -> list[npt.NDArray[np.bool_]]:
    """For each line: whether it has a row's delimiters, and whether it is exactly as rows are."""
    dialect, offsets = header.dialect, line_offsets(block)
    marks = positions(block, dialect.delimiter)
    counts = unspaced = np.diff(np.searchsorted(marks, offsets))
    if dialect.delimiter != b"\t" and not dialect.padded:
        marks = marks[np.frombuffer(block, np.uint8)[marks + 1] > ord(" ")]
        unspaced = np.diff(np.searchsorted(marks, offsets))
    # The header's names leave out a delimiter that ends every line.
    is_row = np.isin(counts - len(header.names), (-1, 0)) & (unspaced > 0)
    has_digit = np.isin(np.frombuffer(block, np.uint8)[offsets[:-1]], list(b"0123456789"))
    return [is_row, is_row & (unspaced == len(header.names) - 1) & (has_digit >= is_numbered)]
