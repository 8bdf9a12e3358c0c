"""Short stretches of documents for display, with personal data and secrets taken out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.cleaning.redaction.redact import for_display
from corpus_assets.schemas.documents import origins
from corpus_assets.schemas.prompts import fields_of
from corpus_assets.wording import cut_around, measurement, shorten

# Text is redacted before it is cut, since half of a secret no longer looks like one. This much
# beyond the cut is redacted with it, which covers the longest private keys.
MARGIN = 20_000
SHOWN_COLUMNS = ["doc_id", "text", "segments"]  # what an example is made from
FIELD_CHARACTERS = 80


def openings(texts: Sequence[str | None], characters: int = 400, lines: int = 8) -> list[str]:
    redacted = for_display([(text or "")[: characters + MARGIN] for text in texts])
    return [shorten(text.strip("\n"), characters, lines) for text in redacted]


def around(text: str, wanted: str) -> tuple[str, str, str]:
    """What comes before `wanted`, itself, and what follows; or else the text's opening."""
    first = max(text.find(wanted) - MARGIN, 0)
    (redacted,) = for_display([text[first : first + len(wanted) + 2 * MARGIN]])
    if not wanted or (start := redacted.find(wanted)) < 0:
        return openings([text])[0], "", ""
    return cut_around(redacted, start, start + len(wanted), reach=200, lines=4)


@dataclass(frozen=True)
class Example:
    doc_id: str
    text: str  # its opening
    value: float | None = None
    threshold: float | None = None
    detail: str | None = None

    @property
    def note(self) -> str:
        return measurement(self.value, self.threshold) or self.detail or ""


def examples_of(rows: Sequence[Mapping[str, Any]]) -> list[Example]:
    """From rows of documents, or of what was dropped."""
    together = openings([row.get(key) for row in rows for key in ("doc_id", "text", "detail")])
    shown = together[::3], together[1::3], together[2::3]
    return [
        Example(doc_id, _fields(row) or text, row.get("value"), row.get("threshold"), why or None)
        for row, doc_id, text, why in zip(rows, *shown, strict=True)
    ]


def _fields(row: Mapping[str, Any]) -> str:
    """Give a line to a prompt and to each answer, so that a long one hides no other."""
    fields = fields_of(row.get("segments"))
    lines = (" ".join(each.split()) for each in openings(list(fields.values())))
    return "\n".join(
        f"{name}: {shorten(line, FIELD_CHARACTERS, 1)}"
        for name, line in zip(fields, lines, strict=True)
    )


def with_segments(dropped: pa.Table, given: pa.Table) -> pa.Table:
    """Add to a few dropped rows the segments that they had when a stage was `given` them."""
    places = (origins(each["file"], each["record"]) for each in (dropped, given))
    return dropped.append_column("segments", given["segments"].take(pc.index_in(*places)))


def spread(table: pa.Table, count: int) -> pa.Table:
    """Rows from all over a table. Of measured drops: from the narrowest miss to the widest."""
    order = np.arange(table.num_rows)
    if "value" in table.column_names and not table["value"].null_count:
        miss = np.abs(table["value"].to_numpy() - table["threshold"].to_numpy())
        order = np.argsort(miss, kind="stable")
    places = np.linspace(0, table.num_rows - 1, min(count, table.num_rows)).astype(np.int64)
    return table.take(order[places])
