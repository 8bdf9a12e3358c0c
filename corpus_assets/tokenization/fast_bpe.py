"""Encodes with fastokens, in place of a `tokenizers` below 1.0, which is some 30 times slower.

Wrong ids are worse than slow ones. So this takes only the kinds of tokenizer on which
`test_fast_bpe.py` holds the two libraries equal, and has `tokenizers` check a sample as it goes.
"""

import json
import unicodedata
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from corpus_assets.errors import DataError
from corpus_assets.text.buffers import Numbers
from corpus_assets.tokenization.controls import Spec

LLAMA_3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_QWEN_2_PATTERN = LLAMA_3_PATTERN.replace("{1,3}", "")
_O200K_PATTERN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}


def _split_by(pattern: str) -> list[Spec]:
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
    return [{**split, "invert": False}, {**_BYTE_LEVEL, "use_regex": False}]


PRE_TOKENIZERS: dict[str, list[Spec]] = {
    "GPT-2": [_BYTE_LEVEL],
    "SmolLM2": [{"type": "Digits", "individual_digits": True}, _BYTE_LEVEL],
    "Llama 3": _split_by(LLAMA_3_PATTERN),
    "Qwen 2": _split_by(_QWEN_2_PATTERN),
    "o200k": _split_by(_O200K_PATTERN),
}
_OTHER_MODELS = ("unk_token", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback")
_LONG_S = "'ſ"  # only `tokenizers` takes this for an s, in the pattern `(?i:'s)`

CHECKED_FIRST = 1 << 14  # characters
CHECKED_SHARE = 1 / 500  # of the rest


def is_proven(spec: Spec) -> bool:
    """Tell whether a tokenizer is of a kind that fastokens is known to encode rightly."""
    model, splitting = spec["model"], spec.get("pre_tokenizer") or {}
    steps = [_what_splits(step) for step in splitting.get("pretokenizers", [splitting])]
    ordinary = [token for token in spec.get("added_tokens") or () if not token["special"]]
    return (
        "merges" in model
        and sorted(model["vocab"].values()) == list(range(len(model["vocab"])))
        and not any(model.get(key) for key in _OTHER_MODELS)
        and spec.get("normalizer") in (None, {"type": "NFC"})
        and steps in PRE_TOKENIZERS.values()
        and not any(t["lstrip"] or t["rstrip"] or t["single_word"] for t in ordinary)
        and all(unicodedata.is_normalized("NFC", token["content"]) for token in ordinary)
    )


def _what_splits(step: Spec) -> Spec:
    """Return a pre-tokenizer's step with its default filled in, and without what no id follows."""
    if step.get("type") != "ByteLevel":
        return step
    return {key: step.get(key, True) for key in _BYTE_LEVEL}


class FastBpe:
    """Gives the ids that `reference` gives, which encodes by `tokenizers` with the same spec."""

    def __init__(
        self,
        spec: Spec,
        token_to_id: Callable[[str], int],
        reference: Callable[[list[str]], list[Numbers]],
    ) -> None:
        same = {
            # `tokenizers` numbers added tokens as it likes, and fastokens as the file does.
            "added_tokens": [{**t, "id": token_to_id(t["content"])} for t in spec["added_tokens"]],
            # Without a normalizer, fastokens would not look for the `normalized` tokens last.
            "normalizer": spec.get("normalizer") or {"type": "Sequence", "normalizers": []},
            "post_processor": None,
            "decoder": None,
        }
        self._file = json.dumps(spec | same)
        self._reference = reference
        self._to_check: float = CHECKED_FIRST

    @cached_property
    def _tokenizer(self) -> Any:
        import fastokens

        return fastokens.Tokenizer.from_json_str(self._file)

    def each(self, texts: list[str]) -> list[Numbers]:
        """Return the ids of each text."""
        flat, offsets = self._tokenizer.encode_batch_flat(texts, split_special_tokens=True)
        ids, bounds = np.frombuffer(flat, "<u4"), np.frombuffer(offsets, "<u8").tolist()
        each: list[Any] = [ids[start:stop] for start, stop in pairwise(bounds)]
        for row, text in enumerate(texts):
            self._to_check += len(text) * CHECKED_SHARE
            if _LONG_S in text:
                (each[row],) = self._reference([text])
            elif self._to_check > 0:
                self._to_check -= len(text)
                if not np.array_equal(each[row], self._reference([text])[0]):
                    raise DataError(
                        "fastokens and tokenizers give different ids for a text. Build in an "
                        "environment with tokenizers 1.0, where fastokens is not used."
                    )
        return each
