"""The options of the tokenizer: one to train, or one to load."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from corpus_assets.recipe.options import Mistake, Options, Place, require_known
from corpus_assets.recipe.values import ByteSize, PositiveCount

EOS = "<|endoftext|>"
PAD = "<|pad|>"
CHATML_TOKENS = ("<|im_start|>", "<|im_end|>")
FIM_TOKENS = ("<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>")

Token = Annotated[str, Field(min_length=1)]


class TokenizerOptions(Options):
    """What the ways of getting a tokenizer have in common."""


class TrainBpe(TokenizerOptions):
    train: Literal["bpe"] = "bpe"
    """Train a byte-level BPE on a sample of the training text."""
    vocab_size: PositiveCount = 16384
    """How many ids there are, special tokens included."""
    special_tokens: list[Annotated[str, Field(min_length=2)]] = Field(default_factory=list)
    """Special tokens to add to the end, pad, ChatML and fill-in-the-middle ones."""
    sample_bytes: ByteSize = 64_000_000
    """How much text to train on."""
    mix: dict[str, Annotated[float, Field(gt=0)]] | None = Field(default=None, min_length=1)
    """The sources' shares of the sample. By default equal, as far as each source reaches."""

    @property
    def specials(self) -> list[str]:
        return list(dict.fromkeys([EOS, PAD, *CHATML_TOKENS, *FIM_TOKENS, *self.special_tokens]))

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        for name in self.mix or ():
            require_known("source", name, recipe.sources, *at, "mix", name)

    @model_validator(mode="after")
    def _holds_every_byte(self) -> Self:
        if self.vocab_size < (least := 256 + len(self.specials)):
            message = f"The bytes and special tokens alone take {least} ids. Ask for that or more."
            raise Mistake(message, "vocab_size")
        return self


class LoadTokenizer(TokenizerOptions):
    load: Token
    """A model on the Hub, a folder, or a tokenizer.json; paths are relative to the recipe."""
    eos: Token | None = None
    """The token that ends each document. Needed only where the tokenizer's files don't say."""
    pad: Token | None = None
    """The token that fills rows. By default the tokenizer's own, or else its end token."""
    bos: Token | None = None
    """The token that starts each document, or `none`. By default what the tokenizer adds."""


def _parse_tokenizer(given: Any) -> Any:
    if isinstance(given, str):
        raise Mistake(f'Write "tokenizer: {{load: {given}}}", or "tokenizer: {{train: bpe}}".')
    if isinstance(given, dict) and "load" in given:
        if "train" in given:
            raise Mistake('A tokenizer takes "train" or "load", not both.', "load")
        return LoadTokenizer.model_validate(given)
    if isinstance(given, dict):
        for key in given:
            require_known("option", key, TrainBpe.model_fields | LoadTokenizer.model_fields, key)
    return TrainBpe.model_validate(given)


AnyTokenizer = Annotated[SerializeAsAny[TokenizerOptions], BeforeValidator(_parse_tokenizer)]
