"""Refuses a pack that its format cannot hold, before any shard is written."""

from collections.abc import Mapping

from corpus_assets.errors import RecipeError
from corpus_assets.formats.format import FORMATS
from corpus_assets.schemas.tokens import Vocabulary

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


def require_shards_fit(
    name: str, vocabulary: Vocabulary, seq_len: int | None, sizes: Mapping[str, list[int]]
) -> None:
    """`sizes` has the ids in each shard of each split."""
    most = FORMATS[name].max_shard_size(vocabulary, seq_len)
    largest = max(size for each in sizes.values() for size in each)
    if most is not None and largest > most:
        enough = max(max(int(sum(s) * HEADROOM / most), len(s)) for s in sizes.values()) + 1
        raise RecipeError(
            f"A shard would have {largest:,} tokens, and the format {name} holds {most:,} at most. "
            f'Set "shards: {enough}" or more at the top of the recipe.',
            "format",
        )
