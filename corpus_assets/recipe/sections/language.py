"""How a source or a step names its language."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from corpus_assets.recipe.options import Mistake, Options


def _check_code(given: Any) -> str:
    given = "no" if given is False else given  # YAML reads Norwegian as false
    if not isinstance(given, str) or not re.fullmatch("[a-z]{2,3}", given):
        raise Mistake(
            f'"{given}" is not the code of one language. Write it in small letters and without a '
            'region, as in "de", "pt" or "zh".'
        )
    return given


LanguageCode = Annotated[str, BeforeValidator(_check_code)]


class SideLanguages(Options):
    source: LanguageCode
    """The language of the source side."""
    target: LanguageCode
    """The language of the target side."""


def _parse_language(given: Any) -> Any:
    if given is None or isinstance(given, SideLanguages):
        return given
    return SideLanguages.model_validate(given) if isinstance(given, dict) else _check_code(given)


SourceLanguage = Annotated[str | SideLanguages | None, BeforeValidator(_parse_language)]


def is_unset(value: object) -> bool:
    """An option that is not given is left out of fingerprints."""
    return value is None
