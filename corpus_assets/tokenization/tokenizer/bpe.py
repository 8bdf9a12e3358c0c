"""Trains a byte-level BPE with rustbpe, and writes it as a classic tokenizer.json."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import rustbpe

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.recipe.sections.tokenizer import EOS, PAD, TrainBpe
from corpus_assets.schemas.tables import read_table
from corpus_assets.store.results import Stats
from corpus_assets.tokenization.chat.builtin import CHATML
from corpus_assets.tokenization.fast_bpe import LLAMA_3_PATTERN
from corpus_assets.tokenization.files import write_tokenizer
from corpus_assets.tokenization.markers import known_markers
from corpus_assets.tokenization.tokenizer.sample import SAMPLE_FILE

VERSION = [3, version("rustbpe")]

SPLIT_PATTERN = LLAMA_3_PATTERN  # it suits code, and both encoders have a fast path for it


def train_bpe(samples: Sequence[Path], options: TrainBpe, out: Path) -> Stats:
    read = 0

    def texts() -> Iterator[str]:
        nonlocal read
        for folder in samples:
            batch = read_table(folder / SAMPLE_FILE, ["text"])["text"].to_pylist()
            read += len(batch)
            yield from batch

    specials = options.specials
    trainer = rustbpe.Tokenizer()
    trainer.train_from_iterator(texts(), options.vocab_size - len(specials), pattern=SPLIT_PATTERN)
    if not read:
        raise DataError(
            "No training text is left to train a tokenizer on. Add data, hold out less, "
            'raise "sample_bytes", or load a tokenizer.'
        )
    by_rank = sorted(trainer.get_mergeable_ranks(), key=lambda entry: entry[1])
    spec = classic_spec(list(dict.fromkeys(bytes(token) for token, _ in by_rank)), specials)
    stats = write_trained(spec, out)
    if (size := stats["vocabulary"]["vocab_size"]) < options.vocab_size:
        stats["warnings"] = [
            f"The text gave only {size:,} tokens of the {options.vocab_size:,} in vocab_size."
        ]
    return stats


def write_trained(spec: dict[str, Any], out: Path) -> Stats:
    stats = write_tokenizer(out, spec, bos=None, eos=EOS, pad=PAD, chat_template=CHATML)
    return stats | {"markers": known_markers([token["content"] for token in spec["added_tokens"]])}


def classic_spec(tokens: list[bytes], specials: list[str]) -> dict[str, Any]:
    """Special tokens take the first ids, and `tokens` follow in order of rank."""
    alphabet = _byte_alphabet()

    def spell(token: bytes) -> str:
        return token.decode("latin-1").translate(alphabet)

    spelt = [spell(token) for token in tokens]
    if clash := set(spelt) & set(specials):
        raise RecipeError(
            f'"{min(clash)}" is also an ordinary token of the text. Mark it off, as in '
            f'"<|{min(clash)}|>".',
            "special_tokens",
        )
    ranks = {token: rank for rank, token in enumerate(tokens)}
    merges = [[spell(half) for half in _halves(t, ranks)] for t in tokens if len(t) > 1]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    split = {"type": "Split", "pattern": {"Regex": SPLIT_PATTERN}, "behavior": "Isolated"}
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": number, "content": token, **flags, "special": True}
            for number, token in enumerate(specials)
        ],
        "normalizer": None,
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [{**split, "invert": False}, {**byte_level, "use_regex": False}],
        },
        "post_processor": None,
        "decoder": {**byte_level, "use_regex": False},
        "model": {
            "type": "BPE",
            **dict.fromkeys(("dropout", "unk_token")),
            **dict.fromkeys(("continuing_subword_prefix", "end_of_word_suffix")),
            **dict.fromkeys(("fuse_unk", "byte_fallback", "ignore_merges"), False),
            "vocab": {token: number for number, token in enumerate([*specials, *spelt])},
            "merges": merges,
        },
    }


def _halves(token: bytes, ranks: dict[bytes, int]) -> list[bytes]:
    """The merge that made a token: where its bytes end up under the merges before it."""
    pieces = [bytes([byte]) for byte in token]
    while len(pieces) > 2:
        pairs = range(len(pieces) - 1)
        at = min(pairs, key=lambda i: ranks.get(pieces[i] + pieces[i + 1], len(ranks)))
        pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
    return pieces


def _byte_alphabet() -> dict[int, int]:
    """GPT-2's spelling of bytes: a printable one is itself, and the rest follow from 256 up."""
    unprintable = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    return {byte: 256 + number for number, byte in enumerate(unprintable)}
