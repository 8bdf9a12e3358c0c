"""The copy of the recipe that a pack holds: what decided this pack, with no absolute path."""

from typing import Any

from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.publish import PublishOptions
from corpus_assets.sources.paths import without_root
from corpus_assets.sources.pieces import Source

NOT_OF_THE_CONTENT = {"schedule"}


def recipe_copy(recipe: Recipe, pack: str) -> dict[str, Any]:
    """Options at their defaults are left out, so that a new option changes no pack's id."""
    copy = recipe.model_dump(mode="json", exclude_defaults=True, exclude=NOT_OF_THE_CONTENT)
    options = copy["packs"][pack].items()
    copy["packs"] = {pack: {k: v for k, v in options if k not in PublishOptions.model_fields}}
    for name, source in recipe.sources.items():
        assert isinstance(source, Source)
        copy["sources"][name] |= source.portable()
    if "load" in copy.get("tokenizer", ()):
        copy["tokenizer"]["load"] = without_root(copy["tokenizer"]["load"])
    return copy
