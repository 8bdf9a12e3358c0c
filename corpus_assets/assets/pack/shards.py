"""`shards/<p>`: a pack's shards, written as its mixture plans them."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from corpus_assets.assets.pack.of_pack import OfPack
from corpus_assets.assets.tokens import vocabulary_of
from corpus_assets.formats import stage as assembly
from corpus_assets.packing.gather import Encodings, gather
from corpus_assets.packing.placement import plan_file
from corpus_assets.pipeline.partitions import (
    Dependency,
    Outputs,
    Plan,
    ShardIndex,
    result_each,
)
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.shards import SPANS
from corpus_assets.schemas.tokens import MASK_FILE, map_array
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Stats


class ShardsAsset(OfPack):
    stage = "shards"
    partitioned = True
    schema = SPANS
    _stocked: tuple[Outputs, Encodings, str, dict[str, int]] | None = None

    @property
    def _pools(self) -> list[str]:
        return [] if self.format.tokens else list(map(self.graph.documents, self.layout.sources))

    def dependencies(self) -> list[Dependency]:
        tokens = (f"tokens/{name}" for name in self.layout.sources)
        return [Dependency(key) for key in (f"mix/{self.name}", *tokens, *self._pools)]

    def settings(self) -> dict[str, Any]:
        versions = [assembly.VERSION, self.format.version]
        return {"version": versions, "format": self.options.format, "seq_len": self.layout.seq_len}

    def describe(self) -> str:
        held = f"Rows of {self.layout.seq_len:,} tokens" if self.layout.seq_len else "Documents"
        return f"{held} as {self.options.format}, with their spans."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        assert shard is not None
        planned = upstream.one(f"mix/{self.name}")
        # Once a run, since it goes through every part.
        if self._stocked is None or self._stocked[0] is not upstream:
            growing = self._growing(upstream)
            self._stocked = (
                upstream,
                *self._stock(upstream),
                growing.next_numbers if growing else {},
            )
        _, stock, held, firsts = self._stocked
        tasks = []
        for split, entry in planned.stats["splits"].items():
            if size := entry["sizes"].get(str(shard)):
                file, stem = plan_file(split, shard), f"{split}/{firsts.get(split, 0) + shard:05}"
                plan, seq_len = planned.folder / file, self.layout.seq_len
                work = partial(_write, stem, plan, size, seq_len, self.options.format, stock)
                tasks.append(self.task([stem, planned.hash_of(file), size, held], work, stem))
        return result_each(tasks)

    def _stock(self, upstream: Outputs) -> tuple[Encodings, str]:
        """What shards are gathered from, and a hash of it."""
        tokens = [(n, part) for n, parts in self._tokens(upstream).items() for part in parts]
        pools = [part for key in self._pools for part in upstream.all(key)]
        holds = {self.recipe.sources[name].holds for name in self.layout.sources}
        stock = Encodings(
            sources=[name for name, _ in tokens],
            encodings=[part.folder for _, part in tokens],
            pools=[part.folder for part in pools],
            vocabulary=vocabulary_of(upstream),
            masked=self.format.masks and any(part.hash_of(MASK_FILE) for _, part in tokens),
            pairs=holds == {"pair"},
            segments=holds != {"text"},
        )
        return stock, fingerprint(
            [[name, part.result.hashes] for name, part in tokens],
            [part.hash_of(DOCUMENTS_FILE) for part in pools],
            [asdict(stock.vocabulary), sorted(holds)],
        )


def _write(
    stem: str, plan: Path, size: int, seq_len: int | None, format: str, stock: Encodings, out: Path
) -> Stats:
    stretches = map_array(plan)
    shard = gather(stem, stretches, size, seq_len, stock, out)
    counts = {
        "documents": int((stretches["offset"] == 0).sum()),
        "tokens": int(shard.lengths.sum()),
    }
    return {**assembly.write_shard(shard, format, out), **counts}
