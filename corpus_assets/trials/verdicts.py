"""What a trial's runs say, as figures and in words. The command, report and Dagster share it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from corpus_assets.store.results import Stats
from corpus_assets.trials import fit, mixtures
from corpus_assets.trials.noise import Measure
from corpus_assets.trials.sizes import Size
from corpus_assets.wording import compact, counted, listed, size

VERSION = 1  # of `propose`
GOOD_FIT = 0.7  # the least rank correlation
SPARE_RUNS = 3  # beyond the number of shares, or a fit cannot be judged
SUPPORTED_PARAMETERS, SUPPORTED_TOKENS = 10**6, 250 * 10**6
SUPPORTED = (
    "Published work supports choosing a mixture with models of 1M to 15M parameters that see "
    "250M to 1B tokens."
)

Weights = Mapping[str, float]
"""Of the held-out sources. They add up to 1."""


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def weighted(losses: Mapping[str, float], weights: Weights) -> float:
    return sum(weight * losses[name] for name, weight in weights.items())


@dataclass(frozen=True)
class Arm:
    """The runs of one pack or mixture, which differ only in their seeds."""

    runs: Sequence[Stats]
    weights: Weights

    @property
    def losses(self) -> list[float]:
        return [weighted(run["losses"], self.weights) for run in self.runs]

    @property
    def total(self) -> Measure:
        return Measure.of(self.losses)

    @property
    def by_source(self) -> dict[str, Measure]:
        return {n: Measure.of([run["losses"][n] for run in self.runs]) for n in self.weights}

    @property
    def curve(self) -> list[tuple[int, float]]:
        points = zip(*(run.get("curve", ()) for run in self.runs), strict=True)
        return [
            (same[0]["tokens"], fmean(weighted(each["losses"], self.weights) for each in same))
            for same in points
        ]

    def as_json(self) -> Stats:
        return {
            "loss": self.total.loss,
            "error": self.total.error,
            "by_source": {name: each.loss for name, each in self.by_source.items()},
            "error_by_source": {name: each.error for name, each in self.by_source.items()},
        }


@dataclass(frozen=True)
class Verdict:
    """That of `compare`."""

    arms: dict[str, Arm]
    tokens: int  # of a run
    trainer: Size | str
    held_out: str  # whose text it is

    @property
    def unit(self) -> str:
        return "bits per byte" if isinstance(self.trainer, Size) else "loss"

    @property
    def ranked(self) -> list[str]:
        return sorted(self.arms, key=lambda name: self.arms[name].total.loss)

    @property
    def best(self) -> str | None:
        first, *others = self.ranked
        totals = {name: arm.total for name, arm in self.arms.items()}
        return first if all(totals[first].beats(totals[name]) for name in others) else None

    @property
    def paste(self) -> str:
        """Lines for the recipe."""
        return ""

    def as_json(self) -> Stats:
        packs = {name: arm.as_json() for name, arm in self.arms.items()}
        return {"packs": packs, "best": self.best, "notes": list(self.notes())}

    def figures(self) -> dict[str, float]:
        return {f"{self.unit}: {name}": arm.total.loss for name, arm in self.arms.items()}

    def tables(self) -> list[Table]:
        def cells(measures: Iterator[Measure]) -> list[str]:
            return [f"{each.loss:.4f} ± {each.error:.4f}" for each in measures]

        arms = self.arms.values()
        weights = next(iter(arms)).weights
        rows = [
            [name, f"{weight:.0%}", *cells(arm.by_source[name] for arm in arms)]
            for name, weight in weights.items()
        ]
        rows += [["all", "", *cells(arm.total for arm in arms)]] * (len(weights) > 1)
        return [Table([self.unit.capitalize(), "Weight", *self.arms], rows)]

    def conclusion(self) -> str:
        first, *others = self.ranked
        totals = {name: arm.total for name, arm in self.arms.items()}
        if self.best:
            return f"{first} is best: it beats {others[0]} by {self._gap(first, others[0])}."
        tied = next(name for name in others if not totals[first].beats(totals[name]))
        worse = [name for name in others if totals[first].beats(totals[name])]
        rest = f" It does beat {listed(worse)}." if worse else ""
        return f"No winner: {first} leads {tied} by only {self._gap(first, tied)}.{rest}"

    def _gap(self, better: str, worse: str) -> str:
        a, b = self.arms[better].total, self.arms[worse].total
        return f"{b.loss - a.loss:.4f}, where seeds alone could make {a.noise(b):.4f}"

    def notes(self) -> Iterator[str]:
        yield from self._what_ran()
        yield (
            "A small run shows damage well. It says less of what a large model would gain, and "
            "held-out loss favours text that resembles the held-out set."
        )
        for name, arm in self.arms.items():
            if count := arm.runs[0]["inexact"]:
                yield (
                    f"The tokenizer of {name} changes {counted(count, 'held-out document')}, so "
                    "its loss is not quite for the same text."
                )

    def _what_ran(self) -> Iterator[str]:
        runs = [run for arm in self.arms.values() for run in arm.runs]
        model = f'"{self.trainer}"'
        if isinstance(self.trainer, Size):
            devices = " and ".join(sorted({run["device"] for run in runs}))
            model = f"a model of {compact(self.trainer.parameters)} parameters ({devices})"
        yield (
            f"Each run trained {model} on {compact(self.tokens)} tokens, and was scored on "
            f"{size(runs[0]['held_bytes'])} of {self.held_out}. The figures are means of "
            f"{len(runs) // len(self.arms)} seeds, with their standard errors."
        )
        for name, arm in self.arms.items():
            if count := arm.runs[0]["quoted"]:
                yield f"{name} trains on quotations of {counted(count, 'held-out document')}."


PRESENT, PROPOSED = "present", "proposed"


@dataclass(frozen=True)
class Proposal(Verdict):
    """That of `mix_of`. Its arms are the present and the proposed shares."""

    pack: str
    fitted: Stats  # as `propose` gives it
    remarks: list[str]

    @property
    def fewest_runs(self) -> int:
        return sum(map(bool, self.fitted["limits"].values())) + SPARE_RUNS

    @property
    def has_few_runs(self) -> bool:
        return len(self.fitted["measured"]) < self.fewest_runs

    @property
    def is_poor(self) -> bool:
        return self.has_few_runs or self.fitted["rank_correlation"] < GOOD_FIT

    @property
    def changes(self) -> bool:
        return self.best == PROPOSED and not self.is_poor

    @property
    def paste(self) -> str:
        def key(name: str) -> str:
            is_plain = re.fullmatch(r"(?i)(?!(true|false|null)$)[a-z_][\w-]*", name)
            return name if is_plain else json.dumps(name)

        mix = self.fitted[PROPOSED]["mix"]
        shares = ", ".join(
            f"{key(n)}: {f'{s:.9f}'.rstrip('0').rstrip('.')}" for n, s in mix.items()
        )
        return f"packs:\n  {key(self.pack)}:\n    mix: {{{shares}}}" if self.changes else ""

    def as_json(self) -> Stats:
        arms = {
            name: self.fitted[name] | {"measured": arm.total.loss} | arm.as_json()
            for name, arm in self.arms.items()
        }
        advised = arms[PROPOSED if self.changes else PRESENT]
        return {
            **{key: advised[key] for key in ("mix", "predicted", "measured")},
            "rank_correlation": self.fitted["rank_correlation"],
            "changed": self.changes,
            **{name: {k: v for k, v in arm.items() if k != "loss"} for name, arm in arms.items()},
            "notes": [self.conclusion(), *self.notes()],
        }

    def figures(self) -> dict[str, float]:
        return super().figures() | {"rank correlation": self.fitted["rank_correlation"]}

    def tables(self) -> list[Table]:
        (losses,), arms = super().tables(), [self.fitted[name] for name in self.arms]
        losses.rows.append(["predicted", "", *(f"{arm['predicted']:.4f}" for arm in arms)])
        shares = [
            [name, *(f"{arm['mix'][name]:.1%}" for arm in arms), f"{most:.1%}"]
            for name, most in self.fitted["limits"].items()
        ]
        return [Table(["Shares", *self.arms, "At most"], shares), losses]

    def conclusion(self) -> str:
        runs = counted(len(self.fitted["measured"]), "run")
        ranks = f"a rank correlation of {self.fitted['rank_correlation']:.2f} on unseen runs"
        if self.has_few_runs:
            advice = f'Raise "runs" to {self.fewest_runs} at least.'
            return f"Change nothing: {runs} are too few to judge a fit. {advice}"
        if self.is_poor:
            return (
                f"Change nothing: the fit to {runs} is poor, with {ranks}, where {GOOD_FIT} is "
                'needed. More "tokens" or "runs" may mend that.'
            )
        fitted = f"The fit to {runs} has {ranks}."
        if self.best == PRESENT:
            gap = self._gap(PRESENT, PROPOSED)
            return f"Change nothing: the present shares did better, by {gap}. {fitted}"
        if self.best is None:
            gap = self._gap(PROPOSED, PRESENT)
            return f"Change nothing: the gain is within the noise. It is {gap}. {fitted}"
        return f"The proposed shares gain {self._gap(PROPOSED, PRESENT)}. {fitted}"

    def notes(self) -> Iterator[str]:
        yield from self._what_ran()
        is_small = isinstance(self.trainer, Size) and self.trainer.parameters < SUPPORTED_PARAMETERS
        weak = " These runs are smaller, so they are weak evidence for a mixture at scale."
        yield SUPPORTED + weak * (is_small or self.tokens < SUPPORTED_TOKENS)
        yield "Held-out loss favours text that resembles the held-out set."
        yield from self.remarks


def propose(
    tried: Sequence[Mapping[str, int]],
    runs: Sequence[Mapping[str, float]],
    weights: Weights,
    present: Mapping[str, int],
    limits: Mapping[str, int],
    steps: int,
    out: Path,
) -> Stats:
    """Fit the `runs`' losses to the tokens `tried`, and find the best shares.

    A share is a whole number of 1/`steps`, and `limits` has the most of those for each source.
    """

    def shares_of(*counts: Mapping[str, int]) -> fit.Floats:
        table = np.array([[each[name] for name in limits] for each in counts], float)
        return np.asarray(table / table.sum(1, keepdims=True))

    shares, weigh = shares_of(*tried), np.array([*weights.values()])
    losses = np.array([[run[name] for name in weights] for run in runs])
    laws, unseen = fit.fit(shares, losses), fit.predict_unseen(shares, losses) @ weigh

    def loss(mixes: fit.Floats) -> fit.Floats:
        return np.asarray(fit.predict(laws, mixes) @ weigh)

    def described(mix: fit.Floats) -> Stats:
        named = dict(zip(limits, mix.tolist(), strict=True))
        return {"mix": named, "predicted": float(loss(mix[None])[0])}

    best = mixtures.best(loss, shares_of(present, *tried), np.array([*limits.values()]), steps)
    return {
        PRESENT: described(shares_of(present)[0]),
        PROPOSED: described(best / steps),
        "limits": {name: most / steps for name, most in limits.items()},
        "unseen": unseen,
        "measured": losses @ weigh,
        "rank_correlation": fit.rank_correlation(unseen, losses @ weigh),
    }
