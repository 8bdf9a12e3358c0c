"""The options that decide how a source's documents become sequences."""

from typing import Any, Literal

from pydantic import Field, JsonValue, field_validator

from corpus_assets.recipe.options import Mistake, Options, Place
from corpus_assets.recipe.sections.language import is_unset
from corpus_assets.recipe.values import Fraction, PositiveCount
from corpus_assets.schemas.fields import TEXT

BUILT_IN_TEMPLATES = ("speakers", "chatml")
# What `apply_chat_template` takes for itself.
NOT_VARIABLES = (
    *("messages", "tools", "chat_template"),
    *("add_generation_prompt", "continue_final_message"),
)


class Chunk(Options):
    words: PositiveCount
    """A passage is closed at the end of the paragraph in which it reaches this many words."""


class EncodeOptions(Options):
    """Taken by every source."""

    chunk: Chunk | None = None
    """Cuts documents into passages of whole paragraphs, after deduplication has seen them whole."""
    fim: Fraction = 0.0
    """The share of documents to rearrange for fill-in-the-middle."""
    fim_order: Literal["both", "psm", "spm"] = "both"
    """Prefix, suffix, middle; or suffix, prefix, middle; or half of the documents each way."""
    chat_template: str | None = Field(default=None, min_length=1)
    """How chats are written out: `speakers`, `chatml` or a Jinja file. By default, as the
    tokenizer's own template says."""
    template_kwargs: dict[str, JsonValue] | None = Field(default=None, exclude_if=is_unset)
    """Variables for the chat template, as in `{enable_thinking: false}`. A row's own
    `chat_template_kwargs` come first."""
    loss: Literal["all", "assistant"] | None = None
    """`assistant` trains only on a chat's answers and their end tokens, and `all` on every token.
    By default: on a completion alone, and in a chat on all but the answers that a row marks as
    context, as with `weight: 0`."""

    @field_validator("template_kwargs")
    @classmethod
    def _only_variables(cls, given: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
        for name in NOT_VARIABLES:
            if name in (given or ()):
                raise Mistake(f'"{name}" is not a variable of the template. Remove it.', name)
        return given

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        fields = getattr(self, "fields", TEXT)
        for key in ("chunk", "fim"):
            if getattr(self, key) and not fields.is_plain:
                message = f'"{key}" is for plain text, and this source holds {fields.noun}s.'
                raise Mistake(f"{message} Remove it.", *at, key)
        for key in ("chat_template", "template_kwargs", "loss"):
            if getattr(self, key) not in (None, "all") and not fields.has_turns:
                message = f'"{key}" is for chats. Name their column with "messages", or remove it.'
                raise Mistake(message, *at, key)
