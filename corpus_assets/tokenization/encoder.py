"""One encoder over both generations of `tokenizers`: 1.0's compiled path, and 0.23.

Text never yields a control id, whatever is typed in it.
"""

import itertools
import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tokenizers

from corpus_assets.tokenization.files import CONFIG_FILE, TOKENIZER_FILE

LIBRARY_VERSION: str = tokenizers.__version__
IS_COMPILED = hasattr(tokenizers.Tokenizer, "compile")

# Some tokenizers leave their chat and fill-in-the-middle markers unmarked as special.
_MARKER = re.compile(r"<[|｜].+[|｜]>|</?(fim[_-]\w+|\w+_of_turn|tool_\w+)>|\[/?INST\]")

Numbers = npt.NDArray[np.int64]


class Encoder:
    def __init__(self, spec: dict[str, Any], controls: Iterable[str] = ()) -> None:
        tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(_for_text(spec, set(controls))))
        if IS_COMPILED:
            self._tokenizer = tokenizer.compile()
        else:
            tokenizer.encode_special_tokens = True
            self._tokenizer = tokenizer

    def encode(self, texts: Sequence[str]) -> tuple[Numbers, Numbers]:
        """The ids of all texts, flat, and the length of each. Nothing is added to them."""
        if IS_COMPILED:
            encodings = self._tokenizer.encode_batch(
                texts, add_special_tokens=False, encode_special_tokens=True
            )
            each = [np.from_dlpack(encoding.ids_dlpack) for encoding in encodings]
            ids = np.concatenate([np.empty(0, np.int64), *each])
        else:
            encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
            each = [encoding.ids for encoding in encodings]
            ids = np.fromiter(itertools.chain.from_iterable(each), np.int64)
        return ids, np.fromiter(map(len, each), np.int64, len(each))

    def leading_ids(self) -> list[int]:
        """What the tokenizer's own encoding puts before a text."""
        plain = self.encode(["a"])[0].tolist()
        full = list(self._tokenizer.encode("a", add_special_tokens=True).ids)
        return next((full[:i] for i in range(len(full)) if full[i : i + len(plain)] == plain), [])


def _for_text(spec: dict[str, Any], controls: set[str]) -> dict[str, Any]:
    """A copy of a tokenizer.json in which no text reaches a control token."""
    added = [
        {**token, "special": True}
        if token["content"] in controls or _MARKER.fullmatch(token["content"])
        else token
        for token in spec.get("added_tokens") or ()
    ]
    model = spec["model"]
    if "merges" not in model:
        # These models look pieces up whole, so they would find "</s>" in their own vocabulary.
        # The stand-in holds a space, and no piece does.
        special = {token["content"] for token in added if token["special"]}
        hidden = {name: f"\x00 {name}" for name in special - {model.get("unk_token")}}
        added = [{**t, "content": hidden.get(t["content"], t["content"])} for t in added]
        if isinstance(vocab := model["vocab"], dict):
            vocab = {hidden.get(token, token): number for token, number in vocab.items()}
        else:
            vocab = [[hidden.get(token, token), score] for token, score in vocab]
        model = {**model, "vocab": vocab}
    elif model.get("dropout"):
        model = {**model, "dropout": None}
    return {**spec, "added_tokens": added, "model": model, "truncation": None, "padding": None}


@lru_cache(maxsize=2)
def open_encoder(folder: Path) -> Encoder:
    """The encoder of a stored tokenizer. A stored folder never changes, so a worker keeps it."""
    config = json.loads((folder / CONFIG_FILE).read_bytes())
    controls = [config[key] for key in ("bos_token", "eos_token", "pad_token") if key in config]
    return Encoder(json.loads((folder / TOKENIZER_FILE).read_bytes()), controls)
