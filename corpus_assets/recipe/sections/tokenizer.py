"""The options of the tokenizer: one to train, or one to load."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from corpus_assets.recipe.options import Mistake, Options, Place, require_known
from corpus_assets.recipe.values import ByteSize, PositiveCount

EOS = "<|endoftext|>"
PAD = "<|pad|>"
CHATML_TOKENS = ("<|im_start|>", "<|im_end|>")
FIM_TOKENS = ("<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>")

SYMBOLS = ("<pad>", "<unk>", "<s>", "</s>")  # the first ids of a vocabulary of words
SIDES = ("source", "target")

Token = Annotated[str, Field(min_length=1)]


class TokenizerOptions(Options):
    """What the ways of getting a tokenizer have in common."""


class TrainedOptions(TokenizerOptions):
    freeze: bool | None = None
    """Train once, save the tokenizer beside the recipe as `<recipe>.tokenizer.json`, and load it
    from then on. By default so in scheduled and sensor runs, under a `schedule`, and once that
    file is there."""


class TrainBpe(TrainedOptions):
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


WordsSize = Annotated[PositiveCount, Field(gt=len(SYMBOLS))]


class WordsSide(Options):
    vocab_size: WordsSize | None = None
    """This side's own `vocab_size`."""
    min_count: PositiveCount | None = None
    """This side's own `min_count`."""
    load: Token | None = None
    """A vocabulary to use as it is: a JSON object of word to id, or a pickle of one."""


class TrainWords(TrainedOptions):
    train: Literal["words"]
    """Give an id to each of the most frequent words of the training text."""
    vocab_size: WordsSize = 50_004
    """The most ids on a side, `<pad>`, `<unk>`, `<s>` and `</s>` included."""
    min_count: PositiveCount = 1
    """A word that occurs less often is `<unk>`."""
    shared: bool = False
    """One vocabulary for both sides of pairs, made as the source side's options say."""
    source: WordsSide = Field(default_factory=WordsSide)
    """Options for the source side alone. Plain text counts as that side."""
    target: WordsSide = Field(default_factory=WordsSide)
    """Options for the target side alone."""

    def limits(self, side: str) -> tuple[int, int]:
        own: WordsSide = getattr(self, side)
        return own.vocab_size or self.vocab_size, own.min_count or self.min_count

    @property
    def loaded(self) -> dict[str, str]:
        return {side: path for side in SIDES if (path := getattr(self, side).load)}

    @property
    def needs_counts(self) -> bool:
        return len(self.loaded) < (1 if self.shared else len(SIDES))

    def check_within(self, recipe: Any, at: Place) -> None:
        super().check_within(recipe, at)
        if self.shared and (self.target.vocab_size or self.target.min_count):
            message = "A shared vocabulary has one size and one minimum count. Remove these."
            raise Mistake(message, *at, "target")
        for name, source in recipe.sources.items():
            if source.fim or source.fields.has_turns:
                raise Mistake(
                    f'Source "{name}" needs control tokens, and a vocabulary of words has none. '
                    'Set "train: bpe".',
                    *at,
                    "train",
                )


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
        require_known("kind of tokenizer", given.get("train", "bpe"), ("bpe", "words"), "train")
        if given.get("train") == "words":
            return TrainWords.model_validate(given)
        for key in given:
            require_known("option", key, TrainBpe.model_fields | LoadTokenizer.model_fields, key)
    return TrainBpe.model_validate(given)


AnyTokenizer = Annotated[SerializeAsAny[TokenizerOptions], BeforeValidator(_parse_tokenizer)]
