"""A frozen tokenizer: trained once, kept in one file beside the recipe, and loaded from then on.

A BPE's file is its tokenizer.json. That of a tokenizer of words holds both vocabularies.
"""

import json
from pathlib import Path

from corpus_assets.errors import DataError
from corpus_assets.packs.tokenizer import TOKENIZER_FILE
from corpus_assets.recipe.sections.tokenizer import SIDES, TrainBpe, TrainedOptions
from corpus_assets.store.results import Stats
from corpus_assets.tokenization.encoder import Encoder
from corpus_assets.tokenization.tokenizer.bpe import write_trained
from corpus_assets.tokenization.words.vocabularies import (
    checked_words,
    read_vocabulary,
    write_vocabularies,
)

FORMAT_VERSION = 1


def frozen_path(recipe: Path) -> Path:
    return recipe.with_suffix(".tokenizer.json")


def freeze(tokenizer: Path) -> bytes:
    """The content of the file for a stored tokenizer."""
    if (tokenizer / TOKENIZER_FILE).exists():
        return (tokenizer / TOKENIZER_FILE).read_bytes()
    sides = {side: read_vocabulary(tokenizer, side) for side in SIDES}
    return json.dumps({"format_version": FORMAT_VERSION, **sides}, ensure_ascii=False).encode()


def thaw(content: bytes, name: str, options: TrainedOptions, out: Path) -> Stats:
    """Write the files that training wrote."""
    try:
        saved = json.loads(content)
        if isinstance(options, TrainBpe):
            Encoder(saved)
            stats = write_trained(saved, out)
            added = {token["content"] for token in saved["added_tokens"]}
            size = stats["vocabulary"]["vocab_size"]
            # Little text gives fewer ids than were asked for, and a model of that size holds them.
            if size > options.vocab_size or added != set(options.specials):
                raise DataError(
                    f"{name} is frozen with {size:,} ids and the special tokens "
                    f'{", ".join(sorted(added))}. Give the recipe that "vocab_size" and those '
                    '"special_tokens", or delete the file to train anew, which changes every id.'
                )
            if size < options.vocab_size:
                stats["warnings"] = [
                    f"{name} is frozen with {size:,} ids of the {options.vocab_size:,} in "
                    "vocab_size. Delete it to train anew, which changes every id."
                ]
            return stats | {"frozen": True}
        if saved["format_version"] != FORMAT_VERSION:
            raise ValueError("it is from a newer release")
        sides = {side: checked_words(saved[side]) for side in SIDES}
        return write_vocabularies(sides, out) | {"frozen": True}
    except (OSError, DataError):
        raise
    except Exception as error:  # tokenizers raises bare exceptions
        raise DataError(
            f"{name} is not a frozen tokenizer of the recipe's kind ({error!r:.100}). "
            "Restore it, or delete it to train anew, which changes every id."
        ) from None
