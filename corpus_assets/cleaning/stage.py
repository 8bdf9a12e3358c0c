"""The pool stage: runs a source's steps over one part, and keeps the reason for every drop."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.cleaning.editing import keep_seams, turn_counts
from corpus_assets.cleaning.step import Rule, Step
from corpus_assets.schemas.documents import (
    DOCUMENTS_FILE,
    DROPPED,
    TEXT,
    is_blank,
    text_bytes,
    write_dropped,
)
from corpus_assets.schemas.hashes import AS_READ_FILE, hash_documents
from corpus_assets.schemas.prompts import TIE, holds_prompts, is_tie
from corpus_assets.schemas.tables import fill_table, read_table, write_table
from corpus_assets.schemas.verdicts import MOST_DROPPED
from corpus_assets.store.bucket_store import refer
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Flags

VERSION = 5
MEASURES_FILE = "measures.parquet"  # what the rules measured, a column for each reason
MEASURED_ROWS = 1024  # of each part: enough for a histogram
AGAIN = "#"  # where a step is listed again, its measures are named as in `length.min_words#2`


@dataclass(frozen=True)
class Cleaned:
    documents: pa.Table
    rows: npt.NDArray[np.int64]  # which of the rows given each of those was
    dropped: list[pa.Table]
    measures: dict[str, npt.NDArray[np.float32]]  # by row given; NaN where it did not get that far
    thresholds: dict[str, float]
    is_edited: bool  # whether any step may have changed a document
    warnings: list[str]


def clean(
    documents: pa.Table, steps: Sequence[Step], earlier: Sequence[str] = (), all_texts: bool = True
) -> Cleaned:
    """`earlier` names the steps that the stages before this one ran.

    Without `all_texts`, only each rule's narrowest, middle and widest miss keep their text.
    """
    given = documents.num_rows
    rows = np.arange(given)
    dropped: list[pa.Table] = []
    measures: dict[str, npt.NDArray[np.float32]] = {}
    thresholds: dict[str, float] = {}
    warnings: list[str] = []
    is_edited, times = False, Counter(earlier)
    for step in (inner for listed in steps for inner in listed.within()):
        if not documents.num_rows:
            break
        outcome = step.apply(documents)
        if outcome.documents is not None and holds_prompts(documents):
            outcome = replace(outcome, documents=keep_seams(documents, outcome.documents))
        warnings += outcome.warnings
        times[step.name] += 1
        again = f"{AGAIN}{times[step.name]}" * (times[step.name] > 1)
        rules = [(f"{step.name}.{rule.name}", rule) for rule in outcome.rules]
        if outcome.documents is not None:
            emptied = _emptied(documents, outcome.documents)
            detail = pa.repeat(f"{step.name} left no text in it, or in a turn", len(emptied))
            rules.append(("empty", Rule("empty", emptied, details=detail)))
            if holds_prompts(documents):
                rules.append((TIE, Rule(TIE, is_tie(outcome.documents))))
        stays = np.ones(documents.num_rows, bool)
        for reason, rule in rules:
            if rule.values is not None and rule.threshold is not None:
                measures[reason + again] = np.full(given, np.nan, np.float32)
                measures[reason + again][rows] = rule.values
                thresholds[reason + again] = rule.threshold
            if (fails := stays & rule.fails).any():
                dropped.append(_dropped(documents, fails, reason, rule, all_texts))
                stays &= ~fails
        if outcome.documents is not None:
            documents, is_edited = outcome.documents, True
        if not stays.all():
            documents, rows = documents.filter(pa.array(stays)), rows[stays]
    return Cleaned(documents, rows, dropped, measures, thresholds, is_edited, warnings)


def _emptied(before: pa.Table, after: pa.Table) -> Flags:
    """Half a pair is no use, and a chat with a turn wiped out would teach silence."""
    emptied = np.array(is_blank(after["text"]))
    if after["segments"].null_count < after.num_rows:
        old, new = (table["segments"].combine_chunks() for table in (before, after))
        was, now = (np.asarray(is_blank(_past_reasoning(each.flatten()))) for each in (old, new))
        emptied[np.repeat(np.arange(len(new)), turn_counts(new))[now & ~was]] = True
    return emptied


def _past_reasoning(turns: pa.Array) -> pa.Array:
    texts = turns.field("text")
    if not pc.any(pc.match_substring(texts, "<think>")).as_py():
        return texts
    return pc.replace_substring_regex(texts, r"(?s)^\s*<think>.*?(</think>|$)", "")


def _dropped(
    documents: pa.Table, fails: Flags, reason: str, rule: Rule, all_texts: bool
) -> pa.Table:
    rows = np.flatnonzero(fails)
    columns = {name: documents[name].take(rows) for name in ("file", "record", "doc_id")}
    columns["reason"] = pa.repeat(pa.scalar(reason, TEXT), len(rows))
    if rule.details is not None:
        columns["detail"] = rule.details.take(rows).cast(TEXT)
    miss = np.zeros(len(rows))
    if rule.values is not None and rule.threshold is not None:
        columns["value"] = rule.values[rows].astype(np.float64)
        columns["threshold"] = np.full(len(rows), float(rule.threshold))
        miss = np.abs(columns["value"] - columns["threshold"])
    is_left_out = np.full(len(rows), not all_texts)
    is_left_out[np.argsort(miss, kind="stable")[[0, len(rows) // 2, -1]]] = False
    columns["text"] = documents["text"].take(pa.array(rows, mask=is_left_out))
    return fill_table(DROPPED, columns)


def pass_part(source: Path, documents: int, size: int, out: Path) -> Stats:
    """What `clean_part` gives for no steps, without reading the text."""
    refer(source / DOCUMENTS_FILE, out / DOCUMENTS_FILE)
    if (source / AS_READ_FILE).exists():
        refer(source / AS_READ_FILE, out / AS_READ_FILE)
    counts = {"read": documents, "documents": documents, "bytes": size}
    return {**counts, "dropped": {}, "thresholds": {}}


def _write_as_read(documents: pa.Table, cleaned: Cleaned, out: Path) -> None:
    """Splits are drawn from these hashes, so that no edit moves a document to another."""
    before = hash_documents(documents)[cleaned.rows, 0]
    if (before != hash_documents(cleaned.documents)[:, 0]).any():
        np.save(out / AS_READ_FILE, before)


def clean_part(
    source: Path, steps: Sequence[Step], out: Path, earlier: Sequence[str] = ()
) -> Stats:
    documents = read_table(source / DOCUMENTS_FILE)
    cleaned = clean(documents, steps, earlier, all_texts=False)  # the source holds every text
    if cleaned.documents is documents or cleaned.documents.equals(documents):
        refer(source / DOCUMENTS_FILE, out / DOCUMENTS_FILE)
    else:
        write_table(cleaned.documents, out / DOCUMENTS_FILE)
        if cleaned.is_edited and not (source / AS_READ_FILE).exists():
            _write_as_read(documents, cleaned, out)
    if (source / AS_READ_FILE).exists():  # an earlier stage has edited them
        np.save(out / AS_READ_FILE, np.load(source / AS_READ_FILE)[cleaned.rows])
    if cleaned.measures:
        stride = -(-documents.num_rows // MEASURED_ROWS)
        sample = {reason: values[::stride].copy() for reason, values in cleaned.measures.items()}
        write_table(pa.table(sample), out / MEASURES_FILE)
    return {
        "read": documents.num_rows,
        "documents": cleaned.documents.num_rows,
        "bytes": text_bytes(cleaned.documents),
        "dropped": write_dropped(cleaned.dropped, out),
        "thresholds": cleaned.thresholds,
        **({"warnings": cleaned.warnings} if cleaned.warnings else {}),
    }


def heavy_loss(
    source: str, read: int, dropped: Mapping[str, int], advice: Callable[[], str] = str
) -> str | None:
    """The steps count together: where two share the loss, neither alone would reach the limit."""
    total = sum(dropped.values())
    if total <= MOST_DROPPED * read:
        return None
    largest = sorted(dropped, key=lambda reason: (-dropped[reason], reason))[:3]
    rules = ", ".join(f"{reason} ({dropped[reason]:,})" for reason in largest)
    return (
        f'Cleaning dropped {total:,} of the {read:,} documents of source "{source}" '
        f'({total / read:.1%}), by {rules}. {advice()}"corpus preview" shows what each step does.'
    )
