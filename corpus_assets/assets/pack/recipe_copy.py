"""The copy of the recipe that a pack holds: what decided this pack, with no absolute path."""

from typing import Any

from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sections.models import OF_THE_SERVER
from corpus_assets.recipe.sections.publish import PublishOptions
from corpus_assets.sources.local.globs import without_root
from corpus_assets.sources.pieces import Source

NOT_OF_THE_CONTENT = {"schedule", "keep_packs", "trials"}


def recipe_copy(recipe: Recipe, pack: str) -> dict[str, Any]:
    """Options at their defaults are left out, so that a new option changes no pack's id."""
    copy = recipe.model_dump(mode="json", exclude_defaults=True, exclude=NOT_OF_THE_CONTENT)
    options = copy["packs"][pack].items()
    copy["packs"] = {pack: {k: v for k, v in options if k not in PublishOptions.model_fields}}
    if after := recipe.packs[pack].after:
        copy["packs"][pack]["after"] = list(map(without_root, after))
    if slices := recipe.packs[pack].slices_of(recipe):
        copy["slices"] = {name: copy["slices"][name] for name in slices}
    else:
        copy.pop("slices", None)
    for section in ("sources", "decontaminate"):
        for name, source in getattr(recipe, section, {}).items():
            assert isinstance(source, Source)
            copy[section][name] |= source.portable()
            _strip_root(copy[section][name], "chat_template")
    for name in copy.get("models", ()):
        copy["models"][name] = {
            k: v for k, v in copy["models"][name].items() if k not in OF_THE_SERVER
        }
    for scorer in copy.get("scorers", {}).values():
        scorer.pop("freeze", None)
        _strip_root(scorer, "fasttext")
        if "depends" in scorer:
            scorer["depends"] = list(map(without_root, scorer["depends"]))
    if tokenizer := copy.pop("tokenizer", None):
        tokenizer.pop("freeze", None)
        for loading in (tokenizer, tokenizer.get("source", {}), tokenizer.get("target", {})):
            _strip_root(loading, "load")
    return copy | {"tokenizer": tokenizer} if tokenizer else copy


def _strip_root(options: dict[str, Any], key: str) -> None:
    if options.get(key):
        options[key] = without_root(options[key])
