"""What `plan` and the report say of a recipe's trials. Neither starts a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from corpus_assets.assets.tokens import vocabulary_of
from corpus_assets.assets.trials.graph import trial_of
from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.partitions import Outputs
from corpus_assets.pipeline.project import Project
from corpus_assets.trials.sizes import CORE_FLOPS, SIZES
from corpus_assets.trials.verdicts import Verdict

USUAL_VOCAB_SIZE = 50_000  # of a tokenizer that is yet to be loaded


@dataclass(frozen=True)
class Cost:
    runs: int
    left: int  # at most, while its packs are out of date
    tokens: int  # of those that are left
    flops: float | None  # likewise; unknown for a trainer of the user's
    seconds: float | None  # one after the other: as its finished runs took, or else on one core
    is_measured: bool
    problem: str | None  # why it would be refused


def costs(project: Project, current: Outputs) -> dict[str, Cost]:
    found = {}
    for name, options in project.recipe.trials.items():
        trial, problem, finished = trial_of(project, name), None, []
        try:
            finished = list(filter(None, trial.stored(current)))
        except CorpusError as error:
            problem = str(error)
        left = len(trial.shards) - len(finished)
        vocab_size = getattr(project.recipe.tokenizer, "vocab_size", USUAL_VOCAB_SIZE)
        if "tokenizer" in current.partitions:
            vocab_size = vocabulary_of(current).vocab_size
        tokens = left * options.tokens
        flops = None if options.trainer else SIZES[options.size].flops(vocab_size, tokens)
        seconds = flops and flops / CORE_FLOPS
        if finished:
            seconds = left * fmean(run["seconds"] for run in finished)
        found[name] = Cost(len(trial.shards), left, tokens, flops, seconds, bool(finished), problem)
    return found


def verdicts(project: Project, outputs: Outputs) -> Iterator[tuple[str, str, Verdict | str]]:
    """Yield each trial's name, what it asks, and its verdict on these packs or why it has none."""
    for name in project.recipe.trials:
        try:
            trial = trial_of(project, name)
            missing = f'It has not run on this build. "corpus trial {name}" runs it.'
            yield name, trial.describe(), trial.verdict(outputs) or missing
        except CorpusError as error:
            yield name, "", f"It cannot run. {error}"
