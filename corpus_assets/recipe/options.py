"""The base of every group of options.

An option is declared once, as a typed field with its default and a docstring. Validation, the
reference page and the fingerprint all come from that declaration.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ConfigDict, ValidationInfo, model_validator

from corpus_assets.errors import suggest

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value in the recipe."""

Group = TypeVar("Group", bound="Options")


class Mistake(ValueError):
    """Raised by a validator. `at` leads on from the value being checked to the faulty one."""

    def __init__(self, message: str, *at: str | int) -> None:
        super().__init__(message)
        self.at: Place = at


def require_known(what: str, name: object, valid: Iterable[str], *at: str | int) -> None:
    names = list(valid)
    if name not in names:
        raise Mistake(f'There is no {what} "{name}". {suggest(name, names)}', *at)


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if given is None:
            return {}
        if isinstance(given, dict):
            for key in given:
                require_known("option", key, cls.written_keys(), key)
        return given

    @classmethod
    def written_keys(cls) -> list[str]:
        """List the options as a recipe writes them."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    def check_within(self, recipe: Any, at: Place) -> None:
        """Raise a `Mistake` where these options, found at `at`, disagree with the whole recipe.

        An override calls `super()`, since several groups make up one source or pack.
        """

    def settings(self) -> dict[str, Any]:
        """Every option's value as JSON, defaults included: what goes into a fingerprint."""
        return self.model_dump(mode="json")

    def only(self, group: type[Group]) -> Group:
        """The options that one of this class's bases declares."""
        values = {name: getattr(self, name) for name in group.model_fields}
        return cast(Group, group.model_construct(**values))


@dataclass(frozen=True)
class Choices:
    """What a recipe may name. The stages declare it, and the loader gets it as its context."""

    sources: Mapping[str, type[Options]]
    steps: Mapping[str, type[Options]]
    formats: Mapping[str, Any]


def choices(info: ValidationInfo) -> Choices:
    if not isinstance(info.context, Choices):
        raise TypeError("Validate recipe options with context=Choices(...).")
    return info.context
