"""The options of a scorer, and the list of scorers that a source asks for."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny

from corpus_assets.errors import suggest
from corpus_assets.recipe.options import Mistake, Options, Place, require_known
from corpus_assets.recipe.sections.models import AskOptions
from corpus_assets.recipe.user_code import FunctionName
from corpus_assets.recipe.values import ByteSize, Strings, parse_count

FEWEST_EXAMPLES = 20  # for a classifier: of each side, or rated
TAKEN_COLUMNS = ("source", "doc_id", "origin", "fate", "split", "text", "tokens", "meta")


class ScorerOptions(Options):
    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        if str(at[-1]).lower() in TAKEN_COLUMNS:
            message = f'A score becomes a column beside "{str(at[-1]).lower()}". Rename the scorer.'
            raise Mistake(message, *at)


class CallScorer(ScorerOptions):
    call: FunctionName
    """`module:function`. It is given a polars frame of documents, and returns a number for each."""
    depends: Strings = Field(default_factory=list)
    """Files or folders that the function reads, such as a model. A change to one scores again."""


HUB_FILE = re.compile(r"hf://(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?/([^/].*)")


def _check_model(given: str) -> str:
    if "://" in given and (not HUB_FILE.fullmatch(given) or ".." in given.split("/")):
        raise ValueError(f'"{given}" is neither a local file nor hf://owner/name/file.')
    return given


class FastTextScorer(ScorerOptions):
    fasttext: Annotated[str, AfterValidator(_check_model)]
    """A supervised model: a `.bin` or `.ftz` file, or `hf://owner/name/file`."""
    label: str | None = None
    """The label whose probability is the score. Without it, a build lists them and stops."""


class GoodAndBad(Options):
    good: Strings = Field(min_length=1)
    """The sources whose documents should score high."""
    bad: Strings = Field(min_length=1)
    """The sources whose documents should score low: as a rule, the ones that will be scored."""


class FreezeOptions(ScorerOptions):
    freeze: bool | None = None
    """Train once, save the classifier beside the recipe as `<recipe>.<scorer>.scorer.json`, and
    load it from then on. By default so in scheduled and sensor runs, under a `schedule`, and once
    that file is there."""


class TrainScorer(FreezeOptions):
    train: GoodAndBad
    """Train a classifier on sources of the recipe. A score is the probability of `good`."""
    sample_bytes: ByteSize = Field(default=32_000_000, le=1_000_000_000)
    """How much text to take examples from: half for each side, in equal shares of its sources."""

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        for side, names in (("good", self.train.good), ("bad", self.train.bad)):
            place = (*at, "train", side)
            for name in names:
                require_known("source", name, recipe.sources, *place)
                if names.count(name) > 1:
                    raise Mistake(f'"{name}" is listed twice. Keep one.', *place)
                if side == "bad" and name in self.train.good:
                    raise Mistake(f'"{name}" is both good and bad. Keep it on one side.', *place)
                if (split := recipe.sources[name].into) not in (None, "train"):
                    raise Mistake(
                        f'All of "{name}" is held out, by "into: {split}", and a scorer never '
                        "trains on held-out text. Name another source.",
                        *place,
                    )


def _check_pattern(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"This is not a regular expression: {error}.") from None
    if not groups:
        raise ValueError('Put the score in brackets, as in "Score: ([0-5])".')
    return pattern


def _parse_sample(given: Any) -> Any:
    if not (count := re.fullmatch(r"(.+?)\s*(docs?|documents?)?", str(given))):
        raise ValueError('Write a count, such as "5000 docs".')
    return given and f"{parse_count(count[1])} docs"


class AskScorer(AskOptions, FreezeOptions):
    pattern: Annotated[str, AfterValidator(_check_pattern)] | None = None
    """A regular expression whose first group, in its last match, is the score. By default the
    score is the last number in the answer, where `3/5` and `3 out of 5` are 3."""
    distill: Annotated[str | None, BeforeValidator(_parse_sample)] = None
    """Ask about only so many training documents, as in `5000 docs`. A classifier learns from their
    ratings, and scores all documents."""

    @property
    def sample(self) -> int:
        return int((self.distill or "0").split()[0])

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        if self.distill is None:
            if self.freeze is not None:
                raise Mistake('Only a classifier is frozen. Add "distill".', *at, "freeze")
        elif self.sample < FEWEST_EXAMPLES:
            message = f"A classifier takes {FEWEST_EXAMPLES} documents at least. Raise this."
            raise Mistake(message, *at, "distill")
        elif not any(at[-1] in source.scores for source in recipe.sources.values()):
            message = 'It has nothing to learn from. Add it to a source\'s "scores".'
            raise Mistake(message, *at, "distill")


SCORERS: dict[str, type[ScorerOptions]] = {
    "train": TrainScorer,
    "fasttext": FastTextScorer,
    "call": CallScorer,
    "ask": AskScorer,
}


def _parse_scorer(given: Any) -> Any:
    named = [key for key in given if key in SCORERS] if isinstance(given, dict) else []
    if len(named) > 1:
        raise Mistake(f'A scorer takes "{named[0]}" or "{named[1]}", not both.', named[1])
    if not named:
        first = next(iter(given), "") if isinstance(given, dict) else given
        raise Mistake(f"This does not say which kind of scorer it is. {suggest(first, SCORERS)}")
    return SCORERS[named[0]].model_validate(given)


AnyScorer = Annotated[SerializeAsAny[ScorerOptions], BeforeValidator(_parse_scorer)]


class ScoreOptions(Options):
    """Taken by every source."""

    scores: Strings = Field(default_factory=list)
    """The scorers that judge each of its cleaned documents. A score drops nothing."""

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        for name in self.scores:
            require_known("scorer", name, recipe.scorers, *at, "scores")
            if self.scores.count(name) > 1:
                raise Mistake(f'"{name}" is listed twice. Keep one.', *at, "scores")
