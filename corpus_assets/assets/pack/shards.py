"""`shards/<p>`: a pack's shards, written as its mixture plans them."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from corpus_assets.assets.pack.of_pack import OfPack
from corpus_assets.assets.tokens import vocabulary_of
from corpus_assets.errors import DataError
from corpus_assets.formats import columns
from corpus_assets.formats import stage as assembly
from corpus_assets.formats.format import require_samples
from corpus_assets.formats.tables import TableFormat
from corpus_assets.packing import scatter
from corpus_assets.packing.gather import Encodings, gather
from corpus_assets.packing.placement import plan_file
from corpus_assets.packing.scatter import Scattered
from corpus_assets.packs.manifest import Manifest
from corpus_assets.packs.remote import fetch_ahead
from corpus_assets.packs.spans import SPANS
from corpus_assets.pipeline.partitions import (
    Dependency,
    Outputs,
    Plan,
    Planning,
    ShardIndex,
    result_each,
)
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.tokens import MASK_FILE, map_array
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Stats
from corpus_assets.wording import REBASE


class ShardsAsset(OfPack):
    stage = "shards"
    partitioned = True
    schema = SPANS
    _stocked: tuple[Outputs, Encodings, str, dict[str, int]] | None = None

    def dependencies(self) -> list[Dependency]:
        tokens = (f"tokens/{name}" for name in self.layout.sources)
        return [Dependency(key) for key in (f"mix/{self.name}", *tokens, *self._pools.values())]

    def settings(self) -> dict[str, Any]:
        versions = [
            assembly.VERSION,
            self.format.version,
            *[columns.VERSION] * self._has_own_columns,
        ]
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
            if growing and growing.last:
                self._require_same_packing(growing.last.manifest)
            else:
                tokens = {name: each["tokens"] for name, each in planned.stats["splits"].items()}
                require_samples(self.options.format, self.options.seq_len, tokens)
            self._stocked = (
                upstream,
                *self._stock(upstream, (yield from self._columns(upstream))),
                growing.next_numbers if growing else {},
            )
        _, stock, held, firsts = self._stocked
        tasks, store = [], self.project.data.store
        for split, entry in planned.stats["splits"].items():
            if size := entry["sizes"].get(str(shard)):
                file, stem = plan_file(split, shard), f"{split}/{firsts.get(split, 0) + shard:05}"
                plan, seq_len = planned.folder / file, self.layout.seq_len
                work = partial(_write, stem, plan, size, seq_len, self.options.format)
                inputs = [stem, planned.hash_of(file), size, held]
                task = self.task(inputs, partial(work, stock, None), stem)
                if store.is_remote and not store.find(task.key):
                    scattered = yield from self._scatter(upstream, stock, held)
                    task = replace(task, work=partial(work, *scattered.of(file)))
                tasks.append(task)
        return (yield from result_each(tasks))

    def _scatter(self, upstream: Outputs, stock: Encodings, held: str) -> Planning[Scattered]:
        """Deal the encodings out by shard, so that no task fetches more than its own share."""
        planned = upstream.one(f"mix/{self.name}")
        files = [
            plan_file(n, int(k))
            for n, each in planned.stats["splits"].items()
            for k in each["sizes"]
        ]
        sizes = [
            sum(part.result.sizes.values()) + part.stats["bytes"] * bool(stock.pools)
            for parts in self._tokens(upstream).values()
            for part in parts
        ]
        bundles = scatter.bundled(stock.sources, sizes)
        inputs = [scatter.VERSION, planned.digest, [[each.start, each.stop] for each in bundles]]
        work = partial(scatter.regroup, planned.folder, files, bundles)
        (wanted,) = yield [self.task(inputs, work, "the plans, by their input")]
        tasks = [
            self.task(
                [inputs, held, number],
                partial(
                    scatter.scatter, wanted.folder, number, files, scatter.of_parts(stock, bundle)
                ),
                "dealing ids out to their shards",
            )
            for number, bundle in enumerate(bundles)
        ]
        return Scattered(stock, bundles, [result.folder for result in (yield tasks)])

    def _require_same_packing(self, old: Manifest) -> None:
        if old.packing != self.layout.packing:
            raise DataError(
                f"Nothing was appended, since the pack's old shards have the packing "
                f'{old.packing}, and new ones would have {self.layout.packing}. Set "packing: '
                f'{old.packing}", or {REBASE}',
                "append",
            )

    def _is_masked(self, tokens: list[tuple[str, Part]]) -> bool:
        masked = [name for name, part in tokens if part.hash_of(MASK_FILE)]
        if masked and self.format.has_ids and not self.format.masks:
            raise DataError(
                f'Source "{masked[0]}" marks answers as not to be trained on, and the format '
                f"{self.options.format} has no loss mask. Use npy or parquet, or to train on those "
                'answers too, give that source "loss: all".',
                "format",
            )
        # All shards of a table have the same columns, and an appended chat may bring a weight.
        sources = [self.recipe.sources[name] for name in self.layout.sources]
        may_need = any(each.fields.has_turns and each.loss is None for each in sources)
        is_table = isinstance(self.format, TableFormat)
        return self.format.masks and (bool(masked) or (is_table and may_need))

    def _stock(self, upstream: Outputs, typed: columns.Columns) -> tuple[Encodings, str]:
        """What shards are gathered from, and a hash of it."""
        tokens = [(n, part) for n, parts in self._tokens(upstream).items() for part in parts]
        pools = [part for key in self._pools.values() for part in upstream.all(key)]
        fields = {name: self.recipe.sources[name].fields for name in self.layout.sources}
        stock = Encodings(
            sources=[name for name, _ in tokens],
            encodings=[part.folder for _, part in tokens],
            pools=[part.folder for part in pools],
            vocabulary=vocabulary_of(upstream),
            masked=self._is_masked(tokens),
            fields=fields,
            columns=typed,
        )
        return stock, fingerprint(
            [[name, part.result.hashes] for name, part in tokens],
            [part.hash_of(DOCUMENTS_FILE) for part in pools],
            [
                asdict(stock.vocabulary),
                sorted({each.noun for each in fields.values()}),
                stock.masked,
            ],
            *[repr(typed)] * bool(typed),
        )


def _write(
    stem: str,
    plan: Path,
    size: int,
    seq_len: int | None,
    format: str,
    stock: Encodings,
    firsts: list[int] | None,
    out: Path,
) -> Stats:
    """With `firsts`, the stock is this shard's share of each bundle, which begins at that part."""
    stretches = map_array(plan)
    if firsts is not None:
        stretches = scatter.renumbered(stretches, firsts)
        fetch_ahead(folder / name for folder in stock.encodings for name in scatter.FILES)
    shard = gather(stem, stretches, size, seq_len, stock, out)
    counts = {
        "documents": int((stretches["offset"] == 0).sum()),
        "tokens": int(shard.lengths.sum()),
    }
    return {**assembly.write_shard(shard, format, out), **counts}
