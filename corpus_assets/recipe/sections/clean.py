"""How a source's `clean` list is written: each entry a name, or a name with options."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BeforeValidator,
    PlainSerializer,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
)

from corpus_assets.recipe.options import Mistake, Options, choices, require_known


class StepOptions(Options):
    shorthand: ClassVar[str | None] = None
    """The option that a bare value sets, as in `language: en`."""
    needs_whole_source: ClassVar[bool] = False
    """What it does to a document depends on the other documents of the source."""

    @property
    def name(self) -> str:
        """A step is named for its module."""
        return type(self).__module__.rpartition(".")[2]

    def named_language(self) -> str | None:
        """The language that this step says its source is in."""
        return None

    def in_language(self, language: str) -> Self:
        """The step as it applies to a source in that language."""
        return self


def _parse_step(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given, str):
        given = {given: None}
    if isinstance(given, dict) and given.keys() == {"call", "depends"}:  # as beside any call
        options = given["call"] if isinstance(given["call"], dict) else {"function": given["call"]}
        given = {"call": {**options, "depends": given["depends"]}}
    if not isinstance(given, dict) or len(given) != 1:
        raise Mistake(
            'Write a step as its name, or as "name: {option: value}". '
            "Options on lines of their own are indented further than the name."
        )
    ((name, options),) = given.items()
    steps = choices(info).steps
    require_known("step", name, steps)
    if options is not None and not isinstance(options, dict):
        if not (shorthand := getattr(steps[name], "shorthand", None)):
            known = ", ".join(steps[name].model_fields) or "none"
            message = f'Write options as "{name}: {{option: value}}". Its options are: {known}.'
            raise Mistake(message, name)
        options = {shorthand: options}
    try:
        return steps[name].model_validate(options, context=info.context)
    except ValidationError as error:
        details: list[Any] = [{**each, "loc": (name, *each["loc"])} for each in error.errors()]
        raise ValidationError.from_exception_data(error.title, details) from None


def _write_step(step: StepOptions, info: SerializationInfo) -> Any:
    options = step.model_dump(mode="json", exclude_defaults=info.exclude_defaults)
    return {step.name: options} if options else step.name


def _as_steps(given: Any) -> Any:
    return [] if given is None else [given] if isinstance(given, str | dict) else given


Steps = Annotated[
    list[Annotated[StepOptions, BeforeValidator(_parse_step), PlainSerializer(_write_step)]],
    BeforeValidator(_as_steps),
]
