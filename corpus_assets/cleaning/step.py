"""What a cleaning step provides. A step is its options, and a function over a batch."""

from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.plugins import Plugins
from corpus_assets.recipe.sections.clean import StepOptions
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.text.buffers import Flags

Values = npt.NDArray[Any]


@dataclass(frozen=True)
class Rule:
    """One test over a batch. A document's reason is `<step>.<name>` of the first that it fails."""

    name: str
    fails: Flags
    values: Values | None = None  # what was measured; NaN where the rule does not apply
    threshold: float | None = None
    details: pa.Array | None = None  # what was found, for a person to read

    @classmethod
    def at_most(cls, name: str, values: Values, threshold: float) -> Self:
        return cls(name, values > threshold, values, threshold)

    @classmethod
    def at_least(cls, name: str, values: Values, threshold: float) -> Self:
        return cls(name, values < threshold, values, threshold)


class About(NamedTuple):
    """What a reader of the report is told about a rule."""

    sentence: str  # what it measures or looks for
    unit: str = ""  # of its values, where it has a threshold


@dataclass(frozen=True)
class StepResult:
    rules: list[Rule] = field(default_factory=list)
    documents: pa.Table | None = None  # the same rows, from a step that edits them
    warnings: list[str] = field(default_factory=list)  # a build gives each one once


class Step(StepOptions):
    version: ClassVar[int] = 1
    """Raise it whenever the same options would give another result."""
    rules: ClassVar[dict[str, About]] = {}
    """By the name of each rule that `apply` gives."""

    @classmethod
    def about(cls, rule: str) -> About:
        """Where the user names the rules, the step's own description serves for them all."""
        return cls.rules.get(rule) or About(" ".join((cls.__doc__ or "").split()))

    @abstractmethod
    def apply(self, documents: pa.Table) -> StepResult:
        """Judge or edit a batch, which has at least one row. Edit through `editing.rewrite`."""

    def within(self) -> list["Step"]:
        """The steps that run in this one's place, and whose names its drops carry."""
        return [self]

    def limits(self, measured: dict[str, Values]) -> list[Rule]:
        """A rule for each measure, named for the `min_` or `max_` option that bounds it."""
        return [
            (Rule.at_least if name.startswith("min") else Rule.at_most)(name, values, threshold)
            for name, values in measured.items()
            if (threshold := getattr(self, name)) is not None
        ]

    def bind(self, base: Path, source: RowOptions) -> Self:
        """The step ready to run, with its files resolved against the recipe's folder.

        Raise a `RecipeError` where the source cannot give what the step needs.
        """
        return self

    def depends_on(self) -> object:
        """JSON for whatever else decides the result: a library's version, a file's hash."""
        return None


def share(part: Values, whole: Values) -> npt.NDArray[np.float64]:
    """`part / whole`, and 0 where the whole is nothing."""
    return np.asarray(part / np.maximum(whole, 1), np.float64)


class LineCount(NamedTuple):
    """Which lines to seek in a whole source."""

    min_documents: int
    fold_digits: bool


class WholeSourceStep(Step):
    """A step that cuts what a count over the whole source has found."""

    needs_whole_source = True

    @property
    @abstractmethod
    def count(self) -> LineCount: ...

    @abstractmethod
    def for_part(self, cuts: Path | None) -> Self:
        """Give the step for one part, with the cuts that were found there. None is no cuts."""


STEPS: Plugins[type[Step]] = Plugins("corpus_assets.cleaning.steps", Step)
