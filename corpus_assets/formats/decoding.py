"""Spells the documents of a finished shard, from its ids or its rows.

A plain document comes back as its tokenizer spells it. Of any other, what comes back is the words
that it says: without control tokens, the names of roles, and system turns.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.packs.arrays import Ids
from corpus_assets.packs.manifest import Manifest
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.tokenizer import SEGMENT_JOINER
from corpus_assets.schemas.documents import TEXT
from corpus_assets.text.buffers import Flags

PART_TOKENS = 1 << 21
_OF_ROWS = ("segments", "messages", "prompt", "completion", "chosen", "rejected")
_UNSAID = ("system", "developer")
# With NUL for each control token.
_HEADS = re.compile(
    r"(?:^|\0)\s*(?:(?:system|developer)[\0\n]+([^\0]*)|(?:user|assistant|model|tool)(?=[\0\n]))"
)


def marked_up(manifest: Manifest) -> list[str]:
    """List the sources whose ids hold more than one text as it stands."""
    return manifest.recipe.sources_with("messages", "prompt", "chosen", "parallel", "fim")


def spelt(shard: Shard, spans: pa.Table, wanted: Flags, aside: bool = False) -> Iterator[pa.Table]:
    """Yield the first span of each sequence with its `text`, some MB at a time.

    `spans` are all of the shard's, and `wanted` flags either all of a sequence's or none.
    With `aside`, the text is what is otherwise left out: system turns, and kept columns' values.
    """
    if wanted.any():
        read = _decoded if shard.pack.layout.has_ids else _stored
        yield from read(shard, spans, wanted, aside)


def _stored(shard: Shard, spans: pa.Table, wanted: Flags, aside: bool) -> Iterator[pa.Table]:
    at_once, start = max(PART_TOKENS * len(spans) // pc.sum(spans["length"]).as_py(), 1), 0
    batches = (batch["text"].cast(TEXT) for batch in shard.table(["text"], at_once))
    if aside or marked_up(shard.pack.manifest):
        said = (
            _unsaid(row) if aside else _said([row.get(key) for key in _OF_ROWS]) or row["text"]
            for row in shard.rows()
        )
        batches = (pa.array(some, TEXT) for some in iter(lambda: list(islice(said, at_once)), []))
    for texts in batches:
        rows = spans.slice(start, len(texts)).append_column("text", texts)
        yield rows.filter(wanted[start : start + len(texts)])
        start += len(texts)


def _unsaid(row: dict[str, Any]) -> str:
    """Give the values as JSON, as the store has those of kept columns."""
    with suppress(KeyError, ValueError, TypeError, AttributeError):  # a `text` pack has this
        row = row | {"meta": list(json.loads(row["meta"]).values())}
    kept = [row[name] for name in row if name not in ("text", "source", "doc_id", *_OF_ROWS)]
    turns = (turn for key in _OF_ROWS if isinstance(row.get(key), list) for turn in row[key])
    kept += (
        _said(turn.get("content"))
        for turn in turns
        if isinstance(turn, dict) and turn.get("role") in _UNSAID
    )
    return json.dumps(kept, ensure_ascii=False, default=str)


def _said(value: Any) -> str:
    if isinstance(value, dict):
        is_said = value.get("role") not in _UNSAID
        value = [each for key, each in value.items() if is_said and key not in ("role", "type")]
    if isinstance(value, list):
        return SEGMENT_JOINER.join(filter(None, map(_said, value)))
    return value if isinstance(value, str) else ""


def _decoded(shard: Shard, spans: pa.Table, wanted: Flags, aside: bool) -> Iterator[pa.Table]:
    ids, spell, sides = shard.ids(), _speller(shard.pack, aside), shard.source_lengths()
    spans = spans.append_column(
        "side", pa.array(np.zeros(len(spans), int) if sides is None else sides)
    )
    order = [(key, "ascending") for key in ("source", "origin", "epoch", "offset")]
    spans = spans.filter(wanted).sort_by(order)
    starts, lengths, sides = (spans[name].to_numpy() for name in ("start", "length", "side"))
    firsts = np.flatnonzero(spans["offset"].to_numpy() == 0)
    edges = np.append(firsts, len(spans))
    is_marked = np.asarray(
        pc.is_in(spans["source"], pa.array(marked_up(shard.pack.manifest), pa.string()))
    )

    def text(document: int) -> str:
        own = slice(edges[document], edges[document + 1])
        whole = np.concatenate(
            [ids[s : s + n] for s, n in zip(starts[own], lengths[own], strict=True)]
        )
        return spell(whole, sides[own.start], is_marked[own.start])

    cuts = np.unique((np.cumsum(lengths) - lengths)[firsts] // PART_TOKENS, return_index=True)[1]
    for first, stop in pairwise([*cuts.tolist(), len(firsts)]):
        texts = pa.array(map(text, range(first, stop)), TEXT)
        yield spans.take(firsts[first:stop]).drop_columns("side").append_column("text", texts)


def _speller(pack: Pack, aside: bool) -> Callable[[Ids, int, bool], str]:
    """Return what spells a sequence, given the length of a pair's source side."""
    tokenizer, source = pack.manifest.tokenizer, pack.decoder()
    target, controls = source, []
    if tokenizer.is_of_words:
        target = pack.decoder("target")
    elif marked_up(pack.manifest):
        added = json.loads(pack.files.path(tokenizer.file).read_bytes())["added_tokens"]
        controls = [re.escape(token["content"]) for token in added if token["special"]]
    control = re.compile("|".join([*controls, "\0"]))

    def bare(ids: Ids) -> Ids:
        return np.asarray(ids[(ids != tokenizer.bos_id) & (ids != tokenizer.eos_id)])

    def spell(ids: Ids, side: int, is_marked: bool) -> str:
        if aside:
            spelling = control.sub("\0", source(ids.tolist())) if is_marked and not side else ""
            return SEGMENT_JOINER.join(filter(None, _HEADS.findall(spelling)))
        if side:
            return source(bare(ids[:side])) + SEGMENT_JOINER + target(bare(ids[side:]))
        if not is_marked:
            return source(bare(ids).tolist())
        return _HEADS.sub("", control.sub("\0", source(ids.tolist()))).replace("\0", "\n").strip()

    return spell
