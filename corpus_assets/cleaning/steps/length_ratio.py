"""Sides of very different lengths are seldom translations of each other."""

from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from corpus_assets.cleaning.pairs import PairStep, SizeStep
from corpus_assets.cleaning.step import About, StepResult, share


class LengthRatio(SizeStep, PairStep):
    """Drops pairs in which one side is much longer than the other."""

    shorthand = "max"
    rules: ClassVar = {
        "max": About(
            "How many times as long one side is as the other.", "longer side ÷ shorter side"
        ),
    }

    max: float = Field(default=3, ge=1)
    """The most that the longer side may be, as a multiple of the shorter."""
    unit: Literal["words", "characters"] = "words"
    """What is counted. Where a side has no spaces, `words` needs the source's `language`."""

    @property
    def counts_words(self) -> bool:
        return self.unit == "words"

    def apply(self, documents: pa.Table) -> StepResult:
        sizes = self.sizes(documents, self.unit)
        return StepResult(self.limits({"max": share(np.max(sizes, 0), np.min(sizes, 0))}))
