"""`verify --absent`: seeks forgotten documents in a pack, by its spans and by what its ids spell.

The text is judged too, so a copy is found though the pack was read or cleaned in another way. The
passages of a document lie in many shards, so each such document takes 512 bytes until the end.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.dedup.earlier import string_keys
from corpus_assets.dedup.folding import Starts
from corpus_assets.dedup.shingles import minima_of, sketch_of
from corpus_assets.forgetting.likeness import shingles_of
from corpus_assets.forgetting.marks import Marks
from corpus_assets.forgetting.packed import documents_in
from corpus_assets.packs.pack import Pack


def forgotten_in(pack: Pack, marks: Marks) -> Iterator[tuple[str, str, str]]:
    """Yield the shard, the source and the origin of each, once."""
    told = set()
    wholes: dict[tuple[str, str], tuple[str, Starts]] = {}
    for shard in pack.shards():
        for rows in documents_in(shard):
            hashes = rows["hash"].to_numpy(), rows["as_read"].to_numpy(), string_keys(rows["text"])
            for name in _names(rows.filter(marks.holds(rows, *hashes)), pack):
                yield from [(shard.name, *name)] * (name not in told)
                told.add(name)
            passages = rows.filter(
                pc.is_in(rows["source"], pa.array(pack.manifest.chunked, pa.string()))
            )
            shingles, offsets = shingles_of(passages["text"].combine_chunks())
            for name, (start, stop) in zip(_names(passages, pack), pairwise(offsets), strict=True):
                minima = minima_of(shingles[start:stop])
                first, before = wholes.get(name, (shard.name, minima))
                wholes[name] = first, np.minimum(before, minima)
    if wholes:
        is_copy = marks.resembles(sketch_of(np.stack([each for _, each in wholes.values()])))
        for (name, (first, _)), found in zip(wholes.items(), is_copy, strict=True):
            yield from [(first, *name)] * bool(found and name not in told)


def _names(rows: pa.Table, pack: Pack) -> Iterator[tuple[str, str]]:
    """Yield the source of each row, and the origin of its whole document."""
    chunked = pack.manifest.chunked
    for source, origin in zip(rows["source"].to_pylist(), rows["origin"].to_pylist(), strict=True):
        yield source, origin.rpartition("#")[0] or origin if source in chunked else origin
