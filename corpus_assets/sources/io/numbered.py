"""Columns that a recipe names by number, from 1, as it does those of a table with no header.

Such a table may have a header all the same. And a row of data may hold the very number, as a label
does, without being one.
"""

import re
from collections.abc import Sequence

Row = Sequence[str]

LOOKS_LIKE_A_HEADER = ("header", "it looks like the names of the columns")
_NUMERAL = re.compile(r"[-+]?\d+(?:[.,]\d+)?")
_NAME = re.compile(r"(?:[^\W\d]|#)[\w .:#-]{0,40}")
_USUAL_NAME = re.compile(
    r"(?i)(?:\w+_)?(?:id|label|text|title|content|body|sentence|review|tweet|comment|message"
    r"|question|answer|prompt|response|source|target)_?\d?"
)


def are_places(wanted: Sequence[str], rows: Sequence[Row]) -> bool:
    """Say whether the columns in use are places in a table that begins with these rows."""
    first, *below = rows
    if not (wanted and all(each.isdecimal() and 0 < int(each) <= len(first) for each in wanted)):
        return False
    numbers = [int(cell) for cell in first if cell.isdecimal() and len(cell) < 6]
    counts_up = len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    if not (counts_up and set(wanted) <= set(first)):
        return True
    # pandas, for one, writes a header of 0, 1, 2. The text beneath tells that from a row.
    return all(_is_numeric(below, first.index(each)) for each in wanted)


def begins_with_names(rows: Sequence[Row]) -> bool:
    """Say whether the first row is evidently a header: all names, and unlike the rows below."""
    first, *below = rows
    names = {at: cell for at, cell in enumerate(first) if cell}
    if len(set(names.values())) < len(names) or not all(map(_NAME.fullmatch, names.values())):
        return False
    rest = [row for row in below if list(row) != list(first)]
    return any(
        _is_numeric(rest, at)
        or (_USUAL_NAME.fullmatch(name) and rest and name not in _column(rest, at))
        for at, name in names.items()
    )


def _column(rows: Sequence[Row], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row) and row[at]]


def _is_numeric(rows: Sequence[Row], at: int) -> bool:
    return bool(cells := _column(rows, at)) and all(map(_NUMERAL.fullmatch, cells))
