"""The two sides of parallel text, and the sizes of texts."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import PrivateAttr

from corpus_assets.cleaning.step import Step
from corpus_assets.errors import RecipeError
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.text.buffers import Numbers
from corpus_assets.text.habits import what_divides


class PairStep(Step):
    def bind(self, base: Path, source: RowOptions) -> Self:
        if not source.fields.is_parallel:
            raise RecipeError(
                "This step compares the two sides of parallel text. Remove it, or give the source "
                '"parallel: {source: …, target: …}".'
            )
        return self


def sides(documents: pa.Table) -> tuple[pa.Array, pa.Array] | None:
    """The source and target texts; None where the documents are not pairs."""
    segments = documents["segments"].combine_chunks()
    turns = segments.flatten()
    roles, texts = turns.field("role"), turns.field("text")
    source, target = (texts.filter(pc.equal(roles, role)) for role in ("source", "target"))
    return (source, target) if len(source) == len(target) == len(segments) else None


class SizeStep(Step):
    """Measures texts, and counts their words as the source's language divides them."""

    _languages: tuple[str | None, str | None] = PrivateAttr(default=(None, None))

    def bind(self, base: Path, source: RowOptions) -> Self:
        bound = super().bind(base, source).model_copy()
        bound._languages = source.side_languages
        return bound

    def depends_on(self) -> object:
        return what_divides(*self._languages)

    def sizes(self, documents: pa.Table, unit: Literal["characters", "words"]) -> list[Numbers]:
        """Of each side of a pair, or else of the whole text."""
        texts = sides(documents) or [documents["text"]]
        if unit == "characters":
            return [np.asarray(pc.utf8_length(each), np.int64) for each in texts]
        from corpus_assets.text.word_counts import count_words  # numba is slow to load

        return list(map(count_words, texts, self._languages))
