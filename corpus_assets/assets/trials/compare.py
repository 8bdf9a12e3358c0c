"""A trial that compares packs. Its partitions go through the packs, once for each seed."""

from pathlib import Path

from corpus_assets.assets.trials.asset import TrialAsset, Wanted
from corpus_assets.errors import DataError, RecipeError, suggest
from corpus_assets.packs.bucket import url_of
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.pipeline.partitions import Dependency, Outputs, Planning, ShardIndex
from corpus_assets.store.results import Stats
from corpus_assets.trials.small_pack import Draw, shards_to_draw_from
from corpus_assets.trials.verdicts import Arm, Verdict
from corpus_assets.wording import compact


class CompareAsset(TrialAsset):
    @property
    def names(self) -> list[str]:
        return self.options.compare or []

    @property
    def shards(self) -> list[ShardIndex]:
        return list(range(len(self.names) * self.options.seeds))

    def dependencies(self) -> list[Dependency]:
        return [Dependency(f"pack/{name}") for name in self.names if name in self.recipe.packs]

    def describe(self) -> str:
        runs = f"{self.options.seeds} runs of {compact(self.options.tokens)} tokens"
        return f"Which is best of {' and '.join(self.names)}, by {runs} on each."

    def open(self, name: str, upstream: Outputs) -> Pack:
        if name in self.recipe.packs:
            return super().open(name, upstream)
        url, path = url_of(name), self.project.base / Path(name).expanduser()
        if not url and not path.exists():
            message = f'"{name}" is neither a pack of this recipe nor a folder.'
            raise RecipeError(f"{message} {suggest(name, self.recipe.packs)}", "compare")
        return Pack.open(url or path).checked()

    def usable(self, name: str, pack: Pack) -> Pack:
        pack, tokens = super().usable(name, pack), pack.manifest.splits[TRAIN].tokens
        if tokens < self.options.tokens:
            raise DataError(
                f'The pack "{name}" has only {tokens:,} train tokens, and each run is to see '
                f'{self.options.tokens:,}. Lower "tokens" to that, or add data.',
                "tokens",
            )
        return pack

    def searched(self, pack: Pack) -> list[Shard]:
        return shards_to_draw_from(pack, self.options.tokens)

    def wanted(self, number: int, upstream: Outputs, reuses: bool) -> Planning[Wanted]:
        yield from ()
        seed, place = divmod(number, len(self.names))
        return Wanted(number, self.names[place], {}, seed)

    def drawn_from(self, wanted: Wanted, upstream: Outputs) -> object:
        pack = self.pack(wanted.pack, upstream)
        return [[shard.hashes for shard in pack.shards(TRAIN)], len(self.searched(pack))]

    def draws(self, wanted: Wanted, upstream: Outputs) -> Planning[list[Draw]]:
        yield from ()
        return [Draw(self.searched(self.pack(wanted.pack, upstream)), self.options.tokens)]

    def conclude(self, runs: list[Stats], upstream: Outputs) -> Planning[Verdict]:
        yield from ()
        weights, count = self.weights(upstream), len(self.names)
        arms = {name: Arm(runs[place::count], weights) for place, name in enumerate(self.names)}
        return Verdict(arms, *self.setting(upstream))
