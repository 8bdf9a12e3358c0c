"""Every document that a data folder holds for a recipe: now, from earlier builds, or in a pack.

A text that was deleted from the input long ago is still found in the last two.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.forgetting.packed import documents_in
from corpus_assets.forgetting.screening import dropped_with_text
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.pipeline.purge import KeptPack, packs_of
from corpus_assets.schemas.documents import DOCUMENTS_FILE, DROPPED_FILE
from corpus_assets.schemas.hashes import AS_READ_FILE, hash_documents
from corpus_assets.schemas.tables import read_table
from corpus_assets.store.results import Result, is_sound

READ = "source"
_ORIGIN = r"(?s)^(?P<file>.*?)(?::(?P<record>\d{1,18}))?(?:#\d+)?$"


class Holding(NamedTuple):
    rows: pa.Table  # documents, with their `hash` and `as_read`
    source: str | None  # None where no build's record says
    is_current: bool = False


class Holdings:
    def __init__(self, graph: Graph) -> None:
        project = graph.project
        self._data, self._name = project.data, project.recipe.name
        last = LastBuild(project.data, self._name)
        records = [each for each in (last, last.last_whole()) if each]
        chains = [each.notes.get("chains", {}) for each in records]
        sources = {key: n for each in (graph.chains, *chains) for n in each for key in each[n]}
        self._current = {
            key: sources[asset]
            for each in records
            for asset, key in _parts(each)
            if asset in sources
        }
        self._stages = {READ, "pool", "sifted", *(key.partition("/")[0] for key in sources)}
        # These results stay, whatever they hold.
        self.benchmarks = {
            name: {key for of, key in _parts(last) if of == asset}
            for name, asset in project.recipe.benchmark_keys.items()
        }
        others = (name for name in project.data.recipes() if name != self._name)
        self.recipes = {name: LastBuild(project.data, name).needed() for name in others}

    @cached_property
    def packs(self) -> list[KeptPack]:
        return packs_of(self._data, self._name)

    def __iter__(self) -> Iterator[Holding]:
        theirs = set[str]().union(*self.benchmarks.values(), *self.recipes.values())
        older = (key for key in self._data.store.stored() if key not in theirs)
        seen = [np.empty(0, np.uint64)]
        for key, rows in self.stored([*self._current, *older]):
            seen += (rows[name].to_numpy() for name in ("hash", "as_read"))
            yield Holding(rows, self._current.get(key), key in self._current)
        known = np.unique(np.concatenate(seen))
        shards = {each.hashes[0]: each for kept in self.packs for each in kept.whole_shards()}
        for shard in shards.values():
            for rows in documents_in(shard, lambda hashes: np.isin(hashes, known), with_meta=True):
                place = pc.extract_regex(rows["origin"], _ORIGIN)
                file, record = (pc.struct_field(place, name) for name in ("file", "record"))
                record = pc.if_else(pc.equal(record, ""), "0", record).cast(pa.int64())
                rows = rows.append_column("file", file).append_column("record", record)
                for source in rows["source"].unique().to_pylist():
                    yield Holding(rows.filter(pc.field("source") == source), source)

    def stored(self, keys: list[str]) -> Iterator[tuple[str, pa.Table]]:
        """Yield the documents of these results. A file that several of them share comes once."""
        keys = [key for key in dict.fromkeys(keys) if key.partition("/")[0] in self._stages]
        self._data.store.look_up(keys)
        done = set()
        for result in filter(None, map(self._data.store.find, keys)):
            wanted = (DOCUMENTS_FILE, *[DROPPED_FILE] * result.key.startswith(READ))
            for name in (name for name in result.hashes if name.endswith(wanted)):
                content = result.hashes[name], self._current.get(result.key)
                if content not in done and is_sound(result, [name]):
                    done |= {content, (content[0], None)}
                    yield result.key, _rows(result, name)


def _parts(record: LastBuild) -> Iterator[tuple[str, str]]:
    """Yield each asset of a build with each result that it hands on."""
    for asset, entry in record.assets.items():
        yield from ((asset, p[1]) for each in entry["partitions"].values() for p in each["parts"])


def _rows(result: Result, name: str) -> pa.Table:
    rows = read_table(result.folder / name)
    if name.endswith(DROPPED_FILE):
        rows = dropped_with_text(rows)[1]
    hashes = as_read = hash_documents(rows)[:, 0].copy()
    if (beside := name.replace(DOCUMENTS_FILE, AS_READ_FILE)) != name and beside in result.hashes:
        as_read = np.load(result.folder / beside)
    return rows.append_column("hash", pa.array(hashes)).append_column("as_read", pa.array(as_read))
