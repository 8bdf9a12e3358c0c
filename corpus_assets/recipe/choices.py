"""The kinds of source, the steps and the formats that a recipe may name.

The stages declare them, so the pipeline hands them to the loader as its validation context.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationInfo

from corpus_assets.recipe.options import Options


@dataclass(frozen=True)
class Choices:
    sources: Mapping[str, type[Options]]
    steps: Mapping[str, type[Options]]
    formats: Mapping[str, Any]


def choices(info: ValidationInfo) -> Choices:
    if not isinstance(info.context, Choices):
        raise TypeError("Validate recipe options with context=Choices(...).")
    return info.context
