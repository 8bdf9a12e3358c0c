"""Recipes to begin from: one YAML file each, whose first line says what it is for."""

from pathlib import Path

STARTERS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
DEFAULT_RECIPE = Path("recipe.yaml")


def find_recipe(given: str | Path | None) -> Path:
    """The recipe that was named, else recipe.yaml, else the demo."""
    if given is not None:
        return Path(given)
    return DEFAULT_RECIPE if DEFAULT_RECIPE.exists() else STARTERS["demo"]
