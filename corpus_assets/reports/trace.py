"""`trace`: from a place in a pack back to the document that lies there. It needs the pack alone.

It reads one shard's spans, and the ids of the documents that it finds.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from corpus_assets.errors import DataError, RecipeError, suggest
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.tokenizer import SEGMENT_JOINER, Decode
from corpus_assets.reports.pack_files import count_rows, read_spans
from corpus_assets.schemas.messages import as_json
from corpus_assets.schemas.prompts import role_of
from corpus_assets.wording import shared_start

_FIELDS = ("messages", "prompt", "completion", "chosen", "rejected")


@dataclass(frozen=True)
class Parent:
    source: str
    origin: str
    model: str  # which was asked about it


@dataclass(frozen=True)
class Traced:
    source: str
    doc_id: str
    origin: str
    offset: int  # of the token in its document
    text: str  # the whole document, as it was packed
    tokens: int  # in the whole document
    epoch: int
    shard: int
    position: int
    token_id: int | None  # None in a pack of text
    characters: tuple[int, int] | None  # where in `text` the token lies
    parents: list[Parent]  # of a generated document, the nearest first


class Tracer:
    def __init__(self, pack: str | Path, split: str) -> None:
        self.pack = Pack.open(pack)
        splits = self.pack.manifest.splits
        if split not in splits:
            raise RecipeError(f'{pack} has no split "{split}". {suggest(split, splits)}')
        self.split, self.seq_len = split, self.pack.manifest.seq_len
        self.shards = {shard.number: shard for shard in self.pack.shards(split)}
        if not self.shards:
            raise RecipeError(f"The {split} split of {pack} is empty.")
        self._shard: _Shard | None = None

    def at_position(self, shard: int | None, position: int) -> Traced:
        """`position` counts through the shard's ids, flat. A split's only shard needs no number."""
        if shard is None and len(self.shards) > 1:
            raise RecipeError(f"Name the shard with --shard: {self._shards_there()}.")
        opened = self._open(min(self.shards) if shard is None else shard)
        if position >= opened.size:
            raise RecipeError(
                f"Shard {opened.number} of {self.split} has positions 0 to {opened.size - 1}, "
                f"so {position} is past its end."
            )
        spans = opened.spans_within(position, position + 1)
        if not spans:
            raise DataError(
                f"Position {position} of shard {opened.number} is padding: no document lies there."
            )
        return opened.trace(spans[0], position)

    def in_row(self, shard: int | None, row: int) -> list[Traced]:
        """Each document of a row, at its first token there."""
        opened, start, stop = self._row(shard, row)
        return [opened.trace(s, max(s["start"], start)) for s in opened.spans_within(start, stop)]

    def fields_of_row(self, row: int) -> list[tuple[str, str]]:
        opened, start, stop = self._row(None, row)
        return opened.fields(opened.spans_within(start, stop)[0])

    def spans_of_row(self, row: int) -> list[dict[str, Any]]:
        """The stretches of documents in a row, cut to it and counted from its start."""
        opened, start, stop = self._row(None, row)
        spans = opened.spans_within(start, stop)
        for span in spans:
            first, end = max(span["start"], start), min(span["start"] + span["length"], stop)
            span["offset"] += first - span["start"]
            span.update(start=first - start, length=end - first)
            del span["number"]
        return spans

    def at_column(self, shard: int | None, row: int, column: int) -> Traced:
        opened, start, stop = self._row(shard, row)
        if column >= stop - start:
            raise RecipeError(
                f"Row {row} has positions 0 to {stop - start - 1}, so {column} is past its end."
            )
        return self.at_position(opened.number, start + column)

    def _row(self, shard: int | None, row: int) -> tuple["_Shard", int, int]:
        """Without a shard, rows count through the split, as `open_pack` counts them."""
        before = 0
        for number in self.shards if shard is None else [self._open(shard).number]:
            spans = read_spans(self.shards[number], "start", "length")
            if row < before + (rows := count_rows(spans, self.seq_len)):
                own = row - before
                start, length = (
                    (own * self.seq_len, self.seq_len) if self.seq_len else spans.row(own)
                )
                return self._open(number), start, start + length
            before += rows
        within = f"The {self.split} split" if shard is None else f"Shard {shard} of {self.split}"
        raise RecipeError(f"{within} has rows 0 to {before - 1}, so {row} is past its end.")

    def _open(self, number: int) -> "_Shard":
        if number not in self.shards:
            raise RecipeError(f"There is no shard {number}: {self._shards_there()}.")
        if self._shard is None or self._shard.number != number:
            self._shard = _Shard(self, self.shards[number])
        return self._shard

    def _shards_there(self) -> str:
        first, *rest = self.shards
        if not rest:
            return f"{self.split} has only shard {first}"
        if rest[-1] - first == len(rest):
            return f"{self.split} has shards {first} to {rest[-1]}"
        return f"{self.split} has shards {', '.join(map(str, self.shards))}"

    @cached_property
    def decode(self) -> Decode:
        return self.pack.decoder()

    @cached_property
    def decode_target(self) -> Decode:
        return self.pack.decoder("target")


class _Shard:
    def __init__(self, tracer: Tracer, shard: Shard) -> None:
        self.number, self._tracer, self._shard = shard.number, tracer, shard
        self._layout = shard.pack.layout
        self._spans = read_spans(shard).with_row_index("number")
        self._starts = self._spans["start"].to_numpy()
        self._stops = self._starts + self._spans["length"].to_numpy()
        seq_len = tracer.seq_len or 1
        self.size = -(-int(self._stops[-1]) // seq_len) * seq_len

    def spans_within(self, start: int, stop: int) -> list[dict[str, Any]]:
        first = int(np.searchsorted(self._stops, start, side="right"))
        return self._spans[first : int(np.searchsorted(self._starts, stop))].to_dicts()

    def trace(self, span: dict[str, Any], position: int) -> Traced:
        offset = span["offset"] + position - span["start"]
        if self._layout.has_ids:
            ids = self._document(span)
            text, characters = self._text(span, ids, offset)
            tokens, token_id = len(ids), ids[offset]
        else:
            (key, text), *more = fields = self.fields(span)
            text = "\n".join(map(": ".join, fields)) if more or key != "text" else text
            tokens, token_id, characters = span["length"], None, None
        names = span["source"], span["doc_id"], span["origin"]
        place = span["epoch"], self.number, position
        return Traced(
            *names, offset, text, tokens, *place, token_id, characters, self._parents(span)
        )

    def _parents(self, span: dict[str, Any]) -> list[Parent]:
        manifest, source, origin = self._shard.pack.manifest, span["source"], span["origin"]
        if source in manifest.chunked:
            origin = re.sub(r"#\d+\Z", "", origin)
        parents = []
        for name, generated in reversed(manifest.generated.items()):
            if name == source:
                parents.append(Parent(source := generated.parent, origin, generated.model))
        return parents

    def fields(self, span: dict[str, Any]) -> list[tuple[str, str]]:
        """Spell a row of a pack of texts: each string or turn, after its field or its speaker."""
        row, own = self._shard.row(span["number"]), self._shard.pack.manifest.recipe.sources
        options = own.get(span["source"], {})
        keys = [
            key for key in _FIELDS if key in options or (key == "prompt" and "chosen" in options)
        ]
        found = []
        for key in [key for key in keys if key in row] or ["text"]:
            if isinstance(row[key], str):
                found.append((key, row[key]))
                continue
            for turn in row[key]:
                role = turn["role"] if key == "messages" else role_of(key, turn["role"])
                rest = {
                    name: each for name, each in turn.items() if name not in ("role", "content")
                }
                said = [turn.get("content"), rest]
                found.append((role, "\n".join(as_json(each) for each in said if each)))
        return found

    @cached_property
    def _ids(self) -> Any:
        ids = self._shard.ids()
        if len(ids) != self.size:
            raise DataError(
                f"{self._shard.name} holds {len(ids):,} ids, and its spans count "
                f'{self.size:,}. "corpus verify" says what is damaged.'
            )
        return ids

    def _document(self, span: dict[str, Any]) -> list[int]:
        """All stretches of one document lie in one shard."""
        same = [pl.col(key) == pl.lit(span[key]) for key in ("source", "origin", "epoch")]
        stretches = self._spans.filter(same).sort("offset").select("start", "length").iter_rows()
        return [
            i for start, length in stretches for i in self._ids[start : start + length].tolist()
        ]

    def _text(self, span: dict[str, Any], ids: list[int], at: int) -> tuple[str, tuple[int, int]]:
        """The text without the tokens that frame it, and where in it the token `at` lies."""
        sides = [(0, len(ids), self._tracer.decode)]
        if self._source_lengths is not None:
            middle = int(self._source_lengths[span["number"]])
            sides = [
                (0, middle, self._tracer.decode),
                (middle, len(ids), self._tracer.decode_target),
            ]
        text, characters = "", (0, 0)
        for start, stop, decode in sides:
            text += SEGMENT_JOINER if start else ""
            first, last = self._unframed(ids, start, stop)
            whole = decode(ids[first:last])
            if start <= at < stop:
                cuts = (min(max(cut, first), last) for cut in (at, at + 1))
                low, high = (shared_start(whole, decode(ids[first:cut])) for cut in cuts)
                # A token that is only some bytes of a character stands for all of it.
                high = max(high, low + 1) if first <= at < last else high
                characters = len(text) + low, len(text) + high
            text += whole
        return text, characters

    def _unframed(self, ids: list[int], start: int, stop: int) -> tuple[int, int]:
        tokenizer = self._shard.pack.manifest.tokenizer
        bos, eos = tokenizer.bos_id, tokenizer.eos_id
        if self._layout.separator_first and bos is None:
            return start + (ids[start] == eos), stop
        return start + (ids[start] == bos), stop - (ids[stop - 1] == eos)

    @cached_property
    def _source_lengths(self) -> Any:
        return self._shard.source_lengths()
