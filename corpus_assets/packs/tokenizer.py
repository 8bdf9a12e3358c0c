"""The files of a pack's tokenizer, and the way from its ids back to text."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from .errors import DataError

TOKENIZER_FILE = "tokenizer.json"
CONFIG_FILE = "tokenizer_config.json"
VOCABULARY_FILES = {"source": "vocab.src.json", "target": "vocab.trg.json"}  # of whole words
SEGMENT_JOINER = "\n\n"  # between the turns of a chat, or the sides of a pair, as one text

Decode = Callable[[Iterable[int]], str]


def decoder(file: Path, is_of_words: bool = False) -> Decode:
    """Load what spells ids, control tokens included."""
    if is_of_words:
        words = {number: word for word, number in json.loads(file.read_bytes()).items()}
        return lambda ids: " ".join(words.get(int(number), "<unk>") for number in ids)
    try:
        import tokenizers
    except ImportError:
        raise DataError('Decoding needs an extra: pip install "corpus-packs[decode]"') from None
    loaded: Any = tokenizers.Tokenizer.from_str(file.read_text("utf-8"))
    ready = loaded.compile() if hasattr(loaded, "compile") else loaded  # from tokenizers 1.0 on
    return lambda ids: str(ready.decode(list(map(int, ids)), skip_special_tokens=False))
