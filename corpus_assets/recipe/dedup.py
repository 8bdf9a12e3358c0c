"""The options that decide which documents stay, and in which split."""

from typing import Literal

from pydantic import Field, field_validator

from corpus_assets.recipe.options import Mistake, Options
from corpus_assets.recipe.values import Fraction, Name

MAX_SPLITS = 100


class DedupOptions(Options):
    dedup: Literal["none", "exact"] = "exact"
    """`exact` drops a document whose cleaned text has the same bytes as an earlier one's."""
    holdout: dict[Name, Fraction] = Field(default_factory=lambda: {"val": 0.01})
    """The share of documents held out for each split other than `train`; `{}` for none."""

    @field_validator("holdout")
    @classmethod
    def _leaves_training_text(cls, holdout: dict[str, float]) -> dict[str, float]:
        if "train" in holdout:
            raise Mistake('"train" is whatever is not held out. Remove it here.', "train")
        if sum(holdout.values()) >= 1:
            raise Mistake("These shares leave nothing to train on. Keep their sum under 1.")
        if len(holdout) > MAX_SPLITS:
            raise Mistake(f"A recipe holds out at most {MAX_SPLITS} splits.")
        return holdout
