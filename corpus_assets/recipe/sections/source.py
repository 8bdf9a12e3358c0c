"""The options that every kind of source takes.

Each stage declares its own group of them, and fingerprints that group alone.
"""

from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    StrictInt,
    ValidationInfo,
    field_validator,
)

from corpus_assets.errors import suggest
from corpus_assets.recipe.options import Mistake, Options, Place, choices
from corpus_assets.recipe.sections.clean import StepOptions, Steps
from corpus_assets.recipe.sections.encoding import EncodeOptions
from corpus_assets.recipe.sections.language import SideLanguages, SourceLanguage, is_unset
from corpus_assets.recipe.sections.limit import LimitOptions
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.recipe.sections.scorers import ScoreOptions
from corpus_assets.recipe.values import Fraction, Name


class MatchOptions(Options):
    words: StrictInt = Field(default=13, ge=3, le=1000)
    """Only for an entry of `decontaminate`: how many words in a row a document must share with an
    item. In scripts without spaces, as many letters as say that much."""

    def check_within(self, recipe: Any, at: Place) -> None:
        """Only the entries of `sources` are checked so."""
        super().check_within(recipe, at)
        if "words" in self.model_fields_set:
            raise Mistake(
                '"words" is for an entry of "decontaminate". To bound the length of documents, '
                'use "clean: [length: {min_words: …}]" or "chunk: {words: …}".',
                *at,
                "words",
            )


class SplitOptions(Options):
    """Taken by every source."""

    into: Name | None = None
    """The split that all of this source goes to. Among duplicates it then keeps its copy before
    the other sources do."""
    dedup: bool = True
    """`false` keeps this source's duplicates, unless their twin lies in another split."""

    @field_validator("dedup", mode="before")
    @classmethod
    def _on_or_off(cls, given: Any) -> bool:
        if given != "none" and not isinstance(given, bool):
            raise Mistake(
                'A source can only opt out, with "dedup: false". Choose "exact" or "near" at the '
                "top of the recipe, since duplicates are sought across all sources."
            )
        return given is True


class SourceOptions(
    ScoreOptions, MatchOptions, SplitOptions, EncodeOptions, LimitOptions, RowOptions
):
    language: SourceLanguage = Field(default=None, exclude_if=is_unset)
    """The language for counting words and for the quality steps, such as `zh`; for
    pairs, `{source: en, target: zh}`. By default: the first that a quality step names."""
    clean: Steps = Field(default_factory=list)
    """Cleaning steps, applied in order. With none, text reaches the tokenizer unchanged."""
    max_bad_rows: Fraction = 0.01
    """The build fails when a larger share of the source's rows cannot be read."""
    license: str | None = Field(default=None, min_length=1, exclude_if=is_unset)
    """The licence of the data, such as `odc-by`, which the data card lists beside the source. By
    default: the one on a Hub dataset's card."""

    @field_validator("clean")
    @classmethod
    def _in_its_language(cls, steps: list[StepOptions], info: ValidationInfo) -> list[StepOptions]:
        language = info.data.get("language") or _named_by(steps)
        return [s.in_language(language) for s in steps] if isinstance(language, str) else steps

    @property
    def parent(self) -> str | None:
        """The source that a model writes this one from."""
        return None

    @property
    def side_languages(self) -> tuple[str | None, str | None]:
        if isinstance(self.language, SideLanguages):
            return self.language.source, self.language.target
        language = self.language or _named_by(self.clean)
        return language, language

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        if isinstance(self.language, SideLanguages) and not self.fields.is_parallel:
            raise Mistake('Only pairs have two languages. Write "language: zh".', *at, "language")


def _named_by(steps: list[StepOptions]) -> str | None:
    return next(filter(None, (step.named_language() for step in steps)), None)


def _parse_source(given: Any, info: ValidationInfo) -> Any:
    kinds = choices(info).sources
    listed = ", ".join(kinds)
    if not isinstance(given, dict):
        raise Mistake(f'A source needs one of the keys {listed}, as in "files: corpus/*.jsonl".')
    named = [key for key in given if key in kinds]
    # One kind's key may be another's option, as `parallel` is beside `files`.
    named = [key for key in named if set(named) <= set(kinds[key].model_fields)][:1] or named
    if len(named) > 1:
        raise Mistake(f'A source takes "{named[0]}" or "{named[1]}", not both.', named[1])
    if "from" in given and "generate" not in given:
        raise Mistake('"from" needs "generate", with the model to ask and its prompt.', "from")
    if not named:
        for key in given:
            if not any(key in kind.model_fields for kind in kinds.values()):
                raise Mistake(f'There is no kind of source "{key}". {suggest(key, kinds)}', key)
        raise Mistake(f"This source does not say where its data is. Add one of: {listed}.")
    return kinds[named[0]].model_validate(given, context=info.context)


AnySource = Annotated[SerializeAsAny[SourceOptions], BeforeValidator(_parse_source)]
