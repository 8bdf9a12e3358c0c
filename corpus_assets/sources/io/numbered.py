"""Columns that a recipe names by number, from 1, as it does those of a table with no header.

Such a table may have a header all the same. And a row of data may hold the very number, as a label
does, without being one.
"""

import re
from collections.abc import Sequence

Row = Sequence[str]

LOOKS_LIKE_A_HEADER = ("header", "it looks like the names of the columns")
_NUMERAL = re.compile(r"[-+]?\d+(?:[.,]\d+)?")
_MISSING = ("", "na", "n/a", "nan", "null", "none")
_NAME = re.compile(r"(?:[^\W\d]|#)[\w .:#/()-]{0,40}")
_USUAL_NAME = re.compile(
    r"(?i)(?:\w+[_/])?(?:id|label|text|title|content|body|sentence|review|tweet|comment|message"
    r"|question|answer|prompt|response|source|target)_?\d?|(?:v|col|column)_?\d"
)


def place_names(width: int) -> list[str]:
    return [str(number + 1) for number in range(width)]


def are_places(wanted: Sequence[str], rows: Sequence[Row]) -> bool:
    """Say whether the columns in use are places in a table that begins with these rows."""
    first, *below = rows
    if not (wanted and all(each.isdecimal() and 0 < int(each) <= len(first) for each in wanted)):
        return False
    is_named = set(wanted) <= set(first) and _counts_up(first)
    return not (is_named and any(_is_text(below, first.index(each)) for each in wanted))


def begins_with_names(rows: Sequence[Row]) -> bool:
    """Say whether the first row is evidently a header: all names, and unlike the rows below."""
    first = rows[0]
    rest = [row for row in rows if list(row) != list(first)]
    names = {at: cell for at, cell in enumerate(first) if cell}
    if all(map(str.isdecimal, names.values())):
        return _counts_up(first) and any(_is_text(rest, at) for at in names)
    given = set(names.values())
    are_names = all(_NAME.fullmatch(name) and name.lower() not in _MISSING for name in given)
    if len(given) < len(names) or not are_names:
        return False
    usual = sum(
        bool(_USUAL_NAME.fullmatch(name) and rest and name not in _column(rest, at))
        for at, name in names.items()
    )
    has_phrase = any(" " in name for name in given)
    return usual > has_phrase or any(_is_numeric(rest, at) for at in names)


def numerals_in(rows: Sequence[Row]) -> int:
    """Count the characters of the cells that are numbers, which the right delimiter sets free."""
    return sum(len(cell) for row in rows for cell in row if _NUMERAL.fullmatch(cell))


def _counts_up(row: Row) -> bool:
    """As in the header of 0, 1, 2 that pandas writes."""
    numbers = {at: int(cell) for at, cell in enumerate(row) if cell.isdecimal() and len(cell) < 6}
    return len(numbers) > 1 and all(
        numbers.get(at + 1) == numbers[at] + 1 for at in list(numbers)[:-1]
    )


def _column(rows: Sequence[Row], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row) and row[at].lower() not in _MISSING]


def _is_numeric(rows: Sequence[Row], at: int) -> bool:
    return bool(cells := _column(rows, at)) and all(map(_NUMERAL.fullmatch, cells))


def _is_text(rows: Sequence[Row], at: int) -> bool:
    cells = _column(rows, at)
    return 2 * sum(any(map(str.isalpha, cell)) for cell in cells) > len(cells)
