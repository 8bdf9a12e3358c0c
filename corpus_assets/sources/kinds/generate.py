"""`from` and `generate`: what a model writes about each document of another source."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from corpus_assets.errors import RecipeError
from corpus_assets.recipe.options import Mistake, Place, require_known
from corpus_assets.recipe.sections.models import AskOptions
from corpus_assets.sources.pieces import Listing, Piece, Source
from corpus_assets.sources.rows.conversion import named_columns


class Generation(AskOptions):
    refusals: Literal["drop", "keep"] = "drop"
    """`keep` takes a short answer such as "I can't help with that" as any other."""


class Generate(Source):
    model_config = ConfigDict(serialize_by_alias=True)

    generate: Generation
    """What a model is asked about each document. Its answer is the text, and the column `answer`
    for this source's own templates, in which `text` is the parent's."""
    from_: str = Field(alias="from")
    """The source whose cleaned documents it is asked about. `where` may use that one's scores."""

    @property
    def parent(self) -> str:
        return self.from_

    def scores_used(self, recipe: Any) -> list[str]:
        """List the parent's scores that its condition, prompt, templates or `keep` name."""
        named = {*self.generate.columns, *named_columns(self)}
        return [name for name in recipe.sources[self.from_].scores if name in named]

    def pieces(self, listing: Listing) -> list[Piece]:
        raise RecipeError('"generate" works only under "sources", in a build.')

    def describe(self) -> str:
        return f"{self.generate.ask}'s answers about {self.from_}"

    def check_within(self, recipe: Any, at: Place) -> None:
        require_known("source", self.from_, recipe.sources, *at, "from")
        if (names := list(recipe.sources)).index(self.from_) >= names.index(at[-1]):
            raise Mistake("This must name a source that is listed above this one.", *at, "from")
        self.generate.check_within(recipe, (*at, "generate"))
        for key in ("into", "group"):
            if getattr(self, key) not in (None, getattr(recipe.sources[self.from_], key)):
                message = f'A generated document lies in its parent\'s split. Remove "{key}".'
                raise Mistake(message, *at, key)
        for name in (at[-1], self.from_):
            if recipe.sources[name].limit == "auto":
                message = f'"auto" cannot foresee what a model writes for "{at[-1]}". Give a count.'
                raise Mistake(message, *at[:-1], name, "limit")
        super().check_within(recipe, at)
