"""Finds forgotten documents in a finished pack, from the pack alone."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from corpus_assets.dedup.earlier import hashes_as_read, string_keys
from corpus_assets.forgetting.marks import Marks
from corpus_assets.formats.decoding import spelt
from corpus_assets.packs.chance import Keys
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.spans import HASHES, PLACES
from corpus_assets.schemas.documents import TEXT
from corpus_assets.text.buffers import Flags


def hashes_in(spans: pa.Table) -> tuple[Keys, Keys]:
    """Return each span's hash as cleaned, and as read."""
    return spans["hash"].to_numpy(), hashes_as_read(spans)


def documents_in(
    shard: Shard, skips: Callable[[Keys], Flags] | None = None, with_meta: bool = False
) -> Iterator[pa.Table]:
    """Yield each sequence's first span with its text, except those that `skips` flags by `as_read`.

    The first release's spans have no hashes, so they get those of their texts.
    """
    has_hashes = shard.pack.manifest.has_hashes
    spans = shard.spans(*PLACES, *HASHES * has_hashes)
    wanted = ~skips(hashes_as_read(spans)) if skips and has_hashes else np.ones(len(spans), bool)
    columns = ("source", "origin", "doc_id", "text", *["meta"] * with_meta)
    asides = spelt(shard, spans, wanted, aside=True)
    for rows in spelt(shard, spans, wanted):
        if with_meta:
            rows = rows.append_column("meta", next(asides)["text"])
        hashes = hashes_in(rows) if has_hashes else [string_keys(rows["text"]).copy()] * 2
        named = {name: rows[name].cast(TEXT) for name in columns}
        segments = pa.nulls(len(rows), pa.null())
        yield pa.table({**named, "segments": segments, "hash": hashes[0], "as_read": hashes[1]})


def is_in(pack: Pack, marks: Marks) -> bool:
    """Say whether a pack holds a marked document. It decodes only a pack that has no hashes."""
    if pack.manifest.has_hashes:
        return any(marks.knows(*hashes_in(each.spans(*HASHES))).any() for each in pack.shards())
    tables = (rows for shard in pack.shards() for rows in documents_in(shard))
    return any(marks.holds(rows, rows["hash"].to_numpy()).any() for rows in tables)
