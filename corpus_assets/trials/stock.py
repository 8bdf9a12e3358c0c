"""What the runs of `mix_of` draw from: shards of one source or slice alone, from the stored ids.

They are chosen by the pack's own rules, so `doc_tokens`, `overlong` and `after` hold for them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from corpus_assets.formats.stage import write_shard
from corpus_assets.packing.gather import Encodings, gather
from corpus_assets.packing.placement import plan_file
from corpus_assets.packing.slices import JudgedSlice
from corpus_assets.packing.stage import plan_mix
from corpus_assets.packs.files import Files
from corpus_assets.packs.manifest import TRAIN, Manifest
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.recipe.sections.pack import Layout, PackOptions
from corpus_assets.schemas.earlier import Held
from corpus_assets.schemas.fields import Fields
from corpus_assets.schemas.tokens import MASK_FILE, Vocabulary, map_array
from corpus_assets.store.results import Part, Result, Stats

SHARD_TOKENS = 1 << 27


@dataclass(frozen=True)
class Supply:
    """All that a pack is mixed from."""

    tokens: Mapping[str, list[Part]]
    dedup: Path
    options: PackOptions
    layout: Layout
    seed: int
    judged: Mapping[str, JudgedSlice]
    after: Sequence[Held]

    def only(self, source: str, name: str) -> "Supply":
        judged = {name: self.judged[name]} if name in self.judged else {}
        return replace(self, tokens={source: self.tokens[source]}, judged=judged)

    def plan(self, shards: int, out: Path, **changes: Any) -> Stats:
        once = {"max_epochs": 1.0, "append": False, "shuffle": True}
        options = self.options.model_copy(update=once | changes)
        how = (options, replace(self.layout, min_shard_size=0), self.seed, shards)
        planned = plan_mix(self.tokens, self.dedup, *how, out, self.judged, self.after)
        return dict(planned["splits"][TRAIN])


def count_available(supply: Supply, out: Path) -> Stats:
    """Count the train tokens of each source or slice, those in a growing pack's shards too."""
    with TemporaryDirectory(dir=out) as scratch:
        nothing = dict.fromkeys([*supply.tokens, *supply.judged], 0.0)
        sources = supply.plan(1, Path(scratch), mix=nothing, tokens=None)["sources"]
    return {name: each["available_tokens"] for name, each in sources.items()}


def write_stock(
    supply: Supply, name: str, tokens: int, vocabulary: Vocabulary, fields: Fields, out: Path
) -> Stats:
    ((source, parts),) = supply.tokens.items()
    folders, masked = [p.folder for p in parts], any(p.hash_of(MASK_FILE) for p in parts)
    stock = Encodings([source] * len(parts), folders, [], vocabulary, masked, {source: fields}, {})
    entries = []
    with TemporaryDirectory(dir=out) as scratch:
        plans = Path(scratch)
        train = supply.plan(-(-tokens // SHARD_TOKENS), plans, mix={name: 1.0}, tokens=tokens)
        for number, size in train.pop("sizes").items():
            stretches = map_array(plans / plan_file(TRAIN, int(number)))
            shard = gather(f"{number}/ids", stretches, size, supply.layout.seq_len, stock, plans)
            entries.append(write_shard(shard, "npy", out)["entry"])
    return train | {"shards": entries}


def shards_of(stock: Result, like: Manifest) -> list[Shard]:
    manifest = like.replaced(format="npy", splits={TRAIN: stock.stats})
    return Pack(manifest, Files(stock.folder)).shards(TRAIN)
