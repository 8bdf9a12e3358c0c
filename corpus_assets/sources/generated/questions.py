"""Writes the prompt for each document of a part. A document's text is never read as a template."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any

import pyarrow as pa

from corpus_assets.recipe.sections.models import AskOptions
from corpus_assets.recipe.sections.rows import Turn
from corpus_assets.recipe.sections.where import parse_condition
from corpus_assets.schemas.answers import QUESTIONS, QUESTIONS_FILE
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.sources.generated.columns import (
    as_rows,
    as_table,
    hashes_as_read,
    require_columns,
    with_answer,
)
from corpus_assets.sources.rows import cells
from corpus_assets.sources.rows.templates import Faults, fill
from corpus_assets.sources.rows.where import admitted
from corpus_assets.store.results import Stats

VERSION = 1


def write_questions(
    options: AskOptions,
    where: str | None,
    later: Mapping[str, str],
    pool: Path,
    scores: Mapping[str, Path],
    chosen: list[int] | None,
    out: Path,
) -> Stats:
    """Consider the `chosen` rows of a pool's part, or all.

    `later` has the columns that options will need beside the answers, so that a slip costs nothing.
    """
    documents = read_table(pool / DOCUMENTS_FILE)
    chosen = list(range(len(documents))) if chosen is None else chosen
    rows, parents = as_rows(documents, chosen, scores), hashes_as_read(pool, documents).tolist()
    require_columns(rows, dict.fromkeys(options.columns, "generate" if later else "prompt"))
    require_columns(list(map(with_answer, rows)), later)
    faults: Faults = {}
    if where and rows:
        names = parse_condition(where).meta.root_names()
        require_columns(rows, dict.fromkeys(names, "where"))
        passes, causes = admitted(as_table(rows, names, where), where)
        faults = {at: ("where", None) for at, each in enumerate(passes) if not each}
        faults |= {at: ("bad_row.where", cause) for at, cause in causes.items()}
    stretches = _stretches(options.turns, as_table(rows, options.columns), faults) if rows else ()
    questions = []
    for at, parts in enumerate(zip(*stretches, strict=True)):
        question = {"row": chosen[at], "doc_id": rows[at]["doc_id"], "parent": parents[chosen[at]]}
        if at in faults or None in parts:
            reason, detail = faults.get(at, ("empty", "it has nothing to put in the prompt"))
            question |= {"reason": reason, "detail": detail}
        else:
            prompt = cells.to_json([turn for part in parts for turn in part])
            key = blake2b(prompt, digest_size=16).hexdigest()
            question |= {"key": key, "prompt": prompt, "size": len(prompt)}
        questions.append(question)
    write_table(pa.Table.from_pylist(questions, QUESTIONS), out / QUESTIONS_FILE)
    return {}


def _stretches(turns: Sequence[Turn | str], table: pa.Table, faults: Faults) -> Iterator[list[Any]]:
    """For each entry of the prompt, yield its turns in every row, or None where a row has none."""
    for turn in turns:
        if isinstance(turn, Turn):
            roles, texts = (fill(t, table, faults).to_pylist() for t in (turn.role, turn.content))
            pairs = zip(roles, texts, strict=True)
            yield [[{"role": r, "content": text}] if r and text else None for r, text in pairs]
            continue
        values = [cells.unpack(value) or None for value in cells.as_values(table[turn])]
        for at, value in enumerate(values):
            if isinstance(value, str):
                values[at] = [{"role": "user", "content": value}]
            elif value and not (
                isinstance(value, list) and all(isinstance(t, dict) and "role" in t for t in value)
            ):
                faults.setdefault(at, ("bad_row.type", f'"{turn}" is no list of {{role, content}}'))
        yield values
