"""A slice's `where` and `by` on one part of a pool, over its scores and its kept columns.

Kept columns are stored as JSON, which has no dates and one width of float. Those are restored here,
and the rest is read as a source's own `where` reads JSON.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.recipe.sections.slices import SliceOptions
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.scores import FAILS_WHERE, JUDGED, JUDGED_FILE, UNSCORED, read_scores
from corpus_assets.schemas.tables import read_table
from corpus_assets.sources.rows import cells
from corpus_assets.sources.rows.where import admitted
from corpus_assets.store.results import Stats

VERSION = 2
EXACT_INTEGERS = 2**53  # a float holds no larger one exactly

_DATE = r"^\d{4}-\d\d-\d\d"
_OF_TIME = re.compile(
    r"(?i)\b(date|timestamp|interval)\s*'|\b(extract|date_part|strftime)\s*\(|'[\d-]{10} \d\d:\d\d"
)


def judge_part(
    options: SliceOptions, documents: int, scores: Mapping[str, Path], pool: Path | None, out: Path
) -> Stats:
    """`pool` is given where the slice uses kept columns."""
    columns = {name: pa.array(read_scores(at), from_pandas=True) for name, at in scores.items()}
    present = []
    if pool is not None:
        stored = read_table(pool / DOCUMENTS_FILE, ["meta"])["meta"].to_pylist()
        metas = [cells.from_json(meta or "{}") for meta in stored]
        for name in [name for name in options.columns if name not in scores]:
            values = [cells.reach(meta, name) for meta in metas]
            present += [name] * any(value is not cells.ABSENT for value in values)
            columns[name] = restored_column(values, options.where)
    judged, faults = np.zeros(documents, JUDGED), dict[int, str]()
    if options.by:
        judged["value"] = (
            read_scores(scores[options.by])
            if options.by in scores
            else _numbers(columns[options.by])
        )
        judged["fault"][~np.isfinite(judged["value"])] = UNSCORED
    if options.where and documents:
        try:
            passes, faults = admitted(pa.table(columns), options.where)
        except RecipeError as error:  # its place is in the slice, and not in the pack
            raise RecipeError(f'A slice has "where: {options.where}". {error}') from None
        lacks = np.zeros(documents, bool)
        for name in scores.keys() & options.columns_of_where:
            lacks |= np.isnan(read_scores(scores[name]))
        judged["fault"][~passes] = np.where(lacks, UNSCORED, FAILS_WHERE)[~passes]
    np.save(out / JUDGED_FILE, judged)
    return {
        "present": present,
        "faults": len(faults),
        "first_fault": next(iter(faults.values()), None),
    }


def _numbers(column: pa.Array) -> np.ndarray:
    """NaN for what is no number. In CSV, numbers are text too."""
    texts = pl.Series(cells.as_text(column)).str.strip_chars()
    if (texts.cast(pl.Int128, strict=False).abs() > EXACT_INTEGERS).any():
        raise DataError(
            f'A slice\'s "by" cannot rank integers over {EXACT_INTEGERS:,}. Use "where".'
        )
    return texts.cast(pl.Float64, strict=False).to_numpy()


def restored_column(values: list[Any], where: str | None) -> pa.Array:
    """Make a column of values that were stored as JSON, for this condition."""
    return _with_dates(cells.from_values(list(map(_restored, values))), where)


def _restored(value: Any) -> Any:
    """A float32 of 0.7 was stored as 0.699999988079071."""
    if isinstance(value, float) and len(repr(value)) > 14 and abs(value) < 1e38:
        narrow = np.float32(value)
        return float(str(narrow)) if float(narrow) == value else value
    return None if value is cells.ABSENT else value


def _with_dates(column: pa.Array, where: str | None) -> pa.Array:
    """Text that is all dates or all times, as those, where the condition speaks of time."""
    if not (cells.is_text(column.type) and _OF_TIME.search(where or "")):
        return column
    texts = pl.Series(column)
    if texts.null_count() == len(texts):
        return column
    try:
        if texts.str.contains(f"{_DATE}$").all():
            return texts.str.to_date("%F").to_arrow()
        if texts.str.contains(rf"{_DATE}T[\d:.]+(Z|[+-][\d:]+)?$").all():
            zoned = texts.str.contains(r"T.*[Z+-]").any()
            return texts.str.to_datetime("%FT%T%.f" + "%#z" * zoned).to_arrow()
    except pl.exceptions.PolarsError:
        pass  # it stays text, which the condition then refuses
    return column
