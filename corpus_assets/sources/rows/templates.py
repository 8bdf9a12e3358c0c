"""Fills a template from a batch's columns. A null is nothing, never the word "None"."""

from string import Formatter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.rows import Slot, parse_template
from corpus_assets.schemas.documents import TEXT, is_blank
from corpus_assets.sources.rows import cells

Faults = dict[int, tuple[str, str | None]]
"""By row: the ledger's reason and detail."""


def template_columns(template: str) -> list[str]:
    return [slot.column for slot in parse_template(template) if slot.column]


def fill(template: str, table: pa.Table, faults: Faults) -> pa.Array:
    """Null where every column is blank: the template's own words are no document.

    `faults` gains the rows that have a list or an object where the template wants text.
    """
    parts: list[Any] = [pa.repeat(pa.scalar("", TEXT), table.num_rows)]
    blank = None
    for slot in parse_template(template):
        parts.append(pa.scalar(slot.before, TEXT))
        if slot.column is None:
            continue
        column = table[slot.column]
        if not slot.conversion and pc.any(nested := cells.is_nested(column)).as_py():
            detail = (
                f'"{slot.column}" is a list or an object, not text. Reach inside it with a dot, or '
                f'write "{{{slot.column}!r}}" to have it printed as it is'
            )
            for row in pc.indices_nonzero(nested).to_pylist():
                faults.setdefault(row, ("bad_row.type", detail))
            column = column.take(pa.array(np.arange(len(column)), mask=np.asarray(nested)))
        if slot.spec or slot.conversion:
            values = cells.as_values(column)
            texts = cells.text_array([_formatted(value, slot) for value in values])
        else:
            texts = cells.as_text(column)
        parts.append(texts.fill_null(""))
        blank = is_blank(texts) if blank is None else pc.and_(blank, is_blank(texts))
    joined = pc.binary_join_element_wise(*parts, pa.scalar("", TEXT))
    return joined if blank is None else pc.if_else(blank, pa.scalar(None, TEXT), joined)


def _formatted(value: Any, slot: Slot) -> str | None:
    if value is None or value == "":
        return None
    value = Formatter().convert_field(value, slot.conversion)
    for read in (lambda same: same, int, float):  # in CSV, numbers are text too
        try:
            return format(read(value), slot.spec)
        except (ValueError, TypeError, OverflowError):
            continue
    raise DataError(
        f'The format "{slot.spec}" does not suit {str(value)[:40]!r}, a value of "{slot.column}". '
        'Change the format, or leave such rows out with "where".'
    )
