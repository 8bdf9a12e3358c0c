"""The recipe as a whole."""

from collections.abc import Iterable
from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from corpus_assets.recipe.options import Mistake
from corpus_assets.recipe.sections.dedup import DedupOptions
from corpus_assets.recipe.sections.models import ModelOptions
from corpus_assets.recipe.sections.pack import PackOptions
from corpus_assets.recipe.sections.schedule import Cron
from corpus_assets.recipe.sections.scorers import AnyScorer
from corpus_assets.recipe.sections.slices import SliceOptions
from corpus_assets.recipe.sections.source import AnySource
from corpus_assets.recipe.sections.tokenizer import AnyTokenizer, TrainBpe
from corpus_assets.recipe.sections.trials import TrialOptions
from corpus_assets.recipe.values import Name


def _check_keep_packs(given: Any) -> Any:
    if given != "all" and (type(given) is not int or given < 0):
        raise Mistake('This takes a number of older folders to keep, from 0 up, or "all".')
    return given


class Recipe(DedupOptions):
    extends: str | None = Field(default=None, exclude=True)
    """Another recipe, of which this one is a [variant](reference.md#variants). Mappings merge,
    lists and values replace, and `null` removes a key."""
    name: Name
    """The first part of every asset key, and the packs' folder. By default the file's stem."""
    seed: StrictInt = 0
    """Decides every draw: splits, samples and shuffling."""
    shards: StrictInt = Field(default=8, ge=1, le=10_000)
    """Shard indexes: the partitions of every partitioned asset, and the shards of each split."""
    schedule: Cron | None = None
    """A cron line, in local time. While `corpus ui` runs, what is out of date is built then."""
    keep_packs: Annotated[int | Literal["all"], BeforeValidator(_check_keep_packs)] | None = None
    """How many older folders of each pack a build by the schedule or the sensor keeps, or `all`.
    By default one, and all that were replaced within the last 14 days."""
    sources: dict[Name, AnySource] = Field(min_length=1)
    """Where documents come from. Among duplicates, the source listed first keeps its copy."""
    models: dict[Name, ModelOptions] = Field(default_factory=dict)
    """Language models behind servers, which scorers and sources ask."""
    scorers: dict[Name, AnyScorer] = Field(default_factory=dict)
    """Models or functions that give each document a number. A source names them in `scores`."""
    slices: dict[Name, SliceOptions] = Field(default_factory=dict)
    """Parts of sources, chosen by rank or by a condition. They stand in a `mix` as sources do."""
    tokenizer: AnyTokenizer = Field(default_factory=TrainBpe)
    """The tokenizer to train or load. By default a BPE is trained."""
    packs: dict[Name, PackOptions] = Field(min_length=1)
    """What to write for trainers. All packs share one set of tokens."""
    trials: dict[Name, TrialOptions] = Field(default_factory=dict)
    """Small training runs that judge packs. `corpus trial NAME` starts one, and no build does."""

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        _require_distinct(self.sources, "sources")
        _require_distinct(self.packs, "packs")
        _require_own_answers(self.models)
        for name, source in self.sources.items():
            if parent := source.into is None and self.sources.get(source.parent or ""):
                self.sources[name] = source.model_copy(update={"into": parent.into})
        self.check_within(self, ())
        for name, source in self.sources.items():
            source.check_within(self, ("sources", name))
        _require_distinct(self.scorers, "scorers")
        for name, scorer in self.scorers.items():
            scorer.check_within(self, ("scorers", name))
        _require_distinct(self.slices, "slices")
        for name, part in self.slices.items():
            part.check_within(self, ("slices", name))
        self.tokenizer.check_within(self, ("tokenizer",))
        for name, pack in self.packs.items():
            pack.check_within(self, ("packs", name))
        _require_distinct(self.trials, "trials")
        for name, trial in self.trials.items():
            trial.check_within(self, ("trials", name))
        return self


def _require_own_answers(models: dict[str, ModelOptions]) -> None:
    for (first, one), (second, other) in combinations(models.items(), 2):
        if (one.name, one.options) == (other.name, other.options):
            message = (
                f'This has the name and the options of "{first}", so the two would share their '
                'answers. Keep one, or set them apart, as with "options: {seed: 1}".'
            )
            raise Mistake(message, "models", second)


def _require_distinct(names: Iterable[str], section: str) -> None:
    """Some disks ignore case, and Dagster's output names read "-" as "_"."""
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(name.lower().replace("-", "_"), name)) != name:
            raise Mistake(f'"{name}" is too like "{first}". Rename one.', section, name)
