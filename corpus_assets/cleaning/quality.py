"""What the quality steps share: a language, which sets their thresholds and how words divide."""

from pathlib import Path
from typing import Annotated, Any, Self

import pyarrow as pa
from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    StringConstraints,
    model_serializer,
    model_validator,
)

from corpus_assets.cleaning.step import Step
from corpus_assets.cleaning.stop_words import listed_for
from corpus_assets.cleaning.thresholds import LANGUAGES, thresholds_of
from corpus_assets.errors import RecipeError
from corpus_assets.recipe.sections.language import LanguageCode, is_unset
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.text.characters import UNICODE_VERSION
from corpus_assets.text.habits import ENGLISH, habits_of, what_divides
from corpus_assets.text.spelling import plainly_spelt

Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class QualityStep(Step):
    shorthand = "language"

    language: LanguageCode | None = Field(default=None, exclude_if=is_unset)
    """The language, such as `de`, which also sets the other defaults. By default:
    the source's, or else `en`."""
    stop_words: list[Word] | None = Field(default=None, min_length=1, exclude_if=is_unset)
    """The language's commonest words, for `gopher_quality` to look for. With them, `language` may
    be any code."""

    @classmethod
    def defaults_in(cls, language: str) -> dict[str, Any]:
        return thresholds_of(language, cls.__module__.rpartition(".")[2])

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_of_language(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(language := given.get("language"), str):
            return cls.defaults_in(language) | given
        return given

    @model_serializer(mode="wrap")
    def _with_english_figures(self, write: SerializerFunctionWrapHandler) -> Any:
        """Left out as a default, English's figure would be read back as the language's own."""
        written = write(self)
        return written | {key: getattr(self, key) for key in self.defaults_in(self.code)}

    @property
    def code(self) -> str:
        return self.language or ENGLISH

    @property
    def habits(self) -> int:
        return habits_of(self.language)

    def named_language(self) -> str | None:
        return self.language

    def in_language(self, language: str) -> Self:
        if self.language:
            return self
        given = {key: getattr(self, key) for key in self.model_fields_set}
        return self.model_validate(given | {"language": language})

    def bind(self, base: Path, source: RowOptions) -> Self:
        if self.code not in LANGUAGES and not self.stop_words and not listed_for(self.code):
            raise RecipeError(
                f'There are no rules for the language "{self.code}". Choose from: '
                f"{' '.join(sorted(LANGUAGES))}. For another, list its commonest words in "
                '"stop_words".'
            )
        return self

    def depends_on(self) -> object:
        return what_divides(self.language) or UNICODE_VERSION

    def texts_of(self, documents: pa.Table) -> pa.Array:
        """What is measured. The documents themselves keep their form."""
        texts = documents["text"]
        return plainly_spelt(texts, [self.language]) if self.habits else texts
