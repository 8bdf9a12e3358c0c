"""The filters of FineWeb (Penedo et al. 2024) for English, and of FineWeb-2 (2025) for the rest."""

from pathlib import Path
from typing import Self

import pyarrow as pa
from pydantic import PrivateAttr

from corpus_assets.cleaning.identifier import known_languages
from corpus_assets.cleaning.quality import QualityStep
from corpus_assets.cleaning.step import STEPS, Step, StepResult
from corpus_assets.errors import RecipeError
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.recipe.values import Fraction
from corpus_assets.text.habits import ENGLISH

FINEWEB = ("gopher_repetition", "gopher_quality", "c4_quality", "fineweb_quality")
FINEWEB_2 = ("gopher_repetition", "fineweb_quality", "gopher_quality")
# The identifier gives Norwegian a share of any Danish text, and Malay of any Indonesian.
LOWER_SCORES = {"da": 0.5, "id": 0.5}


class Fineweb(QualityStep):
    """Runs `language` and then FineWeb's filters, or FineWeb-2's for a language other than English
    (Penedo et al. 2024, arXiv:2406.17557, and 2025, arXiv:2506.20920)."""

    min_score: Fraction | None = None
    """As for `language`. By default 0.65, and 0.5 for `da` and `id`. With 0, the language is not
    checked."""

    _chain: list[Step] = PrivateAttr(default_factory=list)

    def bind(self, base: Path, source: RowOptions) -> Self:
        if source.fields.is_parallel:
            raise RecipeError(
                'This step is for pages in one language. For pairs, use "language", "length" and '
                '"length_ratio".'
            )
        bound = super().bind(base, source).model_copy()
        bound._chain = [step.bind(base, source) for step in self._identifying() + self._filters()]
        return bound

    def _identifying(self) -> list[Step]:
        if self.min_score == 0:
            return []
        if self.code != ENGLISH and self.code not in known_languages():
            raise RecipeError(
                f'The language identifier does not know "{self.code}". To apply the other filters '
                'without it, add "min_score: 0".'
            )
        least = self.min_score or LOWER_SCORES.get(self.code)
        given = {"min_score": least} if least else {}
        return [STEPS["language"].model_validate({"keep": self.code, **given})]

    def _filters(self) -> list[Step]:
        shared = {"language": self.language, "stop_words": self.stop_words}
        own = {"c4_quality": {"terminal_punctuation": False}}
        names = FINEWEB if self.code == ENGLISH else FINEWEB_2
        return [STEPS[name].model_validate(shared | own.get(name, {})) for name in names]

    def within(self) -> list[Step]:
        return self._chain

    def depends_on(self) -> object:
        return [
            [each.name, each.version, each.settings(), each.depends_on()] for each in self._chain
        ]

    def apply(self, documents: pa.Table) -> StepResult:
        raise TypeError("Apply the steps within this one, each to what the last has left.")
