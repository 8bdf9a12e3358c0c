"""Deals encodings out by shard, for a store whose files must be fetched.

Every shard draws on every part, so each worker would fetch them all. Instead the parts are taken a
bundle at a time, and each shard's sequences of a bundle are written as a small encoding of their
own. A shard is then gathered from those, in the usual way and to the same bytes.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.packing.gather import Encodings
from corpus_assets.packing.placement import Stretches, groups
from corpus_assets.packs.arrays import Counts
from corpus_assets.packs.remote import fetch_ahead
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.schemas.tokens import (
    IDS_FILE,
    INDEX_FILE,
    MASK_FILE,
    map_array,
    read_index,
    write_encoding,
)
from corpus_assets.store.results import Stats

VERSION = 1
BUNDLE_BYTES = 64 << 20  # a task holds one bundle
FILES = (INDEX_FILE, IDS_FILE, MASK_FILE, DOCUMENTS_FILE)
WANTED = np.dtype([("plan", "<i4"), ("part", "<i4"), ("sequence", "<i4")])


def bundled(sources: list[str], sizes: list[int]) -> list[range]:
    """Cut the parts into runs, each of one source."""
    bundles: list[range] = []
    filled = 0
    for part, size in enumerate(sizes):
        if bundles and sources[part] == sources[part - 1] and filled + size <= BUNDLE_BYTES:
            bundles[-1], filled = range(bundles[-1].start, part + 1), filled + size
        else:
            bundles.append(range(part, part + 1))
            filled = size
    return bundles


def of_parts(stock: Encodings, parts: range) -> Encodings:
    own = slice(parts.start, parts.stop)
    lists = {name: getattr(stock, name)[own] for name in ("sources", "encodings", "pools")}
    return replace(stock, **lists)


def _distinct(stretches: Stretches, firsts: list[int]) -> tuple[Counts, Counts, Counts]:
    """Give a plan's sequences in order, the bundle of each, and which each stretch is of."""
    keys = stretches["part"].astype(np.int64) << 32 | stretches["sequence"]
    sequences, places = np.unique(keys, return_inverse=True)
    return sequences, np.searchsorted(firsts, sequences >> 32, "right") - 1, places


def regroup(mix: Path, plans: list[str], bundles: list[range], out: Path) -> Stats:
    """Write for each bundle which of its sequences each plan takes."""
    firsts = [bundle.start for bundle in bundles]
    fetch_ahead(mix / plan for plan in plans)
    for number, plan in enumerate(plans):
        sequences, of_bundle, _ = _distinct(map_array(mix / plan), firsts)
        for bundle, at in groups(of_bundle):
            rows = np.empty(len(at), WANTED)
            rows["plan"], rows["sequence"] = number, sequences[at] & 0xFFFFFFFF
            rows["part"] = (sequences[at] >> 32) - firsts[bundle]
            with (out / f"{bundle}.bin").open("ab") as file:
                file.write(rows.data)
    return {}


def scatter(regrouped: Path, bundle: int, plans: list[str], stock: Encodings, out: Path) -> Stats:
    """Write each plan's share of one bundle, into a folder that is named after the plan."""
    if not (file := regrouped / f"{bundle}.bin").exists():
        return {}
    wanted = np.frombuffer(file.read_bytes(), WANTED)
    parts = np.unique(wanted["part"])
    encodings, pools = (
        [of[n] for n in parts] if of else [] for of in (stock.encodings, stock.pools)
    )
    fetch_ahead(folder / name for folder in encodings for name in FILES[: 1 if pools else 3])
    indexes = list(map(read_index, encodings))
    firsts = np.cumsum([0, *map(len, indexes)])
    places = np.searchsorted(parts, wanted["part"])
    index, numbers = pa.concat_tables(indexes).combine_chunks(), firsts[places] + wanted["sequence"]
    ends = pa.array(np.append(0, np.cumsum(index["length"].to_numpy())))
    ids = mask = documents = None
    if pools:
        fetch_ahead(pool / DOCUMENTS_FILE for pool in pools)
        tables = [read_table(pool / DOCUMENTS_FILE) for pool in pools]
        documents = pa.concat_tables(tables).combine_chunks()
        rows = np.cumsum([0, *map(len, tables)])[places] + index["row"].to_numpy()[numbers]
    else:
        arrays = [map_array(folder / IDS_FILE) for folder in encodings]
        ids = pa.LargeListArray.from_arrays(ends, np.concatenate(arrays))
        if stock.masked:
            masks = [
                map_array(path)
                if (path := folder / MASK_FILE).exists()
                else np.ones(len(own), "u1")
                for folder, own in zip(encodings, arrays, strict=True)
            ]
            mask = pa.LargeListArray.from_arrays(ends, np.concatenate(masks))
    for plan, at in groups(wanted["plan"]):
        (folder := out / plans[plan]).mkdir(parents=True)
        own = index.take(numbers[at])
        if documents is not None:
            distinct, renamed = np.unique(rows[at], return_inverse=True)
            write_table(documents.take(distinct), folder / DOCUMENTS_FILE)
            own = own.set_column(0, "row", pa.array(renamed))
        own_ids, own_mask = (
            None if each is None else each.take(numbers[at]).flatten().to_numpy()
            for each in (ids, mask)
        )
        write_encoding(folder, np.empty(0, "u2") if own_ids is None else own_ids, own, own_mask)
    return {}


class Scattered(NamedTuple):
    stock: Encodings
    bundles: list[range]
    folders: list[Path]

    def of(self, plan: str) -> tuple[Encodings, list[int]]:
        """Give what one plan is gathered from, and the first part of each bundle."""
        firsts, shares = [each.start for each in self.bundles], [f / plan for f in self.folders]
        sources = [self.stock.sources[first] for first in firsts]
        pools = shares if self.stock.pools else []
        return replace(self.stock, sources=sources, encodings=shares, pools=pools), firsts


def renumbered(stretches: Stretches, firsts: list[int]) -> Stretches:
    """Give a plan whose parts are its shares of the bundles."""
    _, of_bundle, places = _distinct(stretches, firsts)
    plan = stretches.copy()
    plan["part"] = of_bundle[places]
    plan["sequence"] = places - np.searchsorted(of_bundle, plan["part"])
    return plan
