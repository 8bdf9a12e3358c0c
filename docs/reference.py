"""Writes recipe.md and recipe.schema.json from the typed options: `make docs`."""

import ast
import inspect
import itertools
import json
import typing
from functools import cache
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core import to_jsonable_python

from corpus_assets.pipeline.project import CHOICES
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.options import Options
from corpus_assets.recipe.sections.clean import StepOptions
from corpus_assets.recipe.sections.pack import PackOptions
from corpus_assets.recipe.sections.scorers import SCORERS, ScorerOptions
from corpus_assets.recipe.sections.source import SourceOptions
from corpus_assets.recipe.sections.tokenizer import (
    LoadTokenizer,
    TokenizerOptions,
    TrainBpe,
    TrainWords,
)
from corpus_assets.recipe.sections.trials import TrialOptions
from corpus_assets.schemas.fields import COMPLETION, PREFERENCE

TOKENIZERS = {"train: bpe": TrainBpe, "train: words": TrainWords, "load": LoadTokenizer}
OWN_SECTIONS = (
    SourceOptions,
    StepOptions,
    ScorerOptions,
    TokenizerOptions,
    PackOptions,
    TrialOptions,
)

INTRODUCTION = """\
# The recipe

Every key of a recipe, with its default. `make docs` generates this page from the typed options. The
[reference](reference.md) has the rules and limits behind them.

- Paths are relative to the recipe. Names hold letters, digits, `_` and `-`.
- Counts and sizes may be written `600M`, `1.5B`, `2e9`, `500MB` or `2GiB`.
  Fractions may be `0.01` or `1%`.
- All but `true`, `false`, `null` and decimal numbers is text, so `no` is a language code.
- Anchors and `<<` merges work, up to 100,000 values and 32 levels once they are expanded.

For completion and checks in an editor, copy [recipe.schema.json](recipe.schema.json) beside the
recipe, and start the recipe with `# yaml-language-server: $schema=recipe.schema.json`."""


