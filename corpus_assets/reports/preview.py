"""`preview`: what a source's steps do to a sample of it, with no build."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.assets.pool import PoolAsset
from corpus_assets.assets.source.asset import SourceAsset
from corpus_assets.assets.source.generated import GeneratedAsset
from corpus_assets.cleaning.redaction.redact import for_display
from corpus_assets.cleaning.stage import clean
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.execution.failures import explain
from corpus_assets.pipeline.notices import announce
from corpus_assets.reports.answers import Asker, Exchange, redacted
from corpus_assets.reports.excerpts import (
    SHOWN_COLUMNS,
    Example,
    examples_of,
    openings,
    spread,
    with_segments,
)
from corpus_assets.reports.sampling import SAMPLE_BYTES, read_some, thin
from corpus_assets.schemas.tables import count_values
from corpus_assets.wording import counted, shared_start

DIFF_LINES = 12
LINE_CHARACTERS = 200
COMPARED_LINES = 5000  # comparing costs the square of this at worst


@dataclass(frozen=True)
class Edit:
    doc_id: str
    diff: list[str]  # lines that start with "-" or "+", or "…" where some are left out


@dataclass(frozen=True)
class Shown:
    kept: list[Example]
    changed: list[Edit]
    dropped: dict[str, list[Example]]


@dataclass(frozen=True)
class Preview:
    read: int
    kept: int
    changed: int  # of those kept
    dropped: dict[str, int]  # the largest first
    examples: Shown
    answers: list[Exchange]

    def only(self, rule: str) -> "Preview":
        """With examples of one reason alone, which is named whole or by either of its parts."""
        found = self.examples.dropped.items()
        dropped = {reason: each for reason, each in found if rule in (reason, *reason.split("."))}
        return replace(self, examples=Shown([], [], dropped), answers=[])


def preview_source(graph: Graph, name: str, examples: int, asker: Asker) -> Preview:
    source, pool = graph.assets[f"source/{name}"], graph.assets[f"pool/{name}"]
    assert isinstance(source, SourceAsset | GeneratedAsset) and isinstance(pool, PoolAsset)
    if isinstance(source, GeneratedAsset):
        part, answers = asker.generated(source)
        parts = [part]
    else:
        parts, answers = read_some(source, asker.scratch.root).parts, []
    sample = thin(parts, SAMPLE_BYTES, graph.project.recipe.seed)
    announce([pool])
    try:
        cleaned = clean(sample.documents, pool.steps)
    except Exception as error:
        raise explain(error, pool) from error
    after = cleaned.documents.select(SHOWN_COLUMNS)
    before = sample.documents["text"].take(cleaned.rows)
    is_changed = pc.not_equal(before, after["text"])
    changed = after.append_column("before", before).filter(is_changed)
    cut = pc.subtract(pc.binary_length(changed["before"]), pc.binary_length(changed["text"]))
    changed = changed.take(pc.array_sort_indices(pc.abs(cut), order="descending"))
    dropped = pa.concat_tables([sample.dropped, *cleaned.dropped])
    counts = dict(sorted(count_values(dropped["reason"]).items(), key=lambda drop: -drop[1]))

    def some(table: pa.Table) -> list[Example]:
        rows = spread(table, examples)
        is_dropped = "reason" in table.column_names
        return examples_of(
            (with_segments(rows, sample.documents) if is_dropped else rows).to_pylist()
        )

    edits = [
        Edit(openings([row["doc_id"]])[0], diff_of(row["before"], row["text"]))
        for row in spread(changed, examples).to_pylist()
    ]
    shown = Shown(
        some(after.filter(pc.invert(is_changed))),
        edits,
        {reason: some(dropped.filter(pc.field("reason") == reason)) for reason in counts},
    )
    answers = list(map(redacted, [*answers, *asker.ratings(name)]))
    return Preview(sample.read, after.num_rows, changed.num_rows, counts, shown, answers)


def diff_of(before: str, after: str) -> list[str]:
    """The first lines that differ. It is empty where all that changed is redacted for display."""
    old, new = (text.split("\n")[:COMPARED_LINES] for text in for_display([before, after]))
    lines: list[str] = []
    for kind, start, stop, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            lines += _hunk(old[start:stop], new[first:last])
    if not lines and old == new and len(old) == COMPARED_LINES:
        return ["…"]
    return lines[:DIFF_LINES] + ["…"] * (len(lines) > DIFF_LINES)


def _spaces_shown(line: str) -> str:
    """Or a change of white space alone would look like none."""
    return line.rstrip(" \t").ljust(len(line), "·") or "¶"


def _hunk(old: list[str], new: list[str]) -> Iterator[str]:
    """A long line is shown from just before it starts to differ."""
    skip = 0
    if old and new:
        same = shared_start(old[0], new[0])
        skip = same - LINE_CHARACTERS // 4 if same > LINE_CHARACTERS // 2 else 0
    for sign, lines in (("-", old), ("+", new)):
        for number, line in enumerate(lines[: DIFF_LINES // 3]):
            start = 0 if number else skip
            cut = _spaces_shown(line)[start : start + LINE_CHARACTERS]
            yield f"{sign} {'… ' * bool(start)}{cut}{' …' * (len(line) > start + len(cut))}"
        if more := lines[DIFF_LINES // 3 :]:
            yield f"{sign} … and {counted(len(more), 'more line')}"
