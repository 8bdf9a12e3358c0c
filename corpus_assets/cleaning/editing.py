"""Edits of a batch's columns, for steps that change documents."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.schemas.documents import SEGMENT, TEXT, rewrite

if TYPE_CHECKING:
    import polars as pl

Edit = Callable[[pa.Array], pa.Array]


def with_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, values)


def rewrite_with(documents: pa.Table, edit: Callable[["pl.Series"], "pl.Series"]) -> pa.Table:
    """Edit each text, or each of its turns, with polars."""
    import polars as pl

    return rewrite(documents, lambda texts: edit(pl.Series(texts)).rechunk().to_arrow())


def edit_where(
    texts: pa.Array, chosen: npt.NDArray[np.bool_], edit: Callable[[str], str]
) -> pa.Array:
    """Pass the chosen texts through Python, one by one."""
    if not chosen.any():
        return texts
    mask = pa.array(chosen)
    edited = pa.array(map(edit, texts.filter(mask).to_pylist()), texts.type)
    return pc.replace_with_mask(texts, mask, edited)


def edit_turns(documents: pa.Table, **edits: Edit) -> pa.Table:
    """Edit fields of the segments. The documents' `text` is left as it is."""
    segments = documents["segments"].combine_chunks()
    if segments.null_count == len(segments):
        return documents
    flat = segments.flatten()
    fields = {field.name: flat.field(field.name) for field in SEGMENT}
    fields |= {name: edit(fields[name]).cast(TEXT) for name, edit in edits.items()}
    turns = pa.StructArray.from_arrays(list(fields.values()), fields=list(SEGMENT))
    offsets = pa.array(np.append(0, np.cumsum(turn_counts(segments))))
    edited = pa.LargeListArray.from_arrays(offsets, turns, mask=segments.is_null())
    return with_column(documents, "segments", edited)


def turn_counts(segments: pa.Array) -> npt.NDArray[np.int64]:
    return np.asarray(pc.fill_null(pc.list_value_length(segments), 0), np.int64)