@cache
def _docstrings(owner):
    """Of a class's fields. pydantic can read these too, but would in every process of a build."""
    body = ast.parse(inspect.getsource(owner)).body[0].body
    return {
        field.target.id: inspect.cleandoc(after.value.value)
        for field, after in itertools.pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def _description(model, name):
    owner = next(each for each in model.__mro__ if name in inspect.get_annotations(each))
    return _docstrings(owner).get(name)


def _sentence(text):
    return " ".join((text or "").split()).replace("|", "\\|")


def _default(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value in (None, [], {}) or isinstance(value, Options):
        return ""
    shown = value if isinstance(value, str) else json.dumps(to_jsonable_python(value))
    return "`" + _sentence(shown.replace('"', "")) + "`"


def _nested(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, Options):
        return [] if issubclass(annotation, OWN_SECTIONS) else [annotation]
    return [each for inner in typing.get_args(annotation) for each in _nested(inner)]


def _rows(model, names, prefix=""):
    for name in names:
        field = model.model_fields[name]
        default = "" if (model, name) == (Recipe, "name") else _default(field)
        key = prefix + (field.alias or name)
        yield f"| `{key}` | {default} | {_sentence(_description(model, name))} |"
        is_like_others = name in PREFERENCE.names + COMPLETION.names  # as `text` and `messages`
        for inner in [] if is_like_others else _nested(field.annotation):
            yield from _rows(inner, inner.model_fields, f"{prefix}{name}.")


def _section(heading, model, shared=None, first=()):
    def is_own(name):
        is_inherited = shared and name in shared.model_fields
        return not is_inherited or _description(shared, name) != _description(model, name)

    names = sorted(filter(is_own, model.model_fields), key=lambda n: (*first, n).index(n))
    table = ["| Key | Default | Meaning |", "|---|---|---|", *_rows(model, names)]
    about = _sentence(model.__doc__) if issubclass(model, StepOptions) else ""
    if shorthand := getattr(model, "shorthand", None):
        about += f" A bare value sets `{shorthand}`."
    return "\n\n".join(filter(None, [heading, about, "\n".join(table) if names else ""]))


def page():
    top = ("extends", "name", "seed", "shards", "schedule", "sources")
    sections = [
        INTRODUCTION,
        _section("## At the top", Recipe, first=top),
        "## Sources\n\nEach entry of `sources` has the key of one kind of source.",
        _section("### Every source", SourceOptions, first=("clean",)),
        *(_section(f"### `{k}`", m, SourceOptions, (k,)) for k, m in CHOICES.sources.items()),
        "## Steps\n\nEach entry of `clean` is a name, or `name: {key: value}`.",
        *(_section(f"### `{name}`", step) for name, step in CHOICES.steps.items()),
        "## Scorers\n\nEach entry has the key of one kind of [scorer](guides/quality.md).",
        *(_section(f"### `{k}` scorer", m, first=(k,)) for k, m in SCORERS.items()),
        "## The tokenizer",
        *(_section(f"### `{k}`", m, first=("train", "load")) for k, m in TOKENIZERS.items()),
        _section("## Packs", PackOptions, first=("seq_len", "packing", "format")),
        _section("## Trials", TrialOptions),
    ]
    return "\n\n".join(sections) + "\n"


class AsWritten(GenerateJsonSchema):
    """The schema of what people write, which the options' parsers take to their types."""

    def function_before_schema(self, schema):
        parsed = super().function_before_schema(schema)
        parser = schema["function"]["function"].__name__
        if parser in ("_parse_source", "_parse_tokenizer", "_parse_step", "_parse_scorer"):
            return parsed
        if "properties" in parsed:  # a check of a whole group of options
            return parsed
        return {"anyOf": [parsed, {"type": "string"}]}

    def function_wrap_schema(self, schema):
        return {"anyOf": [super().function_wrap_schema(schema), {"type": "string"}]}

    def model_schema(self, schema):
        described, model = super().model_schema(schema), schema["cls"]
        for name, field in model.model_fields.items():
            if description := _description(model, name):
                described["properties"][field.alias or name]["description"] = description
        return described

    def field_title_should_be_set(self, schema):
        return False


def schema():
    models = [Recipe, *CHOICES.sources.values(), *CHOICES.steps.values(), *TOKENIZERS.values()]
    models += SCORERS.values()
    keyed, whole = models_json_schema(
        [(m, "validation") for m in models], schema_generator=AsWritten
    )
    definitions, refer = whole["$defs"], {model: ref for (model, _), ref in keyed.items()}
    steps = {
        name: {
            "anyOf": [refer[step], {"type": ["null", *["string", "array"] * bool(step.shorthand)]}]
        }
        for name, step in CHOICES.steps.items()
    }
    one_step = {"type": "object", "properties": steps, "additionalProperties": False}
    definitions |= {
        "SourceOptions": {"anyOf": [refer[kind] for kind in CHOICES.sources.values()]},
        "ScorerOptions": {"anyOf": [refer[kind] for kind in SCORERS.values()]},
        "TokenizerOptions": {"anyOf": [refer[kind] for kind in TOKENIZERS.values()]},
        "StepOptions": {"anyOf": [{"enum": list(steps)}, {**one_step, "maxProperties": 1}]},
    }
    recipe = definitions.pop("Recipe")
    recipe["required"].remove("name")
    # A variant holds only parts of sections, and nulls, so its keys alone are checked.
    variant = {"propertyNames": {"enum": list(recipe["properties"])}}
    recipe = {"type": "object", "if": {"required": ["extends"]}, "then": variant, "else": recipe}
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return json.dumps({"$schema": dialect, **recipe, "$defs": definitions}, indent=1) + "\n"


FILES = {"recipe.md": page, "recipe.schema.json": schema}

if __name__ == "__main__":
    for file, content in FILES.items():
        Path(__file__).with_name(file).write_text(content(), "utf-8")
