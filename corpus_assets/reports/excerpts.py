"""Short stretches of documents for display, with personal data and secrets taken out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.cleaning.redaction import for_display
from corpus_assets.reports.wording import measurement

# Text is redacted before it is cut, since half of a secret no longer looks like one. This much
# beyond the cut is redacted with it, which covers the longest private keys.
MARGIN = 20_000


def openings(texts: Sequence[str | None], characters: int = 400, lines: int = 8) -> list[str]:
    redacted = for_display([(text or "")[: characters + MARGIN] for text in texts])
    return [shorten(text.strip("\n"), characters, lines) for text in redacted]


def shorten(text: str, characters: int, lines: int) -> str:
    start = "\n".join(text[:characters].split("\n")[:lines])
    return f"{start.rstrip()} …" if text[len(start) :].strip() else start.rstrip()


def around(text: str, wanted: str, reach: int = 160) -> tuple[str, str, str]:
    """What comes before `wanted`, itself, and what follows; or else the text's opening."""
    start = max(text.find(wanted) - MARGIN, 0)
    (redacted,) = for_display([text[start : start + len(wanted) + 2 * MARGIN]])
    before, found, after = redacted.partition(wanted) if wanted else ("", "", "")
    if not found:
        return openings([text])[0], "", ""
    lead = shorten(before[::-1], reach, 3)[::-1] if before.strip() else ""
    return (
        lead,
        shorten(found, 2 * reach, 6) if found[2 * reach :] else found,
        shorten(after, reach, 3),
    )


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
    shown = (openings([row.get(key) for row in rows]) for key in ("doc_id", "text", "detail"))
    return [
        Example(doc_id, text, row.get("value"), row.get("threshold"), detail or None)
        for row, doc_id, text, detail in zip(rows, *shown, strict=True)
    ]


def spread(table: pa.Table, count: int) -> pa.Table:
    """Rows from all over a table. Of measured drops: from the narrowest miss to the widest."""
    order = np.arange(table.num_rows)
    if "value" in table.column_names and not table["value"].null_count:
        miss = np.abs(table["value"].to_numpy() - table["threshold"].to_numpy())
        order = np.argsort(miss, kind="stable")
    places = np.linspace(0, table.num_rows - 1, min(count, table.num_rows)).astype(np.int64)
    return table.take(order[places])
