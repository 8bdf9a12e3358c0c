"""Runs steps, written as a recipe writes them, over documents made in memory."""

import pyarrow as pa
from pydantic import TypeAdapter

from corpus_assets.cleaning.stage import clean
from corpus_assets.pipeline.project import CHOICES
from corpus_assets.recipe.sections.clean import Steps
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.schemas.documents import DOCUMENTS


def chat(*texts, roles=("user", "assistant"), **columns):
    turns = [{"role": roles[i % 2], "text": text} for i, text in enumerate(texts)]
    return {"text": "\n\n".join(texts), "segments": turns, **columns}


def pair(source, target):
    return chat(source, target, roles=("source", "target"))


def parse(step):
    return TypeAdapter(Steps).validate_python([step], context=CHOICES)[0]


def as_table(documents):
    rows = [{"text": each} if isinstance(each, str) else each for each in documents]
    rows = [{"file": "a", "record": i, "doc_id": str(i), **row} for i, row in enumerate(rows)]
    return pa.Table.from_pylist(rows, DOCUMENTS)


def run(step, documents, base=None, **source):
    table = as_table(documents)
    roles = {turn["role"] for turn in table["segments"][0].as_py() or ()}
    if "source" in roles:
        source["parallel"] = {"source": "en", "target": "de"}
    elif roles:
        source["messages"] = "messages"
    step = parse(step).bind(base, RowOptions(**source))
    return clean(table, [step])


def reasons(step, documents, base=None, **source):
    """Why each document was dropped; None for those kept."""
    dropped = run(step, documents, base, **source).dropped
    found = {row["record"]: row["reason"] for table in dropped for row in table.to_pylist()}
    return [found.get(i) for i in range(len(documents))]


def edited(step, *documents, base=None, **source):
    """The text of each document kept, or its turns' texts."""
    rows = run(step, documents, base, **source).documents.to_pylist()
    turns = [row["segments"] and [turn["text"] for turn in row["segments"]] for row in rows]
    assert all(row["text"] == "\n\n".join(t) for row, t in zip(rows, turns, strict=True) if t)
    return [each or row["text"] for row, each in zip(rows, turns, strict=True)]
