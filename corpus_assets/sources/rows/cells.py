"""The values of a column, whatever the format that they came in.

A reader gives a column in any Arrow type. Where values have no one type, as in JSON, it gives the
JSON extension type. What a value becomes here depends on that value alone, never on its batch.
"""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.packs.layouts import parsed
from corpus_assets.schemas.documents import TEXT

JSON = pa.json_(TEXT)
WHOLE_ROW = "*"  # as a column's path
ABSENT: Any = object()
MAX_DEPTH = 200
MAX_VALUES = 2_000_000  # in one record; parsed, each takes up to some hundred bytes
MAX_LITERAL = 1_000_000  # characters; Python's own parser takes some hundred bytes for each

_ESCAPE = re.compile(rb"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..))")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""", re.DOTALL)


def is_text(kind: pa.DataType) -> bool:
    return bool(kind in (pa.string(), pa.large_string(), pa.string_view()))


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, with null for NaN, which is how pandas writes a missing value of any type."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.float32(), pa.float64()):
        column = pc.if_else(pc.is_nan(column), None, column)
    return column


def mend(text: str) -> str:
    """With U+FFFD for each lone surrogate."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def text_array(texts: Sequence[str | None]) -> pa.Array:
    try:
        return pa.array(texts, TEXT)
    except UnicodeEncodeError:
        return pa.array([text and mend(text) for text in texts], TEXT)


def _other(value: Any) -> Any:
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def to_json(value: Any) -> bytes:
    try:
        return orjson.dumps(value, _other, orjson.OPT_NON_STR_KEYS)
    except TypeError:  # a lone surrogate, or an integer past 64 bits
        text = json.dumps(value, ensure_ascii=False, default=_other, separators=(",", ":"))
        return mend(text).encode()


def from_json(text: str | bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        raw = mend(text).encode() if isinstance(text, str) else text
    raw = _ESCAPE.sub(lambda found: b"\\ufffd" if found[1] else found[0], raw)  # lone surrogates
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        pass
    # Python's parser admits more of what people's files hold: NaN, raw tabs.
    return json.loads(raw.decode(), strict=False)


def unpack(value: Any) -> Any:
    """The list or object that a string spells, as JSON or a Python literal; else the value."""
    if not isinstance(value, str) or not (text := value.strip()).startswith(("[", "{")):
        return value
    values = text.count(",") + text.count("[") + text.count("{")
    try:
        if values > MAX_VALUES:
            return value
        try:
            found = from_json(text)
        except ValueError:
            if len(text) > MAX_LITERAL or lacks_commas(text):
                return value
            with warnings.catch_warnings(action="ignore"):  # of escapes that Python frowns on
                found = ast.literal_eval(text)  # builds constants, and runs nothing
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value
    shallow = values <= MAX_DEPTH or _depth(found) <= MAX_DEPTH
    return found if isinstance(found, list | dict) and shallow else value


def lacks_commas(literal: str) -> bool:
    """Whether strings stand side by side, as numpy prints them. Python would glue them together."""
    return re.search(r"\0\s*[bru]?\0", _QUOTED.sub("\0", literal)) is not None


def is_padded(column: pa.Array | pa.ChunkedArray) -> bool:
    """Whether its objects share one Arrow type, which gives each the others' keys as null."""
    return "struct<" in str(column.type)


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, list | dict)]:
        depth += 1
        level = [v for each in level for v in (each.values() if isinstance(each, dict) else each)]
    return depth


def _unless_null(value: Any) -> bytes | None:
    """Spell a value that strict JSON has only null for. NaN is null here too."""
    return json.dumps(value).encode() if isinstance(value, float) and math.isinf(value) else None


def from_values(values: Sequence[Any]) -> pa.Array:
    if set(map(type, values)) <= {str, type(None)}:
        return text_array(values)
    written = [
        _unless_null(value) if (text := to_json(value)) == b"null" else text for value in values
    ]
    return pa.ExtensionArray.from_storage(JSON, pa.array(written, TEXT))


def as_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    column = plain(column)
    if isinstance(column.type, pa.JsonType):
        return [text and from_json(text) for text in column.storage.to_pylist()]
    kind = str(column.type)
    values = list(column.to_pylist(maps_as_pydicts="lossy" if "map<" in kind else None))
    return [parsed(each, column.type) for each in values] if "arrow.json" in kind else values


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Strings as they are, and other values as JSON spells them."""
    column = plain(column)
    if isinstance(column.type, pa.JsonType):
        written = column.storage.cast(TEXT)
        if not pc.any(pc.starts_with(written, '"')).as_py():
            return written
    elif not pa.types.is_nested(column.type):
        try:
            return column.cast(TEXT)
        except pa.ArrowException:
            pass
    return text_array([spell(value) for value in as_values(column)])


def spell(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    written = to_json(value)
    return str(orjson.loads(written)) if written.startswith(b'"') else written.decode()


def is_nested(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Which values are lists or objects."""
    column = plain(column)
    if isinstance(column.type, pa.JsonType):
        return pc.match_substring_regex(column.storage, r"^[\[{]").fill_null(False)
    return column.is_valid() if pa.types.is_nested(column.type) else pa.repeat(False, len(column))


def fitting(wanted: str, names: Iterable[Any]) -> str | None:
    """`wanted` itself, or the only name that differs from it by case or padding alone."""
    names = list(names)
    if wanted in names:
        return wanted
    folded = wanted.strip().casefold()
    near = [name for name in names if str(name).strip().casefold() == folded]
    return near[0] if len(near) == 1 else None


def first_step(path: str, names: Iterable[Any]) -> tuple[str, str] | None:
    """The name that a dotted path begins with, and the rest. A name may hold dots itself."""
    names, head = list(names), path
    while (name := fitting(head, names)) is None:
        head, dot, _ = head.rpartition(".")
        if not dot:
            return None
    return name, path[len(head) + 1 :]


def reach(value: Any, path: str) -> Any:
    """What a dotted path leads to, or ABSENT."""
    while path:
        if isinstance(value, dict):
            if path in value:
                return value[path]
            if (step := first_step(path, value)) is None:
                return ABSENT
            value, path = value[step[0]], step[1]
        elif isinstance(value, list):
            index, _, path = path.partition(".")
            if not re.fullmatch(r"-?\d+", index) or not -len(value) <= int(index) < len(value):
                return ABSENT
            value = value[int(index)]
        elif value is None:
            return None
        elif isinstance(value := unpack(value), list | dict):
            continue
        else:
            return ABSENT
    return value


def select(batch: pa.RecordBatch, path: str) -> pa.Array | None:
    """The column that a dotted path leads to, or None where the batch has no such column."""
    column = batch.to_struct_array()
    if path == WHOLE_ROW:
        return column
    while path and pa.types.is_struct(column.type):
        if (step := first_step(path, column.type.names)) is None:
            return None
        column, path = pc.struct_field(column, [column.type.names.index(step[0])]), step[1]
    if not path:
        return column
    values = [reach(value, path) for value in as_values(column)]
    return from_values([None if value is ABSENT else value for value in values])
