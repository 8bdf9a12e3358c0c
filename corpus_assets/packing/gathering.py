"""Turns a shard's plan into a shard, copying from memory-mapped encodings one part at a time."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.packing.placement import Stretches
from corpus_assets.schemas.shards import SPANS, Shard
from corpus_assets.schemas.tokens import (
    IDS_FILE,
    MASK_FILE,
    Ids,
    Mask,
    Vocabulary,
    map_array,
    read_index,
)

Encodings = Mapping[str, list[Path]]
"""Each source's parts, in the order that plans number them."""


class _Gatherer:
    def __init__(self, stretches: Stretches, encodings: Encodings) -> None:
        self._stretches = stretches
        self._parts = [(source, path) for source, paths in encodings.items() for path in paths]
        self._order = np.argsort(stretches["part"], kind="stable")

    def _by_part(self) -> Iterator[tuple[str, Path, Stretches]]:
        ordered = self._stretches[self._order]
        for group in np.split(ordered, np.flatnonzero(np.diff(ordered["part"])) + 1):
            source, folder = self._parts[int(group["part"][0])]
            yield source, folder, group

    def spans(self) -> pa.Table:
        tables = []
        for source, folder, group in self._by_part():
            names = read_index(folder).select(["doc_id", "origin"]).take(group["sequence"])
            tables.append(names.append_column("source", pa.repeat(source, len(group))))
        names = pa.concat_tables(tables).take(np.argsort(self._order))
        columns = {name: names[name] for name in names.column_names}
        columns |= {name: self._stretches[name] for name in ("start", "length", "offset", "epoch")}
        return pa.table({name: columns[name] for name in SPANS.names}).cast(SPANS)

    def fill_ids(self, out: Ids, pad_id: int) -> None:
        out[:] = pad_id
        for _, folder, group in self._by_part():
            _copy(map_array(folder / IDS_FILE), folder, group, out)

    def fill_mask(self, out: Mask) -> None:
        out[:] = 0
        for _, folder, group in self._by_part():
            if (folder / MASK_FILE).exists():
                mask = map_array(folder / MASK_FILE)
            else:
                mask = np.broadcast_to(np.uint8(1), len(map_array(folder / IDS_FILE)))
            _copy(mask, folder, group, out)


def _copy(values: npt.NDArray[Any], folder: Path, group: Stretches, out: npt.NDArray[Any]) -> None:
    lengths = read_index(folder)["length"].to_numpy()
    firsts = (np.cumsum(lengths) - lengths)[group["sequence"]] + group["offset"]
    places = zip(firsts.tolist(), group["start"].tolist(), group["length"].tolist(), strict=True)
    for first, start, length in places:
        out[start : start + length] = values[first : first + length]


def gather(
    stem: str,
    stretches: Stretches,
    size: int,
    seq_len: int | None,
    encodings: Encodings,
    vocabulary: Vocabulary,
    masked: bool,
) -> Shard:
    gatherer = _Gatherer(stretches, encodings)
    return Shard(
        stem,
        size,
        seq_len,
        vocabulary,
        gatherer.spans(),
        lambda out: gatherer.fill_ids(out, vocabulary.pad_id),
        gatherer.fill_mask if masked else None,
    )
