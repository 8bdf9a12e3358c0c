"""A trial that looks for a pack's mixture.

Its partitions are the spread of mixtures, then each seed of the present shares, and then each seed
of the proposed ones. The spread follows neither the pack's shares nor its budget, so a trial of
the pasted proposal reuses it.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

from corpus_assets.assets.pack.earlier import packs_after
from corpus_assets.assets.slices import judge_slice
from corpus_assets.assets.tokens import vocabulary_of
from corpus_assets.assets.trials.asset import TrialAsset, Wanted
from corpus_assets.errors import DataError
from corpus_assets.packing import stage as mix
from corpus_assets.packing.budget import exact
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.pipeline.partitions import (
    Dependency,
    Excused,
    Outputs,
    Planning,
    ShardIndex,
    Task,
)
from corpus_assets.recipe.sections.pack import PackOptions, is_held_out
from corpus_assets.schemas.earlier import Held
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Stats
from corpus_assets.trials import mixtures, stock, verdicts
from corpus_assets.trials.small_pack import Draw
from corpus_assets.trials.verdicts import PRESENT, PROPOSED, Arm, Proposal, Verdict
from corpus_assets.wording import compact, listed

STEPS = (10**3, 10**4, 10**5, 10**6)  # shares are in thousandths, unless the budget is tight


@dataclass(frozen=True)
class _Choice:
    """What there is to choose from. Each mapping has every source or slice of the mix."""

    supply: stock.Supply
    identity: str
    available: dict[str, int]  # none, where it is to keep its share of 0
    most: dict[str, int]  # within `max_epochs`
    present: dict[str, int]  # in a run


class MixOfAsset(TrialAsset):
    _choice: _Choice

    @property
    def names(self) -> list[str]:
        return [self.options.mix_of or ""]

    @property
    def _of_pack(self) -> PackOptions:
        return self.recipe.packs[self.names[0]]

    @property
    def shards(self) -> list[ShardIndex]:
        return list(range(self.options.runs + 2 * self.options.seeds))

    def dependencies(self) -> list[Dependency]:
        return [Dependency(f"pack/{self.names[0]}")]

    def describe(self) -> str:
        runs = f"{self.options.runs} mixtures of {compact(self.options.tokens)} tokens"
        return f"Which shares are best for {self.names[0]}, by runs on {runs}."

    def _source_of(self, name: str) -> str:
        return self.recipe.slices[name].source if name in self.recipe.slices else name

    def _survey(self, upstream: Outputs) -> Planning[_Choice]:
        options, tokens = self._of_pack, self.options.tokens
        layout, dedup, judged = options.layout(self.recipe), upstream.one("dedup"), {}
        for name in options.slices_of(self.recipe):
            judged[name] = yield from judge_slice(self.graph, name, upstream)
        after = [e.matched for e in (yield from packs_after(self.graph, self.names[0], upstream))]
        parts = {name: upstream.all(f"tokens/{name}") for name in layout.sources}
        held = [Held.of(part) for part in after]
        supply = stock.Supply(parts, dedup.folder, options, layout, self.recipe.seed, judged, held)
        identity = fingerprint(
            [mix.VERSION, self.recipe.seed, dedup.digest, [part.digest for part in after]],
            [options.settings()["doc_tokens"], asdict(layout)],
            {name: [part.digest for part in own] for name, own in parts.items()},
            {n: [j.options.settings(), [p.digest for p in j.parts]] for n, j in judged.items()},
        )
        work = partial(stock.count_available, supply)
        (counted,) = yield [Task(f"{self.stage}/{identity}", work, "counting what there is")]
        natural = {n: counted.stats[n] for n in parts if n in counted.stats and self._trains(n)}
        weights = dict(options.mix or natural)
        available = {name: counted.stats[name] if each else 0 for name, each in weights.items()}
        epochs = options.max_epochs
        if options.has_multiples:
            epochs = max(1, *weights.values())
            weights = {name: times * available[name] for name, times in weights.items()}
        most = {name: int(exact(epochs) * count) for name, count in available.items()}
        if sum(map(bool, most.values())) < 2:
            message = f'"{self.names[0]}" trains on one source, so there is no mixture to choose.'
            raise DataError(f'{message} Add a source, or name slices in its "mix".', "mix_of")
        largest = int(min(most[n] * sum(weights.values()) / w for n, w in weights.items() if w))
        if largest < tokens:
            raise DataError(
                f'The present shares of "{self.names[0]}" give only {largest:,} tokens within its '
                f'"max_epochs", and each run is to see {tokens:,}. Lower "tokens", or add data.',
                "tokens",
            )
        return _Choice(supply, identity, available, most, mixtures.divided(weights, most, tokens))

    def _trains(self, source: str) -> bool:
        return not is_held_out(self.recipe.sources[source])

    def _limits(self) -> tuple[dict[str, int], int]:
        """Return each share's limit at the pack's budget, in steps, and the steps of a whole."""
        budget = max(self._of_pack.tokens or 0, self.options.tokens)
        for steps in STEPS:
            limits = {
                n: min(most * steps // budget, steps) for n, most in self._choice.most.items()
            }
            if sum(limits.values()) > steps:
                return limits, steps
        raise DataError(
            f"A budget of {budget:,} tokens takes all that there is, so no other mixture is "
            f'possible. Lower "tokens", raise the "max_epochs" of "{self.names[0]}", or add data.',
            "mix_of",
        )

    def _spread(self, number: int) -> Wanted:
        tokens = mixtures.spread(number, self.recipe.seed, self._choice.most, self.options.tokens)
        return Wanted(number, self.names[0], tokens, 0)  # one seed, so that only the shares differ

    def _fitted(self, upstream: Outputs, reuses: bool) -> Planning[Stats]:
        tried = [self._spread(number) for number in range(self.options.runs)]
        try:
            results = yield from self.results(tried, upstream, reuses)
        except Excused:
            raise DataError("Nothing is fitted or proposed until every run has finished.") from None
        inputs = (
            [each.tokens for each in tried],
            [each.stats["losses"] for each in results],
            self.weights(upstream),
            self._choice.present,
            *self._limits(),
        )
        key = f"{self.stage}/{fingerprint(verdicts.VERSION, inputs)}"
        (fitted,) = yield [Task(key, partial(verdicts.propose, *inputs), "the fit")]
        return fitted.stats

    def wanted(self, number: int, upstream: Outputs, reuses: bool) -> Planning[Wanted]:
        if not hasattr(self, "_choice"):
            self._choice = yield from self._survey(upstream)
        self._limits()
        if number < self.options.runs:
            return self._spread(number)
        is_proposed, seed = divmod(number - self.options.runs, self.options.seeds)
        tokens = self._choice.present
        if is_proposed:
            shares = (yield from self._fitted(upstream, reuses))[PROPOSED]["mix"]
            tokens = mixtures.divided(shares, self._choice.most, self.options.tokens)
        return Wanted(number, self.names[0], tokens, seed + 1)  # seeds that the fit has not seen

    def drawn_from(self, wanted: Wanted, upstream: Outputs) -> object:
        return [self._choice.identity, sorted(wanted.tokens.items())]

    def draws(self, wanted: Wanted, upstream: Outputs) -> Planning[list[Draw]]:
        choice, tasks = self._choice, {}
        for name, available in choice.available.items():
            if tokens := min(available, self.options.tokens):
                source = self._source_of(name)
                of = (choice.supply.only(source, name), name, tokens, vocabulary_of(upstream))
                work = partial(stock.write_stock, *of, self.recipe.sources[source].fields)
                tasks[name] = self.supply([choice.identity, name, tokens], work, f"ids of {name}")
        stocks = dict(zip(tasks, (yield list(tasks.values())), strict=True))
        like = self.pack(wanted.pack, upstream).manifest
        return [
            Draw(stock.shards_of(stocks[name], like) if tokens else [], tokens, name)
            for name, tokens in sorted(wanted.tokens.items())
        ]

    def conclude(self, runs: list[Stats], upstream: Outputs) -> Planning[Verdict]:
        fitted, seeds = (yield from self._fitted(upstream, reuses=True)), self.options.seeds
        weights = self.weights(upstream)
        arms = {
            PRESENT: Arm(runs[-2 * seeds : -seeds], weights),
            PROPOSED: Arm(runs[-seeds:], weights),
        }
        remarks = list(self._remarks(fitted[PROPOSED]["mix"], upstream))
        return Proposal(arms, *self.setting(upstream), self.names[0], fitted, remarks)

    def _remarks(self, shares: dict[str, float], upstream: Outputs) -> Iterator[str]:
        options, name, available = self._of_pack, self.names[0], self._choice.available
        if not options.tokens:
            size = min(
                options.max_epochs * available[n] / each for n, each in shares.items() if each
            )
            now = self.pack(name, upstream).manifest.splits[TRAIN].tokens
            yield (
                f'{name} has no "tokens", so its shares decide its size: the proposed ones give '
                f"{compact(size)} tokens, and it now has {compact(now)}. To keep a size, set that."
            )
        elif repeated := [n for n, each in shares.items() if each * options.tokens > available[n]]:
            yield (
                f"At {compact(options.tokens)} tokens the proposed shares repeat "
                f"{listed(repeated)}. A small run repeats less, so it hides what that costs."
            )
