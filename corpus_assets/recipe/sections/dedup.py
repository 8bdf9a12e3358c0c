"""The options that decide which documents stay, and in which split."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, field_validator

from corpus_assets.recipe.options import Mistake, Options, Place, require_known
from corpus_assets.recipe.sections.encoding import EncodeOptions
from corpus_assets.recipe.sections.limit import Unit, parse_limit
from corpus_assets.recipe.sections.source import AnySource, SplitOptions
from corpus_assets.recipe.values import Fraction, Name, parse_fraction

MAX_SPLITS = 100
MIN_THRESHOLD = 0.5
PER_SOURCE = " per source"


def _plain(name: str) -> str:
    return name.lower().replace("-", "_")


class Size(NamedTuple):
    amount: int
    unit: Unit
    per_source: bool

    def __str__(self) -> str:
        return f"{self.amount} {self.unit}{PER_SOURCE * self.per_source}"

    @classmethod
    def parse(cls, text: str) -> "Size":
        return cls(*parse_limit(text.removesuffix(PER_SOURCE)), text.endswith(PER_SOURCE))


def _parse_holdout(given: object) -> float | str:
    text = " ".join(str(given).lower().split())
    if match := re.fullmatch(r"0*([1-9]\d{0,8}) ?(groups?)", text):
        return f"{match[1]} {match[2]}"
    with suppress(ValueError):
        return parse_fraction(given)
    with suppress(ValueError):
        return str(Size.parse(text))
    raise ValueError(
        f'"{given}" is neither a share such as 0.01 or 1%, nor a size such as "5000 docs" or '
        '"2MB per source", nor a count such as "2 groups".'
    )


Holdout = Annotated[float | str, BeforeValidator(_parse_holdout)]


class NearOptions(Options):
    threshold: Fraction = 0.8
    """The Jaccard similarity of word 5-grams from which a document is a duplicate: 0.5 to 1."""

    @field_validator("threshold")
    @classmethod
    def _is_a_likeness(cls, threshold: float) -> float:
        if threshold < MIN_THRESHOLD:
            raise Mistake(
                f"Documents at {threshold:g} differ in more than they share. "
                f"Choose a threshold from {MIN_THRESHOLD} to 1."
            )
        return threshold


class Near(Options):
    near: NearOptions
    """Drops near-duplicates as well as exact ones."""


def _parse_dedup(given: Any) -> Any:
    if isinstance(given, dict):
        if "threshold" in given:
            raise Mistake('Write this as "dedup: {near: {threshold: 0.8}}".', "threshold")
        return Near.model_validate(given)
    require_known("kind of deduplication", given, ("none", "exact", "near"))
    return Near(near=NearOptions()) if given == "near" else given


def _only_read(given: Any) -> Any:
    unused = ["clean", "scores", *SplitOptions.model_fields, *EncodeOptions.model_fields]
    for key in given if isinstance(given, dict) else ():
        if key in unused:
            raise Mistake(f'A benchmark is only read, so "{key}" would do nothing. Remove it.', key)
        if key == "limit" and given[key] == "auto":
            raise Mistake('No pack holds a benchmark, so its "limit" cannot be "auto".', key)
    return given


Benchmark = Annotated[AnySource, BeforeValidator(_only_read)]


class DedupOptions(Options):
    dedup: Annotated[Literal["none", "exact", "near"] | Near, BeforeValidator(_parse_dedup)] = (
        "exact"
    )
    """`exact` drops a document whose cleaned text has the same bytes as an earlier one's. `near`,
    or `{near: {threshold: 0.8}}`, also drops one that is that similar to a kept one."""
    decontaminate: dict[Name, Benchmark] = Field(default_factory=dict)
    """Benchmarks, each written like a source. A document that shares a run of words with one of
    their items is dropped: 13, unless the entry sets `words`."""
    holdout: dict[Name, Holdout] = Field(default={"val": 0.01})
    """What is held out for each split other than `train`: a share of the documents, a size such
    as `5000 docs`, `20MB` or `500 docs per source`, or a count such as `2 groups`. `{}` for
    none."""
    leaks: Literal["drop", "keep"] = "drop"
    """What becomes of a copy that is not deduplicated, where its twin lies in another split.
    `keep` is for reproducing ready-made splits as they are."""

    @property
    def threshold(self) -> float | None:
        """Where near-duplicates are dropped, the similarity that makes one."""
        return self.dedup.near.threshold if isinstance(self.dedup, Near) else None

    @property
    def benchmark_keys(self) -> dict[str, str]:
        """Each benchmark's asset. A data set is often a source too, under the same name."""
        taken = {_plain(name) for name in getattr(self, "sources", ())}
        keys = {}
        for name in self.decontaminate:
            free = name
            while _plain(free) in taken:
                free += "-benchmark"
            taken.add(_plain(free))
            keys[name] = f"source/{free}"
        return keys

    @property
    def held_shares(self) -> dict[str, float]:
        return {split: held for split, held in self.holdout.items() if isinstance(held, float)}

    @property
    def held_groups(self) -> dict[str, int]:
        return {split: int(n.split()[0]) for split, n in self._counted.items() if "group" in n}

    @property
    def held_sizes(self) -> dict[str, Size]:
        return {split: Size.parse(n) for split, n in self._counted.items() if "group" not in n}

    @property
    def _counted(self) -> dict[str, str]:
        return {split: held for split, held in self.holdout.items() if isinstance(held, str)}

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
