"""The options of a trial: small training runs that compare packs, or look for a mixture."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictInt, model_validator

from corpus_assets.recipe.options import Mistake, Options, Place, require_known
from corpus_assets.recipe.user_code import FunctionName
from corpus_assets.recipe.values import PositiveCount, Strings

FEWEST_TOKENS = 1000


class Trainer(Options):
    call: FunctionName
    """`module:function`. It is given the folder of a run's pack and a seed, and returns a dict
    with the loss on each source of the pack's `val` split."""
    depends: Strings = Field(default_factory=list)
    """Files or folders that the function reads, such as a config. A change to one trains again."""


class TrialOptions(Options):
    compare: list[str] | None = None
    """Two or more packs of this recipe, or folders or URLs of finished packs. All are scored on
    the held-out text of the first."""
    mix_of: str | None = None
    """The pack of this recipe for which to look for better shares."""
    tokens: Annotated[PositiveCount, Field(ge=FEWEST_TOKENS)]
    """How many tokens each run trains on."""
    seeds: StrictInt = Field(default=3, ge=2, le=100)
    """How many runs measure each pack. In `mix_of`, they measure the present and the proposed
    shares."""
    runs: StrictInt = Field(default=24, ge=2, le=2000)
    """How many mixtures `mix_of` trains on before it proposes one."""
    target: dict[str, Annotated[float, Field(ge=0)]] | None = None
    """The weight of each held-out source in the loss. One that is not named counts for nothing.
    By default all count equally."""
    size: Literal["tiny", "small", "base"] = "tiny"
    """The built-in trainer's model, of 0.1M, 1.8M or 14M parameters besides its embeddings."""
    trainer: Trainer | None = None
    """Your own function in place of the built-in trainer."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.compare is None) == (self.mix_of is None):
            raise Mistake('A trial takes either "compare: [PACK, PACK]" or "mix_of: PACK".')
        if self.compare is not None:
            if len(set(self.compare)) < max(len(self.compare), 2):
                raise Mistake("Name two or more packs, each of them once.", "compare")
            if "runs" in self.model_fields_set:
                raise Mistake('Only "mix_of" takes this. For more runs, raise "seeds".', "runs")
        if self.trainer and "size" in self.model_fields_set:
            raise Mistake('Your "trainer" chooses its own model. Remove this.', "size")
        if self.target is not None and not any(self.target.values()):
            raise Mistake("Give at least one source a weight.", "target")
        return self

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        if self.mix_of is not None:
            require_known("pack", self.mix_of, recipe.packs, *at, "mix_of")
            for name in self.target or ():
                require_known("source", name, recipe.sources, *at, "target", name)
