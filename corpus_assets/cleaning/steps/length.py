"""Bounds on a document's size. Only the sizes that have a bound are measured."""

from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from pydantic import model_validator

from corpus_assets.cleaning.editing import turn_counts
from corpus_assets.cleaning.pairs import SizeStep
from corpus_assets.cleaning.step import About, StepResult, Values
from corpus_assets.errors import RecipeError
from corpus_assets.recipe.options import Mistake
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.recipe.values import Count


class Length(SizeStep):
    """Drops documents that are too short or too long. Each side of a pair must pass on its own."""

    rules: ClassVar = {
        **dict.fromkeys(
            ("min_characters", "max_characters"),
            About("How long it is. Each side of a pair is measured alone.", "characters"),
        ),
        **dict.fromkeys(
            ("min_words", "max_words"),
            About("How many words it has. Each side of a pair is counted alone.", "words"),
        ),
        **dict.fromkeys(("min_turns", "max_turns"), About("How many turns the chat has.", "turns")),
    }

    min_characters: Count | None = None
    """The fewest characters."""
    max_characters: Count | None = None
    """The most characters."""
    min_words: Count | None = None
    """The fewest words, as white space or the source's language divides them."""
    max_words: Count | None = None
    """The most words."""
    min_turns: Count | None = None
    """The fewest turns of a chat."""
    max_turns: Count | None = None
    """The most turns of a chat."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if not any(map(self._is_bounded, ("characters", "words", "turns"))):
            raise Mistake('"length" needs a bound, as in "length: {min_words: 20}".')
        for unit in ("characters", "words", "turns"):
            least, most = self._bounds(unit)
            if least is not None and most is not None and least > most:
                raise Mistake(f"min_{unit} is over max_{unit}, so nothing could pass.")
        return self

    def _bounds(self, unit: str) -> tuple[int | None, int | None]:
        return getattr(self, f"min_{unit}"), getattr(self, f"max_{unit}")

    def _is_bounded(self, unit: str) -> bool:
        return self._bounds(unit) != (None, None)

    @property
    def counts_words(self) -> bool:
        return self._is_bounded("words")

    def bind(self, base: Path, source: RowOptions) -> Self:
        if self._is_bounded("turns") and not source.fields.has_turns:
            raise RecipeError('Only chats have turns. Bound words, or give the source "messages".')
        return super().bind(base, source)

    def apply(self, documents: pa.Table) -> StepResult:
        measured: dict[str, Values] = {}
        for unit in ("characters", "words"):
            if self._is_bounded(unit):
                sizes = self.sizes(documents, unit)
                measured |= {f"min_{unit}": np.min(sizes, 0), f"max_{unit}": np.max(sizes, 0)}
        turns = turn_counts(documents["segments"])
        return StepResult(self.limits(measured | {"min_turns": turns, "max_turns": turns}))
