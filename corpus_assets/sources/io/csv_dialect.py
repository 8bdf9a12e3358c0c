"""How a CSV file is written: its delimiter, its quoting, and which line is its header.

A cell is quoted only where its closing quote stands just before a delimiter or a line end. So one
stray quote spoils one line, unless a second shows where the faulty cell ends. Tab-separated files
are often written without quoting: there a stray quote is plain text, and where the first lines
show such a writer, every quote is.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from corpus_assets.sources.io import numbered
from corpus_assets.sources.reader import CsvForm, Request
from corpus_assets.sources.rows.cells import WHOLE_ROW, first_step

HEAD_BYTES = 1 << 20
HEAD_RECORDS = 60
MAX_COLUMNS = 20_000
ESCAPE_HINT = ". If a backslash escapes quotes, as Spark has it, set escape: '\\'"
MOST_JOINED = 1 << 20  # bytes that a cell with faulty quotes is followed over
_UNDOUBLED = re.compile(rb'[^\t\n" ] *"(?! *[\t\r\n]| *\Z|")')


class Dialect:
    """`padded` is typed with a space after each delimiter, which is no part of the cell."""

    def __init__(
        self,
        delimiter: bytes,
        quoting: bool = True,
        padded: bool = False,
        escape: str | None = None,
    ) -> None:
        self.delimiter, self.quoting, self.padded = delimiter, quoting, padded
        self.escape, self._is_told = None if escape == '"' else escape, bool(escape)
        mark, sign = re.escape(delimiter.decode()), re.escape(self.escape or "")
        end, bare = rf"(?={mark}|\r?\n)", rf"[^{mark}\n]*+"
        inside = rf'[^"{sign}]*+(?:(?:""{sign and f"|{sign}(?s:.)"})[^"{sign}]*+)*+'
        spaced = rf' *+"{inside}" *+{end}'  # as typed by hand: a, "b, c"

        def record(cell: str) -> re.Pattern[bytes]:
            return re.compile(rf"(?>{cell})(?:{mark}(?>{cell}))*+\r?\n".encode())

        self._regular = record(rf'"{inside}"{end}|(?! *+"){bare}')
        self._sound = record(rf'{spaced}|(?! *+"){bare}')
        # Where quotes are doubled, the next after a cell opens another, so this cannot run on.
        text = r'(?:[^"\\]++|\\(?s:.))*+'
        self._backslashed = re.compile(
            rf'(?:(?>"{text}(?<![{mark}\n])"{end}|[^"{mark}\n]*+){mark})*'
            rf'(?:"{text}(?:(?<![{mark}\n])"\r?\n|(\Z))|[^"{mark}\n]*+\r?\n)'.encode()
        )
        self._closed = record(rf'{spaced}|(?! *+"{inside}\Z){bare}')
        self._any = record(f"{spaced}|{bare}")
        self._cell = re.compile(rf'(?: *+"({inside})" *+|([^{mark}]*+))(?:{mark}|(\Z))')
        self._escaped = re.compile(rf'{sign}(["{sign}])|"(")')
        # A line that leaves a quote open, lines that pair theirs, and one that ends a cell so.
        plain = r'(?:[^"\\\n]++|\\.?)*+'
        paired = rf'{plain}(?:"{plain}"{plain})*+'
        opening = r'(?=[^\n]*\\")' if delimiter == b"\t" else ""  # else it is plain text there
        self._faulty = re.compile(
            rf'{opening}{paired}"{plain}\n(?:{paired}\n)*+'
            rf'(?:{paired}(?<!{mark})"{end}{plain}\n|(\Z))'.encode()
        )

    def record_lengths(self, block: bytes, is_last: bool) -> tuple[list[int], bool]:
        """Of a block of whole lines, up to a quote that is still open; and if all are regular."""
        lengths, regular, start = [], True, 0
        match_regular = self._regular.match
        in_doubt = not self._is_told and b'\\"' in block  # whether a backslash escapes a quote
        while start < len(block):
            usual = match = match_regular(block, start)
            if not match or (in_doubt and b'\\"' in match[0]):
                if not (match := self._irregular(block, start, is_last)):
                    break
                regular = regular and usual is not None and usual.end() == match.end()
            lengths.append(match.end() - start)
            start = match.end()
        return lengths, regular

    def _irregular(self, block: bytes, start: int, is_last: bool) -> re.Match[bytes] | None:
        """Match a record, keeping a cell with faulty quotes whole. None if it takes more lines."""
        if not (usual := (self._any if is_last else self._closed).match(block, start)):
            return None
        sound = self._sound.match(block, start)
        if sound and (self._is_told or b'\\"' not in sound[0]):
            return sound
        longer = (self._backslashed if sound else self._faulty).match(block, start)
        if longer and longer[1] is not None:  # it ran to the end of the block
            if not is_last and len(block) - start < MOST_JOINED:
                return None
        elif longer and usual.end() < longer.end() <= start + MOST_JOINED:
            return longer
        return usual

    def records(self, lines: bytes) -> Iterator[re.Match[bytes]]:
        return self._any.finditer(lines)

    def split(self, record: str) -> Iterator[tuple[str, bool]]:
        """Each cell, and whether it opens a quote that it does not close properly."""
        record = record.removesuffix("\n").removesuffix("\r")
        if not self.quoting:
            yield from ((cell, False) for cell in record.split(self.delimiter.decode()))
            return
        for match in self._cell.finditer(record):
            quoted, bare, end = match.groups()
            if quoted is None:
                cell = bare.replace(f'{self.escape}"', '"') if self.escape else bare
                is_stray = bare.startswith('"') and self.delimiter != b"\t"
                yield cell.removeprefix(" " * self.padded), is_stray or "\n" in bare
            elif self.escape:
                yield self._escaped.sub(r"\1\2", quoted), False
            else:
                yield quoted.replace('""', '"'), False
            if end is not None:
                return

    def cells(self, record: str, width: int) -> list[str]:
        found = list(itertools.islice(self.split(record), width + MAX_COLUMNS))
        if any(stray for _, stray in found):
            fix = ESCAPE_HINT if '\\"' in record and not self.escape else ""
            raise ValueError(
                f"a quoted cell is not closed, or holds a quote that is not doubled{fix}"
            )
        cells = [cell for cell, _ in found]
        if not any(cell.strip() for cell in cells):
            return [""] * width
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise ValueError(f"it has {len(cells)} cells, and the header has {width}")
        return cells


dialect_of = cache(Dialect)


class Header(NamedTuple):
    dialect: Dialect
    names: list[str]
    length: int  # the bytes before the first row
    unused: Sequence[str] = ()  # what the header says, where the columns go by number
    is_guessed: bool = False  # so that its line goes in the ledger


def find_header(head: bytes, delimiters: Sequence[bytes], request: Request) -> Header:
    """The line that names the columns in use, or else the first that is as wide as the rows."""
    wanted = [c for c in request.columns if c != WHOLE_ROW and not request.may_lack(c)]
    escape = request.options.escape
    head = head if head.endswith(b"\n") else head + b"\n"
    if form := request.csv_form:
        delimiters = [form.delimiter.encode()] if form.delimiter else delimiters
    candidates = [
        (score, header)
        for delimiter in delimiters
        for score, header in _candidates(head, dialect_of(delimiter, escape=escape), wanted)
    ]
    (named, *_), header = max(candidates, key=lambda candidate: candidate[0])
    if form and (form.names or not (form.has_header and form.quoting)):
        mark = _likeliest(head, candidates).dialect.delimiter
        return _as_told(head, dialect_of(mark, form.quoting, escape=escape), form, wanted)
    if wanted and all(column.isdigit() for column in wanted):
        likeliest = _likeliest(head, candidates)
        rows, width = _first_rows(head, likeliest.dialect), len(likeliest.names)
        table = [cells for cells, _ in rows if len(cells) == width]
        if named < len(wanted) or numbered.are_places(wanted, table):
            header = Header(likeliest.dialect, numbered.place_names(width), 0)
            if rows[0][0] == table[0] and numbered.begins_with_names(table):
                header = header._replace(length=rows[0][1], unused=table[0], is_guessed=True)
    header = header._replace(dialect=_as_written(head, header, escape))
    names = header.names
    while len(names) > 1 and not names[-1]:  # a delimiter at the end of every line
        names = names[:-1]
    return header._replace(names=names)


def _likeliest(head: bytes, candidates: list[tuple[tuple[int, ...], Header]]) -> Header:
    """With no names to go by. A sign of the text may stand in every row, as the delimiter does."""

    def evidence(header: Header) -> tuple[float, ...]:
        mark, rows = header.dialect.delimiter, _first_rows(head, header.dialect)
        spaced = head.count(mark + b" ") / max(head.count(mark), 1)
        numerals = numbered.numerals_in([cells for cells, _ in rows])
        return mark == b"\t" and mark in head, numerals, spaced < 0.5, len(header.names)

    best = max(score[1:-1] for score, _ in candidates)
    tied = [header for score, header in candidates if score[1:-1] == best]
    return max(tied, key=evidence) if tied[1:] else tied[0]


def _as_told(head: bytes, dialect: Dialect, form: CsvForm, wanted: list[str]) -> Header:
    start = len(head) - len(head.lstrip(b"\r\n"))
    first = next(dialect.records(head[start:]))[0]
    first = first if dialect.quoting else first[: first.index(b"\n") + 1]
    cells = [cell.strip() for cell, _ in dialect.split(first.decode("utf-8", "replace"))]
    names = list(form.names) or (cells if form.has_header else [])
    if not names or (wanted and all(c.isdigit() and c not in names for c in wanted)):
        names = numbered.place_names(len(names or cells))
    length = (start + len(first)) * form.has_header
    return Header(dialect, names, length, cells if names != cells else ())


def _as_written(head: bytes, header: Header, escape: str | None) -> Dialect:
    mark = header.dialect.delimiter
    if mark != b"\t":
        line = head[: header.length].rstrip().rpartition(b"\n")[2]
        return dialect_of(
            mark, padded=0 < line.count(mark) == line.count(mark + b" "), escape=escape
        )
    # With no quoting each line is a row. A writer that quotes would double a quote within a cell.
    lines = head[header.length :].split(b"\n")
    lines = lines[: -2 if len(head) >= HEAD_BYTES else None]  # the last may be cut
    if escape or {line.count(mark) for line in lines if line.strip()} != {len(header.names) - 1}:
        return header.dialect
    return dialect_of(mark, quoting=not _UNDOUBLED.search(b"\n".join(lines)))


def _first_rows(head: bytes, dialect: Dialect) -> list[tuple[list[str], int]]:
    """The cells of each, and where it ends."""
    rows = []
    for record in itertools.islice(dialect.records(head), HEAD_RECORDS):
        cells = itertools.islice(dialect.split(record[0].decode("utf-8", "replace")), MAX_COLUMNS)
        rows.append(([cell.strip(" \t\ufeff") for cell, _ in cells], record.end()))
    return rows


def _candidates(
    head: bytes, dialect: Dialect, wanted: list[str]
) -> Iterator[tuple[tuple[int, ...], Header]]:
    rows = _first_rows(head, dialect)
    filled = [sum(map(bool, names)) for names, _ in rows]
    for number, (names, end) in enumerate(rows):
        # A row that happens to hold a column's name is no header: what is above must be titles.
        above = zip(rows[:number], filled, strict=False)
        if number and any(
            n > 1 and n >= filled[number] and len(r) == len(names) for (r, _), n in above
        ):
            continue
        widths = Counter(len(row) for row, _ in rows[number + 1 :] if any(row))
        fits = widths[len(names)] * 2 >= widths.total()
        named = sum(first_step(column, names) is not None for column in wanted)
        is_table = fits and filled[number] > 1 and bool(widths or not number)
        score = (named, is_table, bool(filled[number]), -number, fits, len(names))
        yield score, Header(dialect, names, end)
