"""`show`: a row of a pack as the model sees it. It needs the pack alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from corpus_assets.packs.rows import PackRows
from corpus_assets.packs.tokenizer import Decode
from corpus_assets.reports.trace import Tracer
from corpus_assets.tokenization.files import read_spec
from corpus_assets.wording import shared_start


class ShownRun(NamedTuple):
    """Tokens that stand together, and share their mask and their side of a pair."""

    label: str  # "loss" or "no loss"; of a pair, "source" or "target"; else a field or a role
    pieces: list[tuple[str, bool]]  # text, and whether it is a marker


@dataclass(frozen=True)
class Row:
    text: str
    ids: list[int] | None  # None in a pack of text
    mask: list[int] | None
    spans: list[dict[str, Any]]  # each `start` counts from the start of the row


class RowViewer:
    def __init__(self, pack: str | Path, split: str, number: int) -> None:
        self._tracer = tracer = Tracer(pack, split)
        spans = tracer.spans_of_row(number)
        self._number = number
        self._middle: int | None = None
        if tracer.pack.layout.has_ids:
            rows = PackRows(tracer.pack, split, None)
            ids, mask = rows[number].tolist(), rows.mask(number).tolist()
            self.row = Row(rows.decode(number), ids, mask, spans)
            self._middle = rows.source_length(number)
        else:
            self.row = Row(tracer.in_row(None, number)[0].text, None, None, spans)

    @property
    def padding(self) -> tuple[int, str]:
        """How many ids follow the last document, and how the first of them is spelt."""
        last = self.row.spans[-1]
        ids = (self.row.ids or [])[last["start"] + last["length"] :]
        return len(ids), self._tracer.decode(ids[:1]) if ids else ""

    def runs(self, span: dict[str, Any]) -> Iterator[ShownRun]:
        ids, mask, middle = self.row.ids, self.row.mask, self._middle
        if ids is None or mask is None:
            fields = self._tracer.fields_of_row(self._number)
            yield from (ShownRun(label, [(text, False)]) for label, text in fields)
        elif middle is not None:
            yield from self._cut(ids[:middle], ["source"] * middle, self._tracer.decode)
            target = ids[middle:]
            yield from self._cut(target, ["target"] * len(target), self._tracer.decode_target)
        else:
            within = slice(span["start"], span["start"] + span["length"])
            labels = ["loss" if each else "no loss" for each in mask[within]]
            yield from self._cut(ids[within], labels, self._tracer.decode)

    def _cut(self, ids: list[int], labels: list[str], decode: Decode) -> Iterator[ShownRun]:
        """The ids are decoded together, since a piece alone may lose a space or a character."""
        kinds = [(label, each in self._markers) for each, label in zip(ids, labels, strict=True)]
        starts = [at for at in range(len(ids)) if not at or kinds[at] != kinds[at - 1]]
        whole = decode(ids)
        cuts = [*(shared_start(whole, decode(ids[:at])) for at in starts), len(whole)]
        pieces = [
            (*kinds[at], whole[a:b]) for at, (a, b) in zip(starts, pairwise(cuts), strict=True)
        ]
        for label, group in groupby(pieces, key=lambda piece: piece[0]):
            yield ShownRun(label, [(text, is_marker) for _, is_marker, text in group])

    @cached_property
    def _markers(self) -> set[int]:
        if self._tracer.pack.manifest.tokenizer.is_of_words:
            return set()
        added = read_spec(self._tracer.pack.folder).get("added_tokens") or ()
        return {token["id"] for token in added if token.get("special")}
