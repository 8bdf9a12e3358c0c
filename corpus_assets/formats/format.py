"""What the writer of a pack format provides. `packs.layouts` reads what it writes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from corpus_assets.errors import RecipeError
from corpus_assets.formats.files import join_shards
from corpus_assets.packs.layouts import LAYOUTS
from corpus_assets.packs.manifest import Entry, Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.plugins import Plugins
from corpus_assets.schemas.shards import NewShard
from corpus_assets.schemas.tokens import Vocabulary

USUAL_SEQ_LEN = 1024
GPT2_VOCAB_SIZE, GPT2_SEPARATOR = 50_257, 50_256  # which several trainers take for granted


class Format(ABC):
    version: ClassVar[int] = 1
    """Raise it whenever the same shard would give other bytes."""
    rows: ClassVar[bool] = False
    """Whether it can hold rows of `seq_len`."""
    flat: ClassVar[bool] = True
    """Whether it can hold documents as they are, with no rows and no padding."""
    masks: ClassVar[bool] = False
    """Whether it can hold a loss mask that its trainers read."""
    cuts_samples: ClassVar[bool] = False
    """Whether its trainer goes on, without a word, where a split is shorter than one sample."""
    pairs: ClassVar[bool] = False
    """Whether it can hold pairs. They come flat, with `source_lengths`."""
    documents: ClassVar[bool] = True
    """Whether it can hold anything but pairs."""
    joined_suffix: ClassVar[str | None] = None
    """Where set, a split's shards are put end to end in one file, such as `train.bin`."""
    max_vocab_size: ClassVar[int | None] = None

    @property
    def has_ids(self) -> bool:
        """False where it holds text. A writer's module has its format's name."""
        return LAYOUTS[type(self).__module__.rpartition(".")[2]].has_ids

    def max_shard_size(self, vocabulary: Vocabulary, seq_len: int | None) -> int | None:
        """The most ids that one shard can hold."""
        return None

    def min_shard_size(self, seq_len: int | None) -> int:
        """A split gets fewer shards rather than one with fewer ids. `seq_len` is the recipe's."""
        return 0

    def copies(self, masked: bool, seq_len: int | None) -> int:
        """How many times over a build stores each id, for estimates of disk space."""
        return 2 if self.joined_suffix else 1

    def format_version(self, pack: Pack) -> int:
        """The first version of the pack format whose readers take this pack for what it is."""
        return 1

    @abstractmethod
    def write(self, shard: NewShard, folder: Path) -> Entry:
        """Write a shard's files under `folder`, and name them by their roles."""

    def join(self, pack: Pack, split: str) -> list[Entry]:
        """Finish a split whose shards are all written, and give its entries.

        New files go into the pack's folder. Read shards by their spans where that will do, since
        their ids may have to be fetched.
        """
        entries = pack.manifest.splits[split].shards
        if self.joined_suffix is None:
            return entries
        return [join_shards(pack.files, entries, split, self.joined_suffix)]

    @abstractmethod
    def usage(self, manifest: Manifest) -> str:
        """Python that loads the pack from inside its folder, for its data card."""

    def warnings(self, manifest: Manifest) -> Iterable[str]:
        """What its trainers would get wrong or refuse, for the build and the data card to say."""
        return ()

    def front_matter(self, manifest: Manifest) -> dict[str, Any]:
        """What the Hub's tools must find at the top of the data card to load the pack."""
        return {}


def first_split(manifest: Manifest) -> tuple[str, list[Entry]]:
    """The split to show in examples, with its shards: train, unless that is empty."""
    return next((name, s.shards) for name, s in manifest.splits.items() if s.shards)


def has_split(manifest: Manifest, split: str) -> bool:
    return split in manifest.splits and bool(manifest.splits[split].shards)


def splits_under(manifest: Manifest, tokens: int) -> Iterator[str]:
    """The start of a sentence for each split that holds something, but fewer tokens than this."""
    for name, split in manifest.splits.items():
        if 0 < split.tokens < tokens:
            yield f"The {name} split has only {split.tokens:,} tokens"


def asked_seq_len(manifest: Manifest) -> int:
    """Choose the length for examples, where it is the trainer that cuts rows.

    Unless the recipe names one, it is a length of which every split holds a sample.
    """
    asked = manifest.recipe.pack.get("seq_len")
    sizes = (split.tokens - 1 for split in manifest.splits.values() if split.tokens > 1)
    return int(asked or min([USUAL_SEQ_LEN, *sizes]))


FORMATS: Plugins[Format] = Plugins("corpus_assets.formats.writers", Format, instances=True)


# Shards are cut between documents and padded, so they are only about equal.
HEADROOM = 1.02


def require_vocabulary_fits(name: str, vocabulary: Vocabulary) -> None:
    most = FORMATS[name].max_vocab_size
    if most is not None and vocabulary.vocab_size > most:
        raise RecipeError(
            f"The format {name} stores ids as {'uint16' if most == 1 << 16 else 'numbers'}, so it "
            f"takes a vocabulary of {most:,} at most, and this one has {vocabulary.vocab_size:,}. "
            "Use a smaller tokenizer, or another format, such as llmc or npy.",
            "format",
        )


def require_samples(name: str, seq_len: int | None, tokens: Mapping[str, int]) -> None:
    """Refuse a split from which the format's trainer can cut no sample of the recipe's length."""
    for split, size in tokens.items():
        if FORMATS[name].cuts_samples and seq_len and 0 < size <= seq_len:
            raise RecipeError(
                f"The {split} split has only {size:,} tokens, and one sample takes "
                f"{seq_len + 1:,}, so the trainer of the format {name} would repeat its text or "
                'skip it. Give the split more documents, or lower "seq_len".',
                "seq_len",
            )


def require_shards_fit(
    name: str, vocabulary: Vocabulary, seq_len: int | None, sizes: Mapping[str, list[int]]
) -> None:
    """`sizes` has the ids in each shard of each split."""
    most = FORMATS[name].max_shard_size(vocabulary, seq_len)
    largest = max((size for each in sizes.values() for size in each), default=0)
    if most is not None and largest > most:
        enough = max(max(int(sum(s) * HEADROOM / most), len(s)) for s in sizes.values()) + 1
        raise RecipeError(
            f"A shard would have {largest:,} tokens, and the format {name} holds {most:,} at most. "
            f'Set "shards: {enough}" or more at the top of the recipe.',
            "format",
        )
