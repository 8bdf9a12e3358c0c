"""The options that decide which documents stay, and in which split."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from corpus_assets.recipe.options import Mistake, Options, Place
from corpus_assets.recipe.values import Name, parse_fraction

MAX_SPLITS = 100


def _parse_holdout(given: object) -> float | str:
    if match := re.fullmatch(r"0*([1-9]\d{0,8})\s*(groups?)", str(given).strip().lower()):
        return f"{match[1]} {match[2]}"
    try:
        return parse_fraction(given)
    except ValueError:
        raise ValueError(
            f'"{given}" is neither a share such as 0.01 or 1%, nor a count such as "2 groups".'
        ) from None


Holdout = Annotated[float | str, BeforeValidator(_parse_holdout)]


class DedupOptions(Options):
    dedup: Literal["none", "exact"] = "exact"
    """`exact` drops a document whose cleaned text has the same bytes as an earlier one's."""
    holdout: dict[Name, Holdout] = Field(default_factory=lambda: {"val": 0.01})
    """What is held out for each split other than `train`: a share of the documents, or a count
    such as `2 groups`. `{}` for none."""
    leaks: Literal["drop", "keep"] = "drop"
    """What becomes of a copy that is not deduplicated, where its twin lies in another split.
    `keep` is for reproducing ready-made splits as they are."""

    @property
    def held_shares(self) -> dict[str, float]:
        return {split: held for split, held in self.holdout.items() if isinstance(held, float)}

    @property
    def held_groups(self) -> dict[str, int]:
        counted = self.holdout.items()
        return {split: int(held.split()[0]) for split, held in counted if isinstance(held, str)}

    @field_validator("holdout")
    @classmethod
    def _leaves_training_text(cls, holdout: dict[str, float | str]) -> dict[str, float | str]:
        if "train" in holdout:
            raise Mistake('"train" is whatever is not held out. Remove it here.', "train")
        if sum(held for held in holdout.values() if isinstance(held, float)) >= 1:
            raise Mistake("These shares leave nothing to train on. Keep their sum under 1.")
        return holdout

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        named: list[tuple[str, Place]] = [(split, ("holdout", split)) for split in self.holdout]
        for name, source in recipe.sources.items():
            if source.into is not None:
                named.append((source.into, ("sources", name, "into")))
        # Splits become folders, and some disks ignore case.
        seen = {"train": "train"}
        for split, place in named:
            if (first := seen.setdefault(split.lower(), split)) != split:
                raise Mistake(f'The split "{split}" is too like "{first}". Rename one.', *place)
            if len(seen) > MAX_SPLITS + 1:
                raise Mistake(f"A recipe holds out at most {MAX_SPLITS} splits.", *place)
