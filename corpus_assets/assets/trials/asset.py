"""`trial/<name>`: a partition for each training run. This is what both kinds of trial share.

A run's key has what it trains on and is scored on, and nothing of the trial around it. So more
runs, more seeds, another `target` or another trial reuse it. What runs are drawn from is asked for
only while a run is missing, and is deleted once none is.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from corpus_assets.assets.trials.pictures import as_markdown, pictures
from corpus_assets.errors import DataError, RecipeError, suggest
from corpus_assets.packs.manifest import MANIFEST_FILE, TRAIN
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.pipeline.asset import Asset, Graph, Markdown, Metadata, labelled
from corpus_assets.pipeline.partitions import Outputs, Plan, Planning, ShardIndex, Task
from corpus_assets.pipeline.sampled import look_up
from corpus_assets.recipe.options import Place
from corpus_assets.recipe.user_code import UserFunction, find_function
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Result, Stats, Work, require_sound
from corpus_assets.trials import held_out, run, sizes
from corpus_assets.trials.held_out import HeldOut, held_split, tokenizer_identity
from corpus_assets.trials.small_pack import Draw, row_length
from corpus_assets.trials.verdicts import Verdict, Weights
from corpus_assets.wording import counted

SUPPLIES = "supplies"  # the stage of the results that runs are drawn from
MOST_QUOTED = 0.02  # of the held-out documents, beyond those that the first pack quotes too
HOLD_ALIKE = (
    'Hold out a share, as in "holdout: {val: 1%}", with one "seed" in all recipes. Or give each '
    'the same source with "into: val", and name it under "decontaminate".'
)


class Wanted(NamedTuple):
    """A run, before anything is made for it."""

    number: int  # of its partition
    pack: str  # the one whose tokenizer and rows it has
    tokens: dict[str, int]  # of each stock; or none, where it draws from the pack itself
    seed: int


class TrialAsset(Asset):
    stage = "trial"
    partitioned = True
    is_on_request = True
    kinds = ("pytorch",)

    def __init__(self, graph: Graph, name: str, force: bool = False) -> None:
        super().__init__(graph, name)
        self.options, self._force = self.recipe.trials[name], force
        self.kinds = ("python",) if self.options.trainer else self.kinds
        self._packs: dict[str, Pack] = {}
        self._stored: dict[int, Stats | None] = {}
        self._verdict: Verdict | None = None

    @property
    def place(self) -> Place:
        return ("trials", self.name)

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """Its packs. The first gives the held-out text."""

    @abstractmethod
    def wanted(self, number: int, upstream: Outputs, reuses: bool) -> Planning[Wanted]: ...

    @abstractmethod
    def drawn_from(self, wanted: Wanted, upstream: Outputs) -> object:
        """Give JSON of all that decides a run's training text, besides its seed and its size."""

    @abstractmethod
    def draws(self, wanted: Wanted, upstream: Outputs) -> Planning[list[Draw]]: ...

    @abstractmethod
    def conclude(self, runs: list[Stats], upstream: Outputs) -> Planning[Verdict]: ...

    def searched(self, pack: Pack) -> list[Shard]:
        """List the shards in which to look for quotations of the held-out text."""
        return []

    def settings(self) -> dict[str, Any]:
        return {"version": [run.VERSION, sizes.VERSION], **self.options.settings()}

    @cached_property
    def trainer(self) -> UserFunction | sizes.Size:
        if own := self.options.trainer:
            return find_function(own.call, self.project.base, "trainer", own.depends)
        return sizes.SIZES[self.options.size]

    def pack(self, name: str, upstream: Outputs) -> Pack:
        if name not in self._packs:
            self._packs[name] = self.usable(name, self.open(name, upstream))
        return self._packs[name]

    def open(self, name: str, upstream: Outputs) -> Pack:
        made = upstream.one(f"pack/{name}")
        require_sound(made.result, MANIFEST_FILE)
        return Pack.open(made.folder)

    def usable(self, name: str, pack: Pack) -> Pack:
        manifest = pack.manifest
        if not pack.layout.has_ids:
            fault = 'holds text, and no ids. Name a pack with another "format", such as npy'
        elif manifest.tokenizer.is_of_words or manifest.recipe.sources_with("parallel"):
            fault = "holds pairs or whole words, and a trial trains a plain language model"
        elif not manifest.has_hashes:
            fault = "is from the first release, whose spans have no hashes. Build it again"
        elif held_split(manifest) is None:
            fault = f"has no validation set, so nothing was trained. {HOLD_ALIKE[:-1]}"
        else:
            return pack
        raise DataError(
            f'The pack "{name}" {fault}.', "mix_of" if self.options.mix_of else "compare"
        )

    def held(self, upstream: Outputs) -> HeldOut:
        first = self.pack(self.names[0], upstream)
        return HeldOut(first, held_split(first.manifest) or "", self.options.tokens)

    def weights(self, upstream: Outputs) -> Weights:
        sources = self.held(upstream).sources
        given = self.options.target or dict.fromkeys(sources, 1.0)
        for name in given.keys() - sources:
            raise RecipeError(
                f'"{self.names[0]}" holds out nothing of "{name}". {suggest(name, sources)}',
                "target",
            )
        return {name: given.get(name, 0) / sum(given.values()) for name in sources}

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        assert shard is not None
        return self._plan(shard, upstream, reuses=not self._force)

    def _plan(self, number: int, upstream: Outputs, reuses: bool) -> Plan:
        self.weights(upstream)
        wanted = yield from self.wanted(number, upstream, reuses)
        (result,) = yield from self.results([wanted], upstream, reuses)
        return [Part(f"{number:04}", result)]

    def results(
        self, runs: Sequence[Wanted], upstream: Outputs, reuses: bool
    ) -> Planning[list[Result]]:
        store, trainer, tasks = self.project.data.store, self.trainer, []
        if isinstance(trainer, UserFunction):
            code: list[object] = [trainer.reference.rpartition("/")[2], trainer.digest]
        else:
            code = [sizes.VERSION, *trainer]
        shared, keys = [run.VERSION, code, self.held(upstream).identity, self.options.tokens], []
        for each in runs:
            manifest = self.pack(each.pack, upstream).manifest
            own = [tokenizer_identity(manifest), row_length(manifest), each.seed]
            keys.append(f"{self.stage}/{fingerprint(shared, own, self.drawn_from(each, upstream))}")
        store.look_up(keys)
        found = {key: result for key in keys if reuses and (result := store.find(key))}
        if missing := {key: each for key, each in zip(keys, runs, strict=True) if key not in found}:
            scored = yield from self._scored(upstream)
            for key, each in missing.items():
                pack, draws = (
                    self.pack(each.pack, upstream),
                    (yield from self.draws(each, upstream)),
                )
                work = partial(run.run, trainer, pack, draws, scored[each.pack], each.seed)
                tasks.append(Task(key, work, f"run {each.number}"))
            found |= dict(zip(missing, (yield tasks), strict=True))
        return [found[key] for key in keys]

    def answers_for(self, label: str) -> ShardIndex:
        return int(label[4:]) if label.startswith("run ") else None

    def supply(self, inputs: object, work: Work, label: str) -> Task:
        return Task(f"{SUPPLIES}/{fingerprint(run.VERSION, inputs)}", work, label)

    def _scored(self, upstream: Outputs) -> Planning[dict[str, Result]]:
        """Write the held-out set for each pack. No run starts if any pack trains on it."""
        held, tasks = self.held(upstream), []
        for name in self.names:
            pack = self.pack(name, upstream)
            shards, manifest = self.searched(pack), pack.manifest
            inputs = [
                held.identity,
                tokenizer_identity(manifest),
                row_length(manifest),
                len(shards),
            ]
            inputs.append([shard.hashes for shard in pack.shards(TRAIN)])
            work = partial(held_out.prepare, held, pack, shards)
            tasks.append(self.supply(inputs, work, f"the held-out text for {name}"))
        results = dict(zip(self.names, (yield tasks), strict=True))
        first = results[self.names[0]].stats
        for name, result in results.items():
            quoted = len(set(result.stats["quoted"]) - set(first["quoted"]))
            is_many = quoted > MOST_QUOTED * first["val"]["documents"]
            if count := result.stats["trained_on"] or quoted * is_many:
                raise DataError(
                    f'"{name}" trains on the text of {counted(count, "document")} that '
                    f'"{self.names[0]}" holds out, so its loss would be too low, and nothing was '
                    f"trained. {HOLD_ALIKE}"
                )
        return results

    @cached_property
    def _ancestors(self) -> set[str]:
        needed = self.graph.with_ancestors(self.graph.partitions([self.key]))
        return {each.asset for each in needed} - {self.key}

    def stored(self, outputs: Outputs) -> Iterator[Stats | None]:
        """Yield each run as the store has it for the packs in `outputs`, or else None."""
        has_packs = outputs.partitions.keys() >= self._ancestors
        for number in range(len(self.shards)):
            if has_packs and not self._stored.get(number):
                parts = look_up(self._plan(number, outputs, reuses=True), self.project.data.store)
                self._stored[number] = parts[0].stats if parts else None
            yield self._stored.get(number)

    def verdict(self, outputs: Outputs) -> Verdict | None:
        """Say what the runs show, if all are finished."""
        if self._verdict is None and all(self.stored(outputs)):
            runs = list(filter(None, self.stored(outputs)))
            self._verdict = look_up(self.conclude(runs, outputs), self.project.data.store)
        return self._verdict

    def setting(self, upstream: Outputs) -> tuple[int, sizes.Size | str, str]:
        """Give what every verdict says of how it came about."""
        trainer = self.trainer if isinstance(self.trainer, sizes.Size) else self.trainer.reference
        text = f"the {self.held(upstream).split} split of {self.names[0]}"
        return self.options.tokens, trainer, text

    def finish(self, outputs: Outputs) -> None:
        data = self.project.data
        with data.lock():
            keys = [key for key in data.store.stored() if key.startswith(f"{SUPPLIES}/")]
            if keys and self.verdict(outputs) and not data.is_used_elsewhere():
                data.store.remove(keys)

    def figures(self, parts: list[Part]) -> dict[str, int | float]:
        return labelled("loss", parts[0].stats["losses"]) if len(parts) == 1 else {}

    def metadata(self, shard: ShardIndex, outputs: Outputs) -> Metadata:
        assert shard is not None
        wanted = look_up(self.wanted(shard, outputs, reuses=True), self.project.data.store)
        assert wanted is not None
        shares = {name: count / self.options.tokens for name, count in wanted.tokens.items()}
        own: Metadata = {"pack": wanted.pack, "seed": wanted.seed, **labelled("share", shares)}
        # By force, the store has old runs until the last new one is done.
        is_last = len(outputs.partitions[self.key]) == len(self.shards) or not self._force
        if is_last and (verdict := self.verdict(outputs)):
            own |= {key: round(value, 4) for key, value in verdict.figures().items()}
            own["result"] = Markdown(as_markdown(verdict, pictures(verdict)))
        return own
