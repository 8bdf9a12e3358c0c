"""The options of a pack, and what they come to given its format and its sources."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PlainSerializer,
    PrivateAttr,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from corpus_assets.recipe.options import Mistake, Options, Place, choices, require_known
from corpus_assets.recipe.sections.phases import PhaseOptions
from corpus_assets.recipe.sections.publish import PublishOptions
from corpus_assets.recipe.sections.slices import SliceOptions
from corpus_assets.recipe.values import Count, PositiveCount, parse_fraction

MAX_SEQ_LEN = 1 << 30
MAX_EPOCHS = 10_000

Packing = Literal["concat", "best_fit", "none"]


class Multiple(float):
    """So many times each document of a source, as `2x` says."""


def _parse_share(value: object, as_number: ValidatorFunctionWrapHandler) -> object:
    if isinstance(value, bool):
        raise ValueError("A share is a number, such as 3, 0.25 or 25%, or a multiple such as 2x.")
    if isinstance(value, str) and value.endswith(("x", "X", "×")):
        if not re.fullmatch(r"\d*\.?\d+ ?.", value) or float(value[:-1]) > MAX_EPOCHS:
            raise ValueError(f"A multiple is a number up to {MAX_EPOCHS} and an x, as in 0.25x.")
        return Multiple(value[:-1])
    return as_number(parse_fraction(value) if str(value).endswith("%") else value)


def _spell_share(share: float) -> float | str:
    if share and isinstance(share, Multiple):
        return f"{Decimal(str(share)).normalize():f}x"
    return float(share)


Share = Annotated[float, Field(ge=0), WrapValidator(_parse_share), PlainSerializer(_spell_share)]


class Band(Options):
    min: Count = 0
    """The fewest tokens that a document may have, its end token counted."""
    max: PositiveCount | None = None
    """The most that it may have."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.max is not None and self.min > self.max:
            raise Mistake(f"min ({self.min:,}) is above max ({self.max:,}). Swap them.", "min")
        return self


@dataclass(frozen=True)
class Layout:
    """What a pack's options come to. Its plan depends on the format only through this."""

    sources: list[str]
    packing: Packing
    seq_len: int | None  # None where ids are flat
    drop_overlong: list[str]  # the sources whose documents are never cut
    min_shard_size: int = 0  # in tokens; only a split that is smaller has a smaller shard


