"""Replaces personal data and secrets with placeholders, in pools and in whatever is displayed.

polars looks for each shape's hint in a whole batch. Only the few texts that have it go on to the
exact pattern, which needs Python's look-behind and a look at the context.
"""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpus_assets.cleaning.editing import edit_turns, edit_where, rejoin, rewrite, with_column
from corpus_assets.cleaning.redaction.credentials import SECRETS
from corpus_assets.cleaning.redaction.personal import EMAIL, IP_ADDRESSES, PHONES
from corpus_assets.cleaning.redaction.shape import ESCAPE, Shape, unescaped
from corpus_assets.schemas.documents import TEXT

EVERYTHING = (*SECRETS, EMAIL, *IP_ADDRESSES, *PHONES)


def for_display(texts: Sequence[str]) -> list[str]:
    """The texts without personal data or secrets. Shorten a text after this, never before."""
    shown = pa.array([text and text.encode(errors="replace").decode() for text in texts], TEXT)
    for shape in EVERYTHING:  # Arrow searches more slowly than polars, but is loaded already
        hinted = pc.match_substring_regex(shown, f"{shape.hint}|{ESCAPE}").fill_null(False)
        shown = edit_where(shown, np.asarray(hinted), shape.redact)
    return list(shown.to_pylist())


def redact(texts: pa.Array, shapes: Sequence[Shape]) -> pa.Array:
    if texts.null_count == len(texts):
        return texts
    plain = edit_where(texts, _hinted(texts, [ESCAPE]), unescaped)
    for shape in shapes:
        texts = edit_where(texts, _hinted(plain, [shape.hint]), shape.redact)
    return texts


def redact_documents(documents: pa.Table, shapes: Sequence[Shape]) -> pa.Table:
    """Redact every column that can reach a pack. Of `group`, only the split that it draws does."""
    plain, nested = partial(redact, shapes=shapes), partial(_redact_json, shapes=shapes)
    documents = edit_turns(rewrite(documents, plain, reach=()), name=plain, extra=nested)
    edits = {"doc_id": plain, "path": plain, "tools": nested, "given": nested, "meta": nested}
    for name, edit in edits.items():
        documents = with_column(documents, name, edit(documents[name].combine_chunks()))
    files = _redact_files(documents["file"].combine_chunks(), shapes)
    return with_column(rejoin(documents), "file", files)


def _hinted(texts: pa.Array, hints: Sequence[str]) -> npt.NDArray[np.bool_]:
    import polars as pl

    series = pl.Series(texts)
    found = [series.str.contains(hint).fill_null(False).to_numpy() for hint in hints]
    return np.asarray(np.any(found, axis=0))


def _redact_files(files: pa.Array, shapes: Sequence[Shape]) -> pa.Array:
    """Origins must stay unique, so a name that changes gains a hash of what it was."""
    names = files.unique()
    redacted = redact(names, shapes)
    if redacted.equals(names):
        return files
    renamed = [
        new if new == old else f"{new}~{xxhash.xxh3_64_hexdigest(old.encode())[:10]}"
        for old, new in zip(names.to_pylist(), redacted.to_pylist(), strict=True)
    ]
    return pa.array(renamed, TEXT).take(pc.index_in(files, names))


def _redact_json(values: pa.Array, shapes: Sequence[Shape]) -> pa.Array:
    if not shapes or values.null_count == len(values):
        return values
    hints = [r"\\[u/]", *(shape.hint for shape in shapes)]  # an escape can hide any other hint
    return edit_where(values, _hinted(values, hints), partial(_redact_written, shapes=shapes))


def _redact_written(written: str, shapes: Sequence[Shape]) -> str:
    try:
        value = json.loads(written)
    except ValueError:
        return _redact_string(written, shapes)
    if (redacted := redact_value(value, shapes)) == value:
        return written
    return json.dumps(redacted, ensure_ascii=False, separators=(",", ":"))


def redact_value(value: Any, shapes: Sequence[Shape] = EVERYTHING, key: str = "") -> Any:
    """A copy of a small JSON value, with its keys and all that it holds redacted."""
    if isinstance(value, dict):
        redacted: dict[str, Any] = {}
        for name, each in value.items():
            free = base = _redact_string(name, shapes)
            number = len(redacted)
            while free != name and (free in redacted or free in value):  # two addresses as keys
                free, number = f"{base}{number + 1}", number + 1
            redacted[free] = redact_value(each, shapes, base)
        return redacted
    if isinstance(value, list):
        return [redact_value(each, shapes, key) for each in value]
    if not isinstance(value, str | int):
        return value
    lead = f"{key}: "  # "phone" or "secret_key" tells what its value is
    if (text := _redact_string(f"{lead}{value}", shapes)) == f"{lead}{value}":
        return value
    return text.removeprefix(lead) if text.startswith(lead) else _redact_string(str(value), shapes)


def _redact_string(string: str, shapes: Sequence[Shape]) -> str:
    for shape in shapes:
        string = shape.redact(string)
    return string
