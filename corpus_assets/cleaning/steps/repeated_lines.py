"""The lines that a site repeats on every page. `cleaning/lines/` finds them."""

from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import Field, PrivateAttr, StrictInt

from corpus_assets.cleaning.editing import rewrite
from corpus_assets.cleaning.lines.cuts import cuts_among, without
from corpus_assets.cleaning.step import LineCount, StepResult, WholeSourceStep
from corpus_assets.errors import RecipeError
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.text.characters import UNICODE_VERSION


class RepeatedLines(WholeSourceStep):
    """Cuts each line that many documents of the source have from all but the first of them."""

    version = 2
    shorthand = "min_documents"

    min_documents: StrictInt = Field(default=5, ge=2, le=1_000_000_000)
    """How many distinct documents must have a line. Copies of a document count once."""
    fold_digits: bool = False
    """Let lines match that differ only in their numbers, such as "9 replies" and "12 replies"."""

    _is_counted: bool = PrivateAttr(default=False)
    _cuts: Path | None = PrivateAttr(default=None)

    def bind(self, base: Path, source: RowOptions) -> Self:
        if not source.fields.is_plain:
            raise RecipeError(
                f"This step is for plain text: a {source.fields.noun} that lost a line would no "
                'longer make sense. To remove lines that you know, use "regex" with "replace".'
            )
        return self

    def depends_on(self) -> object:
        return UNICODE_VERSION

    @property
    def count(self) -> LineCount:
        return LineCount(self.min_documents, self.fold_digits)

    def for_part(self, cuts: Path | None) -> Self:
        step = self.model_copy()
        step._is_counted, step._cuts = True, cuts
        return step

    def apply(self, documents: pa.Table) -> StepResult:
        """Without `for_part`, the batch stands for the whole source, as a preview's sample does."""
        if not self._is_counted:
            cuts = cuts_among(documents, self.min_documents, self.fold_digits)
        elif self._cuts:
            cuts = np.load(self._cuts)
        else:
            return StepResult()
        return StepResult(documents=rewrite(documents, partial(without, cuts)))