class PackOptions(PublishOptions, PhaseOptions):
    seq_len: Annotated[PositiveCount, Field(le=MAX_SEQ_LEN)] | None = None
    """Tokens in a stored row. Not needed with `packing: none`, or by a format without rows."""
    packing: Packing | None = None
    """`concat` lays documents end to end and cuts them into rows. `best_fit` never cuts a
    document that fits a row, and pads what is left. `none` stores documents as they are. By
    default `best_fit` in a pack with chats, and otherwise `concat`."""
    format: str = "npy"
    """The layout on disk."""
    tokens: PositiveCount | None = None
    """The budget of the train split. By default every document once, or with `mix`, the most
    that keeps the shares within `max_epochs`."""
    mix: dict[str, Share] | None = Field(default=None, min_length=1)
    """The shares of sources and slices, by tokens, or else multiples of their documents, as in
    `{a: 2x, b: 0.25x}`. A source that is not named is left out; one with a share of 0 keeps only
    its held-out documents. By default each has its natural size."""
    max_epochs: float = Field(default=1.0, gt=0, le=MAX_EPOCHS)
    """How many times over a source may be used to meet its share."""
    doc_tokens: Band | None = None
    """Take only documents of this many tokens, as in `{min: 1025, max: 2049}`. A preference is
    as long as its prompt with its longer answer."""
    overlong: Literal["split", "drop"] | None = None
    """What `best_fit` does with a document longer than a row. By default chats are dropped and
    counted, and other documents are split."""
    shuffle: bool = True
    """`false` keeps the order of sources, files and records."""

    _formats: Mapping[str, Any] = PrivateAttr()

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        self._formats = choices(info).formats
        require_known("format", self.format, self._formats, "format")
        if self.mix and not any(self.mix.values()):
            raise Mistake("Every share is 0. Give at least one source a share.", "mix")
        for name, share in (self.mix or {}).items() if self.has_multiples else ():
            if share and not isinstance(share, Multiple):
                message = f'A mix has shares or multiples, not both. Write "{name}: {share:g}x".'
                raise Mistake(message, "mix", name)
            if self.append and share not in (0, 1):
                message = "A pack that appends holds each document once. Write 1x."
                raise Mistake(message, "mix", name)
        for key in ("tokens", "max_epochs") if self.has_multiples else ():
            if getattr(self, key) not in (None, 1):
                message = f'The multiples in "mix" say how much is taken. Remove "{key}".'
                raise Mistake(message, key)
        return self

    @property
    def has_multiples(self) -> bool:
        return any(share and isinstance(share, Multiple) for share in (self.mix or {}).values())

    def settings(self) -> dict[str, Any]:
        unused = {key for key in PhaseOptions.model_fields if not getattr(self, key)}
        return self.model_dump(mode="json", exclude={*PublishOptions.model_fields, *unused})

    def sources_of(self, recipe: Any) -> list[str]:
        """In the recipe's order. A source that is held out whole needs no place in `mix`."""
        sliced = {each.source for each in self.slices_of(recipe).values()}
        return [
            name
            for name, source in recipe.sources.items()
            if self.mix is None or name in self.mix or name in sliced or is_held_out(source)
        ]

    def slices_of(self, recipe: Any) -> dict[str, SliceOptions]:
        return {name: each for name, each in recipe.slices.items() if name in (self.mix or ())}

    def layout(self, recipe: Any) -> Layout:
        fields = {name: recipe.sources[name].fields for name in self.sources_of(recipe)}
        format = self._formats[self.format]
        has_rows = format.rows and not any(each.is_parallel for each in fields.values())
        has_turns = any(each.has_turns for each in fields.values())
        packing = self.packing or ("best_fit" if has_turns else "concat")
        if not has_rows or packing == "none":
            return Layout(list(fields), "none", None, [], format.min_shard_size(self.seq_len))
        dropping = [
            name
            for name, each in fields.items()
            if packing == "best_fit"
            and (self.overlong == "drop" if self.overlong else each.has_turns)
        ]
        return Layout(list(fields), packing, self.seq_len, dropping)

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        for name, share in (self.mix or {}).items():
            what = "source or slice" if recipe.slices else "source"
            require_known(what, name, [*recipe.sources, *recipe.slices], *at, "mix", name)
            if share and name in recipe.sources and is_held_out(recipe.sources[name]):
                message = (
                    f'All of "{name}" goes into "{recipe.sources[name].into}", so it has nothing '
                    "to train on. Take it out of the mix: the pack holds it all the same."
                )
                raise Mistake(message, *at, "mix", name)
        self._check_contents({n: recipe.sources[n] for n in self.sources_of(recipe)}, at)
        self._check_rows(self.layout(recipe), at)
        if self.append:
            self._check_can_grow(recipe, at)

    def _check_can_grow(self, recipe: Any, at: Place) -> None:
        """Each of these would choose anew, or write anew, what the old shards hold."""
        obstacles: list[tuple[object, Place, str]] = [
            (
                self._formats[self.format].joined_suffix,
                (*at, "format"),
                f"The format {self.format} keeps a split in one file. Use another format",
            ),
            (self.tokens, (*at, "tokens"), "A budget would be full at once. Remove it"),
            (self.max_epochs != 1, (*at, "max_epochs"), "Let the trainer repeat it instead"),
            (
                self.slices_of(recipe),
                (*at, "mix"),
                'Slices are chosen anew as data arrives. Filter the source with "where" or "clean"',
            ),
            (
                self.follows(recipe),
                (*at, "after"),
                "A pack of this recipe is chosen anew as data arrives. Name its folder instead",
            ),
            (
                getattr(recipe.tokenizer, "freeze", None) is False,
                ("tokenizer", "freeze"),
                "A tokenizer that is trained again changes every id. Let it freeze",
            ),
            *(
                (
                    recipe.sources[name].limit,
                    ("sources", name, "limit"),
                    "A limit chooses other documents as data arrives. Remove it",
                )
                for name in self.sources_of(recipe)
            ),
            *(
                (
                    step.needs_whole_source,
                    ("sources", name, "clean"),
                    f'With "{step.name}", new files change old documents. Remove that step',
                )
                for name in self.sources_of(recipe)
                for step in recipe.sources[name].clean
            ),
        ]
        for is_set, place, advice in obstacles:
            if is_set:
                raise Mistake(f'Pack "{at[-1]}" cannot append with this. {advice}.', *place)

    def _check_contents(self, sources: Mapping[str, Any], at: Place) -> None:
        """The format can hold all that the sources give it."""
        format = self._formats[self.format]
        pairs = [name for name, source in sources.items() if source.fields.is_parallel]
        others = [name for name in sources if name not in pairs]
        masked = [n for n, source in sources.items() if is_masked(source)]
        texts = [
            (n, source.fields.noun) for n, source in sources.items() if source.fields.needs_text
        ]
        if texts and format.has_ids:
            name, noun = texts[0]
            fault = (
                f'cannot hold the {noun}s of "{name}", whose trainers take text. Use jsonl or text'
            )
            if label := sources[name].label:
                fault += f', choose the good ones with "where: {label} = true" in place of "keep"'
        elif pairs and not format.pairs:
            fault = f'cannot hold the pairs of "{pairs[0]}". Use {self._formats_with("pairs")}'
        elif others and not format.documents:
            fault = f'holds only pairs, and "{others[0]}" has none. Give that source "parallel"'
        elif pairs and others and format.has_ids:
            fault = f'cannot hold both the pairs of "{pairs[0]}" and "{others[0]}". Make two packs'
        elif masked and format.has_ids and not format.masks:
            fault = (
                f'cannot hold the loss mask of "{masked[0]}". Use {self._formats_with("masks")}, '
                'give that source "loss: all"'
            )
        else:
            return
        message = f'The format {self.format} {fault}, or leave the source out with "mix".'
        raise Mistake(message, *at, "format")

    def _check_rows(self, layout: Layout, at: Place) -> None:
        format = self._formats[self.format]
        if self.packing == "best_fit" and layout.packing == "none":
            message = (
                'Pairs are stored one by one. Leave "packing" out.'
                if format.rows
                else f"The format {self.format} has no rows to fit documents into. "
                f'Leave "packing" out, or use {self._formats_with("rows")}.'
            )
            raise Mistake(message, *at, "packing")
        if layout.packing == "none" and not format.flat:
            message = f"The format {self.format} holds only whole rows. Use concat."
            raise Mistake(message, *at, "packing")
        if layout.packing == "best_fit" and not format.masks:
            need = "best_fit pads rows" if self.packing else "keeping chats whole takes padding"
            message = (
                f"The format {self.format} has no loss mask, so its trainer would learn padding, "
                f'and {need}. Use {self._formats_with("masks")}, or set "packing: concat", which '
                "cuts documents at the ends of rows."
            )
            raise Mistake(message, *at, "packing" if self.packing else "format")
        if self.overlong and layout.packing != "best_fit":
            raise Mistake('This applies only with "packing: best_fit". Add that.', *at, "overlong")
        if layout.packing != "none" and self.seq_len is None:
            message = '"seq_len" is missing. Add it: the tokens in a row, as in "seq_len: 1024".'
            raise Mistake(message, *at, "seq_len")

    def _formats_with(self, ability: str) -> str:
        *names, last = (name for name, each in self._formats.items() if getattr(each, ability))
        return f"{', '.join(names)} or {last}" if names else last


def is_masked(source: Any) -> bool:
    return bool(source.loss == "assistant" or (source.completion and not source.loss))


def is_held_out(source: Any) -> bool:
    return source.into not in (None, "train")
