"""Encodes with fastokens, in place of a `tokenizers` below 1.0, which is some 30 times slower.

Wrong ids are worse than slow ones. So this takes only the kinds of tokenizer on which
`test_fast_bpe.py` holds the two libraries equal, and has `tokenizers` check a sample as it goes.
"""

import json
import unicodedata
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from string import digits
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.text.buffers import Numbers
from corpus_assets.tokenization.controls import PLAIN, Spec

Each = Callable[[list[str]], list[Numbers]]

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
_NO_NORMALIZER = {"type": "Sequence", "normalizers": []}
_OTHER_MODELS = ("unk_token", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback")
_LONG_S = "'ſ"  # only `tokenizers` takes this for an s, in the pattern `(?i:'s)`
_OTHER_NUMERALS = r"[^\x00-\x7f\pL\pM\pP\pS\pZ\p{Cc}\p{Cf}]"  # or what may be one by now

CHECKED_FIRST = 1 << 14  # characters
CHECKED_SHARE = 1 / 500  # of the rest


def is_proven(spec: Spec) -> bool:
    """Tell whether a tokenizer is of a kind that fastokens is known to encode rightly."""
    model = spec["model"]
    ordinary = [token for token in spec.get("added_tokens") or () if not token["special"]]
    return (
        "merges" in model
        and sorted(model["vocab"].values()) == list(range(len(model["vocab"])))
        and not any(model.get(key) for key in _OTHER_MODELS)
        and spec.get("normalizer") in (None, {"type": "NFC"})
        and _steps(spec) in PRE_TOKENIZERS.values()
        and not any(t["lstrip"] or t["rstrip"] or t["single_word"] for t in ordinary)
        and all(unicodedata.is_normalized("NFC", token["content"]) for token in ordinary)
    )


def _steps(spec: Spec) -> list[Spec]:
    splitting = spec.get("pre_tokenizer") or {}
    return [_what_splits(step) for step in splitting.get("pretokenizers", [splitting])]


def _what_splits(step: Spec) -> Spec:
    """Return a pre-tokenizer's step with its default filled in, and without what no id follows."""
    if step.get("type") != "ByteLevel":
        return step
    return {key: step.get(key, True) for key in _BYTE_LEVEL}


def _with_digits_as_tokens(spec: Spec) -> Spec | None:
    """fastokens is ten times slower where digits are split off first. As added tokens, 0 to 9
    split a text in the same places, unless it has other numerals or another token could match.
    """
    vocab, added = spec["model"]["vocab"], spec["added_tokens"]
    if _steps(spec) != PRE_TOKENIZERS["SmolLM2"] or not set(digits) <= vocab.keys():
        return None
    rivals = "".join(t["content"] for t in added if t["normalized"] or len(t["content"]) == 1)
    if spec["normalizer"] != _NO_NORMALIZER or set(rivals) & set(digits):
        return None
    last = {**PLAIN, "normalized": True, "special": False}
    more = [{**last, "content": digit, "id": vocab[digit]} for digit in digits]
    _, byte_level = spec["pre_tokenizer"]["pretokenizers"]
    return spec | {"added_tokens": added + more, "pre_tokenizer": byte_level}


class _Library:
    """fastokens, which loads a tokenizer only once there is text for it."""

    def __init__(self, spec: Spec, reference: Each) -> None:
        self._spec, self._reference = spec, reference

    @cached_property
    def _tokenizer(self) -> Any:
        import fastokens

        return fastokens.Tokenizer.from_json_str(json.dumps(self._spec))

    def each(self, texts: list[str]) -> list[Any]:
        tokenizer = self._tokenizer
        try:
            flat, offsets = tokenizer.encode_batch_flat(texts, split_special_tokens=True)
        except ValueError:  # one has a byte that the vocabulary lacks
            return [self.each([t])[0] for t in texts] if texts[1:] else self._reference(texts)
        ids, bounds = np.frombuffer(flat, "<u4"), np.frombuffer(offsets, "<u8").tolist()
        return [ids[start:stop] for start, stop in pairwise(bounds)]


class FastBpe:
    """Gives the ids that `reference` gives, which encodes by `tokenizers` with the same spec."""

    def __init__(self, spec: Spec, token_to_id: Callable[[str], int], reference: Each) -> None:
        same = {
            # `tokenizers` numbers added tokens as it likes, and fastokens as the file does.
            "added_tokens": [{**t, "id": token_to_id(t["content"])} for t in spec["added_tokens"]],
            # Without a normalizer, fastokens would not look for the `normalized` tokens last.
            "normalizer": spec.get("normalizer") or _NO_NORMALIZER,
            "post_processor": None,
            "decoder": None,
        }
        quicker = _with_digits_as_tokens(spec | same)
        self._whole = _Library(spec | same, reference)
        self._quicker = _Library(quicker, reference) if quicker else None
        self._reference = reference
        self._to_check: float = CHECKED_FIRST

    def each(self, texts: list[str]) -> list[Numbers]:
        """Return the ids of each text."""
        each = (self._quicker or self._whole).each(texts)
        if self._quicker:
            has_others = pc.match_substring_regex(pa.array(texts, pa.string()), _OTHER_NUMERALS)
            for row in pc.indices_nonzero(has_others).to_pylist():
                (each[row],) = self._whole.each([texts[row]])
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
