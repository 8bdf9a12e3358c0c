"""The options that tie a pack to earlier packs: others, or its own last version."""

from typing import Any

from pydantic import Field

from corpus_assets.recipe.options import Mistake, Options, Place
from corpus_assets.recipe.values import Strings


class PhaseOptions(Options):
    """Taken by every pack."""

    after: Strings = Field(default_factory=list)
    """Packs of this recipe, or folders or URLs of finished packs. This pack trains only on
    documents that neither they nor the packs before them hold."""
    append: bool = False
    """Put new documents into new shards, and leave the earlier shards as they are. `corpus build
    --rebase` starts the pack anew."""

    def follows(self, recipe: Any) -> list[str]:
        """The packs of the recipe that `after` names."""
        return [name for name in dict.fromkeys(self.after) if name in recipe.packs]

    def folders(self, recipe: Any) -> list[str]:
        """The rest of `after`."""
        return [name for name in dict.fromkeys(self.after) if name not in recipe.packs]

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        packs_before(recipe, str(at[-1]))


def packs_before(recipe: Any, pack: str, later: tuple[str, ...] = ()) -> list[str]:
    """The packs of the recipe that this one comes after, directly or not, the earliest first."""
    if pack in later:
        circle = " after ".join((*later[later.index(pack) :], pack))
        message = f"These packs go in a circle: {circle}. One of them must come first."
        raise Mistake(message, "packs", later[-1], "after")
    found: list[str] = []
    for name in recipe.packs[pack].follows(recipe):
        found += [*packs_before(recipe, name, (*later, pack)), name]
    return list(dict.fromkeys(found))
