"""The rows of a pack of texts, in their source's own shape, and the types of their columns.

All shards of a pack have the same columns, so the types are found first, from the pools. A type is
written as JSON: a name, `[type]` for a list, or an object for a struct. Values that fit no one type
are `json`. So are turns with calls, since a struct would pad one call with the arguments of others.
"""

import json
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from corpus_assets.packs.manifest import Json
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.fields import Fields
from corpus_assets.schemas.messages import row_of
from corpus_assets.schemas.tables import read_table
from corpus_assets.store.results import Stats

VERSION = 1
NULL, JSON, STRING = "null", "json", "string"
VARIABLES = "chat_template_kwargs"
_SCALARS = {type(None): NULL, bool: "bool", int: "int64", float: "float64", str: STRING}
_TURN = {"role": STRING, "content": STRING}

Kind = Any
Columns = dict[str, Kind]


def own_row(document: Json, fields: Fields) -> tuple[Json, Json]:
    """Return a document's own columns, and its kept ones under names that those leave free."""
    if fields.has_turns:
        row = row_of(document, fields.has_prompt)
    else:
        row = {"text": document.get("text", "")}
        row |= {"segments": document["segments"]} if fields.is_parallel else {}
    kept = orjson.loads(document["meta"] or "{}")
    return row, {
        f"kept_{name}" if name in row else name: value
        for name, value in kept.items()
        if not (fields.has_turns and name == VARIABLES)
    }


def rows_of(texts: pa.Table, sources: Mapping[str, Fields], columns: Columns) -> Iterable[Json]:
    """Yield the rows of some documents. A kept column takes the place of one of ours."""
    for document in texts.to_pylist():
        row, kept = own_row(document, sources[document["source"]])
        if VARIABLES in columns:  # TRL takes no null for these
            row.setdefault(VARIABLES, {})
        yield row | {name: document[name] for name in ("source", "doc_id")} | kept


def survey(pool: Path, fields: Fields, out: Path) -> Stats:
    """Find the type of each column of one part."""
    wanted = ["meta"] if fields.is_plain else ["meta", "segments", "tools", "given"]
    own: Columns = {}
    others: Columns = {"source": STRING, "doc_id": STRING}
    for document in read_table(pool / DOCUMENTS_FILE, wanted).to_pylist():
        row, kept = own_row(document, fields)
        for name, value in row.items():
            kind = _kind_of(value)
            if fields.has_turns and kind not in (STRING, [_TURN]):
                kind = JSON if name == VARIABLES else [JSON]
            own[name] = _widest(own.get(name, NULL), kind)
        for name, value in kept.items():
            others[name] = _widest(others.get(name, NULL), _kind_of(value))
    return {"own": list(own.items()), "others": list(others.items())}


def joined(old: Columns, surveys: list[Stats], may_grow: bool) -> Columns:
    """Join the parts' columns. A pack that `may_grow` has room for calls that are yet to come."""
    columns = dict(old)
    for key in ("own", "others"):
        for name, kind in (each for found in surveys for each in found[key]):
            columns[name] = _widest(columns.get(name, NULL), kind)
        turns = [name for name, kind in columns.items() if kind in ([_TURN], [JSON])]
        if may_grow and turns and key == "own" and not old:
            columns |= {name: [JSON] for name in (*turns, "tools")} | {VARIABLES: JSON}
    return columns


def _kind_of(value: Any) -> Kind:
    if isinstance(value, list):
        return [reduce(_widest, map(_kind_of, value), NULL)]
    if isinstance(value, dict):
        return {key: _kind_of(each) for key, each in value.items()} or JSON
    return JSON if type(value) is int and abs(value) >= 2**63 else _SCALARS[type(value)]


def _widest(one: Kind, other: Kind) -> Kind:
    if other in (one, NULL) or one == NULL:
        return other if one == NULL else one
    if isinstance(one, list) and isinstance(other, list):
        return [_widest(one[0], other[0])]
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        return {key: _widest(one[key], other[key]) for key in one}
    return "float64" if {str(one), str(other)} == {"int64", "float64"} else JSON


def as_table(rows: list[Json], columns: Columns) -> pa.Table:
    arrays = {
        name: pa.array([_stored(row.get(name), kind) for row in rows], _type(kind, pa.string()))
        for name, kind in columns.items()
    }
    return pa.table({name: arrays[name].cast(_type(columns[name], pa.json_())) for name in arrays})


def _type(kind: Kind, of_json: pa.DataType) -> pa.DataType:
    if isinstance(kind, list):
        return pa.list_(_type(kind[0], of_json))
    if isinstance(kind, dict):
        return pa.struct({key: _type(each, of_json) for key, each in kind.items()})
    return of_json if kind == JSON else pa.type_for_alias(kind)


def _stored(value: Any, kind: Kind) -> Any:
    if value is None or kind == STRING:
        return value
    if isinstance(kind, list):
        return [_stored(each, kind[0]) for each in value]
    if isinstance(kind, dict):
        return {key: _stored(value[key], each) for key, each in kind.items()}
    return as_line(value).decode() if kind == JSON else float(value) if kind == "float64" else value


def as_line(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:  # an integer past 64 bits
        return json.dumps(value, ensure_ascii=False).encode()


def features(columns: Columns) -> list[Json]:
    """Describe the columns as the front matter of a dataset's card does."""
    return [{"name": name, **_feature(kind)} for name, kind in columns.items()]


def _feature(kind: Kind) -> Json:
    if isinstance(kind, list):
        ((key, inner),) = _feature(kind[0]).items()
        return {"list": {key: inner} if key == "list" else inner}
    return {"struct": features(kind)} if isinstance(kind, dict) else {"dtype": kind}
